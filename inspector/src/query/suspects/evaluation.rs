//! The instruction that MIGraphX never finished, and the first whose output was not finite.

use super::{Finding, Suspect, inquiry::Inquiry, kernels};
use crate::Result;
use crate::evidence::{Evaluation, Flaw, Kernel};
use crate::query::profile::join::{Placement, Verdict};
use crate::text::{counted, some_of};
use mxray_format::migraphx::op;
use mxray_format::model::{Class, InstructionId, Value};
use std::collections::{HashMap, HashSet};

const OUTPUTS: &str = "With MIGRAPHX_TRACE_EVAL=2, the log tells which outputs have a NaN or an infinity.";

/// Some releases put the main module's name before its labels.
fn short(label: &str) -> &str {
    label.strip_prefix("main:").unwrap_or(label)
}

impl Inquiry<'_> {
    /// The suspects that did not finish, and those with flawed outputs.
    pub(super) fn evaluated(&mut self, log: &Evaluation) -> Result<(Vec<Suspect>, Vec<Suspect>)> {
        if log.process.is_empty() {
            return Ok(Default::default());
        }
        let placement = self.join.place(&log.process);
        let slots = self.join.schedule.slots.iter();
        let labels: HashMap<_, _> = slots.map(|slot| (short(&slot.label).to_owned(), slot.id)).collect();
        let candidates = |inquiry: &Self, at| inquiry.evaluated_at(log, at, &placement, &labels);
        if !self.fits(log, &placement, &labels)? {
            return Ok(Default::default());
        }

        let (mut unfinished, mut seen) = (Vec::new(), HashSet::new());
        let words = if log.has_times { "it began and never finished" } else { "it is the last that began" };
        for &at in log.unfinished.iter().filter(|&&at| seen.insert(log.process.launches[at].kernel)) {
            let ids = candidates(self, at)?;
            self.check_label(log, at, &ids)?;
            for &id in &ids {
                let encloses = self.inspector.row(id)?.class == Class::Control && !unfinished.is_empty();
                let words = if encloses { "it runs the instruction that never finished" } else { words };
                unfinished.push(Suspect::new(id, Finding::Unfinished, words, ids.len() == 1));
            }
        }

        // A mask is full of infinities, so those of a constant come last, and the search goes on to a NaN.
        let (mut flawed, mut mask) = (Vec::new(), Vec::new());
        for &(at, flaw) in &log.flaws {
            let ids = candidates(self, at)?;
            if flaw == Flaw::Infinity && !flawed.is_empty() {
                continue;
            }
            let (mut found, mut is_constant) = (Vec::new(), false);
            for &id in &ids {
                let Some((suspect, class)) = self.flawed(id, flaw, ids.len() == 1)? else { continue };
                is_constant = class == Class::Constant;
                found.push(suspect);
            }
            if ids.is_empty() || !found.is_empty() {
                self.check_label(log, at, &ids)?;
            }
            let is_last = flaw == Flaw::Nan && (ids.is_empty() || !found.is_empty());
            match flaw {
                Flaw::Infinity if is_constant && mask.is_empty() => mask = found,
                Flaw::Infinity if is_constant => {}
                _ => flawed.extend(found),
            }
            if is_last {
                break;
            }
        }
        flawed.extend(mask);

        if unfinished.is_empty() && flawed.is_empty() && log.unfinished.is_empty() {
            let outputs = if log.has_outputs { ", and none made a NaN or an infinity" } else { "" };
            let count = counted(log.process.launches.len(), "instruction");
            self.dead_ends.insert(format!("MIGraphX finished all of the log's {count}{outputs}"));
            self.diagnosis.advice.extend((!log.has_outputs).then_some(OUTPUTS));
        }
        Ok((unfinished, flawed))
    }

    /// Whether most of the log's kernels, or without any its other instructions, are the program's.
    fn fits(
        &mut self,
        log: &Evaluation,
        placement: &Placement,
        labels: &HashMap<String, InstructionId>,
    ) -> Result<bool> {
        let has_kernels = log.process.kernels.iter().any(|kernel| kernel.size.is_some());
        let (mut seen, mut all, mut strangers) = (HashSet::new(), 0, Vec::new());
        for (at, launch) in log.process.launches.iter().enumerate() {
            let kernel = log.process.kernels.at(launch.kernel);
            if seen.insert(launch.kernel) && (kernel.size.is_some() || !has_kernels) {
                all += 1;
                strangers.extend(self.evaluated_at(log, at, placement, labels)?.is_empty().then_some(kernel));
            }
        }
        let Some(first) = strangers.first() else { return Ok(true) };
        let (label, name) = (first.label.as_deref().unwrap_or_default(), kernels::quoted(first));
        let misfit = format!(
            "this file lacks {} of the {all} that MIGraphX ran, such as {label} {name}",
            strangers.len()
        );
        if 2 * strangers.len() >= all {
            self.dead_ends.insert(format!("the log is of another program: {misfit}"));
            return Ok(false);
        }
        self.note(format!("{misfit}: is the log of another build?"));
        Ok(true)
    }

    /// By its label if the rest agrees with that, or else by its place in the run.
    fn evaluated_at(
        &self,
        log: &Evaluation,
        at: usize,
        placement: &Placement,
        labels: &HashMap<String, InstructionId>,
    ) -> Result<Vec<InstructionId>> {
        let number = log.process.launches[at].kernel;
        let (Kernel { name, size, label, .. }, verdict) =
            (log.process.kernels.at(number), placement.kernels[number as usize]);
        let labelled = label.as_deref().and_then(|label| labels.get(short(label))).copied();
        if verdict == Verdict::Foreign {
            // A line that is cut short has lost its sizes, and perhaps part of its name.
            let Some(row) =
                labelled.filter(|_| size.is_none()).map(|id| self.inspector.row(id)).transpose()?
            else {
                return Ok(Vec::new());
            };
            let agrees = row.title().starts_with(name) || row.instruction.op.starts_with(name);
            return Ok(Vec::from_iter(agrees.then_some(row.id)));
        }
        let (alike, in_order) =
            (self.join.instructions(verdict), self.join.instructions(placement.launches[at]));
        // Old releases number differently, so the order has the last word.
        let open = if in_order.is_empty() || alike.len() == 1 { alike } else { in_order };
        Ok(labelled.filter(|id| open.contains(id)).map_or(open, |id| vec![id]))
    }

    fn check_label(&mut self, log: &Evaluation, at: usize, ids: &[InstructionId]) -> Result<()> {
        let kernel = log.process.kernels.at(log.process.launches[at].kernel);
        let (label, name) = (kernel.label.as_deref().unwrap_or_default(), kernels::quoted(kernel));
        let Some(&first) = ids.first() else {
            self.dead_ends.insert(format!("the log points at {label} {name}, which is not in this program"));
            return Ok(());
        };
        if short(&self.inspector.row(first)?.label) != short(label) {
            self.note(format!(
                "the log's {label} {name} has another label in this file: is it of another build?"
            ));
        }
        Ok(())
    }

    /// The maker of a flawed output, with its class; `None` if that is memory that nothing has written yet.
    fn flawed(&self, shown: InstructionId, flaw: Flaw, is_certain: bool) -> Result<Option<(Suspect, Class)>> {
        let row = self
            .inspector
            .row(self.inspector.source(Value { instruction: shown, result: 0 })?.instruction)?;
        if matches!(row.class, Class::Buffer | Class::Other) || op::is_output_parameter(&row.instruction) {
            return Ok(None);
        }
        let (finding, what) = match flaw {
            Flaw::Nan => (Finding::Nan, "a NaN"),
            Flaw::Infinity => (Finding::Infinity, "an infinity"),
        };
        let words = match row.class {
            Class::Constant => format!("this constant has {what}"),
            Class::Parameter => format!("this input has {what}"),
            _ => format!("its output is the first with {what}"),
        };
        let mut suspect = Suspect::new(row.id, finding, words, is_certain);
        let inputs = self.inspector.inputs(row.id)?.into_iter().map(|id| self.inspector.row(id));
        let unseen: Vec<_> = inputs
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .filter(|it| it.class == Class::Parameter)
            .collect();
        if !unseen.is_empty() {
            let names = some_of(unseen.iter().map(|input| format!("`{}`", input.label)), 4);
            suspect.evidence.insert(format!("it reads {names}, and the log does not show inputs"));
        }
        Ok(Some((suspect, row.class)))
    }
}
