//! Follows each instruction through the prints of a program, as made, given other operands, and retired.

use super::align::align;
use super::line::Line;
use super::scan::{MAIN, Run, Step};
use crate::model::{InstructionId, Life, PastInput, Rewrite, RewriteId, Value};
use std::collections::{HashMap, HashSet};

/// A log shows only all that a pass did.
const RULE: &str = "as printed";

/// Instructions and modules are numbered as they first appear.
#[derive(Default)]
pub struct History<'a> {
    pub entries: Vec<Entry<'a>>,
    pub modules: Vec<Track<'a>>,
    pub passes: Vec<String>,
    pub rewrites: Vec<Rewrite>,
    by_name: HashMap<&'a str, usize>,
    /// The modules that have been printed since the whole program was.
    filled: HashSet<usize>,
    /// Those of them whose values another one uses.
    lenders: HashSet<usize>,
    prints: usize,
    change: Rewrite,
    has_changed: bool,
}

pub struct Entry<'a> {
    /// As it was last printed.
    pub line: Line<'a>,
    pub module: usize,
    pub inputs: Vec<Value>,
    pub submodules: Vec<usize>,
    pub life: Life,
    /// The next of all instructions that its module ever had, in an order that fits every print.
    next: Option<usize>,
}

#[derive(Default)]
pub struct Track<'a> {
    pub name: &'a str,
    pub living: Vec<usize>,
    /// How many modules had been printed when it last was, itself included.
    pub printed_at: usize,
    first: Option<usize>,
}

type Scope<'a> = HashMap<&'a str, usize>;

impl<'a> History<'a> {
    pub fn of(steps: &[Step<'a>]) -> Self {
        let mut history = Self::default();
        let names = || steps.iter().flat_map(|step| &step.runs).map(Run::module);
        history.module(names().find(|&name| name == MAIN).or(names().next()).unwrap_or(MAIN));
        steps.iter().for_each(|step| history.apply(step));
        for track in &history.modules {
            let mut next = track.first;
            for rank in 0.. {
                let Some(at) = next else { break };
                history.entries[at].life.rank = rank;
                next = history.entries[at].next;
            }
        }
        history
    }

    fn module(&mut self, name: &'a str) -> usize {
        *self.by_name.entry(name).or_insert_with(|| {
            self.modules.push(Track { name, ..Track::default() });
            self.modules.len() - 1
        })
    }

    fn now(&self) -> RewriteId {
        RewriteId::at(self.rewrites.len())
    }

    fn apply(&mut self, step: &Step<'a>) {
        let mut unprinted = HashSet::new();
        if step.is_whole {
            (unprinted, self.lenders) = (std::mem::take(&mut self.filled), HashSet::new());
        }
        let mut outer = Scope::new();
        for run in &step.runs {
            let module = self.module(run.module());
            // A module that is printed alone has `?` for the values of others, and its own change their labels
            // unseen by those that use them. The next print of the whole program has such a change.
            let is_entangled = || {
                self.lenders.contains(&module)
                    || run.lines.iter().flat_map(Line::inputs).any(|name| name == "?")
            };
            if step.is_whole || self.modules[module].living.is_empty() || !is_entangled() {
                unprinted.remove(&module);
                self.reprint(module, &run.lines, &mut outer);
            }
        }
        for module in unprinted {
            std::mem::take(&mut self.modules[module].living).into_iter().for_each(|at| self.retire(at));
        }
        let (mut change, Some(pass)) = (std::mem::take(&mut self.change), step.pass) else { return };
        if self.rewrites.is_empty() {
            change.made.clear();
        }
        if std::mem::take(&mut self.has_changed) {
            change.took.sort();
            self.rewrites.push(Rewrite { pass: self.passes.len() as u32, rule: RULE.into(), ..change });
        }
        self.passes.push(pass.into());
    }

    fn reprint(&mut self, module: usize, lines: &[Line<'a>], outer: &mut Scope<'a>) {
        let lines = with_stand_ins(lines, outer);
        let before = std::mem::take(&mut self.modules[module].living);
        let essence = |line: &Line<'a>| (Line { label: "", inputs: "", ..*line }, line.inputs().count());
        let partners = align(
            &before.iter().map(|&at| essence(&self.entries[at].line)).collect::<Vec<_>>(),
            &lines.iter().map(essence).collect::<Vec<_>>(),
        );
        let (mut own, mut living, mut is_kept) = (Scope::new(), Vec::new(), vec![false; before.len()]);
        for (line, partner) in lines.into_iter().zip(partners) {
            let sources = line.inputs().filter_map(|name| own.get(name).or(outer.get(name)));
            let inputs: Vec<_> =
                sources.map(|&at| Value { instruction: InstructionId::at(at), result: 0 }).collect();
            let homes = inputs.iter().map(|input| self.entries[input.instruction.index()].module);
            self.lenders.extend(homes.filter(|&home| home != module));
            let at = match partner {
                Some(position) => {
                    is_kept[position] = true;
                    self.keep(before[position], line, inputs)
                }
                None => self.make(module, living.last().copied(), line, inputs),
            };
            own.insert(line.label, at);
            living.push(at);
        }
        before.into_iter().zip(is_kept).filter(|(_, is_kept)| !is_kept).for_each(|(at, _)| self.retire(at));
        // In old releases a submodule's parameter may have the name of an outer value, which others still mean.
        own.into_iter().for_each(|(label, at)| _ = outer.entry(label).or_insert(at));
        self.prints += 1;
        self.filled.insert(module);
        (self.modules[module].living, self.modules[module].printed_at) = (living, self.prints);
    }

    fn keep(&mut self, at: usize, line: Line<'a>, inputs: Vec<Value>) -> usize {
        let (ended_by, entry) = (self.now(), &mut self.entries[at]);
        for ((&value, new), slot) in entry.inputs.iter().zip(&inputs).zip(0..) {
            if value != *new {
                entry.life.past_inputs.push(PastInput { slot, value, ended_by });
                self.has_changed = true;
            }
        }
        (entry.line, entry.inputs) = (line, inputs);
        at
    }

    fn make(&mut self, module: usize, after: Option<usize>, line: Line<'a>, inputs: Vec<Value>) -> usize {
        let at = self.entries.len();
        let next = match after {
            Some(previous) => self.entries[previous].next.replace(at),
            None => self.modules[module].first.replace(at),
        };
        let submodules = line.modules().map(|name| self.module(name)).collect();
        let life = Life { made_by: self.now(), ..Life::default() };
        self.entries.push(Entry { line, module, inputs, submodules, life, next });
        self.change.made.push(InstructionId::at(at));
        self.has_changed = true;
        at
    }

    fn retire(&mut self, at: usize) {
        self.entries[at].life.ended_by = Some(self.now());
        self.change.took.push(InstructionId::at(at));
        self.has_changed = true;
    }
}

/// The lines, after one for each value that they use and that nothing before them defines.
fn with_stand_ins<'a>(lines: &[Line<'a>], outer: &Scope<'a>) -> Vec<Line<'a>> {
    let (mut known, mut all) = (HashSet::new(), Vec::new());
    for line in lines {
        all.extend(
            line.inputs().filter(|name| !outer.contains_key(name) && known.insert(*name)).map(Line::absent),
        );
        known.insert(line.label);
    }
    all.extend(lines);
    all
}
