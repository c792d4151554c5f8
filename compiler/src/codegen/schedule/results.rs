//! Walks the results of a tile that lie inside its product, for the work that follows it.

use super::tiling::{Region, Tiling};
use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::Register;
use crate::codegen::machine::{Index, Machine, Slot, widest_run};
use crate::ir::Extent;
use crate::target::Style;

/// Neighbouring results that one work-item holds.
pub struct Held<'a, 'f> {
    machine: &'a Machine<'f>,
    tiling: &'a Tiling,
    pub item: &'a Index,
    /// Their row and their run among the work-item's, and their first column in that.
    pub place: [Index; 3],
    /// Their row and columns in the product.
    pub at: [Index; 2],
    lanes: u64,
}

impl<'f> Held<'_, 'f> {
    /// Their sums. On a side where those do not vary, only the first repeat has them.
    pub fn read(&self, sums: &Slot<'f>, varies: [bool; 2]) -> Register<'f> {
        let [row, run, column] = self.place.clone();
        let row = if varies[0] { row } else { 0.into() };
        let run = if varies[1] { run } else { run.divide(self.tiling.held()[1] / self.tiling.repeats[1]).1 };
        self.machine.get(&self.tiling.run_in(sums, &row, &run).after(column), self.item, self.lanes)
    }
}

impl Tiling {
    /// Runs `body` on as many results at once as always lie in one row of this length.
    pub fn each_result<'f>(
        &self,
        elements: &Elements<'f>,
        region: &Region,
        row_length: Extent,
        body: impl Fn(&Held<'_, 'f>),
    ) {
        let (machine, [rows, runs, length]) = (elements.machine, self.held());
        let lanes = if self.style == Style::Plain { 1 } else { widest_run(row_length, length) };
        let inside = |side: usize, at: Index, body: &dyn Fn(Index)| {
            machine.if_below(region.corner[side].clone() + at, region.extents[side], body)
        };
        machine.each_item(|item| {
            machine.unrolled(rows, |row| {
                inside(0, self.row(&item, &row), &|in_rows| {
                    machine.unrolled(runs * length / lanes, |part| {
                        let (run, first) = (part * lanes).divide(length);
                        inside(
                            1,
                            self.column(&item, &run) + first.clone() + Index::run(lanes),
                            &|in_columns| {
                                let (place, at) = (
                                    [row.clone(), run.clone(), first.clone()],
                                    [in_rows.clone(), in_columns],
                                );
                                body(&Held { machine, tiling: self, item: &item, place, at, lanes })
                            },
                        )
                    })
                })
            })
        });
    }
}
