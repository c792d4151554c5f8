//! The steps that set and check variables.

use super::{
    Memory, Step, Stored,
    lower::{Lowering, Site},
};
use crate::Result;
use mxray_format::model::{Attribute, Dim, Element, InstructionId};

pub(crate) struct Check {
    pub instruction: InstructionId,
    pub sides: [Dim; 2],
    pub holds: fn(i128, i128) -> bool,
    pub message: String,
}

pub(crate) struct Measure {
    pub instruction: InstructionId,
    /// An `i64` for each variable.
    pub values: Memory,
    pub variables: Vec<String>,
}

/// The lengths of some values, and those of the places that they are copied to.
pub(crate) struct Binding {
    pub instruction: InstructionId,
    /// Each pair must be equal, once the variables are set.
    pub lengths: Vec<[Dim; 2]>,
    /// For each pair, whether its second is a variable that takes the value of the first.
    pub is_set: Vec<bool>,
}

impl Binding {
    pub(super) fn new(site: &Site, pairs: impl Iterator<Item = (Dim, Dim)>, sets: &[String]) -> Self {
        let is_set = |to: &Dim| to.name().is_some_and(|name| sets.iter().any(|set| set == name));
        let lengths: Vec<_> =
            pairs.filter(|(from, to)| from != to || is_set(to)).map(<[_; 2]>::from).collect();
        Self { instruction: site.id, is_set: lengths.iter().map(|[_, to]| is_set(to)).collect(), lengths }
    }
}

impl Lowering<'_> {
    pub(super) fn check(&mut self, site: &Site) -> Result<Vec<Stored>> {
        let side = |name| site.attribute(name).and_then(Dim::of);
        let text = |name| {
            if let Some(Attribute::Text(text)) = site.attribute(name) { Some(text.as_str()) } else { None }
        };
        let holds: fn(i128, i128) -> bool = match text("relation") {
            Some("eq") => |left, right| left == right,
            Some("le") => |left, right| left <= right,
            Some("broadcasts") => |left, right| left == right || left == 1,
            _ => return Err(site.invalid("has no known relation")),
        };
        let sides = side("left").zip(side("right")).ok_or_else(|| site.invalid("needs two counts"))?.into();
        let message = text("message").unwrap_or("a check fails").into();
        self.plan.steps.push(Step::Check(Check { instruction: site.id, sides, holds, message }.into()));
        Ok(Vec::new())
    }

    pub(super) fn measure(&mut self, site: &Site) -> Result<Vec<Stored>> {
        let malformed = || site.invalid("needs an i64 for each of its variables");
        let (Some(Attribute::List(names)), [values]) = (site.attribute("variables"), &site.operands[..])
        else {
            return Err(malformed());
        };
        let name = |name| Some(Dim::of(name)?.name()?.to_owned());
        let variables: Vec<_> = names.iter().map(name).collect::<Option<_>>().ok_or_else(malformed)?;
        let shape = &values.shape;
        if shape.element() != Element::I64 || !shape.is_fixed() || shape.bytes() != 8 * variables.len() as u64
        {
            return Err(malformed());
        }
        self.known.extend(variables.iter().cloned());
        let measure = Measure { instruction: site.id, values: values.place.memory, variables };
        self.plan.steps.push(Step::Measure(measure.into()));
        Ok(Vec::new())
    }

    /// The variables that a branch or a loop sets: the lengths of its results that have no value yet.
    pub(super) fn new_variables(&self, site: &Site) -> Vec<String> {
        let dims = site.instruction.results.iter().flat_map(|result| result.shape.dims());
        dims.filter_map(|dim| dim.name().filter(|&name| !self.known.contains(name)).map(String::from))
            .collect()
    }
}
