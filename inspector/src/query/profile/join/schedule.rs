//! The orders in which a program can launch its kernels.

use super::libraries::Call;
use crate::{Inspector, Result};
use mxray_format::model::{Class, Dim, Instruction, InstructionId, KernelId, Launch, ModuleId};
use std::{collections::HashSet, ops::RangeInclusive};

/// Modules nested deeper are left out, so that no file can overflow the stack.
const MAX_DEPTH: usize = 128;
/// Bounds the ends of a run of optional parts, which would make the successors quadratic.
const MAX_ENDS: usize = 256;

/// The instructions that a trace may name, in program order, and how they follow one another.
pub(crate) struct Schedule {
    pub slots: Vec<Slot>,
    /// Whether one run is spread over several streams.
    pub(super) has_streams: bool,
    main: Vec<Item>,
}

pub(crate) struct Slot {
    pub id: InstructionId,
    pub label: String,
    /// Its kernel's symbol, or its operator.
    pub name: String,
    /// Work-items in all and in a workgroup.
    pub launch: Option<(u64, u64)>,
    /// In place of that, where a run decides the grid.
    pub varying: Option<Varying>,
    pub kernel: Option<KernelId>,
    /// What it calls, if it launches kernels whose names the file does not know.
    pub(super) call: Option<Call>,
    pub in_loop: bool,
    /// Its time is that of its submodules.
    pub encloses: bool,
}

pub(crate) struct Varying {
    pub grid: Dim,
    pub range: RangeInclusive<u64>,
    pub workgroup: u64,
}

enum Item {
    Slot(usize),
    /// One of these runs once.
    Choice(Vec<Vec<Item>>),
    /// This runs any number of times.
    Repeat(Vec<Item>),
}

/// How a part of the program can begin and end.
#[derive(Default)]
pub(super) struct Ends {
    pub firsts: Vec<usize>,
    pub lasts: Vec<usize>,
    may_be_empty: bool,
}

impl Inspector {
    pub(super) fn schedule(&self) -> Result<Schedule> {
        let mut slots = Vec::new();
        let main = self.items(ModuleId(0), 0, &mut slots, &mut HashSet::new())?;
        let has_streams = slots.iter().any(|slot| slot.name == "gpu::set_stream");
        Ok(Schedule { slots, has_streams, main })
    }

    fn varying(&self, instruction: &Instruction) -> Option<Varying> {
        let (grid, size) = (self.varying_grid(instruction)?, self.geometry(instruction)?);
        let least = self.program.sizes().range(&grid).and_then(|range| u64::try_from(*range.start()).ok());
        Some(Varying { grid, range: least.unwrap_or(0)..=size.grid(), workgroup: size.workgroup().into() })
    }

    fn items(
        &self,
        module: ModuleId,
        depth: usize,
        slots: &mut Vec<Slot>,
        seen: &mut HashSet<ModuleId>,
    ) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        if depth == MAX_DEPTH || !seen.insert(module) {
            return Ok(items);
        }
        for id in self.program.get(module)?.instructions.map(InstructionId) {
            let row = self.row(id)?;
            let varying = self.varying(&row.instruction);
            let launch = self
                .geometry(&row.instruction)
                .filter(|_| varying.is_none())
                .map(|size| (size.grid(), size.workgroup().into()));
            let encloses = row.class == Class::Control;
            // Nothing is launched for an empty grid.
            items.push(match &varying {
                Some(varying) if varying.range.contains(&0) => {
                    Item::Choice(vec![vec![Item::Slot(slots.len())], Vec::new()])
                }
                _ => Item::Slot(slots.len()),
            });
            slots.push(Slot {
                id,
                name: row.title().into(),
                kernel: row.instruction.launch.as_ref().map(Launch::kernel),
                call: Call::of(&row.instruction.op, row.class).filter(|_| row.instruction.launch.is_none()),
                in_loop: false,
                label: row.label,
                launch,
                varying,
                encloses,
            });
            if encloses {
                let first_inner = slots.len();
                let submodules = row.instruction.submodules.iter();
                let parts = submodules.map(|&part| self.items(part, depth + 1, slots, seen));
                let choice = Item::Choice(parts.collect::<Result<_>>()?);
                items.push(if row.instruction.op.ends_with("loop") {
                    slots[first_inner..].iter_mut().for_each(|slot| slot.in_loop = true);
                    Item::Repeat(vec![choice])
                } else {
                    choice
                });
            }
        }
        Ok(items)
    }
}

impl Slot {
    /// Whether a run that gets there has exactly one launch for it.
    pub fn launches_once(&self) -> bool {
        self.call.is_none() && !self.in_loop
    }
}

impl Schedule {
    /// Whether a launch at `slot` is in a later run of the program than the one before it, at `previous`.
    pub fn starts_over(&self, previous: usize, slot: usize) -> bool {
        let (before, now) = (&self.slots[previous], &self.slots[slot]);
        let may_go_back = before.in_loop && now.in_loop || slot == previous && now.call.is_some();
        slot <= previous && !may_go_back
    }

    /// For each slot, those that can come next when only the `visible` ones count; and how a run of
    /// the program begins and ends. One run follows another.
    pub(super) fn successors(&self, visible: &[bool]) -> (Vec<Vec<usize>>, Ends) {
        let mut graph = Graph { visible, next: vec![Vec::new(); self.slots.len()] };
        let run = graph.sequence(&self.main);
        graph.connect(&run.lasts, &run.firsts);
        (graph.next, run)
    }
}

struct Graph<'a> {
    visible: &'a [bool],
    next: Vec<Vec<usize>>,
}

impl Graph<'_> {
    fn sequence(&mut self, items: &[Item]) -> Ends {
        let mut whole = Ends { may_be_empty: true, ..Ends::default() };
        for item in items {
            let mut part = self.item(item);
            self.connect(&whole.lasts, &part.firsts);
            if whole.may_be_empty {
                whole.firsts.extend(&part.firsts);
                whole.firsts.truncate(MAX_ENDS);
            }
            if part.may_be_empty {
                part.lasts.append(&mut whole.lasts);
            }
            part.lasts.truncate(MAX_ENDS);
            whole.lasts = part.lasts;
            whole.may_be_empty &= part.may_be_empty;
        }
        whole
    }

    fn item(&mut self, item: &Item) -> Ends {
        match item {
            &Item::Slot(slot) if self.visible[slot] => {
                Ends { firsts: vec![slot], lasts: vec![slot], may_be_empty: false }
            }
            Item::Slot(_) => Ends { may_be_empty: true, ..Ends::default() },
            Item::Choice(branches) => {
                let mut any = Ends { may_be_empty: branches.is_empty(), ..Ends::default() };
                for branch in branches {
                    let ends = self.sequence(branch);
                    any.firsts.extend(ends.firsts);
                    any.lasts.extend(ends.lasts);
                    any.may_be_empty |= ends.may_be_empty;
                }
                any
            }
            Item::Repeat(body) => {
                let ends = self.sequence(body);
                self.connect(&ends.lasts, &ends.firsts);
                Ends { may_be_empty: true, ..ends }
            }
        }
    }

    fn connect(&mut self, from: &[usize], to: &[usize]) {
        from.iter().for_each(|&slot| self.next[slot].extend(to));
    }
}
