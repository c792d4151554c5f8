//! What the named dimensions of a model's inputs stand for: a number each, or a variable.

use super::proto::Dimension;
use crate::ir::{Extent, Variables};
use crate::onnx::fault::some_of;
use crate::options::{Setting, Wording};
use crate::{Error, Result};
use mxray_format::model::Variable;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Symbols {
    pub variables: Variables,
    /// One for each dimension that nothing set.
    pub notices: Vec<String>,
    pub frees_unset: bool,
    settings: Vec<Variable>,
    extents: FxHashMap<String, Extent>,
    wording: Wording,
}

impl Symbols {
    /// Refuses a setting that is for none of these dimensions.
    pub fn new<'a>(
        dims: impl Iterator<Item = &'a Dimension>,
        settings: Vec<Variable>,
        wording: Wording,
    ) -> Result<Self> {
        let sums: Vec<_> = dims.filter_map(Dimension::symbol).collect();
        let mut seen = FxHashSet::default();
        let names: Vec<_> =
            sums.iter().flat_map(|sum| names(sum)).filter(|&name| seen.insert(name)).collect();
        for setting in &settings {
            check_range(setting, || wording.of(Setting::Dim, &spell(setting)))?;
            if !sums.contains(&setting.name) && !names.iter().any(|name| setting.matches(name)) {
                return Err(Error::Usage(format!(
                    "{} names {:?}, which is no dimension of the model's inputs; they have {}",
                    wording.name(Setting::Dim),
                    setting.name,
                    some_of(names.iter().map(|name| format!("{name:?}")))
                )));
            }
        }
        Ok(Self { settings, wording, ..Self::default() })
    }

    /// Has a glob that comes before all settings free each dimension.
    pub fn free_unset(&mut self) {
        self.settings.insert(0, Variable::new("*", 0, Variable::LIMIT));
        self.frees_unset = true;
    }

    pub fn get(&self, symbol: &str) -> Option<Extent> {
        self.extents.get(symbol).copied()
    }

    /// What the user asked of a symbol. No glob reaches a sum, which follows from its terms.
    pub fn setting(&self, symbol: &str) -> Option<&Variable> {
        Variable::chosen(&self.settings, symbol).filter(|setting| !is_sum(symbol) || setting.name == symbol)
    }

    /// Gives a symbol a range, unless it has one already.
    pub fn suggest(&mut self, symbol: &str, least: u64, greatest: u64) -> Extent {
        let declare = || self.variables.declare(Variable::new(symbol, least, greatest));
        *self.extents.entry(symbol.into()).or_insert_with(declare)
    }

    /// The same with the range that the user asked for, if that is one which `counts`.
    pub fn apply_setting(&mut self, symbol: &str, counts: impl Fn(&Variable) -> bool) {
        if let Some(&Variable { least, greatest, .. }) =
            self.setting(symbol).filter(|setting| counts(setting))
        {
            self.suggest(symbol, least, greatest);
        }
    }

    /// Frees a sum such as `past + length` if its length can vary. `beside` are the other lengths of its input.
    ///
    /// Exporters write `past + 1` for a mask that covers any number of new tokens. So a number in a sum stands for
    /// whatever is free and not otherwise in the input, and such a sum is a variable of its own.
    pub fn free_sum(&mut self, sum: &str, beside: &[Extent]) {
        let known: Vec<_> = names(sum).filter_map(|name| self.get(name)).collect();
        let has_number = terms(sum).count() > names(sum).count();
        let others = self.variables.list().iter().filter(|it| has_number && !is_sum(&it.name));
        let others = others.filter(|it| ![&known, beside].concat().contains(&Extent::variable(it)));
        let more = others.map(|it| it.greatest).fold(0, u64::saturating_add);
        let range = |term: &str| match (term.parse(), self.get(term), self.setting(term)) {
            (Ok(number), ..) => [number; 2],
            (_, Some(extent), _) => [extent.least() as u64, extent.most()],
            (.., setting) => setting.map_or([1; 2], |it| [it.least, it.greatest]),
        };
        let [least, greatest] =
            [0, 1].map(|end| terms(sum).map(|term| range(term)[end]).fold(0, u64::saturating_add));
        if !has_number && known.len() == names(sum).count() && least < greatest {
            self.extents.entry(sum.into()).or_insert(known.into_iter().sum());
        } else if least < greatest || more > 0 {
            self.suggest(sum, least.min(Variable::LIMIT - 1), greatest.saturating_add(more));
        }
    }

    /// A symbol's extent. One that nothing has set is 1, or the sum that it spells.
    pub fn settle(&mut self, symbol: &str) -> Extent {
        self.apply_setting(symbol, |_| true);
        if let Some(extent) = self.get(symbol) {
            return extent;
        } else if is_sum(symbol) {
            return terms(symbol)
                .map(|term| term.parse::<u64>().map_or_else(|_| self.settle(term), Extent::from))
                .sum();
        }
        let [set, free] =
            ["N", "1.."].map(|value| self.wording.of(Setting::Dim, &format!("{symbol}={value}")));
        self.notices.push(format!(
            "dimension {symbol} is not set, so it is 1; set it with {set}, or free it with {free}"
        ));
        self.suggest(symbol, 1, 1)
    }

    /// Each symbol with its range, but for sums of variables.
    pub fn chosen(&self) -> impl Iterator<Item = String> {
        let own = self.extents.iter().filter(|(_, extent)| extent.is_variable() || !extent.is_free());
        own.map(|(symbol, extent)| spell(&Variable::new(symbol, extent.least() as u64, extent.most())))
    }
}

pub fn spell(setting: &Variable) -> String {
    format!("{}={}", setting.name, Variable::new("", setting.least, setting.greatest).spell_range())
}

pub fn check_range(range: &Variable, setting: impl FnOnce() -> String) -> Result<()> {
    let fault = match range.greatest.checked_sub(range.least) {
        None => "ends before it starts".into(),
        Some(1..) if range.least >= Variable::LIMIT => format!("must start below {}", Variable::LIMIT),
        Some(_) => return Ok(()),
    };
    Err(Error::Usage(format!("the range of {} {fault}", setting())))
}

pub fn is_sum(symbol: &str) -> bool {
    symbol.contains('+')
}

fn terms(sum: &str) -> impl Iterator<Item = &str> {
    sum.split('+').map(str::trim)
}

fn names(sum: &str) -> impl Iterator<Item = &str> {
    terms(sum).filter(|term| term.parse::<u64>().is_err())
}
