//! A kernel's debug information: its listing's lines, and its tensors by name.

use super::llvm_ir::{Register, SCOPE};
use super::machine::Machine;
use super::pointwise::register_type;
use crate::ir::{DType, Op};
use crate::kernel::Body;
use crate::target::Platform;
use rustc_hash::FxHashSet;
use std::cell::RefCell;
use std::fmt::Write;

/// Metadata nodes from here on are variables: the arguments, then one for each line of the body.
const FIRST_VARIABLE: usize = 10;
/// The metadata node that says where a variable is, given the address of its stack slot.
const IN_SLOT: &str = "!5";
/// DWARF numbers AMDGPU's address spaces unlike LLVM: 1 is the generic one. The host has only 0.
const GLOBAL_SPACE: u8 = 0;
const PRIVATE_LANE_SPACE: u8 = 5;
/// Words that a debugger's expression parser would not take for a variable.
const RESERVED: &[&str] = &[
    "bool", "char", "class", "const", "double", "enum", "false", "float", "if", "int", "long", "new",
    "short", "signed", "sizeof", "struct", "task", "this", "thread", "true", "union", "unsigned", "void",
    "volatile",
];

/// What a kernel is called in the user's terms.
pub struct Source<'a> {
    pub symbol: &'a str,
    pub listing: &'a str,
    /// The listing's line for the kernel as a whole.
    pub header_line: u32,
    /// The listing's line for each line of the body.
    pub lines: &'a [u32],
    /// The tensor that each line of the body holds, or nothing.
    pub names: &'a [String],
}

pub struct DebugInfo<'f> {
    source: &'f Source<'f>,
    body: &'f Body,
    optimize: bool,
    /// The stack slot of each named value that has been computed.
    slots: RefCell<Vec<Option<Register<'f>>>>,
}

impl<'f> DebugInfo<'f> {
    pub fn new(source: &'f Source<'f>, body: &'f Body, optimize: bool) -> Self {
        Self { source, body, optimize, slots: RefCell::new(vec![None; body.len()]) }
    }

    pub fn listing_line(&self, line: usize) -> u32 {
        self.source.lines[line]
    }

    /// Gives the arguments and named values stack slots, which locate them over the whole body.
    /// The optimiser would drop those locations, so optimised code claims none.
    pub fn locate(&self, machine: &Machine<'f>, arguments: &[Register<'f>]) {
        if self.optimize {
            return;
        }
        let function = machine.function;
        function.declare("declare void @llvm.dbg.declare(metadata, metadata, metadata)".into());
        let slot = |ty, variable: usize| {
            let (slot, node) = (machine.stack(ty, 1), FIRST_VARIABLE + variable);
            function.statement(format_args!(
                "call void @llvm.dbg.declare(metadata {slot}, metadata !{node}, metadata {IN_SLOT})"
            ));
            slot
        };
        for (variable, &argument) in arguments.iter().enumerate() {
            function.initialise(slot(argument.ty, variable), argument);
        }
        for line in self.named_values() {
            self.slots.borrow_mut()[line] =
                Some(slot(register_type(self.body[line].shape.dtype), arguments.len() + line));
        }
    }

    pub fn assign(&self, line: usize, value: Register<'f>) {
        if let Some(slot) = self.slots.borrow()[line] {
            slot.store(value, value.ty.bytes());
        }
    }

    fn named_values(&self) -> impl Iterator<Item = usize> {
        self.body
            .lines_where(|op| op.is_pure() && !matches!(op, Op::Constant(_)))
            .filter(|&line| !self.source.names[line].is_empty())
    }

    /// The module's metadata.
    pub fn metadata(&self, platform: Platform) -> String {
        let Source { symbol, listing, header_line, names, .. } = self.source;
        let (arguments, mut taken) = (self.body.arguments(), FxHashSet::default());
        let (mut text, mut types, mut variables) = (String::new(), String::new(), Vec::new());
        let mut variable = |number: usize, name: String, details: String| {
            let (node, name) = (FIRST_VARIABLE + number, unique(name, &mut taken));
            let _ = writeln!(
                text,
                "!{node} = !DILocalVariable(name: \"{name}\", scope: {SCOPE}, file: !2, {details})"
            );
            variables.push(format!("!{node}"));
        };
        for (number, &line) in arguments.iter().enumerate() {
            let element = base_type(self.body[line].shape.dtype);
            let ty = format!(
                "!DIDerivedType(tag: DW_TAG_pointer_type, baseType: {element}, size: 64, dwarfAddressSpace: {GLOBAL_SPACE})"
            );
            let name =
                if names[line].is_empty() { format!("argument{number}") } else { identifier(&names[line]) };
            variable(number, name, format!("arg: {}, line: {header_line}, type: {ty}", number + 1));
            let _ = write!(types, ", {ty}");
        }
        let scalars = self.body.variables();
        for (number, scalar) in (arguments.len()..).zip(&scalars) {
            let ty = base_type(DType::I64);
            variable(
                number,
                identifier(&scalar.to_string()),
                format!("arg: {}, line: {header_line}, type: {ty}", number + 1),
            );
            let _ = write!(types, ", {ty}");
        }
        for line in self.named_values() {
            // A stored tensor's own name is taken by the pointer to it.
            let name = identifier(&names[line]) + if arguments.contains(&line) { "_value" } else { "" };
            let dtype = self.body[line].shape.dtype;
            let ty = base_type(if matches!(dtype, DType::F16 | DType::BF16) { DType::F32 } else { dtype });
            variable(
                arguments.len() + scalars.len() + line,
                name,
                format!("line: {}, type: {ty}", self.listing_line(line)),
            );
        }
        let (optimized, flag) = if self.optimize { (true, " | DISPFlagOptimized") } else { (false, "") };
        let (variables, listing, version) =
            (variables.join(", "), escape(listing), env!("CARGO_PKG_VERSION"));
        // Upstream LLVM has no other way to give a location an address space. Clang uses the same.
        let in_slot = match platform {
            Platform::Gpu => format!("DW_OP_constu, {PRIVATE_LANE_SPACE}, DW_OP_swap, DW_OP_xderef"),
            Platform::Host => String::new(),
        };
        text + &format!(
            "!llvm.dbg.cu = !{{!1}}\n\
             !llvm.module.flags = !{{!3, !4}}\n\
             {SCOPE} = distinct !DISubprogram(name: \"{symbol}\", scope: !2, file: !2, line: {header_line}, \
             scopeLine: {header_line}, type: !DISubroutineType(types: !{{null{types}}}), flags: DIFlagPrototyped, \
             spFlags: DISPFlagDefinition{flag}, unit: !1, retainedNodes: !{{{variables}}})\n\
             !1 = distinct !DICompileUnit(language: DW_LANG_C11, file: !2, producer: \"mxray {version}\", \
             isOptimized: {optimized}, emissionKind: FullDebug, nameTableKind: None)\n\
             !2 = !DIFile(filename: \"{listing}\", directory: \".\")\n\
             !3 = !{{i32 7, !\"Dwarf Version\", i32 5}}\n\
             !4 = !{{i32 2, !\"Debug Info Version\", i32 3}}\n\
             {IN_SLOT} = !DIExpression({in_slot})\n"
        )
    }
}

fn base_type(dtype: DType) -> String {
    let (name, encoding) = match dtype {
        DType::Bool => ("bool", "boolean"),
        // Debuggers tell the two 16-bit formats apart by these names.
        DType::F16 => ("_Float16", "float"),
        DType::BF16 => ("__bf16", "float"),
        DType::F32 => ("float", "float"),
        DType::F64 => ("double", "float"),
        _ => (dtype.name(), if dtype.is_signed() { "signed" } else { "unsigned" }),
    };
    format!("!DIBasicType(name: \"{name}\", size: {}, encoding: DW_ATE_{encoding})", dtype.size() * 8)
}

/// A tensor's name as a C identifier: `/encoder/layer.0/Add_output_0` is `encoder_layer_0_Add_output_0`.
fn identifier(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let words: Vec<_> = name.split(|c| !is_plain(c)).filter(|word| !word.is_empty()).collect();
    let joined = words.join("_");
    let is_usable = joined.starts_with(|c: char| !c.is_ascii_digit()) && !RESERVED.contains(&&*joined);
    if is_usable { joined } else { format!("_{joined}") }
}

fn unique(name: String, taken: &mut FxHashSet<String>) -> String {
    let candidates = std::iter::once(name.clone()).chain((1..).map(|count| format!("{name}_{count}")));
    candidates.into_iter().find(|candidate| taken.insert(candidate.clone())).unwrap_or_default()
}

/// Any text, as the inside of an LLVM string.
fn escape(text: &str) -> String {
    let byte = |byte: u8| {
        if byte.is_ascii_alphanumeric() { char::from(byte).to_string() } else { format!("\\{byte:02X}") }
    };
    text.bytes().map(byte).collect()
}
