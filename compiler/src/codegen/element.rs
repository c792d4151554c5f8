//! Computes any element of any line of a body, from the kernel's arguments. A position is an
//! index into the line's shape as if it were packed, so a view only maps one position to another.
//! A position with several lanes gives a vector, or a scalar if they all have the same value.

use super::dwarf::DebugInfo;
use super::llvm_ir::{Register, Type};
use super::machine::{Index, Machine, SCALAR, Value};
use super::pointwise::{self, register_type};
use super::positions::{broadcast, in_memory, through_view};
use super::tensor::Tensor;
use crate::eval::{self, Scalar};
use crate::ir::{Extent, Op, start_range, volume};
use crate::kernel::{Body, Line};

pub struct Elements<'f> {
    pub machine: &'f Machine<'f>,
    pub body: &'f Body,
    pub debug: &'f DebugInfo<'f>,
    /// A pointer for each parameter, then one for each result.
    pub arguments: &'f [Register<'f>],
}

/// Gives the value of a reduction or a contraction, which its schedule has already computed.
pub type Finished<'a, 'f> = &'a dyn Fn(usize) -> Register<'f>;

impl<'f> Elements<'f> {
    /// Writes code on behalf of a line of the body.
    pub fn for_line<T>(&self, line: usize, emit: impl FnOnce() -> T) -> T {
        self.machine.function.at_line(self.debug.listing_line(line), emit)
    }

    /// Computes and stores the element at `position` of each result with this many elements.
    pub fn store_results(&self, elements: Extent, position: &Index, finished: Finished<'_, 'f>) {
        let results = self.body.results();
        for (&line, &pointer) in results.iter().zip(&self.arguments[self.arguments.len() - results.len()..]) {
            let shape = &self.body[line].shape;
            if shape.elements() == elements {
                self.for_line(line, || {
                    let value = pointwise::to_memory(self.get(line, position, finished), shape.dtype);
                    Tensor { machine: self.machine, line, pointer, shape }.store(position, value);
                });
            }
        }
    }

    fn parameter(&self, line: usize) -> Tensor<'f> {
        Tensor { machine: self.machine, line, pointer: self.arguments[line], shape: &self.body[line].shape }
    }

    /// Starts the loads that an element needs, so that a later [`get`](Self::get) finds them done. Those behind a branch
    /// or another load are left to that.
    pub fn load_ahead(&self, line: usize, position: &Index) {
        let Line { op, inputs, shape } = &self.body[line];
        match op {
            _ if shape.elements() == 0 => {}
            Op::Parameter => _ = self.parameter(line).fetch(&in_memory(shape, position)),
            Op::View(_) => self.load_ahead(inputs[0], &self.in_operand(line, inputs[0], position)),
            Op::Pad { low, gaps, .. } if self.body[inputs[0]].shape.elements().is_positive() => self
                .for_line(line, || self.load_ahead(inputs[0], &self.under_pad(line, low, gaps, position).0)),
            Op::Gather { .. } if self.body[inputs[0]].shape.dims.len() == 1 => {
                self.for_line(line, || self.load_ahead(inputs[1], position))
            }
            _ if op.is_pointwise() => self.for_line(line, || {
                inputs
                    .iter()
                    .for_each(|&input| self.load_ahead(input, &self.in_operand(line, input, position)))
            }),
            _ => {}
        }
    }

    pub fn get(&self, line: usize, position: &Index, finished: Finished<'_, 'f>) -> Register<'f> {
        let op = &self.body[line].op;
        self.machine.remember(Value::Element(line, position.clone()), || {
            let compute = || {
                let value = self.compute(line, position, finished);
                self.debug.assign(line, value);
                value
            };
            // A load belongs to the line that needs the value, however many views lie between.
            if op.only_indexes() || *op == Op::Parameter || op.as_constant().is_some() {
                compute()
            } else {
                self.for_line(line, compute)
            }
        })
    }

    /// The element of a line that depends on no reduction or contraction, or zero where `outside` holds.
    pub fn get_or_zero(&self, line: usize, position: &Index, outside: Option<Register<'f>>) -> Register<'f> {
        let value = self.get(line, position, &|line| self.zero(line));
        outside.map_or(value, |outside| value.unless(outside, self.zero(line)))
    }

    pub fn zero(&self, line: usize) -> Register<'f> {
        pointwise::constant(self.machine.function, Scalar::Int(0), self.body[line].shape.dtype)
    }

    fn compute(&self, line: usize, position: &Index, finished: Finished<'_, 'f>) -> Register<'f> {
        let Line { op, inputs, shape } = &self.body[line];
        // Nothing reads an element of an empty tensor, but code for that may still be written.
        if shape.elements() == 0 {
            return self.zero(line);
        }
        let (from, to) =
            (inputs.first().map_or(shape.dtype, |&input| self.body[input].shape.dtype), shape.dtype);
        let operands = || self.pointwise_operands(line, position, finished);
        match op {
            Op::Parameter => {
                pointwise::from_memory(self.parameter(line).load(&in_memory(shape, position)), to)
            }
            Op::Constant(array) => pointwise::constant(
                self.machine.function,
                eval::splat(array).unwrap_or(Scalar::Int(0)),
                shape.dtype,
            ),
            Op::Iota { .. } => self.machine.register(position).resize(Type::int(64), false),
            Op::Extents { values } => self.extent_at(values, position),
            Op::SliceAt { steps, .. } => self.slice_at(line, steps, position, finished),
            Op::Pad { low, gaps, .. } => self.pad(line, low, gaps, position, finished),
            Op::Concat { axis } => self.concat(line, *axis, position, finished),
            Op::Gather { axis } => self.gather(line, *axis, position, finished),
            Op::View(_) => self.get(inputs[0], &self.in_operand(line, inputs[0], position), finished),
            Op::Unary(unary) => pointwise::round(pointwise::unary(*unary, operands()[0], to), to),
            Op::Binary(binary) => {
                let operands = operands();
                pointwise::round(pointwise::binary(*binary, operands[0], operands[1], to), to)
            }
            Op::Compare(compare) => {
                let operands = operands();
                pointwise::compare(*compare, operands[0], operands[1], from)
            }
            Op::Select => {
                let operands = operands();
                operands[2].unless(operands[0], operands[1])
            }
            Op::Convert { .. } => pointwise::convert(operands()[0], from, to),
            Op::Bitcast { .. } => pointwise::bitcast(operands()[0], from, to),
            Op::Reduce { .. } | Op::Dot { .. } | Op::Convolution { .. } => {
                pointwise::round(finished(line), to)
            }
            Op::If
            | Op::Loop { .. }
            | Op::Dispatch
            | Op::Check(_)
            | Op::Measure { .. }
            | Op::Draw { .. }
            | Op::Opaque { .. }
            | Op::Return => {
                unreachable!("{} has no element in a kernel", op.name())
            }
        }
    }

    /// The position of the element that a view or a pointwise line takes from one of its operands.
    pub fn in_operand(&self, line: usize, operand: usize, position: &Index) -> Index {
        let (Line { op, shape, .. }, source) = (&self.body[line], &self.body[operand].shape);
        match op {
            Op::View(view) => {
                self.machine.assume_below(through_view(view, self.body, line, position), source.elements())
            }
            _ => broadcast(&source.dims, &shape.dims, position),
        }
    }

    fn pointwise_operands(
        &self,
        line: usize,
        position: &Index,
        finished: Finished<'_, 'f>,
    ) -> Vec<Register<'f>> {
        let inputs = &self.body[line].inputs;
        let operand = |&input: &usize| self.get(input, &self.in_operand(line, input, position), finished);
        // With other lines' work done before this line's loads, a debugger visits each line once.
        inputs.iter().filter(|&&input| !is_loaded(self.body, input)).for_each(|input| _ = operand(input));
        inputs.iter().map(operand).collect()
    }

    fn extent_at(&self, values: &[Extent], position: &Index) -> Register<'f> {
        let parts: Vec<_> = (0..values.len()).map(|at| (at, Extent::ONE)).collect();
        match position.constant.0.fixed().and_then(|at| values.get(at as usize)) {
            Some(&value) if position.terms.is_empty() => self.machine.scalars.get(value, SCALAR),
            _ => lane_by_lane(position, |position| {
                self.pick_part(&parts, position, &|at, _, _| self.machine.scalars.get(values[at], SCALAR))
            }),
        }
    }

    fn slice_at(
        &self,
        line: usize,
        steps: &[i64],
        position: &Index,
        finished: Finished<'_, 'f>,
    ) -> Register<'f> {
        let Line { inputs, shape, .. } = &self.body[line];
        let source = &self.body[inputs[0]].shape.dims;
        let shifted = |(axis, coordinate): (usize, Index)| {
            let [least, greatest] = start_range(source[axis], steps[axis], shape.dims[axis]);
            let start = self.clamped(self.get(inputs[1], &axis.into(), finished), least, greatest);
            let offset = start - self.machine.scalars.get(least, SCALAR);
            coordinate * steps[axis] + self.machine.variable(offset, greatest - least + 1) + least
        };
        let coordinates = position.coordinates(&shape.dims).into_iter().enumerate().map(shifted);
        self.get(inputs[0], &Index::position(coordinates, source), finished)
    }

    fn pad(
        &self,
        line: usize,
        low: &[Extent],
        gaps: &[u64],
        position: &Index,
        finished: Finished<'_, 'f>,
    ) -> Register<'f> {
        let inputs = &self.body[line].inputs;
        let fill = self.get(inputs[1], &0.into(), finished);
        let padded = || {
            let (source, outside) = self.under_pad(line, low, gaps, position);
            let value = self.get(inputs[0], &source, finished);
            outside.map_or(value, |outside| value.unless(outside, fill))
        };
        self.machine.unless_empty(self.body[inputs[0]].shape.elements(), || fill, padded)
    }

    /// A position in what is padded, and whether the element is padding instead.
    fn under_pad(
        &self,
        line: usize,
        low: &[Extent],
        gaps: &[u64],
        position: &Index,
    ) -> (Index, Option<Register<'f>>) {
        let (source, mut outside) = (&self.body.operand(line, 0).shape, Vec::new());
        let mut coordinates = position.coordinates(&self.body[line].shape.dims);
        for (axis, coordinate) in coordinates.iter_mut().enumerate() {
            let pitch = if source.dims[axis].most() > 1 { gaps[axis] + 1 } else { 1 };
            let (offset, beyond) =
                self.machine.clamp(coordinate.clone() - low[axis], (source.dims[axis] - 1) * pitch + 1);
            let (element, into_gap) = offset.divide(pitch);
            outside.extend(beyond.into_iter().chain(self.machine.is_outside(&into_gap, Extent::ONE)));
            *coordinate = element;
        }
        (Index::position(coordinates, &source.dims), any(outside))
    }

    fn concat(&self, line: usize, axis: usize, position: &Index, finished: Finished<'_, 'f>) -> Register<'f> {
        let Line { inputs, shape, .. } = &self.body[line];
        let dims = around(&shape.dims, axis);
        let parts: Vec<_> = inputs
            .iter()
            .map(|&part| (part, self.body[part].shape.dims[axis]))
            .filter(|part| part.1 != 0)
            .collect();
        let at = position.coordinates(&dims);
        if at[1].lanes() > 1 && parts.iter().any(|part| at[1].as_whole_run(part.1).is_none()) {
            return lane_by_lane(position, |position| self.concat(line, axis, &position, finished));
        }
        self.pick_part(&parts, at[1].clone(), &|part, extent, offset| {
            let source = Index::position([at[0].clone(), offset, at[2].clone()], &[dims[0], extent, dims[2]]);
            self.get(part, &source, finished)
        })
    }

    /// Finds by halving the part that holds all lanes of `offset`, given each part's line and extent.
    fn pick_part(
        &self,
        parts: &[(usize, Extent)],
        offset: Index,
        read: &dyn Fn(usize, Extent, Index) -> Register<'f>,
    ) -> Register<'f> {
        if let [(part, extent)] = *parts {
            return read(part, extent, self.machine.assume_below(offset, extent));
        }
        let (first, second) = parts.split_at(parts.len() / 2);
        let border = first.iter().map(|part| part.1).sum::<Extent>();
        self.machine.function.choose(
            self.machine.register(&offset.in_lane(0)).compare("ult", self.machine.count(border)),
            |is_first| {
                let (parts, start) = if is_first { (first, Extent::ZERO) } else { (second, border) };
                self.machine.scope(|| self.pick_part(parts, offset.clone() - start, read))
            },
        )
    }

    fn gather(&self, line: usize, axis: usize, position: &Index, finished: Finished<'_, 'f>) -> Register<'f> {
        let (data, indices) = (self.body.operand(line, 0), self.body.operand(line, 1));
        let dims = around(&data.shape.dims, axis);
        let mut at = position.coordinates(&[dims[0], indices.shape.elements(), dims[2]]);
        let index = self.get(self.body[line].inputs[1], &at[1], finished).resize(Type::int(64), true);
        let index = index.unless(index.compare("slt", 0), index + self.machine.scalars.get(dims[1], SCALAR));
        at[1] = self.machine.variable(self.clamped(index, Extent::ZERO, dims[1] - 1), dims[1]);
        self.get(self.body[line].inputs[0], &Index::position(at, &dims), finished)
    }

    /// The type in which a line's values are computed.
    pub fn type_of(&self, line: usize) -> Type {
        register_type(self.body[line].shape.dtype)
    }

    fn clamped(&self, index: Register<'f>, least: Extent, greatest: Extent) -> Register<'f> {
        let [least, greatest] = [least, greatest].map(|bound| self.machine.scalars.get(bound, SCALAR));
        index.intrinsic("smax", &[least]).intrinsic("smin", &[greatest])
    }
}

/// For code that branches on a position.
fn lane_by_lane<'f>(position: &Index, value: impl Fn(Index) -> Register<'f>) -> Register<'f> {
    Register::of_lanes((0..position.lanes()).map(|lane| value(position.in_lane(lane))))
}

/// Whether any of the conditions holds, unless there are none.
pub fn any<'f>(conditions: impl IntoIterator<Item = Register<'f>>) -> Option<Register<'f>> {
    conditions.into_iter().reduce(|either, other| either | other)
}

fn is_loaded(body: &Body, line: usize) -> bool {
    body[line].inputs.is_empty() || (body[line].op.only_indexes() && is_loaded(body, body[line].inputs[0]))
}

/// The extents before, of and after an axis.
fn around(dims: &[Extent], axis: usize) -> [Extent; 3] {
    [volume(&dims[..axis]), dims[axis], volume(&dims[axis + 1..])]
}
