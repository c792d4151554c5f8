//! The one query layer. Each file adds the methods of one topic to [`Inspector`].
//!
//! A query decodes only the records that its answer needs. The few that must read a whole table say
//! so; those that build an index from it do that once.

mod absence;
mod assembly;
mod compared;
mod constants;
mod cost;
mod diff;
mod edges;
mod extract;
mod file;
mod filter;
mod finite;
mod fleet;
mod flow;
mod gist;
mod instruction;
mod kernel;
mod links;
mod locator;
mod names;
mod node;
mod outline;
mod particulars;
mod passes;
mod profile;
mod records;
mod scope;
mod scratch;
mod size;
mod statistics;
mod story;
mod suspects;
mod waste;

pub use assembly::{Assembly, MachineRow, Purpose};
pub(crate) use compared::{Deviation, ErrorKind};
pub use diff::{Category, Change};
pub(crate) use diff::{Repeat, repeats, tally};
pub use extract::Extracted;
pub use file::FileInfo;
pub(crate) use filter::{Filter, Matches};
pub use finite::{NonFiniteWeight, WeightScan};
pub use fleet::{Family, Fleet, Member};
pub(crate) use gist::Gist;
pub use instruction::{NamedRow, Symbol};
pub use kernel::{KernelArgument, KernelCode};
pub use names::Address;
pub(crate) use names::{Asking, Found};
pub use node::{Frame, NodeRow, SourceLocation};
pub use outline::CutOutline;
pub(crate) use particulars::Particulars;
pub(crate) use passes::{Edit, Stage};
pub(crate) use profile::{Activity, Counters, Layers, Samples, Span, Spot, Values};
pub use profile::{Analysis, Profile, Slowdown, Unplaced};
pub(crate) use records::origins_for;
pub use scope::{Child, Scope, ScopeTree};
pub(crate) use scratch::Tenant;
pub use size::{Part, Size};
pub use statistics::Statistics;
pub use story::{Account, Holding, Step};
pub use suspects::Diagnosis;
pub(crate) use suspects::{Finding, Halt, Suspect};
pub use waste::{Cause, Waste};

pub use crate::evidence::{Log, Timing, Trace};

// The first release's paths.
#[allow(clippy::disallowed_types)]
pub use crate::compat::{Argument, InstructionRow, Story, TensorRow};

use crate::{Error, Result};
use mxray_format::{
    Program, Wording,
    code::Catalog,
    model::{BlobId, InstructionId, KernelId},
};
use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

/// Answers questions about a program, as compiled for one of its targets.
///
/// Cloning one is cheap, and clones share their indexes, also between threads.
#[derive(Clone)]
pub struct Inspector {
    program: Program,
    target: String,
    wording: Wording,
    analysis: Option<Arc<Analysis>>,
    compared: Option<Arc<compared::Compared>>,
    indexes: Arc<Indexes>,
}

/// What is worked out on first use, and kept.
#[derive(Default)]
struct Indexes {
    catalogs: PerTarget<BlobId, Arc<Catalog>>,
    code: PerKernel<Option<Arc<KernelCode>>>,
    disassemblies: PerKernel<Arc<[MachineRow]>>,
    line_ranges: PerKernel<Option<Arc<assembly::LineRanges>>>,
    links: OnceLock<links::Links>,
    records: records::Records,
    shortcuts: flow::Shortcuts,
}

/// What is worked out once for each kernel and target, however many dispatches ask.
type PerKernel<T> = PerTarget<KernelId, T>;

struct PerTarget<I, T>(Mutex<HashMap<(I, String), T>>);

impl<I, T> Default for PerTarget<I, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<I: Eq + Hash, T: Clone> PerTarget<I, T> {
    fn get(&self, id: I, target: &str, make: impl FnOnce() -> Result<T>) -> Result<T> {
        let key = (id, target.to_owned());
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = known().get(&key) {
            return Ok(value.clone());
        }
        // Made outside the lock, so that a slow kernel does not hold up another thread.
        let value = make()?;
        known().insert(key, value.clone());
        Ok(value)
    }
}

impl Inspector {
    /// Inspects a program's first GPU target or, if it has none, its first target.
    pub fn new(program: Program) -> Self {
        let targets = &program.facts().targets;
        let gpu = targets.iter().find(|target| target.starts_with("gfx"));
        let target = gpu.or(targets.first()).cloned().unwrap_or_default();
        Self {
            program,
            target,
            wording: Wording::default(),
            analysis: None,
            compared: None,
            indexes: Arc::default(),
        }
    }

    /// The same, with messages that name settings as the caller's users give them.
    pub fn with_wording(self, wording: Wording) -> Self {
        Self { wording, ..self }
    }

    /// The same, with what a trace says of the program, for the interface to show.
    pub fn with_analysis(self, analysis: Analysis) -> Self {
        Self { analysis: Some(Arc::new(analysis)), ..self }
    }

    #[cfg(feature = "terminal")]
    pub(crate) fn analysis(&self) -> Option<&Analysis> {
        self.analysis.as_deref()
    }

    pub(crate) fn wording(&self) -> Wording {
        self.wording
    }

    /// Another state of the program, for the same target and user.
    fn of_snapshot(&self, program: Program) -> Self {
        Self { program, analysis: None, compared: None, indexes: Arc::default(), ..self.clone() }
    }

    /// The same program, as compiled for another of its targets.
    pub fn with_target(&self, target: &str) -> Result<Self> {
        let targets = &self.program.facts().targets;
        // Features make no difference: `gfx942` and `gfx942:xnack-` find each other.
        let parsed = mxray_llvm::Target::parse(target);
        let processor = parsed.as_ref().map_or(target, mxray_llvm::Target::name);
        let fits = |known: &&String| known.split(':').next() == Some(processor);
        match targets.iter().find(|known| *known == target).or_else(|| targets.iter().find(fits)) {
            Some(target) => Ok(Self { target: target.clone(), ..self.clone() }),
            None if targets.is_empty() => {
                Err(Error::NoMatch(format!("the program has no code for {target}: it is not compiled")))
            }
            None => Err(Error::NoMatch(format!(
                "the program has no code for {target}, only for {}",
                targets.join(", ")
            ))),
        }
    }

    /// The program as it stood after a pass, with indices of its own. `name#2` is a pass's second run.
    pub fn after_pass_named(&self, name: &str) -> Result<Self> {
        let facts = self.program.facts();
        let pass = match facts.find_pass(name) {
            Some(pass) => pass,
            // Without history every name is wrong, and asking for any pass says why.
            None if self.program.rewrite_count() == 0 => 0,
            None => {
                let passes = facts.passes.join(", ");
                return Err(Error::Malformed(format!("there is no pass `{name}`; these ran: {passes}")));
            }
        };
        Ok(self.of_snapshot(self.program.after_pass(pass)?.program))
    }

    /// The program's records.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The target whose code is shown; empty if the program is not compiled.
    pub fn target(&self) -> &str {
        &self.target
    }

    /// Every instruction of the final program, module by module, the lines of kernel bodies included.
    pub fn instruction_ids(&self) -> impl Iterator<Item = InstructionId> + use<> {
        (0..self.program.instruction_count()).map(InstructionId)
    }
}

/// `OnceLock::get_or_try_init`, which is not stable yet.
fn get_or_try_init<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(value) = cell.get() {
        return Ok(value);
    }
    let value = make()?;
    Ok(cell.get_or_init(|| value))
}
