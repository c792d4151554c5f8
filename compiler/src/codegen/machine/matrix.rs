//! Matrix instructions. The host does the same from each lane's registers, as the GPU lays them out.

use super::{Index, Machine, Slot};
use crate::codegen::llvm_ir::{Register, Type, Unroll};
use crate::codegen::pointwise::{convert, from_memory};
use crate::ir::DType;
use crate::target::{Family, Matrix, Platform, SIDE};

impl<'f> Machine<'f> {
    /// Adds `a × b` to `sums`, in each wave. A lane has a row of `a` and a column of `b`, or a part of each.
    pub fn multiply_matrices(&self, matrix: &Matrix, [a, b]: [&Slot<'f>; 2], sums: &Slot<'f>) {
        self.each_item(|item| match self.platform() {
            Platform::Gpu => {
                let factors = [a, b].map(|factor| self.get(factor, &item, matrix.factors_per_lane()));
                let before = self.get(sums, &item, matrix.family.sums_per_lane());
                self.set(sums, &item, call(matrix, factors, before));
            }
            Platform::Host => self.repeat(matrix.family.sums_per_lane(), Unroll::Never, |register| {
                self.emulate(matrix, [a, b], &sums.after(register.clone()), &item, register)
            }),
        });
    }

    fn emulate(
        &self,
        matrix: &Matrix,
        factors: [&Slot<'f>; 2],
        sum: &Slot<'f>,
        item: &Index,
        register: Index,
    ) {
        let (family, (wave, lane)) = (matrix.family, item.divide(matrix.family.wave_size()));
        let (group, column) = lane.divide(SIDE);
        let row = match family {
            Family::Rdna3 => register * 2 + group.clone(),
            Family::Cdna | Family::Rdna4 => group.clone() * family.sums_per_lane() + register,
        };
        self.repeat(family.depth_groups(), Unroll::Never, |part| {
            let holders = if family == Family::Rdna3 { group } else { part };
            let [a, b] = [(factors[0], row), (factors[1], column)].map(|(factor, across)| {
                let holder = wave.clone() * family.wave_size() + holders.clone() * SIDE + across;
                let stored = self.get(factor, &holder, matrix.factors_per_lane());
                convert(from_memory(stored, matrix.factors), matrix.factors, matrix.sums())
            });
            self.set(sum, item, (a * b).fold_lanes(|a, b| a + b) + self.get(sum, item, 1));
        });
    }
}

fn call<'f>(matrix: &Matrix, factors: [Register<'f>; 2], sums: Register<'f>) -> Register<'f> {
    let (function, bytes) = (sums.function, factors[0].lanes() * factors[0].ty.bytes());
    let [a, b] = factors.map(|factor| match (matrix.factors, matrix.family, bytes) {
        (DType::BF16, Family::Cdna, 16) => factor.reinterpret(Type::BFLOAT),
        (DType::F32 | DType::F16 | DType::BF16, ..) => factor,
        (_, Family::Cdna, 8) => factor.reinterpret(Type::int(64)),
        _ => factor.reinterpret(Type::int(32)),
    });
    let (name, zero) = (format!("amdgcn.{}", matrix.intrinsic), function.integer(Type::int(32), 0));
    let [unclamped, signed] = [0, 1].map(|flag| function.integer(Type::BOOL, flag));
    let overloaded = || format!("{name}.{}.{}", sums.ty.suffix(), a.ty.suffix());
    match (matrix.family, matrix.factors) {
        (Family::Cdna, _) => function.call(sums.ty, &name, &[a, b, sums, zero, zero, zero]),
        (_, DType::I8) => function.call(sums.ty, &overloaded(), &[signed, a, signed, b, sums, unclamped]),
        _ => function.call(sums.ty, &overloaded(), &[a, b, sums]),
    }
}
