//! A primitive as a file has it: a name and attributes.

use super::extent::{Check, Demand, Extent, Relation, Variables};
use super::op::{Binary, Compare, Op, Reduction, Unary, View};
use super::tensor::DType;
use mxray_format::model::{Attribute, Attributes, Dim, Primitive};

/// One row a primitive gives its attributes, in both directions.
macro_rules! spellings {
    (views { $($view:ident { $($view_field:ident),* },)* } $($variant:ident { $($field:ident),* },)*) => {
        impl Op {
            pub fn primitive(&self) -> Primitive {
                match self {
                    $(Self::$variant { .. } => Primitive::$variant,)*
                    $(Self::View(View::$view { .. }) => Primitive::$view,)*
                    Self::Constant(_) => Primitive::Constant,
                    Self::Check(_) => Primitive::Check,
                    Self::Unary(unary) => unary.primitive(),
                    Self::Binary(binary) => binary.primitive(),
                    Self::Compare(compare) => compare.primitive(),
                    Self::Reduce { kind, .. } => kind.primitive(),
                }
            }

            pub fn attributes(&self) -> Attributes {
                match self {
                    $(Self::$variant { $($field),* } => given([$(attribute(stringify!($field), $field)),*]),)*
                    $(Self::View(View::$view { $($view_field),* }) => {
                        given([$(attribute(stringify!($view_field), $view_field)),*])
                    })*
                    Self::Reduce { axes, .. } => given([attribute("axes", axes)]),
                    Self::Check(check) => {
                        let Check { demand: Demand { left, relation, right }, message } = &**check;
                        given([
                            attribute("left", left),
                            attribute("relation", relation),
                            attribute("right", right),
                            attribute("message", message),
                        ])
                    }
                    Self::Constant(_) | Self::Unary(_) | Self::Binary(_) | Self::Compare(_) => Vec::new(),
                }
            }

            /// Any primitive but a constant, whose data is no attribute.
            pub fn from_spelling(name: &str, attributes: &Attributes, variables: &Variables) -> Result<Self, String> {
                let attributes = (attributes, variables);
                let unknown = || "there is no such primitive".to_owned();
                Ok(match Primitive::from_name(name).ok_or_else(unknown)? {
                    $(Primitive::$variant => Self::$variant { $($field: field(attributes, stringify!($field))?),* },)*
                    $(Primitive::$view => {
                        Self::View(View::$view { $($view_field: field(attributes, stringify!($view_field))?),* })
                    })*
                    Primitive::Check => {
                        let (left, right) = (field(attributes, "left")?, field(attributes, "right")?);
                        let demand = Demand { left, relation: field(attributes, "relation")?, right };
                        Self::Check(Box::new(Check { demand, message: field(attributes, "message")? }))
                    }
                    other => match Reduction::of(other) {
                        Some(kind) => Self::Reduce { kind, axes: field(attributes, "axes")? },
                        None => Unary::of(other)
                            .map(Self::Unary)
                            .or_else(|| Binary::of(other).map(Self::Binary))
                            .or_else(|| Compare::of(other).map(Self::Compare))
                            .ok_or_else(unknown)?,
                    },
                })
            }
        }
    };
}

spellings! {
    views {
        Reshape { dims },
        Transpose { perm },
        Broadcast { dims },
        Slice { starts, steps, dims },
        Window { sizes, strides, dilations },
    }
    Parameter {},
    Iota { len },
    Extents { values },
    Select {},
    Convert { to },
    Bitcast { to },
    SliceAt { steps, dims },
    Pad { low, high, gaps },
    Concat { axis },
    Gather { axis },
    Dot { to },
    Convolution { strides, dilations, low, high, groups, to },
    If {},
    Loop { carried },
    Dispatch {},
    Measure { variables },
    Draw { stream },
    Opaque { op_type },
    Return {},
}

impl Op {
    pub fn name(&self) -> &'static str {
        self.primitive().name()
    }
}

/// A field of a primitive, as an attribute in a file.
trait Field: Sized {
    fn store(&self) -> Attribute;
    fn load(attribute: &Attribute, variables: &Variables) -> Option<Self>;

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

            fn load(attribute: &Attribute, _: &Variables) -> Option<Self> {
                if let Attribute::Int(value) = attribute { Self::try_from(*value).ok() } else { None }
            }
        }
    )*};
}
integer_fields!(u64, i64, usize);

impl Field for Extent {
    fn store(&self) -> Attribute {
        self.number().map_or_else(|| (&self.stored()).into(), |number| number.store())
    }

    fn load(attribute: &Attribute, variables: &Variables) -> Option<Self> {
        variables.extent(&Dim::of(attribute)?)
    }
}

const RELATIONS: [(Relation, &str); 3] =
    [(Relation::Equals, "eq"), (Relation::AtMost, "le"), (Relation::Broadcasts, "broadcasts")];

impl Field for Relation {
    fn store(&self) -> Attribute {
        Attribute::Text(RELATIONS[*self as usize].1.into())
    }

    fn load(attribute: &Attribute, variables: &Variables) -> Option<Self> {
        let name = String::load(attribute, variables)?;
        RELATIONS.into_iter().find(|relation| relation.1 == name).map(|relation| relation.0)
    }
}

impl Field for String {
    fn store(&self) -> Attribute {
        Attribute::Text(self.clone())
    }

    fn load(attribute: &Attribute, _: &Variables) -> Option<Self> {
        if let Attribute::Text(text) = attribute { Some(text.clone()) } else { None }
    }
}

impl Field for DType {
    fn store(&self) -> Attribute {
        Attribute::Text(self.name().into())
    }

    fn load(attribute: &Attribute, variables: &Variables) -> Option<Self> {
        Self::from_name(&String::load(attribute, variables)?)
    }
}

impl<T: Field> Field for Vec<T> {
    fn store(&self) -> Attribute {
        Attribute::List(self.iter().map(T::store).collect())
    }

    fn load(attribute: &Attribute, variables: &Variables) -> Option<Self> {
        let Attribute::List(items) = attribute else { return None };
        items.iter().map(|item| T::load(item, variables)).collect()
    }
}

impl<T: Field> Field for Option<T> {
    fn store(&self) -> Attribute {
        self.as_ref().map_or(Attribute::List(Vec::new()), T::store)
    }

    fn load(attribute: &Attribute, variables: &Variables) -> Option<Self> {
        T::load(attribute, variables).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

fn field<T: Field>((attributes, variables): (&Attributes, &Variables), name: &str) -> Result<T, String> {
    match attributes.iter().find(|(key, _)| key == name) {
        Some((_, value)) => T::load(value, variables)
            .ok_or_else(|| format!("`{name}` has the wrong type, or a variable that is not declared")),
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
