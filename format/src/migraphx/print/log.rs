//! The steps of a `MIGRAPHX_TRACE_COMPILE` log.
//!
//! A pass prints each module that it has been through, without a heading, and then the whole program, with
//! headings. A pass that another one runs prints only its module.

use super::scan::{Block, Run, Step};
use std::collections::HashSet;

/// The name of a program that is printed before any pass.
const IMPORT: &str = "import";
/// The name of one that is printed after the last.
const FINISHED: &str = "finished";

pub fn steps<'a>(blocks: Vec<Block<'a>>, notices: &mut Vec<String>) -> Vec<Step<'a>> {
    let mut log = Log::default();
    for block in blocks {
        match block {
            Block::Pass(name) => log.announced = Some(name),
            Block::Run(run) => log.add(run),
        }
    }
    let Log { mut steps, announced, .. } = log;
    let is_cut = |[before, last]: &[Step; 2]| {
        before.runs.iter().all(Run::returns) && !last.runs.iter().all(Run::returns)
    };
    if steps.last_chunk().is_some_and(is_cut) {
        let pass = steps.pop().and_then(|step| step.pass).unwrap_or(IMPORT);
        notices.push(format!("the log is cut short in its print after {pass}, so that is left out"));
    } else if let Some(pass) = announced {
        notices.push(format!("the log ends in the pass {pass}, which printed no result"));
    }
    if let [_, .., last] = &mut steps[..]
        && last.pass == Some(IMPORT)
    {
        last.pass = Some(FINISHED);
    }
    let imports = steps.iter().filter(|step| step.pass == Some(IMPORT)).count();
    if imports > 1 {
        notices
            .push(format!("the log has {imports} compilations in a row; each starts with a pass `{IMPORT}`"));
    }
    steps
}

#[derive(Default)]
struct Log<'a> {
    steps: Vec<Step<'a>>,
    /// The pass whose print is still to come.
    announced: Option<&'a str>,
    /// The modules of the last step.
    printed: HashSet<&'a str>,
}

impl<'a> Log<'a> {
    fn add(&mut self, run: Run<'a>) {
        let (pass, is_new_module) = (self.announced.take(), !self.printed.contains(run.module()));
        match (self.steps.last_mut(), pass) {
            // The whole program says all that the pass's modules did.
            (Some(last), Some(_)) if last.pass == pass && !last.is_whole && run.is_headed => {
                self.steps.pop();
                self.start(pass, run);
            }
            (Some(last), Some(_)) if last.pass == pass && !last.is_whole && is_new_module => self.extend(run),
            (Some(last), None) if run.is_headed && last.is_whole && is_new_module => self.extend(run),
            // The print of a pass that ran others, which the whole program follows, or a tool's own tracing.
            (Some(_), None) if !run.is_headed => {}
            // A driver prints its result once more, and `perf` twice.
            (Some(last), None) if last.pass == Some(IMPORT) => {
                self.steps.pop();
                self.start(None, run);
            }
            _ => self.start(pass, run),
        }
    }

    fn start(&mut self, pass: Option<&'a str>, run: Run<'a>) {
        self.steps.push(Step { pass: pass.or(Some(IMPORT)), runs: Vec::new(), is_whole: run.is_headed });
        self.printed = HashSet::new();
        self.extend(run);
    }

    fn extend(&mut self, run: Run<'a>) {
        self.printed.insert(run.module());
        self.steps.last_mut().into_iter().zip([run]).for_each(|(step, run)| step.runs.push(run));
    }
}
