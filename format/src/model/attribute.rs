//! Attributes of instructions and nodes.

/// Named attributes, in the order in which they are shown.
pub type Attributes = Vec<(String, Attribute)>;

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    /// Not set.
    Null,
    /// A truth value.
    Bool(bool),
    /// An integer in the range of `i64` or of `u64`.
    Int(i128),
    /// A number.
    Float(f64),
    /// Text.
    Text(String),
    /// Bytes that need not be text.
    Bytes(Vec<u8>),
    /// Values in order.
    List(Vec<Attribute>),
    /// Named values in order.
    Map(Attributes),
}
