//! Gives each stored value a place in one arena, reusing the places of those that are done with. A value
//! whose size a run decides gets none: the runtime finds it memory.

use crate::ir::{Graph, IrError, Op, Rewriter, Value, View};
use mxray_format::model::ModuleId;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};

/// What HIP's allocator gives, and a whole number of cache lines on every target.
const ALIGNMENT: u64 = 256;

pub fn run(rewriter: &mut Rewriter) -> Result<(), IrError> {
    let mut planner = Planner { graph: rewriter, arena: Arena::default(), places: Vec::new() };
    planner.plan(Graph::MAIN, 0);
    let Planner { arena, places, .. } = planner;
    rewriter.place(places, arena.size);
    Ok(())
}

struct Planner<'g> {
    graph: &'g Graph,
    arena: Arena,
    places: Vec<(Value, u64)>,
}

impl Planner<'_> {
    /// Plans a module whose first `filled` parameters need places, and frees all that it took.
    fn plan(&mut self, module: ModuleId, filled: usize) {
        let graph = self.graph;
        let order = graph.order(module);
        let mut owners: FxHashMap<Value, Value> = FxHashMap::default();
        let mut last_use = FxHashMap::default();
        for (position, &id) in order.iter().enumerate() {
            for input in &graph[id].inputs {
                let owner = *owners.get(input).unwrap_or(input);
                last_use.insert(owner, position);
                if graph[id].op.is_reshape() {
                    owners.insert(Value { instruction: id, result: 0 }, owner);
                }
            }
        }
        let mut releases = vec![Vec::new(); order.len()];
        for (position, &id) in order.iter().enumerate() {
            let instruction = &graph[id];
            let is_filled = instruction.op == Op::Parameter && position < filled;
            if is_filled
                || !matches!(instruction.op, Op::Parameter | Op::Constant(_) | Op::View(View::Reshape { .. }))
            {
                for (result, output) in (0..).zip(&instruction.results) {
                    let Some(layout) = output.shape.fixed() else { continue };
                    let (value, size) =
                        (Value { instruction: id, result }, layout.bytes().next_multiple_of(ALIGNMENT));
                    let offset = self.arena.take(size);
                    self.places.push((value, offset));
                    let end =
                        if is_filled { order.len() - 1 } else { *last_use.get(&value).unwrap_or(&position) };
                    releases[end].push((offset, size));
                }
            }
            match instruction.op {
                Op::If => instruction.submodules.iter().for_each(|&branch| self.plan(branch, 0)),
                Op::Loop { carried } => self.plan(instruction.submodules[0], 2 + carried),
                _ => {}
            }
            releases[position].drain(..).for_each(|(offset, size)| self.arena.release(offset, size));
        }
    }
}

/// A best-fit allocator that joins free neighbours.
#[derive(Default)]
struct Arena {
    size: u64,
    free_by_offset: BTreeMap<u64, u64>,
    free_by_size: BTreeSet<(u64, u64)>,
}

impl Arena {
    fn take(&mut self, size: u64) -> u64 {
        if size == 0 {
            return 0;
        }
        let at_end = || self.free_ending_at(self.size).map(|(offset, size)| (size, offset));
        let Some((room, offset)) = self.free_by_size.range((size, 0)..).next().copied().or_else(at_end)
        else {
            self.size += size;
            return self.size - size;
        };
        self.unlist(offset, room);
        self.size = self.size.max(offset + size);
        self.release(offset + size, room.saturating_sub(size));
        offset
    }

    fn release(&mut self, mut offset: u64, mut size: u64) {
        if size == 0 {
            return;
        }
        if let Some(&after) = self.free_by_offset.get(&(offset + size)) {
            self.unlist(offset + size, after);
            size += after;
        }
        if let Some((start, before)) = self.free_ending_at(offset) {
            self.unlist(start, before);
            (offset, size) = (start, size + before);
        }
        self.free_by_offset.insert(offset, size);
        self.free_by_size.insert((size, offset));
    }

    fn free_ending_at(&self, end: u64) -> Option<(u64, u64)> {
        let (&offset, &size) = self.free_by_offset.range(..end).next_back()?;
        (offset + size == end).then_some((offset, size))
    }

    fn unlist(&mut self, offset: u64, size: u64) {
        self.free_by_offset.remove(&offset);
        self.free_by_size.remove(&(size, offset));
    }
}
