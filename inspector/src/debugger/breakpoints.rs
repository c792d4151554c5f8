//! Breakpoints, and the dispatches that a node, kernel or instruction comes to.

use super::{
    Debugger,
    commands::{first_word, number, unquoted},
};
use crate::{
    Error, Result,
    text::{counted, safe},
};
use mxray_format::{EntityKind, InstructionId, KernelId};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
};
use wildmatch::WildMatch;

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
        let names_a_node =
            |name| self.inspector.program().entities_named(name).is_ok_and(|found| !found.is_empty());
        let whole = unquoted(place);
        match first_word(place) {
            _ if names_a_node(whole) => self.of_nodes(whole),
            ("node", name) if !name.is_empty() => self.of_nodes(unquoted(name)),
            ("kernel", name) if !name.is_empty() => self.of_kernels(unquoted(name)),
            ("instruction", label) if !label.is_empty() => self.of_instruction(label),
            _ if whole.strip_prefix('@').unwrap_or(whole).parse::<u64>().is_ok() => {
                self.of_instruction(whole)
            }
            _ => self.of_nodes(whole).or_else(|no_node| self.of_kernels(whole).map_err(|_| no_node)),
        }
    }

    fn of_nodes(&self, query: &str) -> Result<Dispatches> {
        let mut found = Dispatches::new();
        let mut idle = Vec::new();
        for id in self.inspector.find_nodes(query)? {
            let node = self.inspector.node(id)?;
            for &instruction in &node.instructions {
                self.collect(instruction, &mut found)?;
            }
            idle.push(match node.entity.kind {
                EntityKind::Node => format!("the fate of {} is `{}`", node.symbol, node.entity.fate.name()),
                kind => format!("{} is an {}, not a node", node.symbol, kind.name()),
            });
        }
        let reason = idle.first().map_or("", String::as_str);
        unless_empty(found, || format!("no dispatch does the work of `{query}`: {reason}"))
    }

    fn of_kernels(&self, glob: &str) -> Result<Dispatches> {
        let (program, pattern) = (self.inspector.program(), WildMatch::new(glob));
        let mut found = Dispatches::new();
        for kernel in (0..program.kernel_count()).map(KernelId) {
            if pattern.matches(&program.kernel(kernel)?.symbol) {
                found.extend(self.inspector.dispatches(kernel)?);
            }
        }
        unless_empty(found, || format!("no kernel matches `{glob}`"))
    }

    fn of_instruction(&self, label: &str) -> Result<Dispatches> {
        let row = self.inspector.instruction(self.inspector.find_instruction(label)?)?;
        let mut found = Dispatches::new();
        self.collect(row.id, &mut found)?;
        unless_empty(found, || format!("{} is a {}, which launches no kernel", row.label, row.instruction.op))
    }

    /// Adds the dispatch that an instruction is, or is a line of. For a branch or a loop that is the
    /// first of each of its modules.
    fn collect(&self, id: InstructionId, found: &mut Dispatches) -> Result<bool> {
        let (program, id) = (self.inspector.program(), self.inspector.outermost(id)?);
        let instruction = program.instruction(id)?;
        if instruction.launch.is_some() {
            found.insert(id);
            return Ok(true);
        }
        let mut any = false;
        // The runtime has checked that modules nest without cycles, and not deeply.
        for module in instruction.submodules {
            for inner in program.module(module)?.instructions {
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
