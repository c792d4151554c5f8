//! Computes equal values once. Equal constants keep their own instructions and names, as the file
//! stores their data once anyway.

use crate::ir::{IrError, Layout, Op, Rewriter, Value};
use mxray_format::Bytes;
use mxray_format::model::ModuleId;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

/// Constants up to this many bytes are compared by value; comparing weights would read them all.
const MAX_COMPARED_BYTES: usize = 256;

#[derive(PartialEq, Eq, Hash)]
enum Operand {
    Value(Value),
    Constant(Layout, Bytes),
}

pub fn run(rewriter: &mut Rewriter) -> Result<(), IrError> {
    let mut seen: FxHashMap<(ModuleId, Op, Vec<Operand>), _> = FxHashMap::default();
    for id in rewriter.top_level() {
        let instruction = &rewriter[id];
        // What has no operands costs nothing, and sharing it would tie unrelated nodes together.
        if !instruction.op.is_pure() || instruction.inputs.is_empty() {
            continue;
        }
        let operand = |&value: &Value| match rewriter.constant(value) {
            Some(array) if array.data.len() <= MAX_COMPARED_BYTES => {
                Operand::Constant(array.shape.clone(), array.data.clone())
            }
            _ => Operand::Value(value),
        };
        match seen.entry((
            instruction.module,
            instruction.op.clone(),
            instruction.inputs.iter().map(operand).collect(),
        )) {
            Entry::Occupied(first) => rewriter.merge("duplicate", id, *first.get()),
            Entry::Vacant(slot) => drop(slot.insert(id)),
        }
    }
    Ok(())
}
