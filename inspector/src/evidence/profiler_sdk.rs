//! rocprofv3's records, which its JSON and its database both hold. They name one another by ids, in any order.

use super::records::{Gpu, Kernel, Launch, Numbered, Process, Sample, Site, Stream, Timing, WaveState};
use super::refusal::Skipped;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A process that is being read.
#[derive(Default)]
pub(super) struct Recording {
    pub name: String,
    pub gpus: FxHashMap<u64, Gpu>,
    pub objects: FxHashMap<u64, LoadedCode>,
    pub symbols: BTreeMap<u64, Symbol>,
    pub counter_names: FxHashMap<u64, String>,
    /// The assembly and its comment, for each `description` of a sample.
    pub descriptions: (Vec<String>, Vec<String>),
    /// Until it is finished, its records number the three lists below.
    process: Process,
    kernels: Numbered<(u64, Option<(u64, u64)>)>,
    places: Numbered<Place>,
    counters: Numbered<u64>,
    skipped: Skipped,
}

pub(super) struct LoadedCode {
    /// The length of the ELF file.
    pub bytes: Option<u64>,
    /// What loading added to its addresses.
    pub delta: Option<u64>,
}

pub(super) struct Symbol {
    pub object: u64,
    pub raw: String,
    pub shown: String,
    /// Its entry, as loaded.
    pub address: Option<u64>,
}

pub(super) struct Dispatch {
    pub id: u64,
    pub kernel: u64,
    pub stream: Stream,
    /// Its start and its end, which are 0 if it was not timed.
    pub span: (u64, u64),
    pub grid: u64,
    pub workgroup: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub object: u64,
    pub address: u64,
    pub description: Option<usize>,
}

impl LoadedCode {
    /// `memory://7#offset=0x10&size=4536` gives the length too.
    pub fn new(uri: &str, bytes: Option<u64>, delta: Option<u64>) -> Self {
        let stated = uri.rsplit_once("size=").and_then(|(_, size)| size.parse().ok());
        Self { bytes: stated.or(bytes).filter(|&bytes| bytes > 0), delta }
    }
}

impl Recording {
    pub fn named(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn add_dispatch(&mut self, Dispatch { id, kernel, stream, span, grid, workgroup }: Dispatch) {
        let Some(time) = span.1.checked_sub(span.0) else {
            return self.skipped.add(|| format!("dispatch {id} ends before it starts"));
        };
        self.process.launches.push(Launch {
            id: Some(id),
            kernel: self.kernels.number((kernel, (grid > 0).then_some((grid, workgroup)))),
            stream: self.process.streams.number(stream),
            start: (span.1 > 0).then_some(span.0),
            timing: Timing::once(time),
        });
    }

    /// A launch of 0 is none.
    pub fn add_sample(&mut self, launch: u64, place: Place, state: WaveState) {
        let (launch, site) = ((launch > 0).then_some(launch), self.places.number(place));
        self.process.samples.push(Sample { launch, site, state });
    }

    pub fn add_reading(&mut self, launch: u64, counter: u64, value: f64) {
        self.process.add_reading(launch, self.counters.number(counter), value);
    }

    pub fn finish(mut self, source: &'static str, notes: &mut Vec<String>) -> Process {
        let mut process = Process { source, name: self.name.clone(), ..std::mem::take(&mut self.process) };
        // A launch with counters may be there twice, once without its times.
        process.launches.sort_by_key(|launch| (launch.id, launch.start.is_none()));
        process.launches.dedup_by_key(|launch| launch.id);
        process.is_ordered = true;
        process.gpu = process.streams.iter().find_map(|stream| self.gpus.get(&stream.gpu)).cloned();

        let kernels = process.kernels.adopt(self.kernels.iter().map(|&(id, size)| self.kernel(id, size)));
        process.launches.iter_mut().for_each(|launch| launch.kernel = kernels[launch.kernel as usize]);

        let entries = self.entries();
        let sites = self.places.iter().map(|place| self.site(place, &entries, &mut process.kernels));
        let sites = process.sites.adopt(sites);
        process.samples.iter_mut().for_each(|sample| sample.site = sites[sample.site as usize]);

        let name = |id| self.counter_names.get(id).cloned().unwrap_or_else(|| format!("counter {id}"));
        let counters = process.counters.adopt(self.counters.iter().map(name));
        process.readings.iter_mut().for_each(|reading| reading.counter = counters[reading.counter as usize]);
        notes.extend(self.skipped.note("launch"));
        process
    }

    fn kernel(&self, id: u64, size: Option<(u64, u64)>) -> Kernel {
        let Some(Symbol { object, raw, shown, .. }) = self.symbols.get(&id) else {
            return Kernel {
                id: Some(id),
                size,
                ..Kernel::named(&format!("kernel {id}, whose name is missing"))
            };
        };
        Kernel {
            symbol: Some(Kernel::named(raw).name),
            id: Some(id),
            code_bytes: self.objects.get(object).and_then(|object| object.bytes),
            size,
            ..Kernel::named(if shown.is_empty() { raw } else { shown })
        }
    }

    /// Each kernel's id, by its code object and its address in that ELF file.
    fn entries(&self) -> BTreeMap<(u64, u64), u64> {
        let entry = |(&id, symbol): (&u64, &Symbol)| {
            let address = symbol.address?.checked_sub(self.objects.get(&symbol.object)?.delta?)?;
            (symbol.object > 0).then_some(((symbol.object, address), id))
        };
        self.symbols.iter().filter_map(entry).collect()
    }

    fn site(
        &self,
        place: &Place,
        entries: &BTreeMap<(u64, u64), u64>,
        kernels: &mut Numbered<Kernel>,
    ) -> Site {
        let &Place { object, address, description } = place;
        let entry = entries.range((object, 0)..=(object, address)).next_back();
        let [text, comment] = [&self.descriptions.0, &self.descriptions.1]
            .map(|list| description.and_then(|at| list.get(at)).map_or("", String::as_str));
        Site {
            kernel: entry.map(|(_, &id)| kernels.number(self.kernel(id, None))),
            offset: entry.map(|((_, start), _)| address - start),
            address: (object > 0).then_some(address),
            ..Site::described(text, comment)
        }
    }
}
