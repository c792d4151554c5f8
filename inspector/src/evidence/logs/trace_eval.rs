//! What MIGraphX prints under `MIGRAPHX_TRACE_EVAL`.

use super::records::{Evaluation, Flaw};
use super::{Outcome, scan};
use crate::evidence::records::{Kernel, Launch};
use mxray_format::migraphx::Call;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Reader {
    evaluation: Evaluation,
    /// The instructions that have begun and not ended: a branch's run inside their parent. `None` is unreadable.
    open: Vec<Option<usize>>,
    /// The instruction that an output would be of.
    latest: Option<usize>,
    shows_output: bool,
    /// How many kernels have begun.
    kernels: usize,
    flawed: FxHashSet<(u32, Flaw)>,
}

impl Reader {
    pub fn read(&mut self, line: &str) -> Outcome {
        if let Some(instruction) = scan::after(line, "Run instruction: ") {
            return Some(self.begin(instruction).ok_or("names no instruction"));
        }
        if self.evaluation.process.is_empty() && self.open.is_empty() {
            return None;
        }
        if scan::after(line, "Time: ").is_some_and(is_two_times) {
            (self.latest, self.evaluation.has_times) = (self.open.pop().flatten(), true);
            return Some(Ok(()));
        }
        // Level 3 and old releases give only the values, and the oldest misspell the word. If an earlier kernel had
        // none, they are the application's.
        let may_be_values = self.evaluation.has_outputs || self.kernels < 2;
        let values = || {
            scan::after(line, "Output: ").or_else(|| scan::after(line, "Ouput: ")).filter(|_| may_be_values)
        };
        self.output(scan::after(line, "Output has ").or_else(values)?);
        Some(Ok(()))
    }

    fn begin(&mut self, instruction: &str) -> Option<()> {
        let process = &mut self.evaluation.process;
        let at = Call::parse(instruction.trim_end()).map(Kernel::from).map(|kernel| {
            self.kernels += usize::from(kernel.size.is_some());
            let (kernel, stream) =
                (process.kernels.number(kernel), process.streams.number(Default::default()));
            process.launches.push(Launch { kernel, stream, ..Launch::default() });
            process.launches.len() - 1
        });
        self.open.push(at);
        (self.latest, self.shows_output) = (at, false);
        at.map(drop)
    }

    fn output(&mut self, values: &str) {
        (self.evaluation.has_outputs, self.shows_output) = (true, true);
        let Some(at) = self.latest else { return };
        let has = |word| values.split([',', ' ']).any(|value| value.trim_start_matches('-') == word);
        for (word, flaw) in [("nan", Flaw::Nan), ("inf", Flaw::Infinity)] {
            if has(word) && self.flawed.insert((self.evaluation.process.launches[at].kernel, flaw)) {
                self.evaluation.flaws.push((at, flaw));
            }
        }
    }

    pub fn finish(mut self) -> Evaluation {
        let count = if self.evaluation.has_times { usize::MAX } else { usize::from(!self.shows_output) };
        self.evaluation.unfinished = self.open.into_iter().rev().take(count).flatten().collect();
        self.evaluation.process.is_ordered = true;
        self.evaluation
    }
}

/// `0.0037ms, 0.0049ms`
fn is_two_times(text: &str) -> bool {
    scan::around(text, "ms, ")
        .is_some_and(|(first, second)| first.parse::<f64>().is_ok() && second.contains("ms"))
}
