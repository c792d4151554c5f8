//! The launches that may still have been running when a log ends.

use super::limits::{InFlight, Latest};
use super::{Finding, Suspect, buffers::Neighbourhood, inquiry::Inquiry, kernels};
use crate::evidence::{Incident, Launches};
use crate::query::profile::join::{Join, Placement, Verdict};
use crate::{Result, text::counted};
use mxray_format::model::InstructionId;
use rustc_hash::FxHashSet;

impl InFlight {
    pub fn suspects(&self, near: Option<&Neighbourhood>) -> Vec<Suspect> {
        let is_certain = self.launches.len() == 1;
        let suspect = |(&id, latest): (&InstructionId, &Latest)| {
            let when = match latest.later {
                0 => "it fits the last launch".into(),
                later => format!("it fits a launch {later} before the last"),
            };
            let Some(handle) = near.and_then(|near| near.handles.get(&id)) else {
                return Suspect::new(id, Finding::Launched, when, is_certain);
            };
            let mut suspect = Suspect::new(id, Finding::NearFault, &handle.words, is_certain);
            suspect.evidence.insert(when);
            Suspect { argument: Some(handle.position), ..suspect }
        };
        self.launches.iter().map(suspect).collect()
    }
}

impl Inquiry<'_> {
    pub(super) fn in_flight(&mut self, incident: &Incident) -> Result<InFlight> {
        let Launches { process, pointers, .. } = &incident.launches;
        let Some(last) = process.launches.last() else { return Ok(InFlight::default()) };
        let join = match &mut self.launch_join {
            Some(join) => join,
            none => none.insert(Join::new(self.inspector)?),
        };
        let mut placement = join.place(process);
        join.place_last_calls(process, &mut placement);
        let Placement { launches: verdicts, .. } = placement;
        let (count, last_name) = (verdicts.len(), kernels::quoted(process.kernels.at(last.kernel)));
        let is_own = |verdict: &Verdict| matches!(verdict, Verdict::At(_) | Verdict::Among(_));
        if join.fits_by_chance() || !verdicts.iter().any(is_own) {
            let launches = counted(count, "launch");
            self.dead_ends
                .insert(format!("the log is of another program: {launches}, the last of {last_name}"));
            return Ok(InFlight::default());
        }

        let is_open = |&at: &usize| !incident.launches.has_finished(at);
        let all_finished = !(0..count).rev().any(|at| is_open(&at));
        let (mut found, mut seen) = (InFlight::default(), FxHashSet::default());
        // A fault is announced by another thread, which may come late.
        for at in (0..count).rev().filter(|at| is_open(at) || all_finished && incident.has_crashed()) {
            let kernel = process.launches[at].kernel;
            if is_own(&verdicts[at]) && seen.insert((verdicts[at], kernel)) {
                for id in join.instructions(verdicts[at]) {
                    found.launches.entry(id).or_insert(Latest { at, later: count - 1 - at });
                    found.by_name.entry(process.kernels.at(kernel).name.clone()).or_default().insert(id);
                }
            }
        }
        let mut asked = FxHashSet::default();
        for pointer in pointers.iter().rev() {
            if asked.insert((verdicts[pointer.launch], pointer.allocation.start)) {
                found
                    .owners
                    .entry(pointer.launch)
                    .or_insert_with(|| join.instructions(verdicts[pointer.launch]));
            }
        }

        let notes = join.notes();
        notes.into_iter().for_each(|note| self.note(note));
        if all_finished && !incident.has_crashed() {
            self.dead_ends
                .insert(format!("the log has no fault, and its {} finished", counted(count, "launch")));
        } else if !is_own(&verdicts[count - 1]) {
            self.dead_ends
                .insert(format!("the last launch, of {last_name}, is not from a run of this program"));
        }
        Ok(found)
    }
}
