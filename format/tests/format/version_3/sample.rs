//! Programs that use what version 3 added, made as a producer would make them.

use crate::sample::value;
use mxray_format::model::{Arithmetic::*, *};
use mxray_format::{Bytes, Program, WriteOptions, text};

pub fn file(builder: &Builder) -> Bytes {
    builder.to_bytes(&WriteOptions::default()).unwrap()
}

pub fn reopened(builder: &Builder) -> Program {
    let program = Program::parse(file(builder)).unwrap();
    program.verify(&|_, _| {}).unwrap();
    program
}

pub fn read(source: &str) -> mxray_format::Result<Builder> {
    text::read(source, ".".as_ref())
}

pub fn array(element: Element, count: u64, data: impl Into<Bytes>) -> Array {
    Array::new(TensorType::new(element, [count]), data)
}

/// Instruction 0 is an input of free shape. 1 and 2 are dispatches, the first with sizings and scalars. The
/// constants follow. Their kernel has two schedules. Its one node is outside.
pub fn sample(constants: impl IntoIterator<Item = Array>) -> Builder {
    let (batch, past) = (Dim::variable("batch"), Dim::variable("past length"));
    let window = past.combine(Add, 1).combine(Least, 128);
    let shape = TensorType::with_dims(Element::F32, [(batch.clone(), 64), (window, 128), (2.into(), 2)]);

    let mut builder = Builder::default();
    let facts = builder.facts_mut();
    facts.producer = "a test".into();
    facts.variables = vec![
        Variable::new("batch", 1, 64),
        Variable::new("past length", 0, 511),
        Variable::new("step", 1, u64::MAX),
    ];
    (facts.inputs, facts.outputs) = (vec![("x".into(), shape.clone())], vec![("z".into(), shape.clone())]);
    facts.scratch_bytes = 2 * shape.bytes();

    let mut node = Entity { name: "elsewhere".into(), op_type: "Relu".into(), ..Entity::default() };
    node.put_outside();
    builder.add_entity(node);

    let mut kernel = Kernel::default();
    kernel.symbol = "copy".into();
    let mut tiled = Schedule::new("gfx942", "matrix tiles");
    (tiled.tile, tiled.details, tiled.reason) =
        (vec![128, 1 << 40, 32], "2×2 waves".into(), "the cheapest".into());
    kernel.schedules = vec![tiled, Schedule::new("host", "elements")];
    let plain = Launch::new(builder.add_kernel(kernel), Geometry::new(16384, 64));
    let items = batch.clone().combine(Multiply, 100);
    let whole = items.clone().combine(Add, 255).combine(Divide, 256).combine(Multiply, 256);
    let phase = Dim::variable("step").combine(Subtract, 1).combine(Greatest, 2).combine(Remainder, 7);
    let sized = (plain.clone())
        .with_grid(None, items, Geometry::new(6400, 100))
        .with_grid(Some("gfx942"), whole, Geometry::new(6400, 256))
        .with_grid(Some("gfx1100"), 4096.into(), Geometry::new(4096, 32))
        .with_scalars(vec![batch, phase, (1 << 40).into()]);

    let parameter = |module| making(module, op::PARAMETER, Output::new("x", shape.clone()));
    builder.add_instruction(parameter(0));
    for (at, name, launch) in [(0, "y", sized), (1, "z", plain)] {
        let mut dispatch = making(0, op::DISPATCH, Output::new(name, shape.clone()));
        dispatch.results[0].scratch = Some(u64::from(at) * shape.bytes());
        (dispatch.inputs, dispatch.submodules) = (vec![value(at)], vec![ModuleId(at + 1)]);
        dispatch.launch = Some(launch);
        builder.add_instruction(dispatch);
    }
    for Array { shape, data, .. } in constants {
        let mut constant = making(0, op::CONSTANT, Output::new("", shape));
        constant.data = Some(builder.add_blob(Blob::new(data)));
        builder.add_instruction(constant);
    }
    end_module(&mut builder, "main", None, InstructionId(2));
    for (module, name) in [(1, "first"), (2, "second")] {
        let argument = builder.add_instruction(parameter(module));
        end_module(&mut builder, name, Some(InstructionId(module)), argument);
    }
    builder
}

fn making(module: u32, op: &str, result: Output) -> Instruction {
    let mut instruction = Instruction::new(ModuleId(module), op);
    instruction.results.push(result);
    instruction
}

fn end_module(builder: &mut Builder, name: &str, owner: Option<InstructionId>, returned: InstructionId) {
    let mut last = Instruction::new(ModuleId::at(builder.modules().len()), op::RETURN);
    last.inputs.push(value(returned.0));
    let start = builder.modules().last().map_or(0, |module| module.instructions.end);
    let instructions = start..builder.add_instruction(last).0 + 1;
    let kind = if owner.is_some() { ModuleKind::Body } else { ModuleKind::default() };
    builder.add_module(Module { name: name.into(), kind, owner, instructions });
}

/// Removes the weights, and leaves as each one's statistics the id of its constant.
pub fn without_weights(mut builder: Builder) -> Builder {
    let statistics = |id: InstructionId| Ok(vec![("of".into(), Attribute::Int(id.0.into()))]);
    builder.remove_weights::<mxray_format::Error>(Some(2), true, statistics).unwrap();
    builder
}

/// For each narrow type, a constant of all its bit patterns in order, and then one of their values as `f32`.
pub fn every_narrow_value() -> impl Iterator<Item = Array> {
    let names = "i4 u4 i2 u2 f4e2m1 f8e4m3fn f8e4m3fnuz f8e5m2 f8e5m2fnuz f8e8m0".split(' ');
    names.map(|name| Element::from_name(name).unwrap()).flat_map(|element| {
        let count = 1 << element.bits();
        let patterns = match element.bits() {
            2 => vec![0b11_10_01_00],
            4 => vec![0x10, 0x32, 0x54, 0x76, 0x98, 0xba, 0xdc, 0xfe],
            _ => (0..=255).collect(),
        };
        // A conversion leaves the bits of a NaN to the machine.
        let read =
            |bits| element.read(&[bits as u8]).map(|it| if it.is_nan() { f32::NAN } else { it as f32 });
        let values: Vec<_> = (0..count).flat_map(|bits| read(bits).unwrap().to_le_bytes()).collect();
        [array(element, count, patterns), array(Element::F32, count, values)]
    })
}
