//! The one program in a text that may print it twice, in part, or beside others.

use super::line::Line;
use super::scan::{Block, MAIN, Run, Step};
use crate::migraphx::labels::numbered;
use std::collections::HashMap;

/// Runs that do not contradict each other.
#[derive(Default)]
struct Print<'a> {
    modules: Vec<Merged<'a>>,
    by_name: HashMap<&'a str, usize>,
}

/// A module from all the runs that have a part of it.
struct Merged<'a> {
    /// The first of them.
    run: Run<'a>,
    /// Each line with its place: twice the number in its label, and for a parameter that of a neighbour.
    lines: Vec<(i128, Line<'a>)>,
    by_label: HashMap<&'a str, usize>,
}

/// Of several programs it takes one with times, else the last that is whole, else the longest.
pub fn program<'a>(blocks: Vec<Block<'a>>, notices: &mut Vec<String>) -> Option<Step<'a>> {
    let mut prints: Vec<Print> = Vec::new();
    for block in blocks {
        let Block::Run(run) = block else { continue };
        if prints.last().is_none_or(|print| print.contradicts(&run)) {
            prints.push(Print::default());
        }
        prints.last_mut()?.add(run);
    }
    let count = prints.len();
    let merit = |step: &Step| {
        let length: usize = step.runs.iter().map(|run| run.lines.len()).sum();
        let is_whole = step.runs.iter().any(|run| run.module() == MAIN && is_whole(run));
        (is_whole, step.runs.iter().any(|run| run.is_timed), if is_whole { 0 } else { length })
    };
    let chosen = prints.into_iter().map(Print::finish).max_by_key(merit)?;
    if count > 1 {
        let start = chosen.runs[0].start;
        notices.push(format!("the text has {count} different programs; this is the one from line {start}"));
    }
    Some(chosen)
}

/// Whether it starts at the start and, if its release prints `@return`, reaches that.
fn is_whole(run: &Run) -> bool {
    let first = run.lines.iter().enumerate().find_map(|(at, line)| Some((at, numbered(line.label)?.1)));
    first.is_some_and(|(at, number)| number <= at as u64)
        && (run.returns() || !run.is_headed && run.lines.len() > 2)
}

impl<'a> Print<'a> {
    fn contradicts(&self, run: &Run) -> bool {
        let Some(module) = self.by_name.get(run.module()).map(|&at| &self.modules[at]) else { return false };
        run.lines
            .iter()
            .any(|line| module.by_label.get(line.label).is_some_and(|&at| module.lines[at].1 != *line))
    }

    fn add(&mut self, mut run: Run<'a>) {
        let lines = std::mem::take(&mut run.lines);
        let at = *self.by_name.entry(run.module()).or_insert(self.modules.len());
        if at == self.modules.len() {
            self.modules.push(Merged { run: run.clone(), lines: Vec::new(), by_label: HashMap::new() });
        }
        let module = &mut self.modules[at];
        module.run.is_timed |= run.is_timed;
        let place = |line: &Line| numbered(line.label).map(|(_, number)| 2 * i128::from(number));
        let mut last = lines.iter().find_map(place).map_or(-1, |first| first - 1);
        for line in lines {
            let own = place(&line).unwrap_or(last);
            last = own | 1;
            if *module.by_label.entry(line.label).or_insert(module.lines.len()) == module.lines.len() {
                module.lines.push((own, line));
            }
        }
    }

    fn finish(self) -> Step<'a> {
        let ordered = |Merged { mut run, mut lines, .. }: Merged<'a>| {
            lines.sort_by_key(|&(place, _)| place);
            run.lines = lines.into_iter().map(|(_, line)| line).collect();
            run
        };
        let mut runs: Vec<_> = self.modules.into_iter().map(ordered).collect();
        // A paste that starts in a submodule may go on to the start of the second print.
        runs.sort_by_key(|run| run.module() != MAIN);
        Step { pass: None, runs, is_whole: true }
    }
}
