//! The primitives that every ONNX operator lowers to.

use mxray_format::{Array, Attribute, Attributes, DType, op};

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
        len: u64,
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

    Reshape {
        dims: Vec<u64>,
    },
    /// Result axis `i` is operand axis `perm[i]`.
    Transpose {
        perm: Vec<usize>,
    },
    Broadcast {
        dims: Vec<u64>,
    },
    /// On each axis, `dims[i]` elements from `starts[i]`, `steps[i]` apart. A step may be negative.
    Slice {
        starts: Vec<u64>,
        steps: Vec<i64>,
        dims: Vec<u64>,
    },
    /// Sliding windows over the last `sizes.len()` axes: `[…, positions…, sizes…]`.
    /// Only whole windows are taken.
    Window {
        sizes: Vec<u64>,
        strides: Vec<u64>,
        dilations: Vec<u64>,
    },

    /// `(x, starts)`: a `Slice` whose starts are an `i64` vector. Each is clamped, so that the slice
    /// stays inside `x`.
    SliceAt {
        steps: Vec<i64>,
        dims: Vec<u64>,
    },
    /// `(x, fill)`, `fill` having one element. Puts `gaps[i]` of it between neighbours as well.
    Pad {
        low: Vec<u64>,
        high: Vec<u64>,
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
        low: Vec<u64>,
        high: Vec<u64>,
        groups: u64,
        to: Option<DType>,
    },

    If,
    Loop {
        carried: usize,
    },
    Dispatch,
    Opaque {
        op_type: String,
    },
    Return,
}

macro_rules! families {
    ($($(#[$doc:meta])* $family:ident { $($(#[$note:meta])* $member:ident = $name:literal,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $family { $($(#[$note])* $member,)* }

        impl $family {
            pub fn name(self) -> &'static str {
                match self { $(Self::$member => $name,)* }
            }

            fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$member),)* _ => None }
            }
        }
    )*};
}

families! {
    /// `Neg` and `Abs` take any number, `Not` integers and `bool`, the rest floats.
    Unary {
        Neg = "neg",
        Abs = "abs",
        Not = "not",
        Floor = "floor",
        Ceil = "ceil",
        /// Halves go to the even neighbour.
        Round = "round",
        Sqrt = "sqrt",
        Exp = "exp",
        Expm1 = "expm1",
        Log = "log",
        Log1p = "log1p",
        Sin = "sin",
        Cos = "cos",
        Atan = "atan",
        Tanh = "tanh",
        Erf = "erf",
    }
    /// Both operands have the result's type.
    Binary {
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// Integers truncate, and division by zero gives 0.
        Div = "div",
        /// Has the dividend's sign, as C's `%` and `fmod`. An integer's by zero is 0.
        Rem = "rem",
        /// An integer's negative power is truncated, and 0 for a base of 0.
        Pow = "pow",
        /// NaN if either is. Takes `bool` too.
        Min = "min",
        Max = "max",
        /// Integers and `bool`.
        And = "and",
        Or = "or",
        Xor = "xor",
        /// Shifting by the width or more, or by a negative count, shifts every bit out.
        Shl = "shl",
        /// Arithmetic for signed types.
        Shr = "shr",
    }
    /// Gives `bool`. Only `Ne` holds for a NaN.
    Compare {
        Eq = "eq",
        Ne = "ne",
        Lt = "lt",
        Le = "le",
        Gt = "gt",
        Ge = "ge",
    }
    /// Sums and products of `f16` and `bf16` accumulate in `f32`. `Min` and `Max` take `bool` too.
    Reduction {
        Sum = "reduce_sum",
        Product = "reduce_product",
        Min = "reduce_min",
        Max = "reduce_max",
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

/// A field of a primitive, as an attribute in a file.
trait Field: Sized {
    fn store(&self) -> Attribute;
    fn load(attribute: &Attribute) -> Option<Self>;

    /// What it is where a file leaves it out, if a file may.
    fn absent() -> Option<Self> {
        None
    }
}

macro_rules! integer_fields {
    ($($integer:ty),*) => {$(
        impl Field for $integer {
            fn store(&self) -> Attribute {
                Attribute::Int(*self as i128)
            }

            fn load(attribute: &Attribute) -> Option<Self> {
                if let Attribute::Int(value) = attribute { Self::try_from(*value).ok() } else { None }
            }
        }
    )*};
}
integer_fields!(u64, i64, usize);

impl Field for String {
    fn store(&self) -> Attribute {
        Attribute::Text(self.clone())
    }

    fn load(attribute: &Attribute) -> Option<Self> {
        if let Attribute::Text(text) = attribute { Some(text.clone()) } else { None }
    }
}

impl Field for DType {
    fn store(&self) -> Attribute {
        Attribute::Text(self.name().into())
    }

    fn load(attribute: &Attribute) -> Option<Self> {
        Self::from_name(&String::load(attribute)?)
    }
}

impl<T: Field> Field for Vec<T> {
    fn store(&self) -> Attribute {
        Attribute::List(self.iter().map(T::store).collect())
    }

    fn load(attribute: &Attribute) -> Option<Self> {
        if let Attribute::List(items) = attribute { items.iter().map(T::load).collect() } else { None }
    }
}

impl<T: Field> Field for Option<T> {
    fn store(&self) -> Attribute {
        self.as_ref().map_or(Attribute::List(Vec::new()), T::store)
    }

    fn load(attribute: &Attribute) -> Option<Self> {
        T::load(attribute).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

fn field<T: Field>(attributes: &Attributes, name: &str) -> Result<T, String> {
    match attributes.iter().find(|(key, _)| key == name) {
        Some((_, value)) => T::load(value).ok_or_else(|| format!("`{name}` has the wrong type")),
        None => T::absent().ok_or_else(|| format!("`{name}` is missing")),
    }
}

/// A field as an attribute, unless it may be left out.
fn attribute<T: Field + PartialEq>(name: &str, value: &T) -> Option<(String, Attribute)> {
    (T::absent().as_ref() != Some(value)).then(|| (name.into(), value.store()))
}

fn given<const N: usize>(attributes: [Option<(String, Attribute)>; N]) -> Attributes {
    attributes.into_iter().flatten().collect()
}

/// One row a primitive gives its name and attributes, in both directions.
macro_rules! spellings {
    ($($variant:ident { $($field:ident),* } = $name:expr,)*) => {
        impl Op {
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => $name,)*
                    Self::Constant(_) => op::CONSTANT,
                    Self::Unary(unary) => unary.name(),
                    Self::Binary(binary) => binary.name(),
                    Self::Compare(compare) => compare.name(),
                    Self::Reduce { kind, .. } => kind.name(),
                }
            }

            pub fn attributes(&self) -> Attributes {
                match self {
                    $(Self::$variant { $($field),* } => given([$(attribute(stringify!($field), $field)),*]),)*
                    Self::Reduce { axes, .. } => vec![("axes".into(), axes.store())],
                    Self::Constant(_) | Self::Unary(_) | Self::Binary(_) | Self::Compare(_) => Vec::new(),
                }
            }

            /// Any primitive but a constant, whose data is no attribute.
            pub fn from_spelling(name: &str, attributes: &Attributes) -> Result<Self, String> {
                $(if name == $name {
                    return Ok(Self::$variant { $($field: field(attributes, stringify!($field))?),* });
                })*
                if let Some(kind) = Reduction::from_name(name) {
                    return Ok(Self::Reduce { kind, axes: field(attributes, "axes")? });
                }
                Unary::from_name(name)
                    .map(Self::Unary)
                    .or_else(|| Binary::from_name(name).map(Self::Binary))
                    .or_else(|| Compare::from_name(name).map(Self::Compare))
                    .ok_or_else(|| "there is no such primitive".into())
            }
        }
    };
}

spellings! {
    Parameter {} = op::PARAMETER,
    Iota { len } = "iota",
    Select {} = "select",
    Convert { to } = "convert",
    Bitcast { to } = "bitcast",
    Reshape { dims } = op::RESHAPE,
    Transpose { perm } = "transpose",
    Broadcast { dims } = "broadcast",
    Slice { starts, steps, dims } = "slice",
    Window { sizes, strides, dilations } = "window",
    SliceAt { steps, dims } = "slice_at",
    Pad { low, high, gaps } = "pad",
    Concat { axis } = "concat",
    Gather { axis } = "gather",
    Dot { to } = "dot",
    Convolution { strides, dilations, low, high, groups, to } = "convolution",
    If {} = op::IF,
    Loop { carried } = op::LOOP,
    Dispatch {} = op::DISPATCH,
    Opaque { op_type } = op::OPAQUE,
    Return {} = op::RETURN,
}

impl Op {
    /// Whether it only changes how its operand is indexed.
    pub fn is_view(&self) -> bool {
        op::is_view(self.name())
    }

    /// Whether it is a view, or one whose place is given at run time.
    pub fn only_indexes(&self) -> bool {
        self.is_view() || matches!(self, Self::SliceAt { .. })
    }

    /// Whether each element of the result comes from the same element of each operand.
    pub fn is_pointwise(&self) -> bool {
        use Op::*;
        matches!(self, Unary(_) | Binary(_) | Compare(_) | Select | Convert { .. } | Bitcast { .. })
    }

    /// Whether it is a matrix product or a convolution.
    pub fn is_contraction(&self) -> bool {
        matches!(self, Self::Dot { .. } | Self::Convolution { .. })
    }

    /// Whether it has one result, which the interpreter and a kernel can compute from its operands.
    pub fn is_pure(&self) -> bool {
        use Op::*;
        !matches!(self, Parameter | If | Loop { .. } | Dispatch | Opaque { .. } | Return)
    }

    pub fn as_constant(&self) -> Option<&Array> {
        if let Self::Constant(array) = self { Some(array) } else { None }
    }
}

/// The least and the greatest start of `len` elements, `step` apart, on an axis of this extent.
pub fn start_range(extent: u64, step: i64, len: u64) -> [i128; 2] {
    let reach = i128::from(len.saturating_sub(1)) * i128::from(step);
    [-reach.min(0), i128::from(extent) - 1 - reach.max(0)]
}
