//! The primitives that every ONNX operator lowers to.

use super::extent::{Check, Demand, Extent};
use super::tensor::{Array, DType};
use mxray_format::model::Primitive;

/// What an instruction does.
///
/// Pointwise primitives broadcast their operands as NumPy does, and never convert between types.
/// `f16` and `bf16` are computed in `f32` and rounded after each primitive. Integers wrap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Parameter,
    /// Its strides are packed but for zeros, so a broadcast is never expanded.
    Constant(Array),
    /// The `i64` vector 0, 1, … `len` − 1.
    Iota {
        len: Extent,
    },
    /// The `i64` vector of these.
    Extents {
        values: Vec<Extent>,
    },

    Unary(Unary),
    Binary(Binary),
    Compare(Compare),
    /// `(condition, if_true, if_false)`.
    Select,
    /// Float to integer truncates and saturates, NaN giving 0. To `bool` is `!= 0`.
    Convert {
        to: DType,
    },
    /// The same bits as another type of the same size; not for `bool`.
    Bitcast {
        to: DType,
    },

    View(View),
    /// `(x, starts)`: a `Slice` whose starts are an `i64` vector. Each is clamped, so that the slice
    /// stays inside `x`.
    SliceAt {
        steps: Vec<i64>,
        dims: Vec<Extent>,
    },
    /// `(x, fill)`, `fill` having one element. Puts `gaps[i]` of it between neighbours as well.
    Pad {
        low: Vec<Extent>,
        high: Vec<Extent>,
        gaps: Vec<u64>,
    },
    Concat {
        axis: usize,
    },
    /// `(data, indices)`, as ONNX's Gather. A negative index counts from the end, and one that is
    /// out of range is clamped, so that no input makes a kernel read outside its buffer.
    Gather {
        axis: usize,
    },

    /// Reduced axes stay, with extent 1. `axes` ascend. Over no elements it gives the identity.
    Reduce {
        kind: Reduction,
        axes: Vec<usize>,
    },
    /// `[…, M, K] × […, K, N]`, both of rank 2 or more, the leading axes broadcast.
    Dot {
        /// `f32` keeps the sums unrounded. Each operand may then be `f16`, `bf16` or `f32`.
        to: Option<DType>,
    },
    /// `([N, C, spatial…], [M, C / groups, kernel…])`, padded with zeros. `to` is as for `Dot`.
    Convolution {
        strides: Vec<u64>,
        dilations: Vec<u64>,
        low: Vec<Extent>,
        high: Vec<Extent>,
        groups: u64,
        to: Option<DType>,
    },

    If,
    Loop {
        carried: usize,
    },
    Dispatch,
    Check(Box<Check>),
    /// Sets these variables to the elements of an `i64` vector.
    Measure {
        variables: Vec<Extent>,
    },
    /// A random `u64`, new each time.
    Draw {
        stream: u64,
    },
    Opaque {
        op_type: String,
    },
    Return,
}

/// Another way to index the one operand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum View {
    Reshape {
        dims: Vec<Extent>,
    },
    /// Result axis `i` is operand axis `perm[i]`.
    Transpose {
        perm: Vec<usize>,
    },
    Broadcast {
        dims: Vec<Extent>,
    },
    /// On each axis, `dims[i]` elements from `starts[i]`, `steps[i]` apart. A step may be negative.
    Slice {
        starts: Vec<Extent>,
        steps: Vec<i64>,
        dims: Vec<Extent>,
    },
    /// Sliding windows over the last `sizes.len()` axes: `[…, positions…, sizes…]`.
    /// Only whole windows are taken.
    Window {
        sizes: Vec<u64>,
        strides: Vec<u64>,
        dilations: Vec<u64>,
    },
}

/// What passes need to know of a primitive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Constant,
    /// It changes how its operand is indexed, and no more.
    Indexing,
    /// Each element follows from its position, and at most one element of an operand.
    Positional,
    /// Each element of the result comes from the same element of each operand.
    Pointwise,
    /// It copies elements from here and there.
    Copying,
    Reduction,
    /// A matrix product or a convolution.
    Contraction,
    /// It structures the program, and computes nothing itself.
    Structure,
}

/// A member has its primitive's name, unless it is given another.
macro_rules! primitive {
    ($member:ident) => {
        Primitive::$member
    };
    ($member:ident $primitive:ident) => {
        Primitive::$primitive
    };
}

macro_rules! families {
    ($($(#[$doc:meta])* $family:ident { $($(#[$note:meta])* $member:ident $(= $primitive:ident)?,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $family { $($(#[$note])* $member,)* }

        impl $family {
            const ALL: &[Self] = &[$(Self::$member),*];

            pub fn primitive(self) -> Primitive {
                match self { $(Self::$member => primitive!($member $($primitive)?),)* }
            }

            pub(super) fn of(primitive: Primitive) -> Option<Self> {
                Self::ALL.iter().copied().find(|member| member.primitive() == primitive)
            }
        }
    )*};
}

families! {
    /// `Neg` and `Abs` take any number, `Not` integers and `bool`, the rest floats.
    Unary {
        Neg,
        Abs,
        Not,
        Floor,
        Ceil,
        /// Halves go to the even neighbour.
        Round,
        Sqrt,
        Exp,
        Expm1,
        Log,
        Log1p,
        Sin,
        Cos,
        Atan,
        Tanh,
        Erf,
    }
    /// Both operands have the result's type.
    Binary {
        Add,
        Sub,
        Mul,
        /// Integers truncate, and division by zero gives 0.
        Div,
        /// Has the dividend's sign, as C's `%` and `fmod`. An integer's by zero is 0.
        Rem,
        /// An integer's negative power is truncated, and 0 for a base of 0.
        Pow,
        /// NaN if either is. Takes `bool` too.
        Min,
        Max,
        /// Integers and `bool`.
        And,
        Or,
        Xor,
        /// Shifting by the width or more, or by a negative count, shifts every bit out.
        Shl,
        /// Arithmetic for signed types.
        Shr,
    }
    /// Gives `bool`. Only `Ne` holds for a NaN.
    Compare {
        Eq,
        Ne,
        Lt,
        Le,
        Gt,
        Ge,
    }
    /// Sums and products of `f16` and `bf16` accumulate in `f32`. `Min` and `Max` take `bool` too.
    Reduction {
        Sum = ReduceSum,
        Product = ReduceProduct,
        Min = ReduceMin,
        Max = ReduceMax,
    }
}

impl Reduction {
    /// How two partial results combine.
    pub fn combiner(self) -> Binary {
        match self {
            Self::Sum => Binary::Add,
            Self::Product => Binary::Mul,
            Self::Min => Binary::Min,
            Self::Max => Binary::Max,
        }
    }
}

impl Op {
    pub fn kind(&self) -> Kind {
        use Op::*;
        match self {
            Constant(_) => Kind::Constant,
            View(_) | SliceAt { .. } => Kind::Indexing,
            Iota { .. } | Extents { .. } | Pad { .. } => Kind::Positional,
            Unary(_) | Binary(_) | Compare(_) | Select | Convert { .. } | Bitcast { .. } => Kind::Pointwise,
            Concat { .. } | Gather { .. } => Kind::Copying,
            Reduce { .. } => Kind::Reduction,
            Dot { .. } | Convolution { .. } => Kind::Contraction,
            Parameter
            | If
            | Loop { .. }
            | Dispatch
            | Check(_)
            | Measure { .. }
            | Draw { .. }
            | Opaque { .. }
            | Return => Kind::Structure,
        }
    }

    pub fn is_view(&self) -> bool {
        matches!(self, Self::View(_))
    }

    pub fn is_reshape(&self) -> bool {
        matches!(self, Self::View(View::Reshape { .. }))
    }

    pub fn only_indexes(&self) -> bool {
        self.kind() == Kind::Indexing
    }

    pub fn is_pointwise(&self) -> bool {
        self.kind() == Kind::Pointwise
    }

    pub fn is_contraction(&self) -> bool {
        self.kind() == Kind::Contraction
    }

    /// Whether it has one result, which the interpreter and a kernel can compute from its operands.
    pub fn is_pure(&self) -> bool {
        self.kind() != Kind::Structure
    }

    /// The extents among its attributes, other than the lengths of its result.
    pub fn extents(&self) -> Vec<Extent> {
        match self {
            Self::Extents { values } | Self::View(View::Slice { starts: values, .. }) => values.clone(),
            Self::Pad { low, high, .. } | Self::Convolution { low, high, .. } => [&low[..], high].concat(),
            Self::Check(check) => vec![check.demand.left, check.demand.right],
            _ => Vec::new(),
        }
    }

    pub fn demand(&self) -> Option<Demand> {
        if let Self::Check(check) = self { Some(check.demand) } else { None }
    }

    pub fn as_constant(&self) -> Option<&Array> {
        if let Self::Constant(array) = self { Some(array) } else { None }
    }
}

/// The least and the greatest start of `len` elements, `step` apart, on an axis of this extent.
pub fn start_range(extent: Extent, step: i64, len: Extent) -> [Extent; 2] {
    let reach = len.saturating_sub(1) * step.unsigned_abs();
    if step < 0 { [reach, extent - 1] } else { [Extent::ZERO, extent - 1 - reach] }
}
