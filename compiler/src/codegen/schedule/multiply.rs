//! One step of a tile's arithmetic: from the slabs into each work-item's sums.

use super::slab::{DEEP, Placed, moved};
use super::tiling::{Region, Tiling, Unit};
use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::Unroll;
use crate::codegen::machine::{Index, Machine, Slot, widest_run};
use crate::codegen::pointwise::{from_memory, memory_type};
use crate::ir::{dims, volume};
use crate::target::{Matrix, Style};
use std::collections::BTreeMap;

/// With more, LLVM reads so far ahead that it runs out of registers.
const MAX_UNROLLED_DEPTH: u64 = 16;

/// A product of two slabs.
pub struct Term<'f> {
    /// The line whose work it is.
    pub line: usize,
    /// Which of the slabs, on each side. Only matrix instructions can do without one: they then sum the other's rows or
    /// columns, into their first repeat.
    pub slabs: [Option<usize>; 2],
    pub sums: Slot<'f>,
}

impl Tiling {
    pub fn clear<'f>(&self, elements: &Elements<'f>, term: &Term<'f>) {
        let (machine, [rows, runs, length]) = (elements.machine, self.held());
        let zeros = machine.function.zero(term.sums.memory.ty.vector(length));
        elements.for_line(term.line, || {
            machine.each_item(|item| {
                machine.unrolled(rows * runs, |run| machine.set(&term.sums.after(run * length), &item, zeros))
            })
        });
    }

    pub fn multiply<'f>(
        &self,
        elements: &Elements<'f>,
        region: &Region,
        slabs: &[&Placed<'f>],
        terms: &[Term<'f>],
    ) {
        let machine = elements.machine;
        match self.unit {
            Unit::Matrix(matrix) => machine.unrolled(self.depth / self.unit.depth(), |part| {
                self.multiply_matrices(elements, matrix, slabs, terms, &(part * self.unit.depth()))
            }),
            Unit::Block([rows, _]) => machine.each_item(|item| {
                let block = |term: &Term<'f>, first_row: Index, run: &Index| {
                    self.if_needed(machine, region, 0, &self.row(&item, &first_row), || {
                        let factors = term.slabs.map(|slab| slabs[slab.unwrap_or_default()]);
                        self.multiply_block(machine, factors, &term.sums, &item, [&first_row, run])
                    })
                };
                for term in terms {
                    elements.for_line(term.line, || {
                        machine.unrolled(self.repeats[1], |run| {
                            self.if_needed(machine, region, 1, &self.column(&item, &run), || {
                                machine.unrolled(self.repeats[0], |repeat| block(term, repeat * rows, &run))
                            })
                        })
                    });
                }
            }),
        }
    }

    fn multiply_block<'f>(
        &self,
        machine: &Machine<'f>,
        [left, right]: [&Placed<'f>; 2],
        sums: &Slot<'f>,
        item: &Index,
        [first_row, run]: [&Index; 2],
    ) {
        let (rows, columns) = (self.unit.extent(0), self.unit.extent(1));
        let rows = Vec::from_iter((0..rows).map(|row| first_row.clone() + row));
        let slots = Vec::from_iter(rows.iter().map(|row| self.run_in(sums, row, run)));
        let block = Vec::from_iter(slots.iter().map(|slot| machine.local(machine.get(slot, item, columns))));
        let add_products = |deep: Index| {
            let read = |placed: &Placed<'f>, across, lanes| {
                from_memory(placed.read(machine, &[across, deep.clone()], lanes), placed.slab.dtype)
            };
            let right = read(right, self.column(item, run), columns);
            for (row, sums) in rows.iter().zip(&block) {
                sums.set(read(left, self.row(item, row), 1).multiply_add(right, sums.get()));
            }
        };
        match self.style {
            Style::Waves => {
                let length = widest_run(self.depth.into(), MAX_UNROLLED_DEPTH);
                machine.repeat(self.depth / length, Unroll::Never, |part| {
                    machine.unrolled(length, |deep| add_products(part.clone() * length + deep))
                })
            }
            Style::Plain | Style::Vectors => machine.repeat(self.depth, Unroll::AsItLikes, add_products),
        }
        slots.iter().zip(block).for_each(|(slot, sums)| machine.set(slot, item, sums.get()));
    }

    /// Takes as much of the depth as each lane reads at once, which may serve several instructions.
    fn multiply_matrices<'f>(
        &self,
        elements: &Elements<'f>,
        matrix: &Matrix,
        slabs: &[&Placed<'f>],
        terms: &[Term<'f>],
        deep: &Index,
    ) {
        let (machine, length) = (elements.machine, self.unit.depth() / matrix.family.depth_groups());
        let read = |slab: Option<usize>, side: usize| {
            let operands = machine.private(memory_type(matrix.factors), self.repeats[side] * length);
            machine.each_item(|item| {
                let Some(placed) = slab.map(|slab| slabs[slab]) else {
                    return machine.set(
                        &operands,
                        &item,
                        machine.function.integer(operands.memory.ty.vector(length), 1),
                    );
                };
                machine.unrolled(self.repeats[side], |repeat| {
                    let at = moved(&self.operand(matrix, &item, side, repeat.clone()), DEEP, deep.clone());
                    for first in (0..length).step_by(placed.slab.chunk as usize) {
                        let chunk = placed.read(machine, &moved(&at, DEEP, first), placed.slab.chunk);
                        machine.set(&operands.after(repeat.clone() * length + first), &item, chunk);
                    }
                });
            });
            operands
        };
        let mut known = BTreeMap::new();
        for term in terms {
            elements.for_line(term.line, || {
                let [left, right] = [0, 1].map(|side| {
                    known
                        .entry((term.slabs[side], side))
                        .or_insert_with(|| read(term.slabs[side], side))
                        .clone()
                });
                let repeats = [0, 1].map(|side| term.slabs[side].map_or(1, |_| self.repeats[side]));
                let counts = dims![length / matrix.factors_per_lane(), repeats[0], repeats[1]];
                machine.unrolled(volume(&counts).most(), |number| {
                    let [part, row, column] = &number.coordinates(&counts)[..] else { return };
                    let part = part.clone() * matrix.factors_per_lane();
                    let [left, right] = [(&left, row), (&right, column)]
                        .map(|(all, at)| all.after(at.clone() * length + part.clone()));
                    let sums =
                        (row.clone() * self.repeats[1] + column.clone()) * matrix.family.sums_per_lane();
                    machine.multiply_matrices(matrix, [&right, &left], &term.sums.after(sums));
                });
            });
        }
    }
}
