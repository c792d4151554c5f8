//! Extents as registers, worked out from the variables that a kernel takes.

use crate::codegen::llvm_ir::{Function, Register, Type};
use crate::ir::{Arithmetic, Extent};
use mxray_format::model::Arithmetic as Sign;
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// A variable as a kernel takes it.
pub const SCALAR: Type = Type::int(64);

pub struct Scalars<'f> {
    function: &'f Function,
    known: RefCell<FxHashMap<(Extent, u8), Register<'f>>>,
}

impl<'f> Scalars<'f> {
    pub fn new(function: &'f Function, arguments: impl Iterator<Item = (Extent, Register<'f>)>) -> Self {
        let known = arguments.map(|(variable, register)| ((variable, SCALAR.bits()), register));
        Self { function, known: RefCell::new(known.collect()) }
    }

    /// Each is worked out once, where the kernel starts.
    pub fn get(&self, extent: Extent, ty: Type) -> Register<'f> {
        if let Some(number) = extent.number() {
            return self.function.integer(ty, number);
        } else if let Some(&register) = self.known.borrow().get(&(extent, ty.bits())) {
            return register;
        }
        let leaf = |leaf: Extent| match leaf.number() {
            Some(number) => self.function.integer(SCALAR, number),
            None => self.known.borrow()[&(leaf, SCALAR.bits())],
        };
        let register = self.function.at_start(|| extent.compute(&leaf).resize(ty, true));
        self.known.borrow_mut().insert((extent, ty.bits()), register);
        register
    }
}

impl Arithmetic for Register<'_> {
    fn combine(self, sign: Sign, other: Self) -> Self {
        match sign {
            Sign::Add => self + other,
            Sign::Subtract => self - other,
            Sign::Multiply => self * other,
            Sign::Divide => self / other,
            Sign::Remainder => self % other,
            Sign::Least => self.intrinsic("smin", &[other]),
            _ => self.intrinsic("smax", &[other]),
        }
    }
}
