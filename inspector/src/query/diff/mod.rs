//! What changed between two builds, keyed by source node and blind to renumbering.

mod build;
mod kernels;
mod repeats;
mod weights;

pub(crate) use repeats::{Repeat, repeats, tally};

use super::Inspector;
use crate::{Result, parallel::side_by_side};
use build::Build;
use mxray_format::model::{Attributes, Entity, EntityId, Facts, InstructionId, TensorType};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::Hash,
};

/// One difference between two programs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// What sort it is.
    pub category: Category,
    /// What changed, such as `target` or `VGPRs`.
    pub property: String,
    /// The nodes that it concerns or, without symbols, the kernel; none for the program as a whole.
    pub subject: Vec<String>,
    /// The first of those nodes in the first program.
    pub node: Option<EntityId>,
    /// The instruction in the first program.
    pub instruction: Option<InstructionId>,
    /// How it is in the first program; empty if it is not there. Fusion has a line for each kernel.
    pub before: Vec<String>,
    /// How it is in the second program.
    pub after: Vec<String>,
}

/// The sorts of difference, in the order in which they are reported.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Category {
    /// Producer, targets, options and model.
    #[default]
    Build,
    /// The source graph's nodes and their fates.
    Nodes,
    /// Which nodes share a kernel, and what feeds it.
    Fusion,
    /// Shapes and launch sizes.
    Shapes,
    /// The constants' values.
    Weights,
    /// Registers, LDS, scratch and spills.
    Registers,
    /// Schedules, machine code, and the settings of library calls.
    Code,
}

impl Category {
    /// The word for it in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Nodes => "nodes",
            Self::Fusion => "fusion",
            Self::Shapes => "shapes",
            Self::Weights => "weights",
            Self::Registers => "registers",
            Self::Code => "code",
        }
    }
}

impl Inspector {
    /// What differs in `other`, by category and then in program order; nothing if they are the same.
    ///
    /// Machine code is compared for `targets` or, if that is empty, for all that both programs have.
    /// Reads both programs whole.
    pub fn diff(&self, other: &Self, targets: &[String]) -> Result<Vec<Change>> {
        let [a, b] = Build::both(self, other)?;
        let mut changes = Changes::default();
        compare_facts(self.program.facts(), other.program.facts(), &mut changes);
        changes.compare(
            Category::Build,
            "symbols",
            [self.symbol_state()?.into(), other.symbol_state()?.into()],
        );
        changes.concern(|| Ok(Change::default()))?;
        let compare_programs = || {
            let pairs = kernels::compare(&a, &b, targets, &mut changes)?;
            weights::compare(&a, &b, &pairs, &mut changes)
        };
        let ((), of_nodes) = side_by_side(compare_programs, || compare_nodes(&a, &b))?;
        changes.found.extend(of_nodes);
        changes.found.sort_by_key(|change| change.category);
        Ok(changes.found)
    }
}

#[derive(Default)]
struct Changes {
    found: Vec<Change>,
    /// How many of them say what they concern.
    settled: usize,
}

impl Changes {
    /// Says what the changes since the last call concern. Most things are unchanged, and cost nothing here.
    fn concern(&mut self, about: impl FnOnce() -> Result<Change>) -> Result<()> {
        let new = std::mem::replace(&mut self.settled, self.found.len())..;
        if let new @ [_, ..] = &mut self.found[new] {
            let Change { subject, node, instruction, .. } = about()?;
            for change in new {
                (change.subject, change.node, change.instruction) = (subject.clone(), node, instruction);
            }
        }
        Ok(())
    }

    /// Records a property if it differs. An empty text stands for one that is absent.
    fn compare(&mut self, category: Category, property: &str, [before, after]: [String; 2]) {
        let lines = |text: String| Vec::from_iter(Some(text).filter(|text| !text.is_empty()));
        if before != after {
            self.push(category, property, lines(before), lines(after));
        }
    }

    /// Compares two lists of named values, name by name.
    fn compare_named(&mut self, category: Category, kind: &str, lists: [Vec<(String, String)>; 2]) {
        let mut values = BTreeMap::<String, [Vec<String>; 2]>::new();
        for (side, list) in lists.into_iter().enumerate() {
            list.into_iter().for_each(|(name, value)| values.entry(name).or_default()[side].push(value));
        }
        for (name, [before, after]) in values {
            // A name such as `dim` may be given several times.
            let only_in = |own: &[String], other: &[String]| -> Vec<String> {
                let other: BTreeSet<_> = other.iter().collect();
                own.iter().filter(|value| !other.contains(value)).cloned().collect()
            };
            let (before, after) = (only_in(&before, &after), only_in(&after, &before));
            if before != after {
                self.push(category, &format!("{kind} {name}"), before, after);
            }
        }
    }

    fn push(&mut self, category: Category, property: &str, before: Vec<String>, after: Vec<String>) {
        self.found.push(Change { category, property: property.into(), before, after, ..Change::default() });
    }
}

fn compare_facts(a: &Facts, b: &Facts, changes: &mut Changes) {
    let mut compare =
        |property, of: fn(&Facts) -> String| changes.compare(Category::Build, property, [a, b].map(of));
    compare("producer", |facts| facts.producer.clone());
    compare("LLVM", |facts| facts.llvm.clone());
    compare("targets", |facts| Vec::from_iter(BTreeSet::from_iter(facts.targets.clone())).join(", "));
    compare("model hash", |facts| facts.model_hash.clone());
    changes.compare_named(Category::Build, "option", [a, b].map(|facts| facts.options.clone()));

    let spelled = |(name, shape): &(String, TensorType)| (name.clone(), shape.to_string());
    changes.compare_named(
        Category::Shapes,
        "input",
        [a, b].map(|facts| facts.inputs.iter().map(spelled).collect()),
    );
    // Outputs go by position: a file without symbols does not know their names.
    let placed = |facts: &Facts| {
        facts.outputs.iter().enumerate().map(|(at, output)| (at.to_string(), output.1.to_string())).collect()
    };
    changes.compare_named(Category::Shapes, "output", [a, b].map(placed));
    let ranges =
        |facts: &Facts| facts.variables.iter().map(|it| (it.name.clone(), it.spell_range())).collect();
    changes.compare_named(Category::Shapes, "dimension", [a, b].map(ranges));
    changes.compare(Category::Shapes, "scratch bytes", [a, b].map(|facts| facts.scratch_bytes.to_string()));
}

fn compare_nodes(a: &Build, b: &Build) -> Result<Vec<Change>> {
    let mut changes = Changes::default();
    let mut pairing = Pairing::new(a.node_keys().len(), b.node_keys().len());
    pairing.by(a.node_keys(), b.node_keys(), Some);
    for [in_a, in_b] in pairing.all().map(|pair| pair.map(|at| at.map(EntityId::at))) {
        let entity = |build: &Build, id: Option<EntityId>| id.map(|id| build.program().get(id)).transpose();
        let nodes = [entity(a, in_a)?, entity(b, in_b)?];
        match &nodes {
            // A MIGraphX file without its model knows only the names.
            [Some(before), Some(after)] if before.outputs.is_empty() || after.outputs.is_empty() => {}
            [Some(before), Some(after)] => {
                let both = [before, after];
                changes.compare(Category::Nodes, "operator", both.map(|node| node.op_type.clone()));
                changes.compare_named(
                    Category::Nodes,
                    "attribute",
                    both.map(|node| spelled(&node.attributes)),
                );
                changes.compare(Category::Nodes, "inputs", [a.input_names(before)?, b.input_names(after)?]);
                changes.compare(Category::Nodes, "fate", both.map(|node| node.fate_name().into()));
            }
            _ => {
                let word =
                    |node: Entity| if node.op_type.is_empty() { "present".into() } else { node.op_type };
                changes.compare(
                    Category::Nodes,
                    "node",
                    nodes.map(|node| node.map(word).unwrap_or_default()),
                );
            }
        }
        let (build, id) = in_a.map_or((b, in_b.unwrap_or_default()), |id| (a, id));
        changes.concern(|| {
            Ok(Change { subject: vec![build.program().symbol(id)?], node: in_a, ..Change::default() })
        })?;
    }
    Ok(changes.found)
}

fn spelled(attributes: &Attributes) -> Vec<(String, String)> {
    attributes.iter().map(|(name, value)| (name.clone(), value.to_string())).collect()
}

/// Matches the items of two lists, on ever weaker evidence.
struct Pairing {
    partner_of_a: Vec<Option<usize>>,
    b_is_taken: Vec<bool>,
}

impl Pairing {
    fn new(in_a: usize, in_b: usize) -> Self {
        Self { partner_of_a: vec![None; in_a], b_is_taken: vec![false; in_b] }
    }

    /// Matches those still alone that have the same key, first with first.
    fn by<'a, T, K: Hash + Eq>(&mut self, a: &'a [T], b: &'a [T], key: impl Fn(&'a T) -> Option<K>) {
        // The first in `b` that waits under each key, and for each of those the next.
        let (mut firsts, mut next) = (HashMap::new(), vec![None; b.len()]);
        for (at, item) in b.iter().enumerate().rev().filter(|&(at, _)| !self.b_is_taken[at]) {
            next[at] = key(item).and_then(|key| firsts.insert(key, Some(at))?);
        }
        for (item, partner) in a.iter().zip(&mut self.partner_of_a).filter(|(_, partner)| partner.is_none()) {
            *partner = key(item).and_then(|key| {
                let first = firsts.get_mut(&key)?;
                std::mem::replace(first, next[(*first)?])
            });
            partner.iter().for_each(|&at| self.b_is_taken[at] = true);
        }
    }

    /// Each item of the first list with its partner, then those of the second that have none.
    fn all(&self) -> impl Iterator<Item = [Option<usize>; 2]> {
        let of_a = self.partner_of_a.iter().enumerate().map(|(at, &partner)| [Some(at), partner]);
        of_a.chain((0..self.b_is_taken.len()).filter(|&at| !self.b_is_taken[at]).map(|at| [None, Some(at)]))
    }
}
