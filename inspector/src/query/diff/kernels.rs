//! Pairs the kernels of two builds by their nodes, and compares them.

use super::{
    Category, Change, Changes, Pairing,
    build::{Build, Key, about},
    spelled,
};
use crate::{
    Error, Inspector, Result,
    parallel::side_by_side,
    query::{KernelCode, NamedRow, instruction},
    text,
};
use mxray_format::{
    migraphx,
    model::{Class, Instruction, InstructionId, Value},
};
use mxray_llvm::KernelMetadata;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

/// For each two instructions that do the same work, the constants that each of them reads.
pub(super) type Pairs = Vec<[Vec<InstructionId>; 2]>;

/// A kernel, a library call, a branch or a loop.
struct Work {
    id: InstructionId,
    instruction: Arc<Instruction>,
    /// Its kernel's symbol, or its operator.
    title: String,
    /// The shapes of its results.
    shapes: String,
    nodes: Vec<Key>,
}

pub(super) fn compare(a: &Build, b: &Build, targets: &[String], changes: &mut Changes) -> Result<Pairs> {
    let (in_a, in_b) = side_by_side(|| work(a), || work(b))?;
    let mut pairing = Pairing::new(in_a.len(), in_b.len());
    pairing.by(&in_a, &in_b, |work| Some((&work.nodes, &work.title, &work.shapes)));
    pairing.by(&in_a, &in_b, |work| Some((&work.nodes, &work.title)));
    pairing.by(&in_a, &in_b, |work| Some(&work.nodes).filter(|nodes| !nodes.is_empty()));

    let (mut pairs, mut alone) = (Vec::new(), Vec::new());
    for pair in pairing.all() {
        match pair {
            [Some(at), Some(partner)] => pairs.push([&in_a[at], &in_b[partner]]),
            [Some(at), None] => alone.push((0, &in_a[at])),
            [None, at] => alone.extend(at.map(|at| (1, &in_b[at]))),
        }
    }
    let sides = [a.inspector, b.inspector];
    report_regrouping(sides, &alone, changes)?;

    let targets = compared_targets(sides, targets)?;
    let partners: HashMap<_, _> = pairs.iter().map(|[in_a, in_b]| (in_a.id, in_b.id)).collect();
    let mut read = Pairs::new();
    for works in pairs {
        let inputs = [sides[0].inputs(works[0].id)?, sides[1].inputs(works[1].id)?];
        compare_operands(sides, &targets, works, changes)?;
        compare_inputs(sides, &inputs, &partners, changes)?;
        for inspectors in &targets {
            let suffix =
                if targets.len() > 1 { format!(" ({})", inspectors[0].target()) } else { String::new() };
            compare_schedules(inspectors, works, &suffix, changes)?;
            compare_code(inspectors, works, &suffix, changes)?;
        }
        changes.concern(|| about(sides, works.map(|work| Some(work.id))))?;
        let constants = |side: usize| constants_read(sides[side], works[side], &inputs[side]);
        read.push([constants(0)?, constants(1)?]);
    }
    Ok(read)
}

fn work(build: &Build) -> Result<Vec<Work>> {
    let (inspector, mut found) = (build.inspector, Vec::new());
    for id in inspector.graph_instructions()? {
        let instruction = inspector.record(id)?;
        if matches!(inspector.class_of(&instruction), Class::Kernel | Class::Control) {
            let kernel =
                instruction.launch.as_ref().map(|launch| inspector.kernel(launch.kernel())).transpose()?;
            found.push(Work {
                id,
                title: kernel.as_ref().map_or(&instruction.op, |kernel| &kernel.symbol).clone(),
                shapes: instruction::spelled(instruction.results.iter().map(|result| &result.shape)),
                nodes: build.keys_of(&instruction),
                instruction,
            });
        }
    }
    Ok(found)
}

/// The constants among a kernel's inputs, then those in its body.
fn constants_read(
    inspector: &Inspector,
    work: &Work,
    inputs: &[InstructionId],
) -> Result<Vec<InstructionId>> {
    let mut constants = Vec::new();
    for &id in inputs {
        constants.extend((inspector.class_of(&*inspector.record(id)?) == Class::Constant).then_some(id));
    }
    constants.extend(inspector.links()?.constants_in(inspector.body_range(&work.instruction)?));
    Ok(constants)
}

/// Both sides for each target whose code is compared. With none in common, each shows its own.
fn compared_targets([a, b]: [&Inspector; 2], asked: &[String]) -> Result<Vec<[Inspector; 2]>> {
    let both = |target: &String| Ok([a.with_target(target)?, b.with_target(target)?]);
    if !asked.is_empty() {
        return asked.iter().map(both).collect();
    }
    let common: Vec<_> = a.program().facts().targets.iter().flat_map(both).collect();
    Ok(if common.is_empty() { vec![[a.clone(), b.clone()]] } else { common })
}

/// Reports the kernels without a partner, together where they share nodes.
fn report_regrouping(sides: [&Inspector; 2], alone: &[(usize, &Work)], changes: &mut Changes) -> Result<()> {
    // Union-find, with each group led by its earliest kernel.
    let mut leaders: Vec<usize> = (0..alone.len()).collect();
    let leader = |leaders: &mut [usize], mut at: usize| {
        while leaders[at] != at {
            leaders[at] = leaders[leaders[at]];
            at = leaders[at];
        }
        at
    };
    let mut first_with = HashMap::new();
    for (at, (_, work)) in alone.iter().enumerate() {
        for node in &work.nodes {
            let [x, y] = [at, *first_with.entry(node).or_insert(at)].map(|at| leader(&mut leaders, at));
            leaders[x.max(y)] = x.min(y);
        }
    }
    let mut groups = BTreeMap::<usize, [Vec<Arc<NamedRow>>; 2]>::new();
    for (at, &(side, work)) in alone.iter().enumerate() {
        groups.entry(leader(&mut leaders, at)).or_default()[side].push(sides[side].shared_row(work.id)?);
    }
    for rows in groups.into_values() {
        let line =
            |row: &Arc<NamedRow>| format!("{}  {}", row.heading(), row.summary()).trim_end().to_owned();
        let [before, after] = rows.each_ref().map(|rows| rows.iter().map(line).collect());
        changes.push(Category::Fusion, "kernels", before, after);
        let mut seen = HashSet::new();
        let names = rows.iter().flatten().flat_map(|row| &row.symbols).map(|symbol| &symbol.name);
        let names: Vec<_> = names.filter(|&name| seen.insert(name)).cloned().collect();
        let first = about(sides, rows.each_ref().map(|rows| Some(rows.first()?.id)))?;
        changes.concern(|| Ok(if names.is_empty() { first } else { Change { subject: names, ..first } }))?;
    }
    Ok(())
}

fn compare_operands(
    sides: [&Inspector; 2],
    targets: &[[Inspector; 2]],
    works: [&Work; 2],
    changes: &mut Changes,
) -> Result<()> {
    let instructions = works.map(|work| &*work.instruction);
    let shapes = |side: usize| -> Result<Vec<_>> {
        sides[side]
            .read_operands(instructions[side])
            .map(|value| Ok(sides[side].output_of(value)?.shape))
            .collect()
    };
    // Results that differ imply operands that do.
    if works[0].shapes != works[1].shapes {
        changes.compare(Category::Shapes, "result", works.map(|work| work.shapes.clone()));
    } else if let [before, after] = [shapes(0)?, shapes(1)?]
        && before != after
    {
        changes.compare(Category::Shapes, "operands", [&before, &after].map(instruction::spelled));
    }
    compare_launches(targets, instructions, changes);
    if instructions.iter().all(|instruction| instruction.launch.is_none()) {
        changes.compare(Category::Code, "operator", works.map(|work| work.title.clone()));
        changes.compare_named(Category::Code, "field", instructions.map(|it| spelled(&it.attributes)));
    }
    for (&in_a, &in_b) in instructions[0].inputs.iter().zip(&instructions[1].inputs) {
        compare_views(sides, [in_a, in_b], changes)?;
    }
    Ok(())
}

/// What holds for every target is said once.
fn compare_launches(targets: &[[Inspector; 2]], instructions: [&Instruction; 2], changes: &mut Changes) {
    let on = |sides: &[Inspector; 2]| [0, 1].map(|side| sides[side].launch_size(instructions[side]));
    let mut sizes: Vec<_> = targets.iter().map(on).collect();
    if sizes.iter().all(|own| *own == sizes[0]) {
        sizes.pop().into_iter().for_each(|all| changes.compare(Category::Shapes, "launch", all));
        return;
    }
    for (sides, own) in targets.iter().zip(sizes) {
        changes.compare(Category::Shapes, &format!("launch ({})", sides[0].target()), own);
    }
}

/// A file that records none may well have the same, and another reason for the same choice changes nothing. Between two
/// targets, schedules differ as code does.
fn compare_schedules(
    sides: &[Inspector; 2],
    works: [&Work; 2],
    suffix: &str,
    changes: &mut Changes,
) -> Result<()> {
    let schedule = |side: usize| sides[side].schedule_of(&works[side].instruction);
    if let (Some(a), Some(b), true) = (schedule(0)?, schedule(1)?, sides[0].target() == sides[1].target()) {
        changes.compare(Category::Code, &format!("schedule{suffix}"), [a.summary(), b.summary()]);
    }
    Ok(())
}

fn compare_inputs(
    sides: [&Inspector; 2],
    [inputs_a, inputs_b]: &[Vec<InstructionId>; 2],
    partners: &HashMap<InstructionId, InstructionId>,
    changes: &mut Changes,
) -> Result<()> {
    for (&in_a, &in_b) in inputs_a.iter().zip(inputs_b).filter(|_| inputs_a.len() == inputs_b.len()) {
        let inputs = [sides[0].record(in_a)?, sides[1].record(in_b)?];
        let parameters = inputs.each_ref().map(|input| migraphx::op::parameter_name(input));
        let other_parameter = matches!(parameters, [Some(before), Some(after)] if before != after);
        if other_parameter || partners.get(&in_a).is_some_and(|&partner| partner != in_b) {
            let [before, after] =
                [sides[0].shared_row(in_a)?, sides[1].shared_row(in_b)?].map(|row| vec![row.heading()]);
            changes.push(Category::Fusion, "input", before, after);
        }
    }
    Ok(())
}

/// Two slices of one size differ only in their settings. Other views show in an operand's shape.
fn compare_views(sides: [&Inspector; 2], mut values: [Value; 2], changes: &mut Changes) -> Result<()> {
    /// Chains of views are short; this keeps a long one from being walked for each of its users.
    const LONGEST_CHAIN: usize = 16;
    for _ in 0..LONGEST_CHAIN {
        let a = sides[0].record(values[0].instruction)?;
        let b = sides[1].record(values[1].instruction)?;
        let (Some(&next_a), Some(&next_b)) = (a.inputs.first(), b.inputs.first()) else { break };
        if sides[0].class_of(&a) != Class::View || a.op != b.op {
            break;
        }
        if matches!(migraphx::op::bare_name(&a.op), "slice" | "get_tuple_elem") {
            changes.compare_named(Category::Shapes, &a.op, [&a, &b].map(|view| spelled(&view.attributes)));
        }
        values = [next_a, next_b];
    }
    Ok(())
}

fn compare_code(
    sides: &[Inspector; 2],
    works: [&Work; 2],
    suffix: &str,
    changes: &mut Changes,
) -> Result<()> {
    let property = format!("machine code{suffix}");
    let code = |side: usize| match &works[side].instruction.launch {
        Some(launch) => sides[side].shared_code(launch.kernel()),
        None => Ok(None),
    };
    let lacks_code = |side: usize| -> Result<bool> {
        let kernel =
            works[side].instruction.launch.as_ref().map(|launch| sides[side].kernel(launch.kernel()));
        Ok(kernel.transpose()?.is_some_and(|kernel| kernel.code.is_empty()))
    };
    let [a, b] = match [code(0), code(1)] {
        [Ok(Some(a)), Ok(Some(b))] => [a, b],
        [Err(damage @ Error::Format(_)), _] | [_, Err(damage @ Error::Format(_))] => return Err(damage),
        // Of a kernel that is only named, MIGraphX still tells the length of its code object.
        _ if let [Some(before), Some(after)] =
            works.map(|work| migraphx::op::code_length(&work.instruction))
            && (lacks_code(0)? || lacks_code(1)?) =>
        {
            changes.compare(Category::Code, "kernel", works.map(|work| work.title.clone()));
            let lengths = [before, after].map(|length| text::counted(length as usize, "byte"));
            changes.compare(Category::Code, "code object", lengths);
            return Ok(());
        }
        unusual => {
            let describe = |code: Result<Option<Arc<KernelCode>>>| match code {
                Ok(code) => code.map(|code| text::counted(code.size as usize, "byte")).unwrap_or_default(),
                Err(error) => error.to_string(),
            };
            changes.compare(Category::Code, &property, unusual.map(describe));
            return Ok(());
        }
    };
    if let (Some(a), Some(b)) = (&a.metadata, &b.metadata) {
        for ((name, before), (_, after)) in needs(a).into_iter().zip(needs(b)).filter(|(a, b)| a != b) {
            changes.compare(
                Category::Registers,
                &format!("{name}{suffix}"),
                [before, after].map(|n| n.to_string()),
            );
        }
    }
    // Code for two different targets always differs, and the targets have been reported.
    if a.fingerprint != b.fingerprint && sides[0].target() == sides[1].target() {
        let others = if a.size == b.size { "other byte" } else { "byte" };
        let [before, after] =
            [(a.size, "byte"), (b.size, others)].map(|(size, noun)| text::counted(size as usize, noun));
        changes.push(Category::Code, &property, vec![before], vec![after]);
    }
    Ok(())
}

fn needs(kernel: &KernelMetadata) -> [(&'static str, u64); 7] {
    [
        ("VGPRs", kernel.vgprs),
        ("AGPRs", kernel.agprs),
        ("SGPRs", kernel.sgprs),
        ("LDS bytes", kernel.lds_bytes),
        ("scratch bytes", kernel.scratch_bytes),
        ("VGPR spills", kernel.vgpr_spills),
        ("SGPR spills", kernel.sgpr_spills),
    ]
}
