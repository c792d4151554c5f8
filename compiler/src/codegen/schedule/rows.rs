//! Pointwise work and reductions. A team of work-items shares each row: they stride along it, so
//! that their loads coalesce, and combine their partial results through shared memory. Pointwise
//! work alone is the case of rows with one element.

use super::MAX_WORK_ITEMS;
use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::{Register, Unroll};
use crate::codegen::machine::{Index, Memory};
use crate::codegen::pointwise;
use crate::eval::Scalar;
use crate::ir::{Extent, Op, Reduction, Runs};
use crate::kernel::Body;
use crate::target::Capabilities;

/// How many partial results a work-item combines between two barriers.
const FAN_IN: u64 = 8;
/// A shorter row, such as a pooling window, is quicker done by one work-item.
const MIN_SHARED_ROW: u64 = 32;
/// With this many rows side by side, one work-item for each fills a GPU.
const MANY_ROWS: u64 = 16_384;

pub struct Rows {
    runs: Runs,
    reductions: Vec<(usize, Reduction)>,
    /// The work-items that share a row; a power of two.
    team: u64,
    rows_per_piece: u64,
}

/// A work-item's place.
struct Seat {
    /// Its row among all.
    row: Index,
    /// Its place in the row's team.
    lane: Index,
    /// Where the team's partial results start.
    first_slot: Index,
}

impl Rows {
    pub fn of(body: &Body, runs: Runs, target: &Capabilities) -> Self {
        let reduction =
            |line: usize| if let Op::Reduce { kind, .. } = body[line].op { Some((line, kind)) } else { None };
        let reductions = (0..body.len()).filter_map(reduction).collect();
        let (rows, length) = (runs.rows().typical().max(1), runs.row_length().typical());
        let fitting = length.div_ceil(4).next_power_of_two().min(MAX_WORK_ITEMS);
        let team = match runs.rows_are_contiguous() {
            _ if length < MIN_SHARED_ROW => 1,
            true => fitting,
            false if rows >= MANY_ROWS => 1,
            false => fitting.min(MAX_WORK_ITEMS / rows.next_power_of_two().min(16)),
        };
        let rows_per_piece =
            (rows.min(MAX_WORK_ITEMS) * team).next_multiple_of(target.wave_size).min(MAX_WORK_ITEMS) / team;
        Self { runs, reductions, team, rows_per_piece }
    }

    pub fn pieces(&self) -> Extent {
        self.runs.rows().div_ceil(self.rows_per_piece)
    }

    pub fn work_items(&self) -> u64 {
        self.team * self.rows_per_piece
    }

    pub fn emit<'f>(&self, elements: &Elements<'f>, piece: &Index) {
        let machine = elements.machine;
        let slots = |&(line, _): &(usize, Reduction)| match self.team {
            1 => machine.local(elements.type_of(line)),
            _ => machine.shared(elements.type_of(line), self.work_items()),
        };
        let partials: Vec<_> = self.reductions.iter().map(slots).collect();
        let each_seat =
            |body: &dyn Fn(&Seat)| machine.each_item(|item| self.take_seat(elements, piece, &item, body));
        if self.team == 1 {
            return each_seat(&|seat| {
                (0..partials.len()).for_each(|which| self.accumulate(elements, &partials, which, seat));
                self.store(elements, &partials, seat);
            });
        }
        for (which, &(line, kind)) in self.reductions.iter().enumerate() {
            each_seat(&|seat| self.accumulate(elements, &partials, which, seat));
            elements.for_line(line, || machine.barrier());
            let mut left = self.team;
            while left > 1 {
                let fan_in = left.min(FAN_IN);
                left /= fan_in;
                each_seat(&|seat| {
                    machine.if_below(seat.lane.clone(), left, |lane| {
                        let slot = |part: u64| seat.first_slot.clone() + lane.clone() + part * left;
                        elements.for_line(line, || {
                            let parts = (0..fan_in).map(|part| machine.read(partials[which], slot(part), 1));
                            let total = parts.reduce(|a, b| combine(elements, line, kind, a, b));
                            total
                                .into_iter()
                                .for_each(|total| machine.write(partials[which], slot(0), total));
                        });
                    });
                });
                elements.for_line(line, || machine.barrier());
            }
        }
        each_seat(&|seat| self.store(elements, &partials, seat));
    }

    /// Seats a work-item so that neighbours read neighbouring elements, unless it is one too many.
    fn take_seat(&self, elements: &Elements, piece: &Index, item: &Index, body: &dyn Fn(&Seat)) {
        let (local_row, lane) = if self.runs.rows_are_contiguous() {
            item.divide(self.team)
        } else {
            let (lane, local_row) = item.divide(self.rows_per_piece);
            (local_row, lane)
        };
        let first_slot = local_row.clone() * if self.team == 1 { 0 } else { self.team };
        let row = piece.clone() * self.rows_per_piece + local_row;
        elements.machine.if_below(row, self.runs.rows(), |row| body(&Seat { row, lane, first_slot }));
    }

    /// Runs `body` at each position of the row that falls to this work-item.
    fn along_row(&self, elements: &Elements, seat: &Seat, body: impl FnOnce(Index)) {
        let (machine, length) = (elements.machine, self.runs.row_length());
        let [(row_dims, row_strides), (dims, strides)] = [false, true].map(|marked| self.runs.axes(marked));
        let start = seat.row.restride(&row_dims, &row_strides);
        machine.repeat(length.div_ceil(self.team), Unroll::AsItLikes, |step| {
            let along = step * self.team + seat.lane.clone();
            machine.if_below(along, length, |along| body(start + along.restride(&dims, &strides)));
        });
    }

    /// Leaves this work-item's part of a reduction in its slot.
    fn accumulate<'f>(&self, elements: &Elements<'f>, partials: &[Memory<'f>], which: usize, seat: &Seat) {
        let (machine, (line, kind)) = (elements.machine, self.reductions[which]);
        let finished = self.finished(elements, &partials[..which], seat);
        elements.for_line(line, || {
            let (total, dtype) = (machine.local(elements.type_of(line)), elements.body[line].shape.dtype);
            machine.write(
                total,
                0.into(),
                pointwise::constant(machine.function, Scalar::identity(kind, dtype), dtype),
            );
            self.along_row(elements, seat, |position| {
                let value = elements.get(elements.body[line].inputs[0], &position, &finished);
                machine.write(
                    total,
                    0.into(),
                    combine(elements, line, kind, machine.read(total, 0.into(), 1), value),
                );
            });
            machine.write(
                partials[which],
                seat.first_slot.clone() + seat.lane.clone(),
                machine.read(total, 0.into(), 1),
            );
        });
    }

    fn store<'f>(&self, elements: &Elements<'f>, partials: &[Memory<'f>], seat: &Seat) {
        let (body, rows, finished) =
            (elements.body, self.runs.rows(), self.finished(elements, partials, seat));
        let is_per_row = |&line: &usize| body[line].shape.elements() == rows;
        if body.results().iter().any(is_per_row) {
            elements
                .machine
                .if_below(seat.lane.clone(), 1, |_| elements.store_results(rows, &seat.row, &finished));
        }
        if !body.results().iter().all(is_per_row) {
            let all = rows * self.runs.row_length();
            self.along_row(elements, seat, |position| elements.store_results(all, &position, &finished));
        }
    }

    /// Reads the results of the first reductions. Fusion lets a body use them only in their own row.
    fn finished<'f>(
        &self,
        elements: &Elements<'f>,
        partials: &[Memory<'f>],
        seat: &Seat,
    ) -> impl Fn(usize) -> Register<'f> + use<'f> {
        let read = |(&(line, _), &memory): (&(usize, Reduction), &Memory<'f>)| {
            (line, elements.for_line(line, || elements.machine.read(memory, seat.first_slot.clone(), 1)))
        };
        let results: Vec<_> = self.reductions.iter().zip(partials).map(read).collect();
        move |line| results[results.partition_point(|result| result.0 < line)].1
    }
}

fn combine<'f>(
    elements: &Elements<'f>,
    line: usize,
    kind: Reduction,
    a: Register<'f>,
    b: Register<'f>,
) -> Register<'f> {
    pointwise::binary(kind.combiner(), a, b, elements.body[line].shape.dtype)
}
