//! Several files of one run, as one set of records in which nothing counts twice.

use super::records::{Launch, Passage, Process, Reading, Sample, Site, Trace};
use super::refusal::refusal;
use crate::Result;
use std::cmp::Reverse;

impl Trace {
    /// Joins the processes that are one, seen in different files.
    pub(super) fn merged(mut self) -> Result<Self> {
        let mut parts = std::mem::take(&mut self.processes);
        // The others are joined to those that know most.
        parts.sort_by_key(|part| Reverse((has_starts(part), knows_code(part), part.launches.len())));
        let has_launches = parts.iter().any(|part| part.is_ordered && has_starts(part));
        for part in parts {
            let name = part.file.display();
            if has_launches && !part.is_ordered && !part.launches.is_empty() {
                self.notes
                    .push(format!("{name}: passed over: it sums up launches that are given one by one"));
                continue;
            }
            match self.home_of(&part)? {
                Some(at) => self.processes[at].absorb(part, &mut self.notes),
                None if part.launches.is_empty() && part.kernels.is_empty() && !part.samples.is_empty() => {
                    return refusal(
                        "these are PC samples, which hold no kernel's name; pass the kernel_trace.csv of the same run too",
                    );
                }
                None => self.processes.push(part),
            }
        }
        Ok(self)
    }

    /// The process that a part belongs to. Among several that fit, a tool names one's files alike.
    fn home_of(&self, part: &Process) -> Result<Option<usize>> {
        let likeness = |other: &Process| {
            let [one, other] = [part, other].map(|process| process.file.as_os_str().as_encoded_bytes());
            one.iter().zip(other).take_while(|(one, other)| one == other).count()
        };
        let fitting = self.processes.iter().enumerate().filter(|(_, process)| fits(part, process));
        let mut ranked: Vec<_> = fitting.map(|(at, process)| (Reverse(likeness(process)), at)).collect();
        ranked.sort_unstable();
        match ranked[..] {
            [(best, _), (second, _), ..]
                if best == second && part.launches.is_empty() && part.kernels.is_empty() =>
            {
                refusal(format!(
                    "the samples in {} fit several processes; pass only the kernel trace of their own",
                    part.file.display()
                ))
            }
            [(best, _), (second, _), ..] if best == second => Ok(None),
            _ => Ok(ranked.first().map(|&(_, at)| at)),
        }
    }
}

fn has_starts(process: &Process) -> bool {
    process.launches.iter().any(|launch| launch.start.is_some())
}

fn knows_code(process: &Process) -> bool {
    process.kernels.iter().any(|kernel| kernel.code_bytes.is_some())
}

/// Whether the two have launches in common, and agree on all of those.
fn fits(part: &Process, whole: &Process) -> bool {
    if part.launches.is_empty() {
        let named = part.samples.iter().map(|sample| sample.launch);
        let mut named = named.chain(part.passages.iter().map(|passage| passage.launch)).flatten();
        return named.any(|id| whole.position_of(id).is_some());
    }
    if has_starts(part) && part.source == whole.source && part.name != whole.name {
        return false;
    }
    // Without times, only a pass that collected other counters can be told to be the same run.
    if !has_starts(part)
        && part.counters.iter().any(|name| whole.counters.contains(name))
        && !has_starts(whole)
    {
        return false;
    }
    let mut common = part.launches.iter().filter_map(|ours| Some((ours, twin(ours, whole)?))).peekable();
    let agree = |(ours, theirs): (&Launch, &Launch)| {
        let is_same_time = ours.start.zip(theirs.start).is_none_or(|(ours, theirs)| ours == theirs);
        is_same_time && part.kernels.at(ours.kernel).name == whole.kernels.at(theirs.kernel).name
    };
    common.peek().is_some() && common.all(agree)
}

/// The launch with the same id or, where neither has one, the same start.
fn twin<'a>(launch: &Launch, process: &'a Process) -> Option<&'a Launch> {
    let at = match launch.id {
        Some(id) => process.position_of(id),
        None => process
            .launches
            .binary_search_by_key(&(None, Some(launch.start?)), |one| (one.id, one.start))
            .ok(),
    };
    at.map(|at| &process.launches[at])
}

impl Process {
    fn absorb(&mut self, part: Self, notes: &mut Vec<String>) {
        let kernels = self.kernels.adopt(part.kernels.iter().cloned());
        let streams = self.streams.adopt(part.streams.iter().copied());
        let new = part.launches.iter().filter(|launch| twin(launch, self).is_none()).map(|launch| Launch {
            kernel: kernels[launch.kernel as usize],
            stream: streams[launch.stream as usize],
            ..*launch
        });
        self.launches.extend(Vec::from_iter(new));
        self.put_in_order();

        let known = self.counters.len() as u32;
        let counters = self.counters.adopt(part.counters.iter().cloned());
        let readings =
            part.readings.iter().map(|one| Reading { counter: counters[one.counter as usize], ..*one });
        self.readings.extend(readings.filter(|reading| reading.counter >= known));

        let moved = |site: &Site| Site { kernel: site.kernel.map(|at| kernels[at as usize]), ..site.clone() };
        let sites = self.sites.adopt(part.sites.iter().map(moved));
        self.passages
            .extend(part.passages.iter().map(|one| Passage { site: sites[one.site as usize], ..*one }));
        if self.samples.is_empty() {
            self.samples
                .extend(part.samples.iter().map(|one| Sample { site: sites[one.site as usize], ..*one }));
        } else if !part.samples.is_empty() {
            notes.push(format!(
                "{}: its samples are passed over: another file has the run's",
                part.file.display()
            ));
        }
    }
}
