//! How a body's work is divided among workgroups and work-items. Every target of a file runs the
//! same division. Where extents are free it is chosen for their typical values, and is right for all.

mod product;
mod rows;
mod tiles;

use super::element::Elements;
use super::llvm_ir::Unroll;
use super::machine::Index;
use crate::ir::{Domain, Extent, Runs};
use crate::kernel::Plan;
use crate::target::Capabilities;
use rows::Rows;
use tiles::Tiles;

/// Four or eight waves.
const MAX_WORK_ITEMS: u64 = 256;
/// A grid counts work-items in 32 bits. With more to do, each workgroup takes several turns.
const MAX_WORKGROUPS: u64 = 1 << 22;

pub struct Schedule {
    kind: Kind,
    /// The pieces of work, each for one workgroup.
    pieces: Extent,
    pub work_items: u64,
}

enum Kind {
    Rows(Rows),
    Tiles(Box<Tiles>),
}

impl Schedule {
    pub fn of(Plan { body, domain }: &Plan, target: &Capabilities) -> Self {
        let is_empty = body.results().iter().all(|&line| body[line].shape.elements() == 0);
        let rows = match domain {
            Domain::Tiles(_) if !is_empty => {
                let tiles = Box::new(Tiles::of(body, target));
                return Self {
                    pieces: tiles.pieces(),
                    work_items: tiles.work_items(),
                    kind: Kind::Tiles(tiles),
                };
            }
            Domain::Tiles(count) | Domain::Elements(count) => {
                Rows::of(body, Runs::reduction(&[*count], &[]), target)
            }
            Domain::Rows(runs) => Rows::of(body, runs.clone(), target),
        };
        Self {
            pieces: if is_empty { Extent::ZERO } else { rows.pieces() },
            work_items: rows.work_items(),
            kind: Kind::Rows(rows),
        }
    }

    pub fn workgroups(&self) -> Extent {
        self.pieces.min(MAX_WORKGROUPS)
    }

    /// No workgroup runs where there are no pieces.
    fn turns(&self) -> Extent {
        if self.pieces == 0 { Extent::ZERO } else { self.pieces.div_ceil(MAX_WORKGROUPS).max(1) }
    }

    /// Writes the code of one workgroup.
    pub fn emit(&self, elements: &Elements, workgroup: Index) {
        let (machine, turns) = (elements.machine, self.turns());
        machine.repeat(turns, Unroll::Never, |turn| {
            machine.if_below(turn * MAX_WORKGROUPS + workgroup, self.pieces, |piece| {
                match &self.kind {
                    Kind::Rows(rows) => rows.emit(elements, &piece),
                    Kind::Tiles(tiles) => tiles.emit(elements, &piece),
                }
                if turns.most() > 1 {
                    machine.barrier();
                }
            });
        });
    }
}
