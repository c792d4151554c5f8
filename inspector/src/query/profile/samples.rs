//! PC samples and thread traces, on machine instructions, body lines and nodes.

use super::join::{Join, Placement, Verdict};
use crate::evidence::{Process, STALLS, Site, Trace, WaveState};
use crate::query::{Inspector, Purpose, cost::even_shares, locator::Locator};
use crate::{Result, text::counted};
use mxray_format::model::InstructionId;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, hash_map::Entry};

#[derive(Clone, Debug, Default)]
pub(crate) struct Samples {
    /// Whether they are a thread trace's, which counts cycles.
    pub are_traced: bool,
    /// With those that were not placed.
    pub total: Activity,
    /// By dispatch and offset.
    pub spots: Vec<Spot>,
    /// For each node, the weight of the spots that work for it, divided evenly.
    pub nodes: Vec<u64>,
    /// By the dispatches that they may be in.
    pub ambiguous: BTreeMap<Vec<InstructionId>, Activity>,
    /// A sampled kernel that is not in the program.
    pub foreign: Option<String>,
}

/// A machine instruction of one dispatch, or as near to one as the evidence goes.
#[derive(Clone, Debug)]
pub(crate) struct Spot {
    pub dispatch: InstructionId,
    pub offset: Option<u64>,
    /// Its assembly, or empty.
    pub text: String,
    pub purpose: Purpose,
    pub activity: Activity,
}

/// What waves did somewhere.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Activity {
    /// Samples or, in a thread trace, the times that it was executed.
    pub count: u64,
    pub issued: u64,
    stalls: [u64; STALLS.len()],
    pub cycles: u64,
    pub stalled_cycles: u64,
    pub idle_cycles: u64,
}

impl Activity {
    /// The samples of each reason for a stall, most first.
    pub fn stalls(&self) -> Vec<(&'static str, u64)> {
        let mut stalls: Vec<_> = STALLS.into_iter().zip(self.stalls).filter(|stall| stall.1 > 0).collect();
        stalls.sort_by_key(|stall| std::cmp::Reverse(stall.1));
        stalls
    }

    pub fn add(&mut self, other: &Self) {
        let (ours, theirs) = (self.stalls.iter_mut(), other.stalls);
        let ours = ours.chain([
            &mut self.count,
            &mut self.issued,
            &mut self.cycles,
            &mut self.stalled_cycles,
            &mut self.idle_cycles,
        ]);
        let theirs = theirs.into_iter().chain([
            other.count,
            other.issued,
            other.cycles,
            other.stalled_cycles,
            other.idle_cycles,
        ]);
        ours.zip(theirs).for_each(|(ours, theirs)| *ours = ours.saturating_add(theirs));
    }

    fn add_sample(&mut self, state: WaveState) {
        self.count += 1;
        match state {
            WaveState::Unknown => {}
            WaveState::Issued => self.issued += 1,
            WaveState::Stalled(reason) => self.stalls[usize::from(reason)] += 1,
        }
    }
}

impl Samples {
    /// What shares are taken of: samples, or a thread trace's cycles.
    pub fn weight(&self, activity: &Activity) -> u64 {
        if self.are_traced { activity.cycles } else { activity.count }
    }

    /// What was seen in each line of a kernel's body.
    pub fn by_line(&self) -> BTreeMap<InstructionId, Activity> {
        let mut lines = BTreeMap::<_, Activity>::new();
        for spot in &self.spots {
            spot.purpose
                .lines
                .first()
                .into_iter()
                .for_each(|&line| lines.entry(line).or_default().add(&spot.activity));
        }
        lines
    }

    #[cfg(feature = "terminal")]
    pub fn of_dispatch(&self, dispatch: InstructionId) -> &[Spot] {
        let start = self.spots.partition_point(|spot| spot.dispatch < dispatch);
        &self.spots[start..start + self.spots[start..].partition_point(|spot| spot.dispatch == dispatch)]
    }

    pub(super) fn are_of_the_program(&self) -> bool {
        !self.spots.is_empty() || !self.ambiguous.is_empty()
    }
}

pub(super) struct Tally {
    samples: Samples,
    has_both: bool,
    by_dispatch: BTreeMap<InstructionId, Vec<(Site, Activity)>>,
}

impl Tally {
    pub fn new(trace: &Trace) -> Self {
        let are_traced = trace.processes.iter().all(|process| process.samples.is_empty());
        let has_both = !are_traced && trace.processes.iter().any(|process| !process.passages.is_empty());
        Self { samples: Samples { are_traced, ..Samples::default() }, has_both, by_dispatch: BTreeMap::new() }
    }

    pub fn add(
        &mut self,
        inspector: &Inspector,
        join: &Join,
        process: &Process,
        placement: &Placement,
    ) -> Result<()> {
        let kernel_of = |launch: Option<usize>, site: u32| {
            launch.map(|at| process.launches[at].kernel).or(process.sites.at(site).kernel)
        };
        // Without its launch, a sample is where its kernel alone puts it.
        let key = |launch: Option<u64>, site: u32| {
            let launch = launch.and_then(|id| process.position_of(id));
            let kernel = kernel_of(launch, site);
            let by_kernel = kernel.map_or(Verdict::Foreign, |kernel| placement.kernels[kernel as usize]);
            (kernel, launch.map_or(by_kernel, |at| placement.launches[at]), site)
        };
        let mut alike = FxHashMap::<_, Activity>::default();
        for sample in &process.samples {
            alike.entry(key(sample.launch, sample.site)).or_default().add_sample(sample.state);
        }
        for passage in process.passages.iter().filter(|passage| self.samples.are_traced && passage.hits > 0) {
            let (count, cycles, stalled_cycles, idle_cycles) =
                (passage.hits, passage.cycles, passage.stalled, passage.idle);
            let activity = Activity { count, cycles, stalled_cycles, idle_cycles, ..Activity::default() };
            alike.entry(key(passage.launch, passage.site)).or_default().add(&activity);
        }

        let mut groups = FxHashMap::<_, Vec<_>>::default();
        for ((kernel, verdict, site), activity) in alike {
            self.samples.total.add(&activity);
            let mut site = process.sites.at(site).clone();
            // An offset from another function's entry says nothing about this kernel.
            let name = |kernel: u32| {
                let kernel = process.kernels.at(kernel);
                kernel.symbol.as_ref().unwrap_or(&kernel.name)
            };
            if site.kernel.zip(kernel).is_some_and(|(own, launched)| name(own) != name(launched)) {
                site.offset = None;
            }
            groups.entry((kernel, verdict)).or_default().push((site, activity));
        }
        for ((kernel, verdict), sites) in groups {
            match &*inspector.with_the_code_of(&sites, join.instructions(verdict))? {
                [] => {
                    let name = kernel.map(|kernel| process.kernels.at(kernel).name.clone());
                    self.samples.foreign = self.samples.foreign.take().max(name);
                }
                [dispatch] => self.by_dispatch.entry(*dispatch).or_default().extend(sites),
                candidates => {
                    let sum = self.samples.ambiguous.entry(candidates.into()).or_default();
                    sites.iter().for_each(|(_, activity)| sum.add(activity));
                }
            }
        }
        Ok(())
    }

    pub fn finish(self, inspector: &Inspector, notes: &mut Vec<String>) -> Result<Samples> {
        let (mut samples, mut contradicted) = (self.samples, 0);
        for (dispatch, sites) in self.by_dispatch {
            let (locator, mut spots) = (inspector.locator(dispatch)?, BTreeMap::new());
            for (site, activity) in sites {
                contradicted += usize::from(locator.contradicts(&site));
                let (offset, line) = locator.locate(&site);
                let text = offset.and_then(|offset| locator.text_at(offset)).unwrap_or(&site.text);
                // Instructions that read alike and have no line are told apart by their text alone.
                let key = (
                    offset.is_none(),
                    offset,
                    line,
                    if offset.is_some() { String::new() } else { text.into() },
                );
                let purpose = || locator.purpose(line).clone();
                let new = || Spot {
                    dispatch,
                    offset,
                    text: text.into(),
                    purpose: purpose(),
                    activity: Activity::default(),
                };
                spots.entry(key).or_insert_with(new).activity.add(&activity);
            }
            samples.spots.extend(spots.into_values());
        }
        let node_count = inspector.program.node_count();
        let mut nodes = vec![0u64; if samples.spots.is_empty() { 0 } else { node_count as usize }];
        for spot in &samples.spots {
            let named =
                spot.purpose.symbols.iter().map(|symbol| symbol.entity).filter(|id| id.0 < node_count);
            for (node, share) in even_shares(samples.weight(&spot.activity), &Vec::from_iter(named)) {
                nodes[node.index()] = nodes[node.index()].saturating_add(share);
            }
        }
        notes.extend((contradicted > 0).then(|| {
            let count = counted(contradicted, "sampled instruction");
            format!("the code for {} differs from {count}: is the trace of another build?", inspector.target)
        }));
        notes.extend(
            self.has_both.then(|| "the thread trace is passed over for the PC samples; give it alone".into()),
        );
        Ok(Samples { nodes, ..samples })
    }
}

impl Inspector {
    /// Those of several dispatches whose machine code has what was sampled; all of them if none has.
    fn with_the_code_of(
        &self,
        sites: &[(Site, Activity)],
        dispatches: Vec<InstructionId>,
    ) -> Result<Vec<InstructionId>> {
        if dispatches.len() < 2 {
            return Ok(dispatches);
        }
        let (mut by_kernel, mut fitting) = (FxHashMap::default(), Vec::new());
        for &id in &dispatches {
            let has_all = |locator: Locator| !sites.iter().any(|(site, _)| locator.contradicts(site));
            let fits = match by_kernel.entry(self.record(id)?.launch.as_ref().map(|launch| launch.kernel())) {
                Entry::Occupied(known) => *known.get(),
                Entry::Vacant(place) => *place.insert(has_all(self.locator(id)?)),
            };
            fitting.extend(fits.then_some(id));
        }
        Ok(if fitting.is_empty() { dispatches } else { fitting })
    }
}
