//! Writes the LLVM IR text of one function. A [`Register`] knows its function, so that arithmetic
//! reads as a formula.

mod register;
mod types;
mod vector;

pub use register::Register;
pub use types::Type;

use crate::target::Platform;
use register::Operand;
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::{Arguments, Display, Write};

/// The metadata node of the function's `DISubprogram`.
pub const SCOPE: &str = "!0";
/// Metadata nodes below this number are left to the debug information.
const FIRST_LOOP_NODE: usize = 100_000;

#[derive(Default)]
pub struct Function {
    pub platform: Platform,
    /// Stack slots, which must be in the entry block to be promoted to registers.
    slots: RefCell<String>,
    /// Code that follows those, and so comes before all the rest.
    start: RefCell<String>,
    code: RefCell<String>,
    /// Declarations, globals and metadata that the code needs beside it.
    globals: RefCell<BTreeSet<String>>,
    names: Cell<u32>,
    block: Cell<u32>,
    line: Cell<u32>,
    by_reciprocals: Cell<bool>,
}

/// What LLVM is asked to do with a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unroll {
    Never,
    AsItLikes,
}

impl Function {
    pub fn new(platform: Platform) -> Self {
        Self { platform, ..Self::default() }
    }

    /// The function's blocks, and what must stand beside it in the module.
    pub fn finish(&self) -> (String, String) {
        let globals = self.globals.borrow().iter().flat_map(|global| [global, "\n"]).collect();
        (format!("b0:\n{}{}{}", self.slots.borrow(), self.start.borrow(), self.code.borrow()), globals)
    }

    /// Gives the code that `emit` writes this line of the listing.
    pub fn at_line<T>(&self, line: u32, emit: impl FnOnce() -> T) -> T {
        let outer = self.line.replace(line);
        let result = emit();
        self.line.set(outer);
        result
    }

    /// Lets the code that `emit` writes divide by multiplying with a reciprocal, which rounds twice.
    pub fn by_reciprocals<T>(&self, emit: impl FnOnce() -> T) -> T {
        let outer = self.by_reciprocals.replace(true);
        let result = emit();
        self.by_reciprocals.set(outer);
        result
    }

    /// Puts the code that `emit` writes, which must not branch, at the function's start and on no line.
    pub fn at_start<T>(&self, emit: impl FnOnce() -> T) -> T {
        self.code.swap(&self.start);
        let result = self.at_line(0, emit);
        self.code.swap(&self.start);
        result
    }

    fn location(&self) -> String {
        format!("!dbg !DILocation(line: {}, scope: {SCOPE})", self.line.get())
    }

    pub fn statement(&self, text: Arguments) {
        let _ = writeln!(self.code.borrow_mut(), "  {text}, {}", self.location());
    }

    pub fn compute(&self, ty: Type, text: Arguments) -> Register<'_> {
        let result = self.fresh(ty);
        self.statement(format_args!("{} = {text}", result.operand));
        result
    }

    /// A register that the caller defines, such as a parameter.
    pub fn fresh(&self, ty: Type) -> Register<'_> {
        Register::new(self, ty, Operand::Named(self.next_name()))
    }

    pub fn integer(&self, ty: Type, value: i64) -> Register<'_> {
        Register::new(self, ty, Operand::Integer(value))
    }

    pub fn float(&self, ty: Type, value: f64) -> Register<'_> {
        Register::new(self, ty, Operand::Float(if ty.bits() == 32 { f64::from(value as f32) } else { value }))
    }

    pub fn zero(&self, ty: Type) -> Register<'_> {
        if ty.is_float() { self.float(ty, 0.0) } else { self.integer(ty, 0) }
    }

    pub fn declare(&self, global: String) {
        self.globals.borrow_mut().insert(global);
    }

    /// Calls an intrinsic, whose name must include its type suffixes.
    pub fn call<'f>(&'f self, result: Type, name: &str, arguments: &[Register<'f>]) -> Register<'f> {
        self.compute(result, format_args!("{}", self.declared_call(result, name, arguments)))
    }

    /// The same for one without a result.
    pub fn perform(&self, name: &str, arguments: &[Register]) {
        self.statement(format_args!("{}", self.declared_call("void", name, arguments)));
    }

    fn declared_call(&self, result: impl Display, name: &str, arguments: &[Register]) -> String {
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty.to_string()).collect();
        let arguments: Vec<_> = arguments.iter().map(Register::to_string).collect();
        self.declare(format!("declare {result} @llvm.{name}({})", types.join(", ")));
        format!("call {result} @llvm.{name}({})", arguments.join(", "))
    }

    /// Stack memory for `count` values.
    pub fn slot(&self, ty: Type, count: u64, space: u8) -> Register<'_> {
        let slot = self.fresh(Type::pointer(space));
        // A vector that lies across two of the host's cache lines is slower to read.
        let alignment = if self.platform == Platform::Host && count * ty.bytes() > 64 { 64 } else { 16 };
        let layout = if count == 1 { ty.to_string() } else { format!("[{count} x {ty}], align {alignment}") };
        let _ = writeln!(self.slots.borrow_mut(), "  {} = alloca {layout}, addrspace({space})", slot.operand);
        slot
    }

    /// Fills a slot in the prologue, which a breakpoint on the function skips.
    pub fn initialise(&self, slot: Register, parameter: Register) {
        let _ = writeln!(self.slots.borrow_mut(), "  store {parameter}, {slot}");
    }

    /// Memory in the module, which no one initialises.
    pub fn global(&self, ty: Type, count: u64, space: u8) -> Register<'_> {
        let global = Register::new(self, Type::pointer(space), Operand::Global(self.next_name()));
        self.declare(format!(
            "{} = internal addrspace({space}) global [{count} x {ty}] undef, align 16",
            global.operand
        ));
        global
    }

    pub fn when(&self, condition: Register, then: impl FnOnce()) {
        let [inside, after] = self.labels();
        self.statement(format_args!("br {condition}, label %b{inside}, label %b{after}"));
        self.enter(inside);
        then();
        self.jump(after);
        self.enter(after);
    }

    /// Runs only the branch that the condition picks.
    pub fn choose<'f>(
        &'f self,
        condition: Register<'f>,
        branch: impl Fn(bool) -> Register<'f>,
    ) -> Register<'f> {
        let [then, otherwise, after] = self.labels();
        self.statement(format_args!("br {condition}, label %b{then}, label %b{otherwise}"));
        let ends = [(then, true), (otherwise, false)].map(|(label, taken)| {
            self.enter(label);
            let (value, [end]) = (branch(taken), self.labels());
            self.jump(end);
            (value, end)
        });
        let lanes = ends[0].0.lanes().max(ends[1].0.lanes());
        let [a, b] = ends.map(|(value, end)| {
            self.enter(end);
            let value = value.splat(lanes);
            self.jump(after);
            format!("[{}, %b{end}]", value.untyped())
        });
        self.enter(after);
        let ty = ends[0].0.ty.vector(lanes);
        self.compute(ty, format_args!("phi {ty} {a}, {b}"))
    }

    /// Runs `body` for 0, 1, … `count` − 1, `count` being at least 1.
    pub fn repeat<'f>(&'f self, count: Register<'f>, unroll: Unroll, body: impl FnOnce(Register<'f>)) {
        let ([head, latch, after], before, ty) = (self.labels(), self.block.get(), count.ty);
        let (counter, next) = (self.fresh(ty), self.fresh(ty));
        self.jump(head);
        self.enter(head);
        self.statement(format_args!(
            "{} = phi {ty} [0, %b{before}], [{}, %b{latch}]",
            counter.operand, next.operand
        ));
        body(counter);
        self.jump(latch);
        self.enter(latch);
        self.statement(format_args!("{} = add nuw nsw {counter}, 1", next.operand));
        let again = next.compare("ult", count);
        let hint = match unroll {
            Unroll::Never => ", !{!\"llvm.loop.unroll.disable\"}",
            Unroll::AsItLikes => "",
        };
        let node = FIRST_LOOP_NODE + head as usize;
        self.declare(format!("!{node} = distinct !{{!{node}{hint}}}"));
        self.statement(format_args!("br {again}, label %b{head}, label %b{after}, !llvm.loop !{node}"));
        self.enter(after);
    }

    /// Runs `step` on its own results until it says of no lane to go on, and gives the last ones.
    pub fn iterate<'f, const N: usize>(
        &'f self,
        first: [Register<'f>; N],
        step: impl FnOnce([Register<'f>; N]) -> ([Register<'f>; N], Register<'f>),
    ) -> [Register<'f>; N] {
        let (first, [head, latch, after], before) = (register::alike(first), self.labels(), self.block.get());
        // A `phi` names the next values before they are written.
        let carried = first.map(|value| self.fresh(value.ty));
        self.jump(head);
        self.enter(head);
        let (next, goes_on) = step(std::array::from_fn(|at| {
            let (ty, first, later) = (first[at].ty, first[at].untyped(), carried[at].operand);
            self.compute(ty, format_args!("phi {ty} [{first}, %b{before}], [{later}, %b{latch}]"))
        }));
        let goes_on = goes_on.fold_lanes(|a, b| a | b);
        self.jump(latch);
        self.enter(latch);
        for (carried, next) in carried.iter().zip(next) {
            self.statement(format_args!("{} = bitcast {next} to {}", carried.operand, next.ty));
        }
        self.statement(format_args!("br {goes_on}, label %b{head}, label %b{after}"));
        self.enter(after);
        carried
    }

    fn next_name(&self) -> u32 {
        self.names.update(|count| count + 1);
        self.names.get()
    }

    fn labels<const N: usize>(&self) -> [u32; N] {
        std::array::from_fn(|_| self.next_name())
    }

    fn jump(&self, label: u32) {
        self.statement(format_args!("br label %b{label}"));
    }

    fn enter(&self, label: u32) {
        self.block.set(label);
        let _ = writeln!(self.code.borrow_mut(), "b{label}:");
    }
}
