//! Loads and stores the elements of a kernel's argument, in as few accesses as their places allow.

use super::llvm_ir::{Register, Type};
use super::machine::{Index, Machine, Value};
use super::pointwise::memory_type;
use crate::ir::Shape;

pub struct Tensor<'f> {
    pub machine: &'f Machine<'f>,
    pub line: usize,
    pub pointer: Register<'f>,
    pub shape: &'f Shape,
}

/// The memory that holds the lanes of an offset.
pub enum Fetched<'f> {
    /// With the place of each lane in it.
    Together(Register<'f>, Vec<u64>),
    Apart(Vec<Register<'f>>),
}

impl<'f> Tensor<'f> {
    /// The elements at an offset, as memory has them. One of fewer than 8 bits has others above it.
    pub fn load(&self, offset: &Index) -> Register<'f> {
        let loaded = match self.fetch(offset) {
            Fetched::Together(span, places) => span.pick(places),
            Fetched::Apart(lanes) => Register::of_lanes(lanes),
        };
        self.locate(offset).1.map_or(loaded, |bit| loaded.apply("lshr", self.shift(&bit)))
    }

    /// Only the loads of that.
    pub fn fetch(&self, offset: &Index) -> Fetched<'f> {
        let (ty, unit) = (memory_type(self.shape.dtype), self.locate(offset).0);
        let span = |first: Index, count: u64| {
            self.machine.remember(Value::Loaded(self.line, first.clone(), count), || {
                self.machine.element_address(self.pointer, ty, &first).load(ty.vector(count), ty.bytes())
            })
        };
        let count = |places: &[u64]| places.iter().max().map_or(1, |last| last + 1);
        match unit.spacing() {
            // Every second element is still better read in one piece.
            Some((first, places)) if count(&places) < 2 * unit.lanes() => {
                Fetched::Together(span(first, count(&places)), places)
            }
            _ => Fetched::Apart((0..unit.lanes()).map(|lane| span(unit.in_lane(lane), 1)).collect()),
        }
    }

    pub fn store(&self, position: &Index, value: Register<'f>) {
        let (ty, lanes, (unit, bit)) = (value.ty.scalar(), position.lanes(), self.locate(position));
        let address = |unit: &Index| self.machine.element_address(self.pointer, ty, unit);
        match (position.start_of_run(), bit) {
            (Some(first), None) => address(&first).store(value.splat(lanes), ty.bytes()),
            _ if lanes > 1 => {
                (0..lanes).for_each(|lane| self.store(&position.in_lane(lane), value.lane(lane)))
            }
            (_, None) => address(&unit).store(value, ty.bytes()),
            // Other work-items write the rest of the byte. The last one clears the bits that are left over.
            (_, Some(bit)) => {
                let (mask, shift) = (value.like((1 << self.shape.dtype.bits()) - 1), self.shift(&bit));
                let (address, last) = (address(&unit), self.machine.count(self.shape.elements() - 1));
                let is_last = self.machine.register(position).compare("eq", last);
                address.update("and", !mask.unless(is_last, -1).apply("shl", shift));
                address.update("or", (value & mask).apply("shl", shift));
            }
        }
    }

    /// An element's own offset or, if it shares a byte, that byte's and its lowest bit there.
    fn locate(&self, offset: &Index) -> (Index, Option<Index>) {
        match self.shape.dtype.bits() {
            8.. => (offset.clone(), None),
            bits => {
                let (byte, slot) = offset.divide(8 / bits);
                (byte, Some(slot * bits))
            }
        }
    }

    fn shift(&self, bit: &Index) -> Register<'f> {
        self.machine.register(bit).resize(Type::int(8), false)
    }
}
