//! Pointwise work, reductions and thin products. A team of work-items shares each row: they stride along it, so
//! that their loads coalesce, and combine their partial results. Pointwise work alone is the case of rows with one element.
//! A thin product has a row for each result, with the terms of its sum.

use super::product::{Entry, Product};
use super::seating::{Seating, Shape};
use super::{Division, Explanation};
use crate::codegen::element::Elements;
use crate::codegen::llvm_ir::{Register, Unroll};
use crate::codegen::machine::{Index, Slot, widest_run};
use crate::codegen::pointwise;
use crate::eval::Scalar;
use crate::ir::{DType, Extent, Op, Reduction, Runs};
use crate::kernel::Body;
use crate::target::{Capabilities, Style};

/// How many partial results a work-item combines between two barriers.
const FAN_IN: u64 = 8;
/// These bound a kernel's code: the lanes, and those times the lines.
const MAX_LANES: u64 = 8;
const MAX_LINES_IN_LANES: u64 = 512;
/// About what each lane of a body takes.
const REGISTERS_IN_LANE: u64 = 16;
/// The host reads a matrix down its columns this many at a time, which is two cache lines.
const HOST_COLUMNS: u64 = 32;

pub struct Rows {
    /// Where the elements of reductions lie.
    runs: Runs,
    sums: Vec<Sum>,
    seating: Seating,
}

/// A reduction, or a product.
struct Sum {
    line: usize,
    kind: Reduction,
    product: Option<Product>,
}

/// A work-item's place.
struct Seat<'f> {
    item: Index,
    /// Its team in the workgroup, and its place in that.
    team: Index,
    member: Index,
    /// Its row or rows among all, and whether it is one too many and has another's.
    row: Index,
    is_spare: Option<Register<'f>>,
}

impl Rows {
    pub fn of(body: &Body, runs: Runs, target: &Capabilities) -> Self {
        let sum = |line: usize| match body[line].op {
            Op::Reduce { kind, .. } => Some(Sum { line, kind, product: None }),
            _ => None,
        };
        let (rows, length, is_contiguous) = (runs.rows(), runs.row_length(), runs.rows_are_contiguous());
        let innermost = runs.axes(is_contiguous).0.last().copied().unwrap_or(Extent::ONE);
        let shape =
            Shape { rows, length, is_contiguous, lanes: widest_run(innermost, most_lanes(body, target)) };
        Self {
            runs,
            sums: (0..body.len()).filter_map(sum).collect(),
            seating: Seating::of(shape, body, target),
        }
    }

    pub fn of_products(body: &Body, products: Vec<Product>, target: &Capabilities) -> Self {
        let first = &products[0];
        let matrix = usize::from(first.extents[1] != 1);
        let is_contiguous = first.is_deep_contiguous(body, matrix);
        let most = match target.style {
            Style::Vectors if first.is_dot(body) && !is_contiguous => HOST_COLUMNS,
            Style::Waves if first.is_gathered(body, matrix) => 1,
            _ => most_lanes(body, target),
        };
        let lanes =
            widest_run(if is_contiguous { first.depth } else { first.row_length(body, matrix) }, most);
        let shape =
            Shape { rows: body[first.line].shape.elements(), length: first.depth, is_contiguous, lanes };
        let sum = |product: Product| Sum { line: product.line, kind: Reduction::Sum, product: Some(product) };
        Self {
            runs: Runs::default(),
            sums: products.into_iter().map(sum).collect(),
            seating: Seating::of(shape, body, target),
        }
    }

    /// Seats a work-item so that neighbours read neighbouring elements.
    fn seat<'f>(&self, elements: &Elements<'f>, piece: &Index, item: Index) -> Seat<'f> {
        let Seating { shape, team, teams, .. } = self.seating;
        let (team, member) = if shape.is_contiguous {
            item.divide(team)
        } else {
            let (member, team) = item.divide(teams);
            (team, member)
        };
        let (seat, is_spare) = elements.machine.clamp(piece.clone() * teams + team.clone(), shape.seats());
        Seat { item, team, member, row: seat * shape.lanes()[1] + Index::run(shape.lanes()[1]), is_spare }
    }

    /// Runs `body` at each place of the row that falls to this work-item, and says if that is past the end.
    fn along_row<'f>(
        &self,
        elements: &Elements<'f>,
        seat: &Seat,
        body: impl Fn(Index, Option<Register<'f>>),
    ) {
        let (machine, Seating { shape, team, style, .. }) = (elements.machine, &self.seating);
        let (steps, lanes) = (shape.runs().div_ceil(*team), shape.lanes()[0]);
        let at_step = |step: Index| {
            let member = seat.member.clone();
            let run = if *style == Style::Vectors { member * steps + step } else { step * *team + member };
            let (run, is_past) = machine.clamp(run, shape.runs());
            body(run * lanes + Index::run(lanes), is_past)
        };
        match steps.fixed().filter(|_| self.seating.is_unrolled) {
            Some(steps) => machine.unrolled(steps, at_step),
            None => machine.repeat(steps, Unroll::AsItLikes, at_step),
        }
    }

    fn position(&self, seat: &Seat, along: &Index) -> Index {
        let [(row_dims, row_strides), (dims, strides)] = [false, true].map(|marked| self.runs.axes(marked));
        seat.row.restride(&row_dims, &row_strides) + along.restride(&dims, &strides)
    }

    /// Leaves this work-item's part of a sum in its slot.
    fn accumulate<'f>(&self, elements: &Elements<'f>, totals: &[Slot<'f>], which: usize, seat: &Seat) {
        let (machine, sum, shape) = (elements.machine, &self.sums[which], self.seating.shape);
        let finished = self.finished(elements, &totals[..which], seat);
        let dtype = elements.body[sum.line].shape.dtype;
        let identity = pointwise::constant(machine.function, Scalar::identity(sum.kind, dtype), dtype);
        let total = machine.local(identity.splat(shape.lanes));
        self.along_row(elements, seat, |along, is_past| {
            let (before, input) = (total.get(), elements.body[sum.line].inputs[0]);
            let after = match &sum.product {
                None => sum.combine(
                    elements,
                    before,
                    elements.get(input, &self.position(seat, &along), &finished),
                ),
                Some(product) => {
                    let (batch, at) = product.coordinates(elements.body, &seat.row);
                    let [left, right] = [0, 1].map(|side| {
                        let entry = Entry {
                            side,
                            batch: batch.clone(),
                            across: at[side].clone(),
                            deep: along.clone(),
                        };
                        product.element(elements, &entry)
                    });
                    left.multiply_add(right, before)
                }
            };
            total.set(is_past.map_or(after, |is_past| after.unless(is_past, before)));
        });
        let folded = || total.get().fold_lanes(|a, b| sum.combine(elements, a, b));
        machine.set(&totals[which], &seat.item, if shape.is_contiguous { folded() } else { total.get() });
    }

    /// Gives each member of a team the whole of a sum, of which each wave has a part.
    fn combine_in_memory<'f>(&self, elements: &Elements<'f>, piece: &Index, sum: &Sum, total: &Slot<'f>) {
        let (machine, Seating { shape, team, in_wave, teams, .. }) = (elements.machine, &self.seating);
        let (mut left, lanes) = (team / in_wave, shape.lanes()[1]);
        let parts = machine.shared(total.memory.ty, left * teams * lanes);
        let slot = |seat: &Seat, part: Index| (part * *teams + seat.team.clone()) * lanes;
        let combined = |seat: &Seat, first: Index, [count, apart]: [u64; 2]| {
            let part = |number: u64| machine.read(parts, slot(seat, first.clone() + number * apart), lanes);
            (1..count).fold(part(0), |so_far, number| sum.combine(elements, so_far, part(number)))
        };
        let each_seat =
            |body: &dyn Fn(&Seat)| machine.each_item(|item| body(&self.seat(elements, piece, item)));
        each_seat(&|seat| {
            let (wave, lane) = seat.member.divide(*in_wave);
            machine.if_below(lane, 1, |_| {
                machine.write(parts, slot(seat, wave), machine.get(total, &seat.item, lanes))
            });
        });
        machine.barrier();
        while left > FAN_IN {
            left /= FAN_IN;
            each_seat(&|seat| {
                machine.if_below(seat.member.clone(), left, |part| {
                    machine.write(parts, slot(seat, part.clone()), combined(seat, part, [FAN_IN, left]))
                })
            });
            machine.barrier();
        }
        each_seat(&|seat| machine.set(total, &seat.item, combined(seat, 0.into(), [left, 1])));
    }

    fn store<'f>(&self, elements: &Elements<'f>, totals: &[Slot<'f>], seat: &Seat) {
        let (machine, body, Shape { rows, length, .. }) =
            (elements.machine, elements.body, self.seating.shape);
        let finished = self.finished(elements, totals, seat);
        let is_per_row = |&line: &usize| body[line].shape.elements() == rows;
        if body.results().iter().any(is_per_row) {
            machine.if_below(seat.member.clone(), 1, |_| elements.store_results(rows, &seat.row, &finished));
        }
        if !body.results().iter().all(is_per_row) {
            self.along_row(elements, seat, |along, is_past| {
                let position = self.position(seat, &along);
                machine.unless(is_past, || elements.store_results(rows * length, &position, &finished))
            });
        }
    }

    /// Reads the results of the first sums. Fusion lets a body use them only in their own row.
    fn finished<'f>(
        &self,
        elements: &Elements<'f>,
        totals: &[Slot<'f>],
        seat: &Seat,
    ) -> impl Fn(usize) -> Register<'f> + use<'f> {
        let lanes = self.seating.shape.lanes()[1];
        let read = |(sum, total): (&Sum, &Slot<'f>)| {
            (sum.line, elements.for_line(sum.line, || elements.machine.get(total, &seat.item, lanes)))
        };
        let results: Vec<_> = self.sums.iter().zip(totals).map(read).collect();
        move |line| results[results.partition_point(|result| result.0 < line)].1
    }
}

impl Division for Rows {
    fn pieces(&self) -> Extent {
        self.seating.shape.seats().div_ceil(self.seating.teams)
    }

    fn work_items(&self) -> u64 {
        self.seating.team * self.seating.teams
    }

    fn explain(&self) -> Explanation {
        self.seating.explain(!self.sums.is_empty())
    }

    fn emit(&self, elements: &Elements, piece: &Index) {
        let (machine, Seating { shape, team, in_wave, .. }) = (elements.machine, &self.seating);
        let total = |sum: &Sum| machine.private(elements.type_of(sum.line), shape.lanes()[1]);
        let totals = Vec::from_iter(self.sums.iter().map(total));
        for (which, sum) in self.sums.iter().enumerate() {
            machine.each_item(|item| {
                let seat = self.seat(elements, piece, item);
                elements.for_line(sum.line, || self.accumulate(elements, &totals, which, &seat))
            });
            elements.for_line(sum.line, || {
                machine.combine_in_wave(&totals[which], [*in_wave, 1], |a, b| sum.combine(elements, a, b));
                if team > in_wave {
                    self.combine_in_memory(elements, piece, sum, &totals[which]);
                }
            });
        }
        machine.each_item(|item| {
            let seat = self.seat(elements, piece, item);
            machine.unless(seat.is_spare, || self.store(elements, &totals, &seat));
        });
    }
}

impl Sum {
    fn combine<'f>(&self, elements: &Elements<'f>, a: Register<'f>, b: Register<'f>) -> Register<'f> {
        pointwise::binary(self.kind.combiner(), a, b, elements.body[self.line].shape.dtype)
    }
}

/// As many as fill a load of the narrowest of the body's largest arguments.
fn most_lanes(body: &Body, target: &Capabilities) -> u64 {
    let shapes = Vec::from_iter(body.arguments().into_iter().map(|line| &body[line].shape));
    let largest = shapes.iter().map(|shape| shape.elements().typical()).max().unwrap_or(0);
    let large =
        shapes.iter().filter(|shape| shape.elements().typical() >= largest / 2 && shape.dtype != DType::Bool);
    let lanes =
        large.map(|shape| target.vector_lanes(shape.dtype)).max().unwrap_or(target.vector_lanes(DType::U8));
    let affordable =
        if target.style == Style::Waves { MAX_LINES_IN_LANES / body.len() as u64 } else { MAX_LANES };
    lanes.min(MAX_LANES).min(affordable).min(target.registers / REGISTERS_IN_LANE)
}
