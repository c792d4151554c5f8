//! Breakpoints, and the dispatches that a node, kernel or instruction comes to.

use super::{
    Debugger,
    words::{first_word, number, unquoted},
};
use crate::{
    Error, Result,
    query::{Asking, Found},
    text::{counted, safe},
};
use mxray_format::model::{EntityId, EntityKind, InstructionId};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
};

type Dispatches = BTreeSet<InstructionId>;

#[derive(Default)]
pub(super) struct Breakpoints {
    by_number: BTreeMap<u64, Breakpoint>,
    last_number: u64,
}

struct Breakpoint {
    /// What the user typed.
    place: String,
    dispatches: Dispatches,
    hits: usize,
}

impl Breakpoints {
    pub fn covers(&self, dispatch: InstructionId) -> bool {
        self.by_number.values().any(|breakpoint| breakpoint.dispatches.contains(&dispatch))
    }

    /// Counts a hit on each breakpoint at a dispatch, and gives the number of the first.
    pub fn hit(&mut self, dispatch: InstructionId) -> Option<u64> {
        let mut first = None;
        for (&number, breakpoint) in &mut self.by_number {
            if breakpoint.dispatches.contains(&dispatch) {
                breakpoint.hits += 1;
                first.get_or_insert(number);
            }
        }
        first
    }

    pub fn forget_hits(&mut self) {
        self.by_number.values_mut().for_each(|breakpoint| breakpoint.hits = 0);
    }
}

impl Debugger {
    pub(super) fn set_breakpoint(&mut self, place: &str, out: &mut dyn Write) -> Result<()> {
        let dispatches = self.dispatches_at(place)?;
        let number = self.breakpoints.last_number + 1;
        writeln!(out, "Breakpoint {number} at {}", self.describe_all(&dispatches)?)?;
        self.breakpoints.by_number.insert(number, Breakpoint { place: place.into(), dispatches, hits: 0 });
        self.breakpoints.last_number = number;
        Ok(())
    }

    pub(super) fn delete_breakpoints(&mut self, numbers: &str, out: &mut dyn Write) -> Result<()> {
        let all = &mut self.breakpoints.by_number;
        let numbers = numbers.split_whitespace().map(number).collect::<Result<Vec<_>>>()?;
        if let Some(unknown) = numbers.iter().find(|number| !all.contains_key(number)) {
            return Err(Error::NoMatch(format!("there is no breakpoint {unknown}")));
        }
        let before = all.len();
        all.retain(|number, _| !numbers.is_empty() && !numbers.contains(number));
        Ok(writeln!(out, "Deleted {}.", counted(before - all.len(), "breakpoint"))?)
    }

    pub(super) fn show_breakpoints(&self, out: &mut dyn Write) -> Result<()> {
        if self.breakpoints.by_number.is_empty() {
            writeln!(out, "There are no breakpoints.")?;
        }
        for (number, Breakpoint { place, dispatches, hits }) in &self.breakpoints.by_number {
            let (place, hits) = (safe(place), counted(*hits, "time"));
            writeln!(out, "{number}  {place}  hit {hits}  at {}", self.describe_all(dispatches)?)?;
        }
        Ok(())
    }

    fn describe_all(&self, dispatches: &Dispatches) -> Result<String> {
        let first = dispatches.first().map(|&first| self.describe(first)).transpose()?.unwrap_or_default();
        Ok(match dispatches.len() {
            1 => first,
            count => format!("{count} dispatches, the first {first}"),
        })
    }

    /// The dispatches that a place means; never none. A leading `node`, `kernel` or `instruction`
    /// says which it is, where a name could be more than one.
    pub(super) fn dispatches_at(&self, place: &str) -> Result<Dispatches> {
        let is_a_name =
            || self.inspector.program().entities_named(place).is_ok_and(|found| !found.is_empty());
        let (asking, name) = match first_word(place) {
            (_, rest) if rest.is_empty() || is_a_name() => (Asking::Work, place),
            ("node", name) => (Asking::Node, name),
            ("kernel", name) => (Asking::Kernel, name),
            ("instruction", name) => (Asking::Instruction, name),
            _ => (Asking::Work, place),
        };
        self.dispatches_called(unquoted(name), asking)
    }

    fn dispatches_called(&self, name: &str, asking: Asking) -> Result<Dispatches> {
        match self.inspector.resolve(name, asking)? {
            // A glob of kernels may happen to match a node that does nothing.
            Found::Nodes(nodes) if asking == Asking::Work => self
                .of_nodes(name, nodes)
                .or_else(|idle| self.dispatches_called(name, Asking::Kernel).map_err(|_| idle)),
            Found::Nodes(nodes) => self.of_nodes(name, nodes),
            Found::Instruction(id) => self.of_instruction(id),
            Found::Dispatches(dispatches) => Ok(dispatches.into_iter().collect()),
            _ => Err(self.inspector.unresolved(name, asking)),
        }
    }

    fn of_nodes(&self, query: &str, nodes: Vec<EntityId>) -> Result<Dispatches> {
        let mut found = Dispatches::new();
        let mut idle = Vec::new();
        for id in nodes {
            let node = self.inspector.node(id)?;
            for &instruction in &node.instructions {
                self.collect(instruction, &mut found)?;
            }
            idle.push(match node.entity.kind {
                EntityKind::Node => format!("the fate of {} is `{}`", node.symbol, node.entity.fate_name()),
                kind => format!("{} is an {}, not a node", node.symbol, kind.name()),
            });
        }
        let reason = idle.first().map_or("", String::as_str);
        unless_empty(found, || format!("no dispatch does the work of `{query}`: {reason}"))
    }

    fn of_instruction(&self, id: InstructionId) -> Result<Dispatches> {
        let row = self.inspector.row(id)?;
        let mut found = Dispatches::new();
        self.collect(row.id, &mut found)?;
        unless_empty(found, || format!("{} is a {}, which launches no kernel", row.label, row.instruction.op))
    }

    /// Adds the dispatch that an instruction is, or is a line of. For a branch or a loop that is the
    /// first of each of its modules.
    fn collect(&self, id: InstructionId, found: &mut Dispatches) -> Result<bool> {
        let (program, id) = (self.inspector.program(), self.inspector.outermost(id)?);
        let instruction = program.get(id)?;
        if instruction.launch.is_some() {
            found.insert(id);
            return Ok(true);
        }
        let mut any = false;
        // The runtime has checked that modules nest without cycles, and not deeply.
        for module in instruction.submodules {
            for inner in program.get(module)?.instructions {
                if self.collect(InstructionId(inner), found)? {
                    any = true;
                    break;
                }
            }
        }
        Ok(any)
    }
}

fn unless_empty(found: Dispatches, reason: impl FnOnce() -> String) -> Result<Dispatches> {
    if found.is_empty() { Err(Error::NoMatch(reason())) } else { Ok(found) }
}
