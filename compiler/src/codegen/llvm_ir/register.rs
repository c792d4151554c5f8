//! Typed values of LLVM IR, and single instructions on them. Each works on vectors as on scalars, and a scalar beside
//! a vector counts for all its lanes.

use super::{Function, Type};
use std::{fmt, ops};

#[derive(Clone, Copy)]
pub(super) enum Operand {
    Named(u32),
    Global(u32),
    Integer(i64),
    Float(f64),
    Poison,
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => write!(f, "%v{name}"),
            Self::Global(name) => write!(f, "@shared{name}"),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "0x{:016X}", value.to_bits()),
            Self::Poison => f.write_str("poison"),
        }
    }
}

/// A value or a constant. It prints with its type, as most operands are written.
#[derive(Clone, Copy)]
pub struct Register<'f> {
    pub function: &'f Function,
    pub ty: Type,
    pub(super) operand: Operand,
}

impl fmt::Display for Register<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.untyped())
    }
}

/// A register, or a number that takes the type of the register beside it.
pub trait Argument<'f> {
    fn beside(self, other: Register<'f>) -> Register<'f>;
}

impl<'f> Argument<'f> for Register<'f> {
    fn beside(self, _: Register<'f>) -> Register<'f> {
        self
    }
}

impl<'f> Argument<'f> for f64 {
    fn beside(self, other: Register<'f>) -> Register<'f> {
        other.function.float(other.ty, self)
    }
}

impl<'f> Argument<'f> for i64 {
    fn beside(self, other: Register<'f>) -> Register<'f> {
        other.function.integer(other.ty, self)
    }
}

impl<'f> Register<'f> {
    pub(super) fn new(function: &'f Function, ty: Type, operand: Operand) -> Self {
        Self { function, ty, operand }
    }

    /// Without its type, as a second operand is written.
    pub(super) fn untyped(self) -> impl fmt::Display {
        fmt::from_fn(move |f| match self.operand {
            Operand::Integer(_) | Operand::Float(_) if self.lanes() > 1 => {
                let lane = format!("{} {}", self.ty.scalar(), self.operand);
                write!(f, "<{}>", vec![lane; self.lanes() as usize].join(", "))
            }
            operand => write!(f, "{operand}"),
        })
    }

    /// As a parameter is declared, with attributes between its type and its name.
    pub fn declared(self, attributes: &str) -> String {
        format!("{} {attributes} {}", self.ty, self.operand)
    }

    /// A number of this register's type.
    pub fn like(self, number: impl Argument<'f>) -> Self {
        number.beside(self)
    }

    pub fn apply(self, opcode: &str, other: impl Argument<'f>) -> Self {
        let [a, b] = alike([self, other.beside(self)]);
        let flags = if opcode == "fdiv" && self.function.by_reciprocals.get() { " arcp" } else { "" };
        self.function.compute(a.ty, format_args!("{opcode}{flags} {a}, {}", b.untyped()))
    }

    /// By one of the predicates of `icmp` or `fcmp`.
    pub fn compare(self, predicate: &str, other: impl Argument<'f>) -> Self {
        let opcode = if self.ty.is_float() { "fcmp" } else { "icmp" };
        let [a, b] = alike([self, other.beside(self)]);
        let ty = Type::BOOL.vector(a.lanes());
        self.function.compute(ty, format_args!("{opcode} {predicate} {a}, {}", b.untyped()))
    }

    pub fn is_nan(self) -> Self {
        self.compare("uno", self)
    }

    /// This value, but `other` where the condition holds.
    pub fn unless(self, condition: Self, other: impl Argument<'f>) -> Self {
        let [this, other] = alike([self.splat(condition.lanes()), other.beside(self)]);
        self.function.compute(this.ty, format_args!("select {condition}, {other}, {this}"))
    }

    /// Converts each lane.
    pub fn cast(self, opcode: &str, to: Type) -> Self {
        let to = to.vector(self.lanes());
        if self.ty == to { self } else { self.function.compute(to, format_args!("{opcode} {self} to {to}")) }
    }

    /// To a wider or narrower type of the same kind.
    pub fn resize(self, to: Type, signed: bool) -> Self {
        let opcode = match (to.is_float(), to.bits() > self.ty.bits()) {
            (true, true) => "fpext",
            (true, false) => "fptrunc",
            (false, true) if signed => "sext",
            (false, true) => "zext",
            (false, false) => "trunc",
        };
        self.cast(opcode, to)
    }

    /// A float as the nearest integer towards zero that the type has; NaN gives 0.
    pub fn truncate(self, to: Type, signed: bool) -> Self {
        let to = to.vector(self.lanes());
        let name =
            format!("fpto{}i.sat.{}.{}", if signed { 's' } else { 'u' }, to.suffix(), self.ty.suffix());
        self.function.call(to, &name, &[self])
    }

    /// An intrinsic whose result and arguments all have this register's type.
    pub fn intrinsic(self, name: &str, others: &[Self]) -> Self {
        let lanes = others.iter().map(|other| other.lanes()).fold(self.lanes(), u64::max);
        let arguments = Vec::from_iter([self].iter().chain(others).map(|argument| argument.splat(lanes)));
        let ty = self.ty.vector(lanes);
        self.function.call(ty, &format!("{name}.{}", ty.suffix()), &arguments)
    }

    /// `self * factor + addend`, rounded once or twice as suits the target.
    pub fn multiply_add(self, factor: impl Argument<'f>, addend: impl Argument<'f>) -> Self {
        let (factor, addend) = (factor.beside(self), addend.beside(self));
        if self.ty.is_float() { self.intrinsic("fmuladd", &[factor, addend]) } else { self * factor + addend }
    }

    /// This pointer, `count` values of a type further on.
    pub fn offset(self, ty: Type, count: Self) -> Self {
        self.function.compute(self.ty, format_args!("getelementptr inbounds {ty}, {self}, {count}"))
    }

    pub fn load(self, ty: Type, alignment: u64) -> Self {
        self.function.compute(ty, format_args!("load {ty}, {self}, align {alignment}"))
    }

    /// Combines a byte in memory with this one, at once.
    pub fn update(self, opcode: &str, byte: Self) {
        self.function.statement(format_args!("atomicrmw {opcode} {self}, {byte} monotonic, align 1"));
    }

    pub fn store(self, value: Self, alignment: u64) {
        self.function.statement(format_args!("store {value}, {self}, align {alignment}"));
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $integer:literal $float:literal,)*) => {$(
        impl<'f, A: Argument<'f>> ops::$trait<A> for Register<'f> {
            type Output = Self;

            fn $method(self, other: A) -> Self {
                self.apply(if self.ty.is_float() { $float } else { $integer }, other)
            }
        }
    )*};
}

operators! {
    Add add "add" "fadd",
    Sub sub "sub" "fsub",
    Mul mul "mul" "fmul",
    Div div "udiv" "fdiv",
    BitAnd bitand "and" "and",
    BitOr bitor "or" "or",
    BitXor bitxor "xor" "xor",
}

/// Only for integers: `frem` is not exact on every target.
impl<'f, A: Argument<'f>> ops::Rem<A> for Register<'f> {
    type Output = Self;

    fn rem(self, other: A) -> Self {
        self.apply("urem", other)
    }
}

impl ops::Neg for Register<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty.is_float() {
            self.function.compute(self.ty, format_args!("fneg {self}"))
        } else {
            self.like(0) - self
        }
    }
}

impl ops::Not for Register<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}

/// The registers, each with as many lanes as the widest.
pub(super) fn alike<const N: usize>(registers: [Register; N]) -> [Register; N] {
    let lanes = registers.iter().map(|register| register.lanes()).max().unwrap_or(1);
    registers.map(|register| register.splat(lanes))
}
