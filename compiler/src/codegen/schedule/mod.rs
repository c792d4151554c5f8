//! How a body's work is divided among workgroups and work-items, on one target. Where extents are free the division is
//! chosen for their typical values, and is right for all.

mod attention;
mod codes;
mod cost;
mod multiply;
mod product;
mod results;
mod rows;
mod seating;
mod slab;
mod softmax;
mod staging;
mod tiles;
mod tiling;

use super::element::Elements;
use super::llvm_ir::Unroll;
use super::machine::Index;
use crate::ir::{Domain, Extent, Op, Runs};
use crate::kernel::Plan;
use crate::target::Capabilities;
use attention::Attention;
use mxray_format::model;
use product::Product;
use rows::Rows;
use tiles::Tiles;

/// Four or eight waves.
const MAX_WORK_ITEMS: u64 = 256;
/// A grid counts work-items in 32 bits. With more to do, each workgroup takes several turns.
const MAX_WORKGROUPS: u64 = 1 << 22;
const MIN_REGISTERS: u64 = 8;

pub struct Schedule {
    division: Box<dyn Division>,
    /// The pieces of work, each for one workgroup.
    pieces: Extent,
    pub work_items: u64,
    pub target: Capabilities,
    /// Whether a larger one was tried first.
    is_reduced: bool,
}

/// One way to divide work.
trait Division {
    fn pieces(&self) -> Extent;

    fn work_items(&self) -> u64;

    fn explain(&self) -> Explanation;

    /// Writes the code of one piece.
    fn emit(&self, elements: &Elements, piece: &Index);
}

/// What was chosen and why, for the user.
pub struct Explanation {
    pub name: &'static str,
    pub tile: Vec<u64>,
    pub details: String,
    pub reason: String,
}

impl Explanation {
    pub fn stored(self, target: &str) -> model::Schedule {
        let mut stored = model::Schedule::new(target, self.name);
        (stored.tile, stored.details, stored.reason) = (self.tile, self.details, self.reason);
        stored
    }
}

impl Schedule {
    pub fn of(Plan { body, domain }: &Plan, capabilities: Capabilities) -> Self {
        let target = &capabilities;
        let is_empty = body.results().iter().all(|&line| body[line].shape.elements() == 0);
        let products =
            Vec::from_iter(body.lines_where(Op::is_contraction).map(|line| Product::of(body, line)));
        let division: Box<dyn Division> = match domain {
            Domain::Attention(_) if !is_empty => Box::new(Attention::of(body, target)),
            Domain::Tiles(_) if !is_empty && products[0].is_thin(body, target) => {
                Box::new(Rows::of_products(body, products, target))
            }
            Domain::Tiles(_) if !is_empty => Box::new(Tiles::of(body, products, target)),
            Domain::Attention(count) | Domain::Tiles(count) | Domain::Elements(count) => {
                Box::new(Rows::of(body, Runs::reduction(&[*count], &[]), target))
            }
            Domain::Rows(runs) => Box::new(Rows::of(body, runs.clone(), target)),
        };
        let pieces = if is_empty { Extent::ZERO } else { division.pieces() };
        Self { pieces, work_items: division.work_items(), target: capabilities, is_reduced: false, division }
    }

    /// Another, for fewer registers.
    pub fn smaller(&self, plan: &Plan) -> Option<Self> {
        let budgets =
            std::iter::successors(Some(self.target.registers * 2 / 3), |registers| Some(registers * 2 / 3));
        let mut all = budgets
            .take_while(|&it| it >= MIN_REGISTERS)
            .map(|registers| Self::of(plan, Capabilities { registers, ..self.target }));
        let shape = |schedule: &Self| Some(schedule.division.explain()).map(|it| (it.tile, it.details));
        all.find(|other| shape(other) != shape(self)).map(|smaller| Self { is_reduced: true, ..smaller })
    }

    pub fn workgroups(&self) -> Extent {
        self.pieces.min(MAX_WORKGROUPS)
    }

    pub fn explain(&self) -> Explanation {
        let mut explanation = self.division.explain();
        explanation.reason += if self.is_reduced { "; a larger one spilled registers" } else { "" };
        explanation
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
                self.division.emit(elements, &piece);
                if turns.most() > 1 {
                    machine.barrier();
                }
            });
        });
    }
}

/// The powers of two from 1 to `most`.
fn powers_of_two(most: u64) -> impl DoubleEndedIterator<Item = u64> + Clone {
    (0..=most.max(1).ilog2()).map(|power| 1 << power)
}

/// A count with its noun.
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
