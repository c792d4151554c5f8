//! What a kernel's code may assume of the machine: workgroups of work-items, shared and private
//! memory, and barriers. This is all that differs between targets. On the host a workgroup is a
//! call, and each stretch between barriers is a loop over its work-items.

mod index;
mod scalars;

pub use index::Index;
pub use scalars::{SCALAR, Scalars};

use super::llvm_ir::{Function, Register, Type, Unroll};
use crate::ir::Extent;
use crate::target::Platform;
use index::{Source, Uniform};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// Divisions nested deeper than this are computed and forgotten, so that indices stay small.
const MAX_INDEX_DEPTH: u32 = 3;

pub struct Machine<'f> {
    pub function: &'f Function,
    pub platform: Platform,
    pub scalars: Scalars<'f>,
    index_type: Type,
    work_items: u64,
    variables: RefCell<Vec<Register<'f>>>,
    known: RefCell<Known<'f>>,
}

/// What is already in a register at the point being written.
#[derive(Clone, Default)]
struct Known<'f> {
    indices: FxHashMap<Index, Register<'f>>,
    /// By line of the body, and position.
    elements: FxHashMap<(usize, Index), Register<'f>>,
}

/// Values of one type in shared or private memory.
#[derive(Clone, Copy)]
pub struct Memory<'f> {
    base: Register<'f>,
    ty: Type,
    /// Values between one work-item's part and the next's.
    item_stride: i64,
}

impl<'f> Machine<'f> {
    pub fn new(
        function: &'f Function,
        platform: Platform,
        scalars: Scalars<'f>,
        index_type: Type,
        work_items: u64,
    ) -> Self {
        Self {
            function,
            platform,
            scalars,
            index_type,
            work_items,
            variables: RefCell::default(),
            known: RefCell::default(),
        }
    }

    /// An index for a register that is known to be below `extent`.
    pub fn variable(&self, register: Register<'f>, extent: impl Into<Extent>) -> Index {
        let mut variables = self.variables.borrow_mut();
        variables.push(register.resize(self.index_type, false));
        Index::atom(Source::Variable(variables.len() - 1), extent.into())
    }

    /// The same number, which the caller knows to be below `extent` here.
    pub fn assume_below(&self, index: Index, extent: Extent) -> Index {
        if index.is_below(extent) && index.depth() <= MAX_INDEX_DEPTH {
            index
        } else {
            self.variable(self.register(&index), extent)
        }
    }

    /// Whether the index is outside `0..extent`, unless it never is.
    pub fn is_outside(&self, index: &Index, extent: Extent) -> Option<Register<'f>> {
        (!index.is_below(extent))
            .then(|| self.for_kernel(|| self.register(index).compare("uge", self.count(extent))))
    }

    /// An index that is safe to read at: 0 where the given one is outside `0..extent`. Reading there
    /// and discarding the value needs no branch, so a wave's loads are all in flight together.
    pub fn clamp(&self, index: Index, extent: Extent) -> (Index, Option<Register<'f>>) {
        match self.is_outside(&index, extent) {
            Some(outside) => (
                self.variable(self.for_kernel(|| self.register(&index).unless(outside, 0)), extent),
                Some(outside),
            ),
            None => (index, None),
        }
    }

    /// An extent, in the type of indices.
    pub fn count(&self, extent: Extent) -> Register<'f> {
        self.scalars.get(extent, self.index_type)
    }

    pub fn register(&self, index: &Index) -> Register<'f> {
        if let Some(&register) = self.known.borrow().indices.get(index) {
            return register;
        }
        let register = self.for_kernel(|| match (&index.terms[..], index.constant.0) {
            ([], constant) => self.count(constant),
            ([(atom, Uniform(Extent::ONE))], Extent::ZERO) => match &atom.source {
                Source::Variable(at) => self.variables.borrow()[*at],
                Source::Quotient(dividend, divisor) => self.register(dividend) / self.count(divisor.0.max(1)),
                Source::Remainder(dividend, divisor) => {
                    self.register(dividend) % self.count(divisor.0.max(1))
                }
            },
            ([(atom, factor)], Extent::ZERO) => self
                .register(&Index::of_terms(vec![(atom.clone(), Uniform(Extent::ONE))]))
                .apply("mul nsw", self.count(factor.0)),
            ([rest @ .., last], Extent::ZERO) => {
                let [rest, last] = [rest, std::slice::from_ref(last)]
                    .map(|terms| self.register(&Index::of_terms(terms.to_vec())));
                rest.apply("add nsw", last)
            }
            (_, constant) => {
                self.register(&(index.clone() - constant)).apply("add nsw", self.count(constant))
            }
        });
        self.known.borrow_mut().indices.insert(index.clone(), register);
        register
    }

    /// Computes a body line's element, unless it is already in a register.
    pub fn remember(
        &self,
        line: usize,
        position: &Index,
        compute: impl FnOnce() -> Register<'f>,
    ) -> Register<'f> {
        let key = (line, position.clone());
        if let Some(&register) = self.known.borrow().elements.get(&key) {
            return register;
        }
        let register = compute();
        self.known.borrow_mut().elements.insert(key, register);
        register
    }

    /// Writes code that belongs to the kernel as a whole, and to no line.
    fn for_kernel<T>(&self, emit: impl FnOnce() -> T) -> T {
        self.function.at_line(0, emit)
    }

    /// Writes code that may not run, so what it computes is forgotten afterwards.
    pub fn scope<T>(&self, emit: impl FnOnce() -> T) -> T {
        let outer = self.known.borrow().clone();
        let result = emit();
        self.known.replace(outer);
        result
    }

    pub fn repeat(&self, count: impl Into<Extent>, unroll: Unroll, body: impl FnOnce(Index)) {
        // The host has no registers to keep a tile in, and compiles faster without the copies.
        let unroll =
            if self.platform == Platform::Host && unroll == Unroll::Fully { Unroll::Never } else { unroll };
        let count = count.into();
        let run = || match count.greatest() {
            ..=1 => body(0.into()),
            _ => self.function.repeat(self.count(count), unroll, |counter| {
                self.scope(|| body(self.variable(counter, count)))
            }),
        };
        if count != 0 {
            self.if_below(0.into(), count, |_| run());
        }
    }

    /// What `filled` gives, or `empty` in a run where `count` is 0 and so there may be nothing to read.
    pub fn unless_empty(
        &self,
        count: Extent,
        empty: impl Fn() -> Register<'f>,
        filled: impl Fn() -> Register<'f>,
    ) -> Register<'f> {
        match self.is_outside(&0.into(), count) {
            _ if count == 0 => empty(),
            Some(is_empty) => self
                .function
                .choose(is_empty, |is_empty| self.scope(|| if is_empty { empty() } else { filled() })),
            None => filled(),
        }
    }

    /// Runs `body` only where the index is below `extent`.
    pub fn if_below(&self, index: Index, extent: impl Into<Extent>, body: impl FnOnce(Index)) {
        let extent = extent.into();
        match self.is_outside(&index, extent) {
            Some(outside) => {
                self.function.when(!outside, || self.scope(|| body(self.assume_below(index, extent))))
            }
            None => body(index),
        }
    }

    /// Runs `body` for each work-item of the workgroup. It must hold no barrier.
    pub fn each_item(&self, body: impl FnOnce(Index)) {
        match self.platform {
            Platform::Gpu => {
                body(self.variable(
                    self.function.call(Type::Int(32), "amdgcn.workitem.id.x", &[]),
                    self.work_items,
                ))
            }
            Platform::Host => self.repeat(self.work_items, Unroll::Never, body),
        }
    }

    /// Waits until all work-items are here, and sees what they wrote to shared memory.
    pub fn barrier(&self) {
        if self.platform == Platform::Gpu {
            self.function.declare("declare void @llvm.amdgcn.s.barrier()".into());
            self.function.statement(format_args!("fence syncscope(\"workgroup\") release"));
            self.function.statement(format_args!("call void @llvm.amdgcn.s.barrier()"));
            self.function.statement(format_args!("fence syncscope(\"workgroup\") acquire"));
        }
    }

    /// Memory that the workgroup shares: LDS on a GPU.
    pub fn shared(&self, ty: Type, count: u64) -> Memory<'f> {
        let base = match self.platform {
            Platform::Gpu => self.function.global(ty, count, 3),
            Platform::Host => self.function.slot(ty, count, 0),
        };
        Memory { base, ty, item_stride: 0 }
    }

    /// Memory of each work-item that lasts across barriers: registers on a GPU.
    pub fn private(&self, ty: Type, count: u64) -> Memory<'f> {
        match self.platform {
            Platform::Gpu => Memory { base: self.stack(ty, count), ty, item_stride: 0 },
            Platform::Host => {
                Memory { base: self.stack(ty, count * self.work_items), ty, item_stride: count as i64 }
            }
        }
    }

    /// A variable that lasts until the end of the [`each_item`](Self::each_item) that sets it.
    pub fn local(&self, ty: Type) -> Memory<'f> {
        Memory { base: self.stack(ty, 1), ty, item_stride: 0 }
    }

    pub fn stack(&self, ty: Type, count: u64) -> Register<'f> {
        self.function.slot(ty, count, self.platform.stack_space())
    }

    /// Reads `lanes` values from a multiple of `lanes`.
    pub fn read(&self, memory: Memory<'f>, at: Index, lanes: u64) -> Register<'f> {
        self.address(memory, &at).load(memory.ty.vector(lanes), alignment(memory.ty, lanes))
    }

    pub fn write(&self, memory: Memory<'f>, at: Index, value: Register<'f>) {
        let lanes = if let Type::Vector { lanes, .. } = value.ty { lanes.into() } else { 1 };
        self.address(memory, &at).store(value, alignment(memory.ty, lanes));
    }

    fn address(&self, memory: Memory<'f>, at: &Index) -> Register<'f> {
        if *at == 0.into() {
            memory.base
        } else {
            self.for_kernel(|| memory.base.offset(memory.ty, self.register(at)))
        }
    }

    /// The address of a tensor's element.
    pub fn element_address(&self, tensor: Register<'f>, ty: Type, position: &Index) -> Register<'f> {
        self.for_kernel(|| match self.platform {
            // An unsigned 32-bit byte offset lets the base stay in scalar registers.
            Platform::Gpu => tensor.offset(
                Type::Int(8),
                self.register(&(position.clone() * ty.bytes() as i64)).resize(Type::Int(64), false),
            ),
            Platform::Host => tensor.offset(ty, self.register(position)),
        })
    }
}

impl Memory<'_> {
    /// Where a work-item's own part starts.
    pub fn part_of(&self, item: &Index) -> Index {
        item.clone() * self.item_stride
    }
}

fn alignment(ty: Type, lanes: u64) -> u64 {
    (ty.bytes() * lanes).min(16)
}
