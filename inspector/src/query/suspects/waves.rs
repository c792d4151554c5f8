//! From stopped waves to dispatches and their machine instructions.

use super::inquiry::Inquiry;
use super::limits::{InFlight, Limits};
use super::{Finding, Suspect, kernels};
use crate::evidence::{Site, Stop};
use crate::query::{Purpose, locator::Locator, profile::join::Join};
use crate::{Inspector, Result};
use indexmap::IndexMap;
use mxray_format::model::InstructionId;
use std::cmp::Reverse;
use std::collections::hash_map::Entry;

/// Waves at one place of a dispatch.
#[derive(Clone, Debug)]
pub(crate) struct Halt {
    pub offset: Option<u64>,
    /// The function that they are in, if it is not the kernel.
    pub callee: Option<String>,
    pub line: Option<u32>,
    /// The machine instruction, or empty.
    pub text: String,
    pub purpose: Purpose,
    pub cause: String,
    pub is_memory_fault: bool,
    pub waves: u64,
}

impl Halt {
    pub(super) fn lacks_place(&self) -> bool {
        self.offset.is_none() && self.callee.is_none()
    }
}

/// Adds up the halts at each place, and puts first those with a cause and then the commonest.
pub(super) fn count_by_place(halts: &mut Vec<Halt>) {
    let mut by_place = IndexMap::<_, Halt>::new();
    for halt in halts.drain(..) {
        let key = (halt.offset, halt.callee.clone(), halt.line, halt.cause.clone());
        by_place.entry(key).and_modify(|first| first.waves += halt.waves).or_insert(halt);
    }
    halts.extend(by_place.into_values());
    halts.sort_by_key(|halt| (halt.cause.is_empty(), Reverse(halt.waves)));
}

/// How a stop fits a dispatch's code, from worst to best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    /// Whether the object has the length that the log gives.
    has_length: bool,
    /// Whether the code has there what the log says.
    agrees: bool,
    is_located: bool,
}

impl Inquiry<'_> {
    /// A suspect for each stop and each dispatch that it may be of.
    pub(super) fn stopped(&mut self, stops: &[Stop], limits: &Limits) -> Result<Vec<Suspect>> {
        let mut suspects = Vec::new();
        for stop in stops {
            let Some((fit, mut halts)) = self.best_fits(stop, limits.in_flight)? else {
                if !stop.is_doubtful {
                    self.dead_ends.insert(kernels::explain_stranger(&self.join, &stop.kernel));
                }
                continue;
            };
            let name = kernels::quoted(&stop.kernel);
            if !fit.agrees && !fit.has_length {
                let words = "is not the code in this file: the log is of another program, build or target";
                self.dead_ends.insert(format!("{name} in the log {words}"));
                continue;
            }
            if !fit.agrees {
                self.note(format!(
                    "{name} has other code at the log's PC: is the log of another build or target?"
                ));
            }
            let has_code = halts.keys().any(|&id| self.locators[&id].code_bytes().is_some());
            if let Some(bytes) = stop.kernel.code_bytes.filter(|_| !fit.has_length && has_code) {
                self.note(format!(
                    "{name} was loaded from an object of {bytes} bytes, which this file does not have: is the log \
                     of another build, or was one of them stripped?"
                ));
            }
            let (finding, words) = match &*stop.cause {
                "" => (Finding::Running, "its waves were on the GPU".into()),
                cause if stop.is_memory_fault() => {
                    (Finding::MemoryFault, format!("its waves stopped with {cause}"))
                }
                cause => (Finding::Exception, format!("its waves stopped with {cause}")),
            };
            let ids = limits.narrow(halts.keys().copied().collect());
            for &id in &ids {
                let halts = halts.swap_remove(&id).into_iter().collect();
                suspects.push(Suspect { halts, ..Suspect::new(id, finding, &words, ids.len() == 1) });
            }
        }
        Ok(suspects)
    }

    /// The dispatches whose code fits a stop best; `None` if its kernel is not the program's.
    fn best_fits(
        &mut self,
        stop: &Stop,
        in_flight: &InFlight,
    ) -> Result<Option<(Fit, IndexMap<InstructionId, Halt>)>> {
        let mut fits = Vec::new();
        for id in kernels::candidates(self.inspector, &mut self.join, &[&stop.kernel], in_flight)?.concat() {
            let locator = match self.locators.entry(id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(self.inspector.locator(id)?),
            };
            fits.push((id, locate(locator, stop)));
        }
        let Some(best) = fits.iter().map(|(_, (fit, _))| *fit).max() else { return Ok(None) };
        let halts = fits.into_iter().filter(|(_, (fit, _))| *fit == best).map(|(id, (_, halt))| (id, halt));
        Ok(Some((best, halts.collect())))
    }
}

fn locate(locator: &Locator, stop: &Stop) -> (Fit, Halt) {
    // The agent counts an offset from whatever function it names.
    let is_kernel = locator.symbol().is_none_or(|symbol| {
        let name = stop.kernel.symbol.as_ref().unwrap_or(&stop.kernel.name);
        name == symbol || name.is_empty() || symbol.starts_with("_Z")
    });
    let callee = stop.callee.clone().or_else(|| (!is_kernel).then(|| stop.kernel.name.clone()));
    let mut site = if callee.is_some() { Site::default() } else { stop.site.clone() };
    if let (Some(pc), None, None, None) = (stop.pc, &callee, site.offset, site.address) {
        site.offset = locator.offset_in_page(pc, site.line);
    }
    let agrees = !locator.contradicts(&site);
    let (offset, line) = locator.locate(&site);
    let offset = offset.filter(|&offset| locator.code_size().is_none_or(|size| offset < size));
    let has_length = stop.kernel.code_bytes.is_some() && stop.kernel.code_bytes == locator.code_bytes();
    let halt = Halt {
        text: offset.and_then(|offset| locator.text_at(offset)).unwrap_or(&site.text).into(),
        purpose: locator.purpose(line).clone(),
        cause: stop.cause.clone(),
        is_memory_fault: stop.is_memory_fault(),
        waves: stop.waves,
        offset,
        callee,
        line,
    };
    (Fit { has_length, agrees, is_located: offset.is_some() }, halt)
}

/// How well some stops fit the code of an inspector's target.
pub(super) fn agreement<'a>(inspector: &Inspector, stops: impl Iterator<Item = &'a Stop>) -> Result<usize> {
    let (mut inquiry, mut sum) = (Inquiry::new(inspector, Join::new(inspector)?), 0);
    for stop in stops {
        if let Some((fit, _)) = inquiry.best_fits(stop, &InFlight::default())? {
            sum += [fit.has_length, fit.agrees, fit.is_located].into_iter().filter(|&holds| holds).count();
        }
    }
    Ok(sum)
}
