//! The instructions that a log points at, likeliest first.
//!
//! Each kind of evidence gives candidates of its own. Those of the others then narrow them.

mod buffers;
mod evaluation;
mod inquiry;
mod kernels;
mod launches;
mod limits;
mod process;
mod waves;

pub(crate) use waves::Halt;

use super::{Inspector, profile::join::Join};
use crate::{
    Error, Result,
    evidence::{Incident, Log},
};
use indexmap::{IndexMap, IndexSet};
use inquiry::Inquiry;
use mxray_format::model::InstructionId;

/// So many reasons are given why evidence leads nowhere.
const MOST_DEAD_ENDS: usize = 8;

/// What a log says of a program.
#[derive(Clone, Debug, Default)]
pub struct Diagnosis {
    /// Never none.
    pub(crate) suspects: Vec<Suspect>,
    pub(crate) faults: Vec<ExplainedFault>,
    /// The settings with which another run would tell more.
    pub(crate) advice: IndexSet<&'static str>,
    notes: IndexSet<String>,
}

impl Diagnosis {
    /// The suspected instructions, likeliest first.
    pub fn instructions(&self) -> impl Iterator<Item = InstructionId> {
        self.suspects.iter().map(|suspect| suspect.id)
    }

    /// Doubts about how the log fits the program.
    pub fn notes(&self) -> impl Iterator<Item = &str> {
        self.notes.iter().map(String::as_str)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Suspect {
    pub id: InstructionId,
    pub finding: Finding,
    /// What speaks against it, the strongest first.
    pub evidence: IndexSet<String>,
    /// Whether the evidence fits no other instruction as well.
    pub is_certain: bool,
    /// Where its waves are, those with a cause first and then the commonest.
    pub halts: Vec<Halt>,
    /// The position of its argument that the fault's address is nearest to.
    pub argument: Option<usize>,
    /// The process that it was first suspected in, if the log names it.
    pub writer: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    MemoryFault,
    Exception,
    Unfinished,
    Running,
    Nan,
    Infinity,
    NearFault,
    Launched,
}

impl Finding {
    pub fn name(self) -> &'static str {
        match self {
            Self::MemoryFault => "memory_fault",
            Self::Exception => "exception",
            Self::Unfinished => "unfinished",
            Self::Running => "running",
            Self::Nan => "nan",
            Self::Infinity => "infinity",
            Self::NearFault => "near_fault",
            Self::Launched => "launched",
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct ExplainedFault {
    pub writer: String,
    pub reason: String,
    pub address: Option<u64>,
    /// Where that address lies, in words.
    pub place: Option<String>,
}

impl Suspect {
    fn new(id: InstructionId, finding: Finding, evidence: impl Into<String>, is_certain: bool) -> Self {
        let evidence = IndexSet::from([evidence.into()]);
        Self { id, finding, evidence, is_certain, halts: Vec::new(), argument: None, writer: String::new() }
    }

    /// The place where most of its waves stopped, of those that are known.
    pub fn offset(&self) -> Option<u64> {
        self.halts.iter().find_map(|halt| halt.offset)
    }
}

/// Each instruction once, where it first comes, with all that is said of it.
fn merged(suspects: impl IntoIterator<Item = Suspect>) -> Vec<Suspect> {
    let mut by_id = IndexMap::<InstructionId, Suspect>::new();
    for suspect in suspects {
        let Some(first) = by_id.get_mut(&suspect.id) else {
            by_id.insert(suspect.id, suspect);
            continue;
        };
        first.evidence.extend(suspect.evidence);
        first.halts.extend(suspect.halts);
        first.argument = first.argument.or(suspect.argument);
    }
    by_id.values_mut().for_each(|suspect| waves::count_by_place(&mut suspect.halts));
    by_id.into_values().collect()
}

impl Inspector {
    /// The instructions that a log points at. If there are none, [`Error::NoMatch`] says why.
    pub fn diagnose(&self, log: &Log) -> Result<Diagnosis> {
        let mut inquiry = Inquiry::new(self, Join::new(self)?);
        let mut incidents: Vec<_> = log.incidents.iter().collect();
        incidents.sort_by_key(|incident| !incident.has_crashed());
        let mut suspects = Vec::new();
        for incident in incidents {
            let mut own = inquiry.examine(incident)?;
            own.iter_mut().for_each(|suspect| suspect.writer.clone_from(&incident.writer));
            // The other ranks of a job are killed wherever they are.
            if inquiry.has_seen_crash && !incident.has_crashed() {
                own.retain(|suspect| matches!(suspect.finding, Finding::Nan | Finding::Infinity));
            }
            suspects.extend(own);
        }
        let Inquiry { mut diagnosis, dead_ends, .. } = inquiry;
        diagnosis.suspects = merged(suspects);
        if diagnosis.suspects.is_empty() {
            return Err(Error::NoMatch(explain_no_suspect(&diagnosis, dead_ends)));
        }
        diagnosis.notes.extend(dead_ends.into_iter().take(MOST_DEAD_ENDS));
        Ok(diagnosis)
    }

    /// The same program, as compiled for the GPU whose launch sizes and code fit a log best. No log names its GPU.
    pub fn with_target_of(&self, log: &Log) -> Result<Self> {
        let kernels = || log.incidents.iter().flat_map(Incident::kernels);
        let stops = || log.incidents.iter().flat_map(|incident| &incident.stops);
        self.with_best_target(false, |inspector| {
            Ok((Join::new(inspector)?.count_fitting(kernels()), waves::agreement(inspector, stops())?))
        })
    }
}

fn explain_no_suspect(diagnosis: &Diagnosis, dead_ends: IndexSet<String>) -> String {
    let fault = |fault: &ExplainedFault| {
        let address = fault.address.map(|address| format!(" at {address:#x}")).unwrap_or_default();
        let place = fault.place.as_ref().map(|place| format!(", {place}")).unwrap_or_default();
        format!("the log has a fault{address} ({}){place}", fault.reason)
    };
    let mut lines: Vec<_> = dead_ends.into_iter().take(MOST_DEAD_ENDS).collect();
    lines.extend(diagnosis.faults.iter().take(MOST_DEAD_ENDS).map(fault));
    if lines.is_empty() {
        return "the log has no evidence: no fault, and nothing from the debug agent, ROCgdb, AMD_LOG_LEVEL=3 or \
                MIGRAPHX_TRACE_EVAL"
            .into();
    }
    lines.extend(diagnosis.advice.iter().map(|advice| advice.to_string()));
    lines.join("\n")
}
