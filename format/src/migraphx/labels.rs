//! MIGraphX's labels, which count a module's instructions anew in each print.

use super::op;
use crate::model::{Builder, Instruction};

/// The module's name with its colon, if there is one, and the number in `If_7_if:@2`.
pub fn numbered(label: &str) -> Option<(&str, u64)> {
    let (prefix, digits) = label.rsplit_once('@')?;
    let is_label = (prefix.is_empty() || prefix.ends_with(':')) && !digits.starts_with('+');
    Some((prefix, digits.parse().ok().filter(|_| is_label)?))
}

/// Whether a module's parameters use up a number. In old releases they do not.
pub fn parameters_count(module: &[Instruction]) -> bool {
    let mut previous = None;
    let numbers =
        module.iter().filter(|it| it.op != op::ABSENT).map(|it| numbered(&it.results.first()?.name));
    for (at, (_, number)) in numbers.enumerate().filter_map(|(at, label)| Some((at, label?))) {
        match previous.replace((at, number)) {
            Some((before, earlier)) if at > before + 1 => return number.wrapping_sub(earlier) != 1,
            None if at > 0 && number == 0 => return false,
            _ => {}
        }
    }
    true
}

/// Gives the instructions of an earlier moment the labels that they had then.
pub fn relabel(builder: &mut Builder, parameters_count: bool) {
    for module in &builder.modules {
        let own =
            &mut builder.instructions[module.instructions.start as usize..module.instructions.end as usize];
        // Positions tell nothing in a part of a module.
        if own.iter().any(|instruction| instruction.op == op::ABSENT) {
            continue;
        }
        let mut next = 0;
        for result in own.iter_mut().flat_map(|instruction| &mut instruction.results) {
            let label = numbered(&result.name).map(|(prefix, _)| format!("{prefix}@{next}"));
            next += u64::from(label.is_some() || parameters_count);
            result.name = label.unwrap_or_else(|| std::mem::take(&mut result.name));
        }
    }
}
