//! What follows from a MIGraphX program's instructions, be they from a file or from a text.

use super::{labels, op, output_symbol, symbol_entity};
use crate::model::{Builder, Dialect, EntityId, Geometry, Instruction, Kernel, KernelId, Launch, Origin};
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Gives each instruction its symbols, with an entity for each distinct one: nodes, then outputs, in MIGraphX's order.
pub fn name_origins<'a>(
    builder: &mut Builder,
    symbols: impl Iterator<Item = impl Iterator<Item = &'a str>> + Clone,
) {
    let mut distinct = Vec::from_iter(symbols.clone().flatten().collect::<BTreeSet<_>>());
    distinct.sort_by_key(|symbol| output_symbol(symbol).is_some());
    let ids: HashMap<_, _> =
        distinct.iter().enumerate().map(|(at, &symbol)| (symbol, EntityId::at(at))).collect();
    builder.entities = distinct.into_iter().map(symbol_entity).collect();
    for (instruction, own) in builder.instructions.iter_mut().zip(symbols) {
        let (named, added_by) =
            (own.map(|symbol| ids[symbol]).collect::<BTreeSet<_>>(), instruction.life.made_by);
        instruction.origins =
            named.into_iter().map(|entity| Origin { entity, added_by, ..Origin::default() }).collect();
    }
}

/// A `gpu::code_object`'s launch size, with 0 for what it does not say.
pub fn geometry(instruction: &Instruction) -> Geometry {
    let number = |key| op::integer(instruction, key).unwrap_or(0);
    Geometry::new(number("global").try_into().unwrap_or(0), number("local").try_into().unwrap_or(0))
}

/// Fills in all that a file's header and code objects would have told, as far as the instructions do.
pub fn without_file(builder: &mut Builder) {
    name_kernels(builder);
    let instructions = &builder.instructions[..builder.instruction_count()];
    let is_used = |target: &&str| {
        let space = format!("{target}::");
        instructions.iter().any(|instruction| instruction.op.contains(&space))
    };
    let targets = ["gpu", "cpu", "ref"].into_iter().filter(is_used).map(String::from).collect();
    let is_old = has_old_outputs(builder);
    (builder.facts.producer, builder.facts.dialect) = ("MIGraphX".into(), Dialect::Migraphx);
    builder.facts.targets = targets;
    interface(builder, is_old);
}

/// Later releases have a parameter `main:#output_N` for each result.
fn has_old_outputs(builder: &Builder) -> bool {
    let main = &builder.instructions[..builder.modules[0].instructions.end as usize];
    let is_output = |at: usize| main.get(at).and_then(op::parameter_name) == Some("output");
    let fills_output = |it: &Instruction| {
        op::aliased_input(it).is_some_and(|slot| slot > 0 && is_output(it.inputs[slot].instruction.index()))
    };
    main.iter().any(fills_output)
}

/// MIGraphX compiles a kernel for its shapes, so launches that agree in those and in all fields share one.
fn name_kernels(builder: &mut Builder) {
    let Builder { instructions, kernels, .. } = builder;
    let hasher = BuildHasherDefault::<DefaultHasher>::default();
    let shapes: Vec<_> = instructions.iter().map(|it| hasher.hash_one(&it.results[0].shape)).collect();
    let mut ids = HashMap::new();
    kernels.clear();
    for instruction in instructions {
        instruction.launch = None;
        if instruction.op != op::CODE_OBJECT {
            continue;
        }
        let symbol = op::text(&instruction.attributes, "symbol_name").unwrap_or_default().to_owned();
        let operands: Vec<_> =
            instruction.inputs.iter().map(|input| shapes[input.instruction.index()]).collect();
        let geometry = geometry(instruction);
        let key = (symbol, op::code_length(instruction), geometry, operands);
        let kernel = *ids.entry(key).or_insert_with_key(|(symbol, ..)| {
            kernels.push(Kernel::new(symbol));
            KernelId::at(kernels.len() - 1)
        });
        instruction.launch = Some(Launch::new(kernel, geometry));
    }
}

/// Describes the program of an earlier moment as its print then would.
pub fn earlier(builder: &mut Builder, parameters_count: bool) {
    labels::relabel(builder, parameters_count);
    if !builder.modules.is_empty() && builder.instructions.iter().all(|it| it.results.len() == 1) {
        let is_old = has_old_outputs(builder);
        interface(builder, is_old);
    }
}

/// Fills in the inputs, the outputs and the size of the scratch arenas. An old program may call the memory for
/// its result `output`.
pub fn interface(builder: &mut Builder, is_old: bool) {
    let count = builder.instruction_count();
    let Builder { facts, instructions, entities, modules, .. } = builder;
    (facts.inputs, facts.outputs) = Default::default();
    // Each module may have an arena of its own, and loading the program allocates them all.
    let arenas = instructions[..count].iter().filter(|instruction| instruction.op == op::ARENA);
    facts.scratch_bytes = arenas.map(|arena| arena.results[0].shape.bytes()).fold(0, u64::saturating_add);
    let main = &instructions[..modules[0].instructions.end as usize];
    let on_gpu = main.iter().any(|instruction| instruction.op.starts_with("check_context"));
    for instruction in main {
        let shape = &instruction.results[0].shape;
        match op::parameter_name(instruction) {
            Some(_) if op::is_output_parameter(instruction) => {}
            Some("output") if is_old && on_gpu => {}
            Some(name) => facts.inputs.push((name.into(), shape.clone())),
            None => {}
        }
    }
    let Some(last) = main.last() else { return };
    let symbols = last.origins.iter().map(|origin| &entities[origin.entity.index()].name);
    let names: HashMap<_, _> = symbols.filter_map(|symbol| output_symbol(symbol)).collect();
    let results = match last.op.as_str() {
        op::RETURN => last.inputs.iter().map(|input| &instructions[input.instruction.index()]).collect(),
        _ => vec![last],
    };
    for (at, instruction) in results.into_iter().enumerate() {
        let name = names.get(&at).map_or_else(|| format!("main:#output_{at}"), |&name| name.into());
        facts.outputs.push((name, instruction.results[0].shape.clone()));
    }
}
