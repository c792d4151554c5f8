//! The operators of our own dialect. `SPEC.md` says what each means.

use super::class::Class;
use super::op;

macro_rules! primitives {
    ($($variant:ident = $name:expr, $class:ident;)*) => {
        /// An operator of our own dialect.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum Primitive { $($variant,)* }

        impl Primitive {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The one that an instruction's `op` names.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|primitive| primitive.name() == name)
            }

            /// What an instruction's `op` calls it.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What it is for.
            pub fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class,)* }
            }
        }
    };
}

primitives! {
    Parameter = op::PARAMETER, Parameter;
    Constant = op::CONSTANT, Constant;
    If = op::IF, Control;
    Loop = op::LOOP, Control;
    Dispatch = op::DISPATCH, Kernel;
    Check = op::CHECK, Other;
    Measure = op::MEASURE, Other;
    Draw = op::DRAW, Other;
    Opaque = op::OPAQUE, Kernel;
    Return = op::RETURN, Other;
    Reshape = op::RESHAPE, View;
    Transpose = "transpose", View;
    Broadcast = "broadcast", View;
    Slice = "slice", View;
    SliceAt = "slice_at", View;
    Window = "window", View;
    Iota = "iota", Kernel;
    Extents = "extents", Kernel;
    Pad = "pad", Kernel;
    Concat = "concat", Kernel;
    Gather = "gather", Kernel;
    Dot = "dot", Kernel;
    Convolution = "convolution", Kernel;
    ReduceSum = "reduce_sum", Kernel;
    ReduceProduct = "reduce_product", Kernel;
    ReduceMin = "reduce_min", Kernel;
    ReduceMax = "reduce_max", Kernel;
    Select = "select", Kernel;
    Convert = "convert", Kernel;
    Bitcast = "bitcast", Kernel;
    Neg = "neg", Kernel;
    Abs = "abs", Kernel;
    Not = "not", Kernel;
    Floor = "floor", Kernel;
    Ceil = "ceil", Kernel;
    Round = "round", Kernel;
    Sqrt = "sqrt", Kernel;
    Exp = "exp", Kernel;
    Expm1 = "expm1", Kernel;
    Log = "log", Kernel;
    Log1p = "log1p", Kernel;
    Sin = "sin", Kernel;
    Cos = "cos", Kernel;
    Atan = "atan", Kernel;
    Tanh = "tanh", Kernel;
    Erf = "erf", Kernel;
    Add = "add", Kernel;
    Sub = "sub", Kernel;
    Mul = "mul", Kernel;
    Div = "div", Kernel;
    Rem = "rem", Kernel;
    Pow = "pow", Kernel;
    Min = "min", Kernel;
    Max = "max", Kernel;
    And = "and", Kernel;
    Or = "or", Kernel;
    Xor = "xor", Kernel;
    Shl = "shl", Kernel;
    Shr = "shr", Kernel;
    Eq = "eq", Kernel;
    Ne = "ne", Kernel;
    Lt = "lt", Kernel;
    Le = "le", Kernel;
    Gt = "gt", Kernel;
    Ge = "ge", Kernel;
}
