//! Typed access to a node's attributes.

use super::{Cx, Result, ensure, invalid};
use crate::ir::{Array, DType, Extent};
use crate::onnx::read::proto::text;
use crate::onnx::read::{AttributeValue, element_type};

/// The most that an unsigned attribute may be, so that it can multiply any extent.
const MAX_COUNT: i64 = 1 << 24;

impl Cx {
    pub fn maybe<T: FromAttribute>(&self, name: &str) -> Result<Option<T>> {
        let Some(value) = self.node().attribute(name) else {
            return Ok(None);
        };
        T::read(value).unwrap_or_else(|| Err(invalid!("attribute `{name}` must be {}", T::KIND))).map(Some)
    }

    /// A required attribute.
    pub fn attr<T: FromAttribute>(&self, name: &str) -> Result<T> {
        self.maybe(name)?.ok_or_else(|| invalid!("attribute `{name}` is missing"))
    }

    pub fn attr_or<T: FromAttribute>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.maybe(name)?.unwrap_or_else(|| default.stored()))
    }

    /// An attribute that names an element type, where 0 stands for none.
    pub fn maybe_type(&self, name: &str) -> Result<Option<DType>> {
        if self.attr_or(name, 0i64)? == 0 { Ok(None) } else { self.maybe(name) }
    }

    /// A list of exactly `count` extents, such as `strides`.
    pub fn per_axis(&self, name: &str, count: usize, default: u64) -> Result<Vec<u64>> {
        let list = self.attr_or(name, vec![default; count])?;
        ensure!(list.len() == count, "attribute `{name}` must have {count} values, not {}", list.len());
        Ok(list)
    }

    /// What a string attribute stands for. The first choice is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let given: Option<String> = self.maybe(name)?;
        let chosen = choices.iter().find(|(word, _)| given.as_deref().is_none_or(|given| given == *word));
        chosen.map(|choice| choice.1).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|choice| choice.0).collect();
            invalid!("attribute `{name}` is {:?}, not one of {}", given.unwrap_or_default(), words.join(", "))
        })
    }

    /// Integers that were an attribute until opset `moved`, and are a constant input since.
    pub fn moved_ints(&self, name: &str, moved: i64, position: usize) -> Result<Option<Vec<i64>>> {
        if self.opset() < moved {
            return self.maybe(name);
        }
        self.optional(position).map(|input| input.ints()).transpose()
    }

    /// The same for those that decide a shape, as far as they are [known](super::Val::formulas).
    pub fn moved_formulas(
        &self,
        name: &str,
        moved: i64,
        position: usize,
    ) -> Result<Option<Vec<Option<Extent>>>> {
        if self.opset() < moved {
            return Ok(self
                .maybe::<Vec<i64>>(name)?
                .map(|list| list.into_iter().map(|it| Some(it.into())).collect()));
        }
        self.optional(position).map(|input| input.formulas()).transpose()
    }
}

pub trait FromAttribute: Sized {
    /// Completes "the attribute must be".
    const KIND: &str;

    /// `None` if the value is of another kind.
    fn read(value: &AttributeValue) -> Option<Result<Self>>;

    /// The nearest value that an attribute can hold. A default means the same left out as spelled out.
    fn stored(self) -> Self {
        self
    }
}

/// Float attributes are `f32`, also beside `f64` tensors.
impl FromAttribute for f64 {
    const KIND: &str = "a float";

    fn read(value: &AttributeValue) -> Option<Result<Self>> {
        if let AttributeValue::Float(value) = value { Some(Ok((*value).into())) } else { None }
    }

    fn stored(self) -> Self {
        (self as f32).into()
    }
}

macro_rules! kinds {
    ($($type:ty, $kind:literal: $pattern:pat $(if $guard:expr)? => $value:expr;)*) => {$(
        impl FromAttribute for $type {
            const KIND: &str = $kind;

            fn read(value: &AttributeValue) -> Option<Result<Self>> {
                use AttributeValue::*;
                match value {
                    $pattern $(if $guard)? => Some($value),
                    _ => None,
                }
            }
        }
    )*};
}

fn is_count(value: &i64) -> bool {
    (0..=MAX_COUNT).contains(value)
}

kinds! {
    i64, "an integer": Int(value) => Ok(*value);
    u64, "an integer from 0 to 2^24": Int(value) if is_count(value) => Ok(*value as u64);
    usize, "an integer from 0 to 2^24": Int(value) if is_count(value) => Ok(*value as usize);
    bool, "0 or 1": Int(value) => Ok(*value != 0);
    DType, "an element type": Int(code) => element_type(*code);
    String, "a string": Text(bytes) => Ok(text(bytes));
    Array, "a tensor": Tensor(array) => (**array).clone();
    Vec<i64>, "a list of integers": Ints(list) => Ok(list.clone());
    Vec<u64>, "a list of integers from 0 to 2^24":
        Ints(list) if list.iter().all(is_count) => Ok(list.iter().map(|&value| value as u64).collect());
    Vec<f64>, "a list of floats": Floats(list) => Ok(list.iter().map(|&value| value.into()).collect());
    Vec<String>, "a list of strings": Texts(list) => Ok(list.iter().map(|bytes| text(bytes)).collect());
}
