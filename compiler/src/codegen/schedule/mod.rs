//! How a body's work is divided among workgroups and work-items. It depends on the body alone, so
//! every target runs the same division.

mod product;
mod rows;
mod tiles;

use super::assembler::Unroll;
use super::body::Body;
use super::element::Elements;
use super::index::Index;
use crate::ir::Op;
use rows::Rows;
use tiles::Tiles;

/// Four or eight waves.
const MAX_WORK_ITEMS: u64 = 256;
/// A grid counts work-items in 32 bits. With more to do, each workgroup takes several turns.
const MAX_WORKGROUPS: u64 = 1 << 22;

pub struct Schedule {
    kind: Kind,
    /// The pieces of work, each for one workgroup.
    pieces: u64,
    pub work_items: u64,
}

enum Kind {
    Rows(Rows),
    Tiles(Box<Tiles>),
}

impl Schedule {
    pub fn of(body: &Body) -> Self {
        let is_empty = body.results().iter().all(|&line| body[line].shape.elements() == 0);
        if body.lines_where(Op::is_contraction).next().is_some() && !is_empty {
            let tiles = Tiles::of(body);
            Self {
                pieces: tiles.pieces(),
                work_items: tiles.work_items(),
                kind: Kind::Tiles(Box::new(tiles)),
            }
        } else {
            let rows = Rows::of(body);
            let pieces = if is_empty { 0 } else { rows.pieces() };
            Self { pieces, work_items: rows.work_items(), kind: Kind::Rows(rows) }
        }
    }

    pub fn workgroups(&self) -> u64 {
        self.pieces.min(MAX_WORKGROUPS)
    }

    /// Writes the code of one workgroup.
    pub fn emit(&self, elements: &Elements, workgroup: Index) {
        let (machine, turns) = (elements.machine, self.pieces.div_ceil(MAX_WORKGROUPS));
        machine.repeat(turns, Unroll::Never, |turn| {
            machine.if_below(turn * MAX_WORKGROUPS as i64 + workgroup, self.pieces, |piece| {
                match &self.kind {
                    Kind::Rows(rows) => rows.emit(elements, &piece),
                    Kind::Tiles(tiles) => tiles.emit(elements, &piece),
                }
                if turns > 1 {
                    machine.barrier();
                }
            });
        });
    }
}
