//! Weighs against one another the kinds of evidence that one process left.

use super::buffers::Neighbourhood;
use super::inquiry::Inquiry;
use super::limits::{InFlight, Limits};
use super::{ExplainedFault, Finding, Suspect, kernels, merged, waves};
use crate::Result;
use crate::evidence::{Incident, Kernel};
use indexmap::IndexSet;
use std::collections::HashSet;

const SERIALIZE: &str =
    "With AMD_SERIALIZE_KERNEL=3 and AMD_LOG_LEVEL=3, the last launch in the log is the one at fault.";
const TRACE_EVAL: &str = "With MIGRAPHX_TRACE_EVAL=1, the log names each instruction before it runs.";
const AGENT: &str = "With HSA_TOOLS_LIB=librocm-debug-agent.so.2 and HSA_ENABLE_DEBUG=1, the debug agent names the kernel and the machine instruction.";
const POINTERS: &str = "With AMD_LOG_LEVEL=4, the log tells where each launch's buffers are.";
const PRECISE: &str = "With ROCM_DEBUG_AGENT_OPTIONS=--precise-memory, or `set amdgpu precise-memory on` in ROCgdb, waves stop right after the access, on GPUs that can.";
const SHOW_PC: &str =
    "In ROCgdb, `x/i $pc` shows the machine instruction, and `info dispatches` the launch's size.";

impl Inquiry<'_> {
    pub fn examine(&mut self, incident: &Incident) -> Result<Vec<Suspect>> {
        self.has_seen_crash |= incident.has_crashed();
        let (unfinished, flawed) = self.evaluated(&incident.evaluation)?;
        let mut in_flight = self.in_flight(incident)?;
        let near = self.explain_fault(incident, &mut in_flight)?;

        let blamed = incident.fault.as_ref().and_then(|fault| fault.kernel.as_ref());
        let named: Vec<&Kernel> = blamed.into_iter().chain(&incident.dispatches).collect();
        let candidates = kernels::candidates(self.inspector, &mut self.join, &named, &in_flight)?;
        let (of_blamed, of_dispatches) = candidates.split_at(usize::from(blamed.is_some()));
        let sets = vec![
            unfinished.iter().map(|suspect| suspect.id).collect(),
            of_blamed.iter().flatten().copied().collect(),
            of_dispatches.iter().flatten().copied().collect(),
        ];
        let limits = Limits { sets, in_flight: &in_flight };

        let (mut crashed, mut running): (Vec<_>, Vec<_>) = self
            .stopped(&incident.stops, &limits)?
            .into_iter()
            .partition(|it| it.finding != Finding::Running);
        for (at, (kernel, candidates)) in named.iter().zip(&candidates).enumerate() {
            let (list, finding, words) = match blamed.filter(|_| at == 0) {
                Some(_) => (&mut crashed, fault_finding(incident), "HIP names its kernel in the fault"),
                None => (&mut running, Finding::Running, "its kernel was on the GPU"),
            };
            if candidates.is_empty() {
                self.dead_ends.insert(kernels::explain_stranger(&self.join, kernel));
            }
            let ids = IndexSet::<_>::from_iter(limits.narrow(candidates.clone()));
            // Waves tell more of the same launch.
            let known: HashSet<_> = list
                .iter()
                .filter(|it| !it.halts.is_empty() && ids.contains(&it.id))
                .map(|it| it.id)
                .collect();
            let ids = ids.iter().filter(|id| known.is_empty() || known.contains(id));
            list.extend(
                ids.clone().map(|&id| Suspect::new(id, finding, words, ids.clone().nth(1).is_none())),
            );
        }
        // What only ran beside a culprit is no suspect.
        let names_culprit =
            blamed.is_some() || incident.stops.iter().any(|it| !it.cause.is_empty() && !it.is_doubtful);
        if names_culprit {
            running.retain(|other| crashed.iter().any(|suspect| suspect.id == other.id));
        }

        let mut suspects = merged([crashed, unfinished, running].into_iter().flatten());
        let is_placed = !suspects.is_empty() || names_culprit || incident.evaluation.has_times;
        let launched = in_flight.suspects(near.as_ref());
        if is_placed {
            let ids: HashSet<_> = suspects.iter().map(|suspect| suspect.id).collect();
            suspects.extend(launched.into_iter().filter(|it| ids.contains(&it.id)));
        } else {
            suspects = launched;
        }
        self.advise(incident, &merged(suspects.clone()), names_culprit);
        let in_order = if incident.has_crashed() { [suspects, flawed] } else { [flawed, suspects] };
        Ok(merged(in_order.into_iter().flatten()))
    }

    /// Also puts first the launches that were given the memory at the fault.
    fn explain_fault(
        &mut self,
        incident: &Incident,
        in_flight: &mut InFlight,
    ) -> Result<Option<Neighbourhood>> {
        let Some(fault) = &incident.fault else { return Ok(None) };
        let near =
            fault.address.map(|it| Neighbourhood::of(self.inspector, it, &incident.launches, in_flight));
        let near = near.transpose()?;
        if let Some(near) = &near {
            in_flight.launches.sort_by_cached_key(|&id, _| near.remoteness(id));
        }
        self.diagnosis.faults.push(ExplainedFault {
            writer: incident.writer.clone(),
            reason: fault.reason.clone(),
            address: fault.address,
            place: near.as_ref().and_then(|near| near.place.clone()),
        });
        Ok(near)
    }

    fn advise(&mut self, incident: &Incident, suspects: &[Suspect], names_culprit: bool) {
        if self.has_seen_crash && !incident.has_crashed() || suspects.is_empty() && names_culprit {
            return;
        }
        let is_unexplained = suspects.is_empty() && incident.fault.is_some();
        let is_open = is_unexplained || suspects.iter().any(|suspect| !suspect.is_certain);
        let halts = || suspects.iter().flat_map(|suspect| &suspect.halts);
        let has_address = incident.fault.as_ref().is_some_and(|fault| fault.address.is_some());
        let advice = [
            (is_open, SERIALIZE),
            (is_open && self.inspector.is_migraphx() && incident.evaluation.process.is_empty(), TRACE_EVAL),
            (incident.fault.is_some() && incident.stops.is_empty(), AGENT),
            (has_address && incident.launches.pointers.is_empty(), POINTERS),
            (halts().any(|halt| halt.is_memory_fault), PRECISE),
            (halts().next().is_some() && halts().all(waves::Halt::lacks_place), SHOW_PC),
        ];
        self.diagnosis
            .advice
            .extend(advice.into_iter().filter(|(applies, _)| *applies).map(|(_, words)| words));
        if is_unexplained && self.dead_ends.is_empty() {
            self.dead_ends.insert("nothing in the log says which kernel was running".into());
        }
    }
}

fn fault_finding(incident: &Incident) -> Finding {
    let is_memory = |reason: &str| reason.to_ascii_lowercase().contains("memory");
    match &incident.fault {
        Some(fault) if is_memory(&fault.reason) => Finding::MemoryFault,
        _ => Finding::Exception,
    }
}
