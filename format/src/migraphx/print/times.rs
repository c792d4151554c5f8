//! The times in a report of `migraphx-driver perf`.

use super::fields;
use super::line::{Line, Unreadable, split_time};
use super::scan::{MAIN, is_group, lines};
use crate::migraphx::{describe, op};
use crate::model::{Attribute, Builder, Instruction, Module, ModuleId, Output, TensorType};
use std::collections::HashSet;

/// What a printed instruction runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call<'a> {
    /// The instruction's label; `None` for a group in the summary.
    pub label: Option<&'a str>,
    /// The kernel's symbol, or the operator.
    pub name: &'a str,
    /// A kernel's work-items in all and in a workgroup.
    pub size: Option<(u64, u64)>,
}

impl<'a> Call<'a> {
    /// Reads one instruction as MIGraphX prints it, even if it is cut short after its operator.
    pub fn parse(text: &'a str) -> Option<Self> {
        let line = Line::parse(text)?.unwrap_or_else(|Unreadable(start)| start);
        let launch = if line.op == op::CODE_OBJECT { line.fields } else { "" };
        let field = |wanted| fields::split(launch).find(|&(key, _)| key == wanted).map(|(_, value)| value);
        let number = |key| field(key)?.parse().ok();
        (!line.op.is_empty()).then(|| Self {
            label: Some(line.label),
            name: field("symbol_name").unwrap_or(line.op),
            size: number("global").zip(number("local")),
        })
    }
}

/// The time of an instruction, or of a group of them in the summary.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Time<'a> {
    /// What ran.
    pub call: Call<'a>,
    /// What all its calls took together.
    pub nanoseconds: u64,
    /// How many instructions it stands for, as far as the report says.
    pub calls: u64,
}

/// The times of a report's instructions or, without any, those of its summary.
pub fn times(text: &str) -> Vec<Time<'_>> {
    let timed = lines(text).filter_map(split_time);
    let instructions: Vec<_> = timed.filter_map(|(subject, time)| instruction(subject, time)).collect();
    if instructions.is_empty() { groups(text).map(|(_, time)| time).collect() } else { instructions }
}

fn nanoseconds(milliseconds: &str) -> Option<u64> {
    Some((milliseconds.parse::<f64>().ok()? * 1e6).round() as u64)
}

fn instruction<'a>(subject: &'a str, time: &str) -> Option<Time<'a>> {
    Some(Time { call: Call::parse(subject)?, nanoseconds: nanoseconds(time)?, calls: 1 })
}

/// Each group's operator and time: `gpu::code_object::add_kernel: 0.5ms / 4 = 0.125`, or in old releases `…: 0.5`.
fn groups(text: &str) -> impl Iterator<Item = (&str, Time<'_>)> {
    lines(text).filter_map(split_time).filter(|(group, _)| is_group(group)).filter_map(|(group, time)| {
        let (time, calls) = match time.split_once("ms / ") {
            Some((total, rest)) => (total, rest.split(' ').next()?.parse().ok()?),
            None => (time, 1),
        };
        let symbol = group.strip_prefix(op::CODE_OBJECT).and_then(|rest| rest.strip_prefix("::"));
        let (op, name) = symbol.map_or((group, group), |symbol| (op::CODE_OBJECT, symbol));
        Some((
            op,
            Time { call: Call { label: None, name, size: None }, nanoseconds: nanoseconds(time)?, calls },
        ))
    })
}

/// An instruction for each group; `None` without any.
pub fn summary_as_program(text: &str) -> Option<Builder> {
    let (mut builder, mut seen) = (Builder::default(), HashSet::new());
    for (op, name) in
        groups(text).map(|(op, time)| (op, time.call.name)).filter(|(_, name)| seen.insert(*name))
    {
        let label = format!("@{}", builder.instructions.len());
        let symbol = (op != name).then(|| ("symbol_name".into(), Attribute::Text(name.into())));
        builder.instructions.push(Instruction {
            attributes: Vec::from_iter(symbol),
            results: vec![Output::new(label, TensorType::default())],
            ..Instruction::new(ModuleId(0), op)
        });
    }
    let instructions = 0..u32::try_from(builder.instructions.len()).ok().filter(|&count| count > 0)?;
    builder.add_module(Module { name: MAIN.into(), instructions, ..Module::default() });
    describe::without_file(&mut builder);
    builder.facts.outputs.clear();
    Some(builder)
}
