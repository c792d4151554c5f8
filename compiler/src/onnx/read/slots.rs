//! The tensors that a model's inputs come to, and what the options say of each.
//!
//! A program takes only tensors. So those of a sequence `s` are the inputs `s.0`, `s.1` and so on, as many as are
//! given, and an optional holds something if that is given.

use super::proto::{Holder, TensorType, TypeProto};
use super::source::Source;
use super::types::element_type;
use crate::onnx::fault::{self, Fault, invalid, some_of, unsupported};
use crate::options::Setting;
use crate::{Error, Result};
use mxray_format::model::{Array, TensorId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::RangeInclusive;

/// What the options say of one tensor. The last of each kind counts.
#[derive(Clone, Copy, Default)]
pub struct Given<'a> {
    pub shape: Option<&'a [RangeInclusive<u64>]>,
    pub constant: Option<&'a Array>,
    pub sample: Option<&'a Array>,
}

impl<'a> Given<'a> {
    pub fn array(self) -> Option<&'a Array> {
        self.constant.or(self.sample)
    }
}

pub struct Slot<'a> {
    pub tensor: TensorId,
    pub name: String,
    pub declared: &'a TensorType,
    pub given: Given<'a>,
}

/// What an input of the model is made of.
#[derive(Clone)]
pub enum Parts<T> {
    Tensor(T),
    Sequence(Vec<T>),
    Nothing,
    Unsupported(Fault),
}

impl<T> Parts<T> {
    pub fn all(&self) -> &[T] {
        match self {
            Self::Tensor(only) => std::slice::from_ref(only),
            Self::Sequence(parts) => parts,
            Self::Nothing | Self::Unsupported(_) => &[],
        }
    }
}

/// What the options say, by name.
#[derive(Default)]
pub struct Settings<'a> {
    given: FxHashMap<&'a str, Given<'a>>,
    mentions: Vec<(Setting, &'a str)>,
}

impl<'a> Settings<'a> {
    pub fn of(&mut self, setting: Setting, name: &'a str) -> &mut Given<'a> {
        self.mentions.push((setting, name));
        self.given.entry(name).or_default()
    }

    pub fn get(&self, name: &str) -> Option<Given<'a>> {
        self.given.get(name).copied()
    }

    /// Each input's parts. Refuses a setting for none of them.
    pub fn slots(&self, source: &'a Source) -> Result<Vec<(TensorId, Parts<Slot<'a>>)>> {
        let parts = |&tensor: &TensorId| match self.parts(source, tensor) {
            Err(fault) if !fault.is_unsupported() => {
                Err(fault.about(format_args!("input {:?}", source.name(tensor))))
            }
            parts => Ok((tensor, parts.unwrap_or_else(Parts::Unsupported))),
        };
        let inputs: Vec<_> = source.main().inputs.iter().map(parts).collect::<Result<_>>()?;
        let whole = inputs
            .iter()
            .filter(|input| matches!(input.1, Parts::Unsupported(_)))
            .map(|input| &input.0)
            .chain(&source.defaults);
        let slots = inputs.iter().flat_map(|input| input.1.all()).map(|slot| slot.name.as_str());
        let known: FxHashSet<_> = slots.chain(whole.map(|&tensor| source.name(tensor))).collect();
        if let Some(&(setting, name)) = self.mentions.iter().find(|(_, name)| !known.contains(name)) {
            let spell = |(tensor, parts): &(TensorId, Parts<_>)| match (source.name(*tensor), parts) {
                (name, Parts::Sequence(_)) => {
                    format!("the sequence {:?}, {:?}…", format!("{name}.0"), format!("{name}.1"))
                }
                (name, _) => format!("{name:?}"),
            };
            let (setting, names) = (source.wording.name(setting), some_of(inputs.iter().map(spell)));
            return Err(Error::Usage(format!(
                "{setting} names {name:?}, which is no input of the model; it has {names}"
            )));
        }
        Ok(inputs)
    }

    fn parts(&self, source: &'a Source, tensor: TensorId) -> fault::Result<Parts<Slot<'a>>> {
        let (name, outer) =
            (source.name(tensor), source.declared.get(&tensor).ok_or_else(|| invalid!("it has no type"))?);
        let held = |holder: &'a Option<Box<Holder>>| holder.as_ref()?.elem_type.as_ref();
        let (optional, slot) = (held(&outer.optional_type), |declared, name: String| Slot {
            tensor,
            declared,
            given: self.get(&name).unwrap_or_default(),
            name,
        });
        let inner = optional.unwrap_or(outer);
        let parts = match held(&inner.sequence_type) {
            Some(element) => {
                let (declared, names) = (tensor_type(element)?, (0..).map(|at| format!("{name}.{at}")));
                Parts::Sequence(
                    names
                        .take_while(|name| self.get(name).is_some())
                        .map(|name| slot(declared, name))
                        .collect(),
                )
            }
            None => Parts::Tensor(slot(tensor_type(inner)?, name.into())),
        };
        let is_given = parts.all().first().is_some_and(|slot| self.get(&slot.name).is_some());
        Ok(if optional.is_some() && !is_given { Parts::Nothing } else { parts })
    }
}

fn tensor_type(declared: &TypeProto) -> fault::Result<&TensorType> {
    let tensor = declared
        .tensor_type
        .as_ref()
        .ok_or_else(|| unsupported!("only tensors, sequences of tensors and optionals are supported"))?;
    element_type(tensor.elem_type.into()).and(Ok(tensor))
}
