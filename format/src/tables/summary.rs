//! The `meta` section: one MessagePack map with the facts about a program as a whole.

use super::{META, pack};
use crate::model::Attribute::{self, Bool, Int, List, Map, Text};
use crate::model::{Attributes, Builder, Dialect, EntityKind, Facts, TensorType, Variable, WithoutWeights};
use crate::{Error, Result};

/// A program's [`Facts`], and the counts that the tables' lengths do not give.
pub struct Summary {
    pub facts: Facts,
    pub instructions: u32,
    pub dispatches: u32,
    pub nodes: u32,
}

impl Summary {
    pub fn of(builder: &Builder) -> Self {
        let current = builder.instructions.iter().take(builder.instruction_count());
        Self {
            facts: builder.facts.clone(),
            instructions: builder.instruction_count() as u32,
            dispatches: current.filter(|instruction| instruction.launch.is_some()).count() as u32,
            nodes: builder.entities.iter().take_while(|entity| entity.kind == EntityKind::Node).count()
                as u32,
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let facts = &self.facts;
        let text = |text: &str| Text(text.to_owned());
        let texts = |texts: &[String]| List(texts.iter().cloned().map(Text).collect());
        let shapes = |shapes: &[(String, TensorType)]| {
            let packed =
                |(name, shape): &(String, _)| Ok((name.clone(), Attribute::Bytes(pack::from_shape(shape)?)));
            shapes.iter().map(packed).collect::<Result<_>>().map(Map)
        };
        let fields = [
            ("producer", text(&facts.producer)),
            ("dialect", text(facts.dialect.name())),
            ("llvm", text(&facts.llvm)),
            ("targets", texts(&facts.targets)),
            ("options", Map(pack::from_pairs(&facts.options))),
            ("inputs", shapes(&facts.inputs)?),
            ("outputs", shapes(&facts.outputs)?),
            ("model_name", text(&facts.model_name)),
            ("model_hash", text(&facts.model_hash)),
            ("model_metadata", Map(pack::from_pairs(&facts.model_metadata))),
            ("build_id", text(&facts.build_id)),
            ("scratch_bytes", Int(facts.scratch_bytes.into())),
            ("passes", texts(&facts.passes)),
            ("stripped", Bool(facts.stripped)),
            ("instructions", Int(self.instructions.into())),
            ("dispatches", Int(self.dispatches.into())),
            ("nodes", Int(self.nodes.into())),
        ];
        let range =
            |it: &Variable| (it.name.clone(), List(vec![Int(it.least.into()), Int(it.greatest.into())]));
        let lack = |it: WithoutWeights| {
            let version = it.version.map_or(Attribute::Null, |version| Int(version.into()));
            Map(named([
                ("bytes", Int(it.bytes.into())),
                ("version", version),
                ("compressed", Bool(it.compressed)),
            ]))
        };
        let optional = [
            (!facts.variables.is_empty())
                .then(|| ("variables", Map(facts.variables.iter().map(range).collect()))),
            facts.without_weights.map(|it| ("without_weights", lack(it))),
        ];
        pack::from_attributes(&named(fields.into_iter().chain(optional.into_iter().flatten())))
    }

    pub fn parse(bytes: &[u8], version: u32) -> Result<Self> {
        let map = pack::to_attributes(bytes);
        let mut map = Fields(map.ok_or_else(|| Error::Invalid(format!("section {META} is not a map")))?);
        let facts = Facts {
            producer: map.take("producer", text)?,
            dialect: map.take("dialect", |value| Dialect::from_name(&text(value)?))?,
            llvm: map.take("llvm", text)?,
            targets: map.take("targets", texts)?,
            options: map.take("options", pairs)?,
            inputs: map.take("inputs", shapes)?,
            outputs: map.take("outputs", shapes)?,
            model_name: map.take("model_name", text)?,
            model_hash: map.take("model_hash", text)?,
            model_metadata: map.take("model_metadata", pairs)?,
            build_id: map.take("build_id", text)?,
            scratch_bytes: map.take("scratch_bytes", number)?,
            passes: map.take("passes", texts)?,
            stripped: map.take("stripped", truth)?,
            variables: map.take_if_there(version >= 3, "variables", variables)?.unwrap_or_default(),
            without_weights: map.take_if_there(version >= 3, "without_weights", without_weights)?,
        };
        Ok(Self {
            facts,
            instructions: map.take("instructions", number)?,
            dispatches: map.take("dispatches", number)?,
            nodes: map.take("nodes", number)?,
        })
    }
}

struct Fields(Attributes);

impl Fields {
    fn take<T>(&mut self, key: &str, convert: impl Fn(Attribute) -> Option<T>) -> Result<T> {
        let value = self.0.iter().position(|field| field.0 == key).map(|at| self.0.remove(at).1);
        value.and_then(convert).ok_or_else(|| Error::Invalid(format!("section {META} has no valid {key}")))
    }

    /// A key that the file's version does not know is ignored.
    fn take_if_there<T>(
        &mut self,
        is_known: bool,
        key: &str,
        convert: impl Fn(Attribute) -> Option<T>,
    ) -> Result<Option<T>> {
        (is_known && self.0.iter().any(|field| field.0 == key)).then(|| self.take(key, convert)).transpose()
    }
}

fn named(fields: impl IntoIterator<Item = (&'static str, Attribute)>) -> Attributes {
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

fn truth(value: Attribute) -> Option<bool> {
    if let Bool(truth) = value { Some(truth) } else { None }
}

fn variables(value: Attribute) -> Option<Vec<Variable>> {
    let Map(entries) = value else { return None };
    let variable = |(name, range)| {
        let List(range) = range else { return None };
        let [least, greatest] = <[_; 2]>::try_from(range).ok()?.map(number);
        Some(Variable { name, least: least?, greatest: greatest? }).filter(|it| it.least <= it.greatest)
    };
    entries.into_iter().map(variable).collect()
}

fn without_weights(value: Attribute) -> Option<WithoutWeights> {
    let Map(entries) = value else { return None };
    let (mut map, version) =
        (Fields(entries), |it| if it == Attribute::Null { Some(None) } else { number(it).map(Some) });
    Some(WithoutWeights {
        bytes: map.take("bytes", number).ok()?,
        version: map.take("version", version).ok()?,
        compressed: map.take("compressed", truth).ok()?,
    })
}

fn text(value: Attribute) -> Option<String> {
    if let Text(text) = value { Some(text) } else { None }
}

fn number<T: TryFrom<i128>>(value: Attribute) -> Option<T> {
    if let Int(number) = value { number.try_into().ok() } else { None }
}

fn texts(value: Attribute) -> Option<Vec<String>> {
    if let List(items) = value { items.into_iter().map(text).collect() } else { None }
}

fn pairs(value: Attribute) -> Option<Vec<(String, String)>> {
    if let Map(entries) = value { pack::to_pairs(entries) } else { None }
}

fn shapes(value: Attribute) -> Option<Vec<(String, TensorType)>> {
    let Map(entries) = value else { return None };
    let shape = |value| if let Attribute::Bytes(bytes) = value { pack::to_shape(&bytes) } else { None };
    entries.into_iter().map(|(name, value)| Some((name, shape(value)?))).collect()
}
