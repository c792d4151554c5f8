//! Fills a builder from printed lines, with the records that the program's file would give.

use super::history::{Entry, History};
use super::{fields, line::Line, shape};
use crate::migraphx::shape::tuple;
use crate::migraphx::{describe, labels, op, spelling::POOLING_MODES};
use crate::model::{
    Attribute, Attributes, Builder, Instruction, InstructionId, Module, ModuleId, Output, TensorType,
};

pub fn assemble(history: History) -> Builder {
    let History { entries, modules, passes, mut rewrites, .. } = history;
    let mut tracks: Vec<_> = modules.iter().enumerate().collect();
    tracks.sort_by_key(|&(at, track)| (at != 0, track.living.is_empty(), track.printed_at));
    let (mut builder, mut order, mut module_ids) =
        (Builder::default(), Vec::new(), vec![ModuleId(0); modules.len()]);
    for (at, track) in tracks {
        let start = order.len() as u32;
        order.extend(&track.living);
        let instructions = start..order.len() as u32;
        module_ids[at] =
            builder.add_module(Module { name: track.name.into(), instructions, ..Module::default() });
    }
    order.extend((0..entries.len()).filter(|&at| entries[at].life.ended_by.is_some()));
    let mut ids = vec![InstructionId(0); entries.len()];
    order.iter().enumerate().for_each(|(id, &at)| ids[at] = InstructionId::at(id));
    let renumber = |id: &mut InstructionId| *id = ids[id.index()];

    for &at in &order {
        let entry = &entries[at];
        let mut instruction = Instruction {
            module: module_ids[entry.module],
            inputs: entry.inputs.clone(),
            submodules: entry.submodules.iter().map(|&module| module_ids[module]).collect(),
            life: if passes.is_empty() { Default::default() } else { entry.life.clone() },
            ..instruction(&entry.line, result_shape(entry, &entries))
        };
        let past = instruction.life.past_inputs.iter_mut().map(|past| &mut past.value);
        instruction.inputs.iter_mut().chain(past).for_each(|value| renumber(&mut value.instruction));
        for module in &instruction.submodules {
            let module = &mut builder.modules[module.index()];
            if entry.life.ended_by.is_none() || module.instructions.is_empty() {
                module.owner.get_or_insert(ids[at]);
            }
        }
        builder.instructions.push(instruction);
    }
    rewrites.iter_mut().flat_map(|it| it.took.iter_mut().chain(&mut it.made)).for_each(renumber);
    (builder.rewrites, builder.facts.passes) = (rewrites, passes);
    describe::name_origins(&mut builder, order.iter().map(|&at| entries[at].line.symbols()));
    describe::without_file(&mut builder);
    builder
}

/// `@return` is printed without its shape, which is its operand's, or a tuple of theirs.
fn result_shape(entry: &Entry, entries: &[Entry]) -> TensorType {
    let own = |entry: &Entry| shape::parse(entry.line.shape);
    own(entry).unwrap_or_else(|| {
        // A long shape that is returned many times would cost the product of both.
        const LONGEST: usize = 1024;
        let operands = entry.inputs.iter().map(|input| &entries[input.instruction.index()]);
        let shapes = operands.map(|operand| own(Some(operand).filter(|it| it.line.shape.len() <= LONGEST)?));
        match shapes.collect::<Option<Vec<_>>>().as_deref() {
            None | Some([]) => TensorType::default(),
            Some([only]) => only.clone(),
            Some(parts) => tuple(parts),
        }
    })
}

fn instruction(line: &Line, shape: TensorType) -> Instruction {
    let one = |key: &str, value| vec![(key.to_owned(), value)];
    let mut attributes = match line.op {
        op::PARAMETER => one("parameter", Attribute::Text(line.fields.into())),
        op::LITERAL if !line.fields.contains("...") => one(op::PRINTED_VALUES, fields::value(line.fields)),
        op::COMMENT => one(op::PRINTED_VALUES, Attribute::Text(line.fields.into())),
        op::LITERAL | op::ABSENT => Attributes::new(),
        _ => fields::attributes(line.fields),
    };
    let mut result = Output::new(line.label, shape);
    match line.op {
        op::LOAD => {
            if let Some(&Attribute::Int(offset)) = op::attribute(&attributes, "offset") {
                result.scratch = offset.try_into().ok();
                let end = Attribute::Int(offset + i128::from(result.shape.bytes()));
                attributes.retain(|(key, value)| key != "end" || *value != end);
            }
        }
        op::CODE_OBJECT if op::attribute(&attributes, "output_arg").is_none() => {
            attributes.extend(one("output_arg", Attribute::Int(-1)));
        }
        name if op::bare_name(name) == "pooling" => {
            for (_, value) in attributes.iter_mut().filter(|(key, _)| key == "mode") {
                let mode = POOLING_MODES.iter().position(|&mode| *value == Attribute::Text(mode.into()));
                *value = mode.map_or(value.clone(), |mode| Attribute::Int(mode as i128));
            }
        }
        _ => {}
    }
    attributes.extend((!line.target.is_empty()).then(|| (op::TARGET_ID.into(), fields::value(line.target))));
    Instruction { op: line.op.into(), attributes, results: vec![result], ..Instruction::default() }
}

/// What the program refers to, and the text lacks.
pub fn explain_gaps(builder: &Builder) -> Vec<String> {
    let count = builder.instruction_count();
    let absent = builder.instructions[..count].iter().filter(|instruction| instruction.op == op::ABSENT);
    let is_run = |module: &&Module| module.owner.is_some_and(|owner| owner.index() < count);
    let empty = builder.modules.iter().filter(is_run).filter(|module| module.instructions.is_empty());
    let some = |mut names: Box<dyn Iterator<Item = &String> + '_>| {
        let (first, others) = (names.next()?.clone(), names.count());
        Some(if others == 0 { first } else { format!("{first} and {others} more") })
    };
    let values = some(Box::new(absent.map(|instruction| &instruction.results[0].name)))
        .map(|names| format!("the print is not whole: it lacks {names}, shown as `{}`", op::ABSENT));
    let modules = some(Box::new(empty.map(|module| &module.name)))
        .map(|names| format!("the print is not whole: it lacks the module {names}"));
    // Old releases, whose parameters take no number, may have no `@return`.
    let main = &builder.instructions[..builder.modules[0].instructions.end as usize];
    let end =
        main.last().filter(|last| last.op != op::RETURN && labels::parameters_count(main)).map(|last| {
            format!(
                "the print may not be whole: it ends at {}, with no `{}`",
                last.results[0].name,
                op::RETURN
            )
        });
    [values, modules, end].into_iter().flatten().collect()
}
