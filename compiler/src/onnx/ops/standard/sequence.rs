//! Sequences and optionals. A sequence exists only while compiling, as a list of values, so its length must be known.

use super::slice::{concat, parts};
use super::{LATEST, Row, general};
use crate::ir::{DType, Extent};
use crate::onnx::lower::{Cx, Item, Result, Val, ensure, invalid, normalize_axis, unsupported};

/// The longest sequence. Each node that changes one makes a new list.
const MAX_LENGTH: u64 = 4096;

pub const ROWS: &[Row] = &[
    general("SequenceEmpty", 11..=LATEST, |cx| sequence(cx, Vec::new())),
    general("SequenceConstruct", 11..=LATEST, |cx| sequence(cx, cx.all_inputs()?)),
    general("SequenceLength", 11..=LATEST, |cx| {
        tensor(cx.full(DType::I64, &[], cx.sequence(0)?.len() as u64)?)
    }),
    general("SequenceAt", 11..=LATEST, |cx| {
        let list = cx.sequence(0)?;
        tensor(list[position(cx.input(1)?.int()?, list.len(), list.len())?])
    }),
    general("SequenceInsert", 11..=LATEST, |cx| {
        let mut list = cx.sequence(0)?;
        let at = cx.optional(2).map_or(Ok(list.len() as i64), Val::int)?;
        list.insert(position(at, list.len(), list.len() + 1)?, cx.input(1)?);
        sequence(cx, list)
    }),
    general("SequenceErase", 11..=LATEST, |cx| {
        let mut list = cx.sequence(0)?;
        list.remove(position(cx.optional(1).map_or(Ok(-1), Val::int)?, list.len(), list.len())?);
        sequence(cx, list)
    }),
    general("SplitToSequence", 11..=LATEST, split),
    general("ConcatFromSequence", 11..=LATEST, join),
    general("SequenceMap", 17..=LATEST, map),
    general("Optional", 15..=LATEST, |cx| Ok(vec![held(cx).unwrap_or(Item::Nothing)])),
    general("OptionalGetElement", 15..=LATEST, |cx| {
        Ok(vec![held(cx).ok_or_else(|| invalid!("its optional is empty"))?])
    }),
    general("OptionalHasElement", 15..=LATEST, |cx| {
        tensor(cx.full(DType::Bool, &[], u64::from(held(cx).is_some()))?)
    }),
];

fn held(cx: &Cx) -> Option<Item<'_>> {
    let item = cx.item(0).ok().filter(|item| !matches!(item, Item::Nothing));
    if !matches!(item, Some(Item::Tensor(_))) {
        cx.mark_evaluated();
    }
    item
}

/// The body is lowered once for each tensor.
fn map(cx: &Cx) -> Result<Vec<Item<'_>>> {
    let (body, inputs) = (cx.subgraph("body")?, cx.items_from(0)?);
    let mut outputs = vec![Vec::new(); body.output_count()];
    for at in 0..cx.sequence(0)?.len() {
        let argument = |input: &Item<'_>| match input {
            Item::Sequence(list) => list
                .get(at)
                .map(|part| Item::Tensor(cx.val(part.value)))
                .ok_or_else(|| invalid!("its sequences differ in length")),
            other => Ok(other.clone().map(|part| cx.val(part.value))),
        };
        for (output, made) in
            outputs.iter_mut().zip(body.inline(inputs.iter().map(argument).collect::<Result<_>>()?)?)
        {
            output.push(made.tensor()?);
        }
    }
    cx.mark_evaluated();
    Ok(outputs.into_iter().map(Item::Sequence).collect())
}

fn tensor(value: Val<'_>) -> Result<Vec<Item<'_>>> {
    Ok(vec![Item::Tensor(value)])
}

fn sequence<'a>(cx: &'a Cx, list: Vec<Val<'a>>) -> Result<Vec<Item<'a>>> {
    check_length(list.len() as u64)?;
    cx.mark_evaluated();
    Ok(vec![Item::Sequence(list)])
}

fn check_length(length: u64) -> Result<()> {
    if length > MAX_LENGTH {
        Err(unsupported!("a sequence may have {MAX_LENGTH} tensors at most"))
    } else {
        Ok(())
    }
}

/// A position below `limit`; a negative one counts from the end.
fn position(given: i64, length: usize, limit: usize) -> Result<usize> {
    let position = usize::try_from(if given < 0 { given + length as i64 } else { given }).ok();
    position
        .filter(|&at| at < limit)
        .ok_or_else(|| invalid!("position {given} is outside a sequence of {length}"))
}

fn split(cx: &Cx) -> Result<Vec<Item<'_>>> {
    let (x, lengths) = (cx.input(0)?, cx.optional(1));
    let axis = x.axis(cx.attr_or("axis", 0)?)?;
    let list = match lengths {
        Some(lengths) if lengths.rank() > 0 => {
            check_length(cx.fixed(lengths.elements())?)?;
            parts(x, axis, &lengths.lengths("length")?)?
        }
        _ => {
            let (extent, each) = (cx.fixed(x.dim(axis)?)?, lengths.map_or(Ok(1), Val::int)?);
            ensure!(each > 0, "a part cannot be {each} long");
            check_length(extent.div_ceil(each as u64))?;
            let lengths =
                (0..extent as i64).step_by(each as usize).map(|start| each.min(extent as i64 - start));
            parts(x, axis, &lengths.map(Extent::from).collect::<Vec<_>>())?
        }
    };
    let dropped = if lengths.is_some() || cx.attr_or("keepdims", true)? { &[][..] } else { &[axis] };
    sequence(cx, list.into_iter().map(|part| part.squeeze(dropped)).collect::<Result<_>>()?)
}

fn join(cx: &Cx) -> Result<Vec<Item<'_>>> {
    let (mut list, axis) = (cx.sequence(0)?, cx.attr("axis")?);
    if cx.attr_or("new_axis", false)? {
        for part in &mut list {
            *part = part.unsqueeze(normalize_axis(axis, part.rank() + 1)?)?;
        }
    }
    tensor(concat(&list, axis)?)
}
