//! From what was found to a verdict on each weight.
//!
//! A weight differs only if none of its forms is in the program, and the program has other values in a place
//! that it would fit. Whatever we may not have thought of leaves it unknown.

use super::expected::{Expected, Kind, Use};
use super::number::Precision;
use super::search::Found;
use super::vacancies::{Vacancy, vacancies};
use super::{Verdict, order};
use crate::attach::{graph::Graph, weights};
use crate::{Result, text};
use mxray_format::model::{Builder, EntityId, TensorId};
use std::collections::{BTreeSet, HashMap, HashSet};

#[derive(Default)]
pub struct Judgement {
    /// Each with its reason. Of the others nothing is known.
    pub weights: HashMap<TensorId, (Verdict, String)>,
    /// The matrices that the nodes inside the program read.
    pub matrices: BTreeSet<TensorId>,
    /// A node inside it with a matrix that cannot be read.
    pub unreadable: Option<EntityId>,
    /// Whether most matrices have no place of their shape in the program.
    pub has_other_shapes: bool,
    /// Whether the program has a matrix of the model's shapes that is none of the model's.
    pub has_spare: bool,
    pub has_values: bool,
    pub inversion: Option<[TensorId; 2]>,
}

pub struct Case<'a> {
    pub program: &'a Builder,
    pub graph: &'a Graph<'a>,
    pub expected: &'a Expected,
    pub precision: Precision,
    pub holds: &'a dyn Fn(EntityId) -> bool,
    /// If they have been made already.
    pub findings: Option<&'a weights::Findings>,
}

impl Judgement {
    pub fn is(&self, weight: &TensorId, verdict: Verdict) -> bool {
        self.weights.get(weight).is_some_and(|known| known.0 == verdict)
    }

    pub fn set(&mut self, weights: &[TensorId], verdict: Verdict, reason: &str) {
        for &weight in weights {
            if !self.is(&weight, Verdict::Same) && !self.is(&weight, Verdict::Differs) {
                self.weights.insert(weight, (verdict, reason.into()));
            }
        }
    }
}

impl Case<'_> {
    /// Adds to what is known.
    pub fn judge(&self, mut known: Judgement) -> Result<Judgement> {
        let Self { program, graph, expected, precision, .. } = *self;
        let found = Found::in_program(program, expected)?;
        let mut inside: Vec<_> = expected.uses.iter().filter(|used| (self.holds)(used.node)).collect();
        inside.sort_by_key(|used| used.kind);
        let matrices = &inside[..inside.partition_point(|used| used.kind == Kind::Matrix)];
        known.matrices = matrices.iter().flat_map(|used| used.weights.iter().copied()).collect();
        known.unreadable = expected.unreadable.iter().copied().find(|&node| (self.holds)(node));
        let lacks_values = program.facts().without_weights.is_some();
        known.has_values = found.has_values && !lacks_values;
        self.acquit(&found, matrices, &mut known);

        let is_missing = |used: &&Use| {
            let has_own_form = used.forms.clone().any(|form| found.forms.contains_key(&form));
            !has_own_form && !used.weights.iter().all(|weight| known.is(weight, Verdict::Same))
        };
        let missing: Vec<_> = inside.iter().copied().filter(is_missing).collect();
        let theirs = vacancies(program, expected, &found, &missing, precision)?;
        let of_matrices = &theirs[..missing.partition_point(|used| used.kind == Kind::Matrix)];
        known.has_other_shapes =
            2 * of_matrices.iter().filter(|&&it| it == Vacancy::None).count() > matrices.len();
        if of_matrices.is_empty() && !found.gave_up {
            let flat = |used: &&Use| expected.forms[used.forms.start].extents.len() < 2;
            let wide: Vec<_> =
                matrices.iter().copied().filter(|used| found.has_matrices() && !flat(used)).collect();
            known.has_spare =
                vacancies(program, expected, &found, &wide, precision)?.contains(&Vacancy::Other);
            known.inversion = order::inversion(program, graph, expected, &found).filter(|_| graph.is_static);
        }

        let reordered = if lacks_values || of_matrices.contains(&Vacancy::Other) {
            self.fingerprinted()?
        } else {
            HashSet::new()
        };
        if lacks_values {
            known.set(&Vec::from_iter(reordered), Verdict::Same, "");
        } else if !found.gave_up {
            let partners = self.partners(&known);
            for (used, vacancy) in missing.into_iter().zip(theirs).filter(|(used, _)| used.is_plain) {
                let is_complete = used.is_complete && !found.is_quantised;
                let own = used.weights.iter().filter_map(|weight| partners.get(weight)).flatten();
                let partners = own.copied().filter(|(_, weight)| !used.weights.contains(weight)).collect();
                if used.weights.iter().any(|weight| reordered.contains(weight)) {
                    known.set(
                        &used.weights,
                        Verdict::Unknown,
                        "the program has its values, but in another order",
                    );
                } else if used.kind == Kind::Matrix {
                    self.judge_matrix(used, vacancy, is_complete, &partners, &mut known);
                } else if vacancy == Vacancy::Other && is_complete {
                    self.judge_vector(used, &partners, &mut known);
                }
            }
        }
        Ok(known)
    }

    /// A matrix is the same only if all of it was found, or all that the nodes read of it.
    fn acquit(&self, found: &Found, matrices: &[&Use], known: &mut Judgement) {
        let lost =
            matrices.iter().filter(|used| !used.forms.clone().any(|form| found.forms.contains_key(&form)));
        let lost: HashSet<_> = lost.flat_map(|used| &used.weights).collect();
        for form in found.forms.keys().map(|&form| &self.expected.forms[form]) {
            let is_whole = |weight: &TensorId| {
                form.constant().is_some_and(|it| it.weights == [*weight])
                    && self.graph.model.constants[weight].shape.elements() == form.count() as u64
            };
            let same =
                form.weights.iter().copied().filter(|weight| !lost.contains(weight) || is_whole(weight));
            known.set(&Vec::from_iter(same), Verdict::Same, "");
        }
    }

    fn judge_matrix(
        &self,
        used: &Use,
        vacancy: Vacancy,
        is_complete: bool,
        partners: &Partners,
        known: &mut Judgement,
    ) {
        let form = &self.expected.forms[used.forms.start];
        let factors: Vec<_> =
            partners.iter().filter(|(kind, _)| *kind == Kind::Factor).map(|&(_, it)| it).collect();
        // A factor would change a whole row or column.
        let line = form.extents.iter().max().map_or(0, |longest| form.count() / longest);
        let (verdict, reason) = match vacancy {
            Vacancy::AllBut(misses) if misses < line || is_complete && factors.is_empty() => {
                (Verdict::Differs, format!("in {misses} of {} values", form.count()))
            }
            Vacancy::AllBut(_) | Vacancy::Scaled if is_complete && !factors.is_empty() => {
                let reason = format!(
                    "it or a constant beside it, as they were multiplied into {}",
                    self.names(&used.weights)
                );
                known.set(&factors, Verdict::Differs, &reason);
                (Verdict::Differs, format!("it or {}, by which it was multiplied", self.names(&factors)))
            }
            Vacancy::Scaled if is_complete => {
                (Verdict::Differs, "the program has it times a factor that the model lacks".into())
            }
            Vacancy::Other if form.extents.len() > 1 => (Verdict::Differs, OTHER_VALUES.into()),
            Vacancy::Other | Vacancy::Unexamined if is_complete => (Verdict::Differs, OTHER_VALUES.into()),
            Vacancy::Quantised => (Verdict::Unknown, "it was quantised; a sample of it agrees".into()),
            Vacancy::AllBut(_) | Vacancy::Scaled => {
                (Verdict::Unknown, "a sample of it agrees, but for factors that cannot be checked".into())
            }
            _ => return,
        };
        known.set(&used.weights, verdict, &reason);
    }

    /// It is blamed only if nothing that is suspected before it can have changed it.
    fn judge_vector(&self, used: &Use, partners: &Partners, known: &mut Judgement) {
        let (earlier, alike): (Vec<_>, Vec<_>) =
            partners.iter().filter(|it| it.0 <= used.kind).partition(|it| it.0 < used.kind);
        let names = |partners: Vec<(Kind, TensorId)>| {
            self.names(&Vec::from_iter(partners.into_iter().map(|it| it.1)))
        };
        if !earlier.is_empty() {
            known.set(
                &used.weights,
                Verdict::Unknown,
                &format!("it may have been folded with {}", names(earlier)),
            );
        } else if alike.is_empty() {
            known.set(&used.weights, Verdict::Differs, OTHER_VALUES);
        } else {
            known.set(
                &used.weights,
                Verdict::Differs,
                &format!("it or {}, which may have been folded with it", names(alike)),
            );
        }
    }

    /// For each weight that was not found, the others not found that share a form with it.
    fn partners(&self, known: &Judgement) -> HashMap<TensorId, Partners> {
        let uses = self.expected.uses.iter().filter(|used| used.is_plain || used.kind == Kind::Matrix);
        let kinds: HashMap<_, _> =
            uses.rev().flat_map(|used| used.weights.iter().map(|&it| (it, used.kind))).collect();
        let mut partners = HashMap::<_, Partners>::new();
        for weights in self.expected.forms.iter().map(|form| &form.weights).collect::<HashSet<_>>() {
            let missing = weights.iter().filter(|weight| !known.is(weight, Verdict::Same));
            let missing: Vec<_> =
                missing.filter_map(|&weight| Some((*kinds.get(&weight)?, weight))).collect();
            missing.iter().for_each(|&(_, weight)| partners.entry(weight).or_default().extend(&missing));
        }
        partners
    }

    /// The weights whose values some literal has, in whatever order.
    fn fingerprinted(&self) -> Result<HashSet<TensorId>> {
        let all =
            |findings: &weights::Findings| findings.matches.values().flatten().flatten().copied().collect();
        Ok(match self.findings {
            Some(findings) => all(findings),
            None => all(&weights::find(self.program, self.graph)?),
        })
    }

    fn names(&self, weights: &[TensorId]) -> String {
        text::some_of(weights.iter().map(|weight| &self.graph.model.tensors[weight.index()].name), 3)
    }
}

type Partners = BTreeSet<(Kind, TensorId)>;

const OTHER_VALUES: &str = "the program has other values in its place";
