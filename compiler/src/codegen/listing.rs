//! The text that DWARF lines point at, and each body line's place in it.

use crate::{DebugSource, Result};
use mxray_format::model::{
    Attachment, AttachmentKind, Blob, Builder, EntityId, EntityKind, Instruction, InstructionId, Module,
    ModuleId, ModuleKind, Role, TensorId, Value, op,
};
use mxray_format::text::{self, Printer};
use mxray_format::{Bytes, Program};
use std::fmt::Write;

pub struct Listing {
    pub name: String,
    text: Vec<u8>,
    /// For each kernel, the line of the kernel as a whole.
    pub header_lines: Vec<u32>,
}

/// The line of each kernel as a whole, and those of its body.
type Places = Vec<(u32, Vec<u32>)>;

impl Listing {
    /// This also fills in the kernels' lines. `dispatches` has one for each kernel.
    pub fn of(file: &mut Builder, dispatches: &[InstructionId], source: DebugSource) -> Result<Self> {
        let bodies: Vec<_> = dispatches.iter().map(|&id| file[id].submodules[0]).collect();
        let (text, places) = match source {
            DebugSource::Kernel => of_kernels(file, &bodies)?,
            DebugSource::Ir => of_program(file, &bodies)?,
            DebugSource::Onnx => of_model(file, &bodies),
        };
        let (header_lines, lines): (Vec<_>, Vec<_>) = places.into_iter().unzip();
        file.kernels_mut().iter_mut().zip(lines).for_each(|(kernel, lines)| kernel.lines = lines);
        Ok(Self { name: file_name(&file.facts().model_name, source), text, header_lines })
    }

    pub fn attach(self, file: &mut Builder) {
        let blob = file.add_blob(Blob::new(Bytes::from(self.text)));
        file.attach(Attachment { kind: AttachmentKind::Listing, name: self.name, blob });
    }
}

/// A debugger finds the listing by this name, so it must be one that a file can be given unchanged.
fn file_name(model: &str, source: DebugSource) -> String {
    const MAX_STEM_BYTES: usize = 200;
    let stem = model.strip_suffix(".onnx").unwrap_or(model);
    let is_plain =
        |c: char| c.is_alphanumeric() || c == ' ' || (c.is_ascii_punctuation() && !matches!(c, '/' | '\\'));
    let stem = stem[..stem.floor_char_boundary(MAX_STEM_BYTES)].replace(|c| !is_plain(c), "_");
    format!("{stem}.{}.txt", source.name())
}

fn instructions(file: &Builder, module: ModuleId) -> &[Instruction] {
    let range = &file[module].instructions;
    &file.instructions()[range.start as usize..range.end as usize]
}

/// Each kernel's body, with its first dispatch's names. Origins differ by dispatch, so it has none.
fn of_kernels(file: &Builder, bodies: &[ModuleId]) -> Result<(Vec<u8>, Places)> {
    let mut alone = Builder::default();
    alone.facts_mut().variables = file.facts().variables.clone();
    alone.add_module(Module::default());
    for (&body, kernel) in bodies.iter().zip(file.kernels()) {
        let (module, start) = (ModuleId::at(alone.modules().len()), alone.instructions().len() as u32);
        let moved = |value: &Value| {
            let line = value.instruction.0 - file[body].instructions.start;
            Value { instruction: InstructionId(start + line), ..*value }
        };
        for line in instructions(file, body) {
            let mut copy = Instruction::new(module, &line.op);
            (copy.attributes, copy.results) = (line.attributes.clone(), line.results.clone());
            copy.results.iter_mut().for_each(|result| result.named_by = Default::default());
            copy.inputs = line.inputs.iter().map(moved).collect();
            copy.data = line.data.map(|blob| alone.add_blob(file[blob].clone()));
            alone.add_instruction(copy);
        }
        let instructions = start..alone.instructions().len() as u32;
        alone.add_module(Module {
            name: kernel.symbol.clone(),
            kind: ModuleKind::Body,
            instructions,
            owner: None,
        });
    }
    let printer = Printer::new(&Program::build(alone)?, text::Options::default());
    let (mut text, mut places, mut above) = (Vec::new(), Places::new(), 0);
    for module in 1..=bodies.len() {
        let lines: Vec<_> = printer
            .print_module(ModuleId::at(module), &mut text)?
            .iter()
            .map(|line| above + line.1)
            .collect();
        text.push(b'\n');
        // The heading comes before the body, and the closing brace and a blank line after it.
        places.push((above + 1, lines));
        above += places[module - 1].1.len() as u32 + 3;
    }
    Ok((text, places))
}

fn of_program(file: &Builder, bodies: &[ModuleId]) -> Result<(Vec<u8>, Places)> {
    let mut text = Vec::new();
    let mut line_of = vec![0; file.instructions().len()];
    for (id, line) in
        Printer::new(&Program::build(file.clone())?, text::Options::default()).print(&mut text)?
    {
        line_of[id.index()] = line;
    }
    let place = |body: &ModuleId| {
        let Module { instructions, owner, .. } = &file[*body];
        (
            owner.map_or(0, |dispatch| line_of[dispatch.index()]),
            instructions.clone().map(|id| line_of[id as usize]).collect(),
        )
    };
    Ok((text, bodies.iter().map(place).collect()))
}

/// A heading, which is every kernel's own line, and then the nodes by id.
fn of_model(file: &Builder, bodies: &[ModuleId]) -> (Vec<u8>, Places) {
    let mut text = String::from("// One node a line. Code on this one belongs to a kernel as a whole.\n");
    let tensors = |ids: &[Option<TensorId>]| {
        ids.iter().map(|id| id.map_or("_", |id| &file[id].name)).collect::<Vec<_>>().join(", ")
    };
    for (at, node) in
        file.entities().iter().enumerate().take_while(|(_, entity)| entity.kind == EntityKind::Node)
    {
        let symbol = node.symbol(EntityId::at(at));
        let mut line =
            format!("{symbol}: {} = {}({})", tensors(&node.outputs), node.op_type, tensors(&node.inputs));
        node.attributes.iter().for_each(|(name, value)| _ = write!(line, " {name}={value}"));
        line.chars().for_each(|c| if c.is_control() { text.extend(c.escape_debug()) } else { text.push(c) });
        text.push('\n');
    }
    let line = |instruction: &Instruction| {
        let has_code = ![op::PARAMETER, op::CONSTANT, op::RETURN].contains(&instruction.op.as_str());
        let nodes = instruction
            .origins
            .iter()
            .filter(|origin| has_code && file[origin.entity].kind == EntityKind::Node);
        nodes.min_by_key(|origin| origin.role != Role::Computes).map_or(0, |origin| origin.entity.0 + 2)
    };
    (
        text.into(),
        bodies.iter().map(|&body| (1, instructions(file, body).iter().map(line).collect())).collect(),
    )
}
