//! Computes any one element of any line of a body, from the kernel's arguments. A position is an
//! index into the line's shape as if it were packed, so a view only maps one position to another.

use super::dwarf::DebugInfo;
use super::llvm_ir::{Register, Type};
use super::machine::{Index, Machine, SCALAR};
use super::pointwise::{self, memory_type, register_type};
use crate::eval::{self, Scalar};
use crate::ir::{DType, Extent, Op, Shape, View, dims, start_range, volume};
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
                    self.store(pointer, shape, position, value);
                });
            }
        }
    }

    fn store(&self, pointer: Register<'f>, shape: &Shape, position: &Index, value: Register<'f>) {
        let (address, shift) = self.locate(pointer, shape.dtype, position);
        let Some(shift) = shift else { return address.store(value, shape.dtype.size()) };
        // Other work-items write the rest of the byte. The last one clears the bits that are left over.
        let mask = value.like((1 << shape.dtype.bits()) - 1);
        let is_last = self.machine.register(position).compare("eq", self.machine.count(shape.elements() - 1));
        address.update("and", !mask.unless(is_last, -1).apply("shl", shift));
        address.update("or", (value & mask).apply("shl", shift));
    }

    /// The address of an element and, if it shares its byte, its lowest bit there.
    fn locate(
        &self,
        pointer: Register<'f>,
        dtype: DType,
        offset: &Index,
    ) -> (Register<'f>, Option<Register<'f>>) {
        if dtype.bits() >= 8 {
            return (self.machine.element_address(pointer, memory_type(dtype), offset), None);
        }
        let (byte, slot) = offset.divide(8 / dtype.bits());
        let shift = self.machine.register(&(slot * dtype.bits())).resize(Type::Int(8), false);
        (self.machine.element_address(pointer, Type::Int(8), &byte), Some(shift))
    }

    pub fn get(&self, line: usize, position: &Index, finished: Finished<'_, 'f>) -> Register<'f> {
        let op = &self.body[line].op;
        self.machine.remember(line, position, || {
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
                let (address, shift) =
                    self.locate(self.arguments[line], shape.dtype, &in_memory(shape, position));
                let loaded = address.load(memory_type(shape.dtype), shape.dtype.size());
                pointwise::from_memory(shift.map_or(loaded, |shift| loaded.apply("lshr", shift)), shape.dtype)
            }
            Op::Constant(array) => pointwise::constant(
                self.machine.function,
                eval::splat(array).unwrap_or(Scalar::Int(0)),
                shape.dtype,
            ),
            Op::Iota { .. } => self.machine.register(position).resize(Type::Int(64), false),
            Op::Extents { values } => self.extent_at(values, position),
            Op::SliceAt { steps, .. } => self.slice_at(line, steps, position, finished),
            Op::Pad { low, gaps, .. } => self.pad(line, low, gaps, position, finished),
            Op::Concat { axis } => self.concat(line, *axis, position, finished),
            Op::Gather { axis } => self.gather(line, *axis, position, finished),
            Op::View(view) => {
                let source = through_view(view, self.body, line, position);
                self.get(
                    inputs[0],
                    &self.machine.assume_below(source, self.body[inputs[0]].shape.elements()),
                    finished,
                )
            }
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

    fn pointwise_operands(
        &self,
        line: usize,
        position: &Index,
        finished: Finished<'_, 'f>,
    ) -> Vec<Register<'f>> {
        let Line { inputs, shape, .. } = &self.body[line];
        let operand = |&input: &usize| {
            self.get(input, &broadcast(&self.body[input].shape.dims, &shape.dims, position), finished)
        };
        // With other lines' work done before this line's loads, a debugger visits each line once.
        inputs.iter().filter(|&&input| !is_loaded(self.body, input)).for_each(|input| _ = operand(input));
        inputs.iter().map(operand).collect()
    }

    fn extent_at(&self, values: &[Extent], position: &Index) -> Register<'f> {
        let parts: Vec<_> = (0..values.len()).map(|at| (at, Extent::ONE)).collect();
        match position.constant.0.fixed().and_then(|at| values.get(at as usize)) {
            Some(&value) if position.terms.is_empty() => self.machine.scalars.get(value, SCALAR),
            _ => self.pick_part(&parts, position.clone(), &|at, _, _| {
                self.machine.scalars.get(values[at], SCALAR)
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
        let Line { inputs, shape, .. } = &self.body[line];
        let (fill, source) = (self.get(inputs[1], &0.into(), finished), &self.body[inputs[0]].shape);
        let padded = || {
            let mut outside = Vec::new();
            let mut coordinates = position.coordinates(&shape.dims);
            for (axis, coordinate) in coordinates.iter_mut().enumerate() {
                let pitch = if source.dims[axis].most() > 1 { gaps[axis] + 1 } else { 1 };
                let (offset, beyond) =
                    self.machine.clamp(coordinate.clone() - low[axis], (source.dims[axis] - 1) * pitch + 1);
                let (element, into_gap) = offset.divide(pitch);
                outside.extend(beyond.into_iter().chain(self.machine.is_outside(&into_gap, Extent::ONE)));
                *coordinate = element;
            }
            let value = self.get(inputs[0], &Index::position(coordinates, &source.dims), finished);
            any(outside).map_or(value, |outside| value.unless(outside, fill))
        };
        self.machine.unless_empty(source.elements(), || fill, padded)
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
        self.pick_part(&parts, at[1].clone(), &|part, extent, offset| {
            let source = Index::position([at[0].clone(), offset, at[2].clone()], &[dims[0], extent, dims[2]]);
            self.get(part, &source, finished)
        })
    }

    /// Finds by halving the part that holds `offset`, given each part's line and extent.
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
            self.machine.register(&offset).compare("ult", self.machine.count(border)),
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
        let index = self.get(self.body[line].inputs[1], &at[1], finished).resize(Type::Int(64), true);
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

/// Whether any of the conditions holds, unless there are none.
pub fn any<'f>(conditions: impl IntoIterator<Item = Register<'f>>) -> Option<Register<'f>> {
    conditions.into_iter().reduce(|either, other| either | other)
}

/// The offset from its argument of a line's element, if views alone lie between.
pub fn memory_offset(body: &Body, line: usize, position: Extent) -> Option<Extent> {
    let (mut line, mut position) = (line, Index::from(position));
    while let Op::View(view) = &body[line].op {
        (line, position) = (body[line].inputs[0], through_view(view, body, line, &position));
    }
    (body[line].op == Op::Parameter).then(|| in_memory(&body[line].shape, &position).constant.0)
}

/// The same for the codes that a line is decoded from, which are the first operand of each step.
pub fn code_offset(body: &Body, line: usize, position: Extent) -> Option<Extent> {
    let (mut line, mut position) = (line, Index::from(position));
    loop {
        let Line { op, inputs, shape } = &body[line];
        (line, position) = match op {
            Op::Parameter => return Some(in_memory(shape, &position).constant.0),
            Op::View(view) => (inputs[0], through_view(view, body, line, &position)),
            Op::Gather { axis: 0 } if body[inputs[0]].shape.dims.len() == 1 => (inputs[1], position),
            _ if op.is_pointwise() => {
                (inputs[0], broadcast(&body[inputs[0]].shape.dims, &shape.dims, &position))
            }
            _ => return None,
        };
    }
}

fn is_loaded(body: &Body, line: usize) -> bool {
    body[line].inputs.is_empty() || (body[line].op.only_indexes() && is_loaded(body, body[line].inputs[0]))
}

/// The extents before, of and after an axis.
fn around(dims: &[Extent], axis: usize) -> [Extent; 3] {
    [volume(&dims[..axis]), dims[axis], volume(&dims[axis + 1..])]
}

fn in_memory(shape: &Shape, position: &Index) -> Index {
    position.restride(&shape.dims, &shape.effective_strides())
}

/// The position in `from` of the element that a broadcast brings to `position` of `to`.
pub fn broadcast(from: &[Extent], to: &[Extent], position: &Index) -> Index {
    let (packed, added) = (Shape::new(DType::U8, from).effective_strides(), to.len() - from.len());
    // An axis that is not known to be as long as the result's repeats in the runs where it is 1.
    let stride = |axis: usize| match from[axis] {
        dim if dim == to[added + axis] && dim != 1 => packed[axis],
        dim => packed[axis] * dim.saturating_sub(1).min(1),
    };
    position.restride(to, &dims![vec![0; added], Vec::from_iter((0..from.len()).map(stride))])
}

fn through_view(view: &View, body: &Body, line: usize, position: &Index) -> Index {
    let (dims, source) = (&body[line].shape.dims, &body.operand(line, 0).shape);
    let packed = source.packed().effective_strides();
    // A step along an axis of one element is never taken, and may be any number.
    let stepped = |axis: usize, of: usize, step: i64| {
        if dims[axis].most() > 1 { packed[of] * step } else { Extent::ZERO }
    };
    match view {
        View::Transpose { perm } => {
            position.restride(dims, &perm.iter().map(|&axis| packed[axis]).collect::<Vec<_>>())
        }
        View::Broadcast { .. } => broadcast(&source.dims, dims, position),
        View::Slice { starts, steps, .. } => {
            let strides: Vec<_> = (0..dims.len()).map(|axis| stepped(axis, axis, steps[axis])).collect();
            position.restride(dims, &strides)
                + starts.iter().zip(&packed).map(|(&start, stride)| start * stride).sum::<Extent>()
        }
        View::Window { sizes, strides: steps, dilations } => {
            let (first, rank) = (packed.len() - sizes.len(), packed.len());
            let between = (first..rank).map(|axis| stepped(axis, axis, steps[axis - first] as i64));
            let within =
                (first..rank).map(|axis| stepped(axis + sizes.len(), axis, dilations[axis - first] as i64));
            position.restride(
                dims,
                &packed[..first].iter().copied().chain(between).chain(within).collect::<Vec<_>>(),
            )
        }
        View::Reshape { .. } => position.clone(),
    }
}
