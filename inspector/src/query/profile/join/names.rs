//! The slots that a kernel may be, by its name, its launch size and its code object's length.

use super::schedule::Schedule;
use super::sets::{Set, Sets};
use crate::{Inspector, Result, evidence::Kernel};
use mxray_format::model::KernelId;
use std::collections::HashMap;

/// A name and, if it is known, the work-items in all and in a workgroup.
type Key = (String, Option<(u64, u64)>);

pub(super) struct Names {
    plain: HashMap<Key, Set>,
    labelled: HashMap<(String, Key), usize>,
    /// The kernels whose launch size the program does not know, or leaves to each run.
    of_any_size: HashMap<String, Set>,
    /// The lengths of each kernel's code objects.
    code_bytes: Vec<Vec<u64>>,
}

/// How well a kernel fits the program.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fit {
    Slots(Set),
    /// The program has its name, but launches it with other sizes.
    OtherSize,
    /// The program has its name and size, but in a code object of another length.
    OtherCode,
    Unknown,
}

impl Names {
    pub fn of(inspector: &Inspector, schedule: &Schedule, sets: &mut Sets) -> Result<Self> {
        let (mut plain, mut labelled) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        let mut of_any_size = HashMap::<_, Vec<_>>::new();
        for (at, slot) in schedule.slots.iter().enumerate() {
            let mut launches = vec![None, slot.launch];
            // A profiler may see a grid rounded up to whole workgroups, or a workgroup cut down to the grid.
            if let Some((grid, workgroup)) = slot.launch {
                let rounded_up = grid.checked_next_multiple_of(workgroup).unwrap_or(grid);
                launches.extend([Some((rounded_up, workgroup)), Some((grid, workgroup.min(grid)))]);
            }
            for name in spellings(&slot.name) {
                if slot.kernel.is_some() && slot.launch.is_none() {
                    of_any_size.entry(name.clone()).or_default().push(at);
                }
                for key in launches.iter().map(|&launch| (name.clone(), launch)) {
                    plain.entry(key.clone()).or_default().push(at);
                    labelled.insert((slot.label.clone(), key), at);
                }
            }
        }
        let plain = plain.into_iter().map(|(key, slots)| (key, sets.of(slots))).collect();
        let of_any_size = of_any_size.into_iter().map(|(name, slots)| (name, sets.of(slots))).collect();
        let kernels = (0..inspector.program().kernel_count()).map(|id| inspector.code_lengths(KernelId(id)));
        Ok(Self { plain, labelled, of_any_size, code_bytes: kernels.collect::<Result<_>>()? })
    }

    /// The fit of each of a process's kernels.
    pub fn fits<'a>(
        &self,
        kernels: impl Iterator<Item = &'a Kernel> + Clone,
        schedule: &Schedule,
        sets: &mut Sets,
    ) -> Vec<Fit> {
        let by_name: Vec<_> = kernels.clone().map(|kernel| self.fit(kernel, schedule, sets)).collect();
        let mut by_code = |(kernel, &fit): (&Kernel, &Fit)| match (fit, kernel.code_bytes) {
            (Fit::Slots(slots), Some(bytes)) => {
                let lengths =
                    |slot: usize| schedule.slots[slot].kernel.and_then(|id| self.code_bytes.get(id.index()));
                match sets
                    .filtered(slots, |slot| lengths(slot).is_some_and(|lengths| lengths.contains(&bytes)))
                {
                    Set::EMPTY => Some(Fit::OtherCode),
                    slots => Some(Fit::Slots(slots)),
                }
            }
            _ => None,
        };
        let by_code: Vec<_> = kernels.zip(&by_name).map(&mut by_code).collect();
        // A stripped program has the same code in shorter objects, so lengths count only if some are right.
        if !by_code.iter().any(|fit| matches!(fit, Some(Fit::Slots(_)))) {
            return by_name;
        }
        by_code.into_iter().zip(by_name).map(|(by_code, by_name)| by_code.unwrap_or(by_name)).collect()
    }

    /// By its name and size alone.
    pub fn fit(&self, kernel: &Kernel, schedule: &Schedule, sets: &mut Sets) -> Fit {
        let mut names =
            kernel.symbol.iter().cloned().chain([kernel.name.clone(), kernel.name.replace(' ', "")]);
        let Some(name) = names.find(|name| self.plain.contains_key(&(name.clone(), None))) else {
            return Fit::Unknown;
        };
        let key = (name, kernel.size);
        let labelled = kernel.label.clone().and_then(|label| self.labelled.get(&(label, key.clone())));
        let exact = labelled.map(|&slot| sets.of([slot])).or(self.plain.get(&key).copied());
        let Some(&open) = self.of_any_size.get(&key.0).filter(|_| labelled.is_none()) else {
            return exact.map_or(Fit::OtherSize, Fit::Slots);
        };
        let allows = |slot: &usize| {
            let sizes = schedule.slots[*slot].varying.as_ref().zip(kernel.size);
            sizes.is_none_or(|(own, (grid, workgroup))| {
                own.range.contains(&grid) && own.workgroup == workgroup
            })
        };
        let mut slots: Vec<_> = sets.slots(open).iter().copied().filter(allows).collect();
        match slots.iter().find(|&&slot| Some(&schedule.slots[slot].label) == kernel.label.as_ref()) {
            Some(&named) => slots = vec![named],
            None => slots.extend(exact.iter().flat_map(|&set| sets.slots(set))),
        }
        if slots.is_empty() { Fit::OtherSize } else { Fit::Slots(sets.of(slots)) }
    }
}

/// A symbol and, if it is mangled, as profilers show it: in full but for spaces, and as its bare identifier.
fn spellings(symbol: &str) -> Vec<String> {
    let mangled = Some(symbol).filter(|symbol| symbol.starts_with("_Z"));
    let demangled = mangled.and_then(|symbol| cpp_demangle::Symbol::new(symbol).ok()?.demangle().ok());
    let Some(full) = demangled else { return vec![symbol.into()] };
    let path = full.replace("(anonymous namespace)", "");
    let bare = path.split(['<', '(']).next().and_then(|path| path.rsplit([':', ' ']).next());
    [symbol, &full.replace(' ', "")].into_iter().chain(bare).map(String::from).collect()
}
