//! Pairs the kernels of two builds by their nodes, and compares them.

use super::{
    Category, Changes, Pairing,
    build::{Build, Key, about},
    spelled,
};
use crate::{
    Error, Inspector, Result,
    query::{InstructionRow, KernelCode, Symbol},
    text,
};
use mxray_format::{Class, InstructionId, Value, mxr};
use mxray_llvm::KernelMetadata;
use std::collections::{BTreeMap, HashMap, HashSet};

/// Instructions of the two programs that do the same work.
pub(super) type Pairs = Vec<[InstructionId; 2]>;

/// A kernel, a library call, a branch or a loop.
struct Work<'a> {
    row: InstructionRow,
    nodes: Vec<&'a Key>,
}

pub(super) fn compare(a: &Build, b: &Build, targets: &[String], changes: &mut Changes) -> Result<Pairs> {
    let (in_a, in_b) = (work(a)?, work(b)?);
    let mut pairing = Pairing::new(in_a.len(), in_b.len());
    pairing.by(&in_a, &in_b, |work| Some((&work.nodes, work.row.title(), work.row.shapes())));
    pairing.by(&in_a, &in_b, |work| Some((&work.nodes, work.row.title())));
    pairing.by(&in_a, &in_b, |work| Some(&work.nodes).filter(|nodes| !nodes.is_empty()));

    let (mut pairs, mut alone) = (Vec::new(), Vec::new());
    for pair in pairing.all() {
        match pair {
            [Some(at), Some(partner)] => pairs.push([&in_a[at].row, &in_b[partner].row]),
            [Some(at), None] => alone.push((0, &in_a[at])),
            [None, at] => alone.extend(at.map(|at| (1, &in_b[at]))),
        }
    }
    report_regrouping(&alone, changes);

    let sides = [a.inspector, b.inspector];
    let targets = compared_targets(sides, targets)?;
    let partners: HashMap<_, _> = pairs.iter().map(|[in_a, in_b]| (in_a.id, in_b.id)).collect();
    for &rows in &pairs {
        changes.about = about(rows.map(Some));
        compare_operands(sides, rows, &partners, changes)?;
        for inspectors in &targets {
            let suffix =
                if targets.len() > 1 { format!(" ({})", inspectors[0].target()) } else { String::new() };
            compare_code(inspectors, rows, &suffix, changes)?;
        }
    }
    Ok(pairs.into_iter().map(|rows| rows.map(|row| row.id)).collect())
}

fn work<'a>(build: &'a Build) -> Result<Vec<Work<'a>>> {
    let mut found = Vec::new();
    for id in build.inspector.graph_instructions()? {
        let row = build.inspector.instruction(id)?;
        if matches!(row.class, Class::Kernel | Class::Control) {
            found.push(Work { nodes: build.keys_of(&row), row });
        }
    }
    Ok(found)
}

/// Both sides for each target whose code is compared. With none in common, each shows its own.
fn compared_targets([a, b]: [&Inspector; 2], asked: &[String]) -> Result<Vec<[Inspector; 2]>> {
    let both = |target: &String| Ok([a.with_target(target)?, b.with_target(target)?]);
    if !asked.is_empty() {
        return asked.iter().map(both).collect();
    }
    let common: Vec<_> = a.program().meta().targets.iter().flat_map(both).collect();
    Ok(if common.is_empty() { vec![[a.clone(), b.clone()]] } else { common })
}

/// Reports the kernels without a partner, together where they share nodes.
fn report_regrouping(alone: &[(usize, &Work)], changes: &mut Changes) {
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
    let mut groups = BTreeMap::<usize, [Vec<&InstructionRow>; 2]>::new();
    for (at, &(side, work)) in alone.iter().enumerate() {
        groups.entry(leader(&mut leaders, at)).or_default()[side].push(&work.row);
    }
    for rows in groups.into_values() {
        changes.about = about([rows[0].first().copied(), rows[1].first().copied()]);
        let mut seen = HashSet::new();
        let names = rows.iter().flatten().flat_map(|row| &row.symbols).map(|symbol| &symbol.name);
        let names: Vec<_> = names.filter(|&name| seen.insert(name)).cloned().collect();
        if !names.is_empty() {
            changes.about.subject = names;
        }
        let line = |row: &InstructionRow| {
            format!("{}  {}", row.heading(), Symbol::summary(&row.symbols)).trim_end().to_owned()
        };
        let [before, after] = rows.map(|rows| rows.into_iter().map(line).collect());
        changes.push(Category::Fusion, "kernels", before, after);
    }
}

fn compare_operands(
    sides: [&Inspector; 2],
    rows: [&InstructionRow; 2],
    partners: &HashMap<InstructionId, InstructionId>,
    changes: &mut Changes,
) -> Result<()> {
    let operand_shapes = |side: usize| -> Result<String> {
        let read = sides[side].arguments(rows[side])?.into_iter().filter(|argument| !argument.is_result);
        Ok(read.map(|argument| argument.shape.to_string()).collect::<Vec<_>>().join(", "))
    };
    let results = rows.map(InstructionRow::shapes);
    // Results that differ imply operands that do.
    if results[0] == results[1] {
        changes.compare(Category::Shapes, "operands", [operand_shapes(0)?, operand_shapes(1)?]);
    }
    changes.compare(Category::Shapes, "result", results);
    changes.compare(Category::Shapes, "launch", rows.map(InstructionRow::launch_size));
    if rows.iter().all(|row| row.kernel.is_none()) {
        changes.compare(Category::Code, "operator", rows.map(|row| row.title().into()));
        changes.compare_named(Category::Code, "field", rows.map(|row| spelled(&row.instruction.attributes)));
    }

    for (&in_a, &in_b) in rows[0].instruction.inputs.iter().zip(&rows[1].instruction.inputs) {
        compare_views(sides, [in_a, in_b], changes)?;
    }

    let (inputs_a, inputs_b) = (sides[0].inputs(rows[0].id)?, sides[1].inputs(rows[1].id)?);
    for (&in_a, &in_b) in inputs_a.iter().zip(&inputs_b).filter(|_| inputs_a.len() == inputs_b.len()) {
        let inputs = [sides[0].instruction(in_a)?, sides[1].instruction(in_b)?];
        let parameters = inputs.each_ref().map(|input| mxr::op::parameter_name(&input.instruction));
        let other_parameter = matches!(parameters, [Some(before), Some(after)] if before != after);
        if other_parameter || partners.get(&in_a).is_some_and(|&partner| partner != in_b) {
            let [before, after] = inputs.map(|input| vec![input.heading()]);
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
        let a = sides[0].program().instruction(values[0].instruction)?;
        let b = sides[1].program().instruction(values[1].instruction)?;
        let (Some(&next_a), Some(&next_b)) = (a.inputs.first(), b.inputs.first()) else { break };
        if sides[0].class(&a) != Class::View || a.op != b.op {
            break;
        }
        if matches!(mxr::op::bare_name(&a.op), "slice" | "get_tuple_elem") {
            changes.compare_named(Category::Shapes, &a.op, [&a, &b].map(|view| spelled(&view.attributes)));
        }
        values = [next_a, next_b];
    }
    Ok(())
}

fn compare_code(
    sides: &[Inspector; 2],
    rows: [&InstructionRow; 2],
    suffix: &str,
    changes: &mut Changes,
) -> Result<()> {
    let property = format!("machine code{suffix}");
    let code = |side: usize| match rows[side].instruction.launch {
        Some(launch) => sides[side].kernel_code(launch.kernel),
        None => Ok(None),
    };
    let [a, b] = match [code(0), code(1)] {
        [Ok(Some(a)), Ok(Some(b))] => [a, b],
        [Err(damage @ Error::Format(_)), _] | [_, Err(damage @ Error::Format(_))] => return Err(damage),
        unusual => {
            let describe = |code: Result<Option<KernelCode>>| match code {
                Ok(code) => code.map(|code| text::counted(code.size as usize, "byte")).unwrap_or_default(),
                Err(error) => error.to_string(),
            };
            changes.compare(Category::Code, &property, unusual.map(describe));
            return Ok(());
        }
    };
    if let (Some(a), Some(b)) = (&a.metadata, &b.metadata) {
        for ((name, before), (_, after)) in needs(a).into_iter().zip(needs(b)) {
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
