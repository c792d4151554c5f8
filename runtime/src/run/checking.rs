//! The checks that a run was asked for, and what they stop it with.

use super::options::Options;
use crate::{
    Error, Result,
    checks::{BadIndices, Cause, HalfRange, Halves, Indices, NonFinite, check_finite},
    compare::{Comparer, Comparison, Reference},
    recompute::Launched,
    stepper::Stepper,
};
use mxray_format::{
    Program,
    model::{EntityId, InstructionId},
};
use std::collections::{HashSet, VecDeque};

/// Why a run stopped. It can be resumed after any of these.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Stop {
    /// This dispatch is next.
    Before(InstructionId),
    /// A dispatch has made a NaN or an infinity.
    NonFinite(NonFinite),
    /// A dispatch has read an index that is out of range.
    BadIndices(BadIndices),
    /// The first replay has ended, and was compared with its reference.
    Compared(Comparison),
    /// The last replay has ended, and its tensors were held against the range of `f16`.
    HalfRange(HalfRange),
    /// The last replay has ended.
    Finished,
}

#[derive(Default)]
pub(super) struct Checks {
    /// What has been found, and not yet reported.
    pub found: VecDeque<Stop>,
    /// It ends with the first replay.
    pub comparer: Option<Comparer>,
    indices: Option<Indices>,
    halves: Option<Halves>,
    /// Dispatches that are not to blame for their NaNs are reported once, not on every replay.
    mentioned: HashSet<InstructionId>,
}

impl Checks {
    pub fn new(program: &Program, stepper: &Stepper, options: &Options) -> Result<Self> {
        let has_operators =
            || program.node_count() > 0 && program.get(EntityId(0)).is_ok_and(|it| !it.op_type.is_empty());
        if (options.check_indices || options.check_f16) && !has_operators() {
            let reason = "checking indices or the range of f16 needs the model's nodes, which a text or a stripped file lacks";
            return Err(Error::Unsupported(reason.into()));
        }
        let comparer = |references| {
            Comparer::new(program, &stepper.plan, Reference::Files(references), options.tolerance)
        };
        Ok(Self {
            comparer: options.references.clone().map(comparer).transpose()?,
            indices: options.check_indices.then(|| Indices::new(program)).transpose()?,
            halves: options.check_f16.then(|| Halves::new(program, &stepper.plan)).transpose()?,
            ..Self::default()
        })
    }

    pub fn are_wanted(&self, options: &Options) -> bool {
        options.check_finite || self.comparer.is_some() || self.indices.is_some() || self.halves.is_some()
    }

    pub fn after_dispatch(
        &mut self,
        program: &Program,
        stepper: &mut Stepper,
        options: &Options,
        id: InstructionId,
    ) -> Result<()> {
        if !self.are_wanted(options) {
            return Ok(());
        }
        let launched = Launched::of(program, stepper, id, options.interpreter.clone())?;
        if let Some(indices) = &self.indices {
            self.found.extend(indices.check(&launched, stepper.sizes())?.map(Stop::BadIndices));
        }
        if options.check_finite {
            let is_computed =
                |value| stepper.plan.values.get(&value).is_some_and(|stored| stored.written_by.is_some());
            let found = check_finite(&launched, is_computed)?;
            let is_news =
                |found: &NonFinite| found.cause == Cause::FiniteOperands || self.mentioned.insert(id);
            self.found.extend(found.filter(is_news).map(Stop::NonFinite));
        }
        self.halves.iter_mut().try_for_each(|halves| halves.in_kernel(&launched))?;
        self.comparer
            .iter_mut()
            .try_for_each(|comparer| comparer.in_kernel(&launched, stepper.steps_behind()))
    }

    /// Before each dispatch, and at the end of each replay.
    pub fn between(&mut self, stepper: &mut Stepper) -> Result<()> {
        self.halves.iter_mut().for_each(|halves| halves.between(stepper));
        self.comparer.iter_mut().try_for_each(|comparer| comparer.between(stepper))
    }

    pub fn after_replay(&mut self, program: &Program, is_last: bool) -> Result<()> {
        self.found.extend(self.comparer.take().map(Comparer::finish).transpose()?.map(Stop::Compared));
        let halves = self.halves.take_if(|_| is_last).map(|halves| halves.finish(program));
        self.found.extend(halves.transpose()?.map(Stop::HalfRange));
        Ok(())
    }

    pub fn before_replay(&mut self) {
        self.halves.iter_mut().for_each(Halves::replay);
    }
}
