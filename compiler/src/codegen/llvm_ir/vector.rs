//! Moves values between the lanes of a register.

use super::register::Operand;
use super::{Register, Type};

impl<'f> Register<'f> {
    pub fn lanes(self) -> u64 {
        self.ty.lanes()
    }

    /// A scalar in this many lanes. A vector stays as it is.
    pub fn splat(self, lanes: u64) -> Self {
        match self.operand {
            _ if self.lanes() >= lanes => self,
            Operand::Integer(_) | Operand::Float(_) => Self { ty: self.ty.vector(lanes), ..self },
            _ => self.undefined(lanes).with_lane(0, self).pick((0..lanes).map(|_| 0)),
        }
    }

    /// One lane's value. A scalar is the same in all.
    pub fn lane(self, lane: u64) -> Self {
        if self.lanes() == 1 {
            return self;
        }
        self.function.compute(self.ty.scalar(), format_args!("extractelement {self}, i32 {lane}"))
    }

    /// The vector of these lanes, in this order.
    pub fn pick(self, lanes: impl IntoIterator<Item = u64>) -> Self {
        let lanes = Vec::from_iter(lanes);
        match lanes[..] {
            [only] => self.lane(only),
            _ if self.lanes() == 1 || lanes.iter().copied().eq(0..self.lanes()) => self,
            _ => {
                let mask = Vec::from_iter(lanes.iter().map(|lane| format!("i32 {lane}"))).join(", ");
                let (ty, count) = (self.ty, lanes.len() as u64);
                self.function.compute(
                    ty.vector(count),
                    format_args!("shufflevector {self}, {ty} poison, <{count} x i32> <{mask}>"),
                )
            }
        }
    }

    /// The vector of these scalars, of which there is at least one.
    pub fn of_lanes(scalars: impl IntoIterator<Item = Self>) -> Self {
        match &Vec::from_iter(scalars)[..] {
            [only] => *only,
            all => (0..)
                .zip(all)
                .fold(all[0].undefined(all.len() as u64), |vector, (at, &it)| vector.with_lane(at, it)),
        }
    }

    /// Combines a power of two of lanes into one, in pairs.
    pub fn fold_lanes(self, combine: impl Fn(Self, Self) -> Self) -> Self {
        match self.lanes() / 2 {
            0 => self,
            half => combine(self.pick(0..half), self.pick(half..2 * half)).fold_lanes(combine),
        }
    }

    /// The same bits in as many lanes of this type as they fill.
    pub fn reinterpret(self, lane: Type) -> Self {
        let to = lane.vector(self.lanes() * self.ty.bytes() / lane.bytes());
        if to == self.ty { self } else { self.function.compute(to, format_args!("bitcast {self} to {to}")) }
    }

    fn undefined(self, lanes: u64) -> Self {
        Self { ty: self.ty.vector(lanes), operand: Operand::Poison, ..self }
    }

    fn with_lane(self, lane: u64, value: Self) -> Self {
        self.function.compute(self.ty, format_args!("insertelement {self}, {value}, i32 {lane}"))
    }
}
