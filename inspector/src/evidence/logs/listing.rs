//! What the debug agent and ROCgdb say of the code in a process's memory, which gives a wave's PC its meaning.

use super::records::{LoadedCode, Stop};
use super::{Outcome, scan};
use crate::evidence::records::{Kernel, Site};
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

/// A wave, with only what its own lines say.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Wave {
    pub pc: Option<u64>,
    /// The address of its kernel.
    pub entry: Option<u64>,
    /// That of its dispatch.
    pub kernel: Option<Kernel>,
    /// The function of its outermost frame that was shown.
    pub frame: String,
    pub code_bytes: Option<u64>,
    /// The source line of its innermost frame.
    pub line: Option<u32>,
    pub cause: String,
    pub is_doubtful: bool,
}

/// A longer name is cut, since it is kept once for each place in its function.
const LONGEST_NAME: usize = 4096;

#[derive(Default)]
pub struct Reader {
    /// The function that is being listed, and the length of its code object.
    heading: (String, Option<u64>),
    loaded: BTreeMap<u64, LoadedCode>,
    /// By entry: a name, and the last address that is known to be in it.
    functions: BTreeMap<u64, (String, u64)>,
    /// The assembly at each PC.
    texts: HashMap<u64, String>,
}

impl Reader {
    pub fn read(&mut self, line: &str) -> Outcome {
        let heading = scan::after(line, "Disassembly for function ")
            .or_else(|| scan::after(line, "Dump of assembler code for function "));
        if let Some(name) = heading {
            self.heading = (name.trim_end_matches(':').chars().take(LONGEST_NAME).collect(), None);
        } else if line.ends_with("Disassembly:") {
            self.heading = Default::default();
        } else if let Some(uri) = scan::after(line, "code object: ").filter(|uri| uri.contains("://")) {
            self.heading.1 = scan::code_bytes(uri);
        } else if let Some(range) = scan::after(line, "loaded at: [") {
            let Some((start, end)) = scan::range(range) else {
                return Some(Err("does not say where its code is loaded"));
            };
            let (function, bytes) = self.heading.clone();
            self.loaded.insert(start, LoadedCode { end, starts_at_base: true, bytes, function });
        } else {
            self.place(line).or_else(|| self.library(line))?;
        }
        Some(Ok(()))
    }

    /// `=> 0x7f… <+232>: s_trap 2`, or `0x7f… <NAME+232>` anywhere.
    fn place(&mut self, line: &str) -> Option<()> {
        let (head, rest) = scan::around(line, " <")?;
        let (address, _) = scan::split_address(head.rsplit([' ', '\t', '>', ':']).next()?)?;
        let (place, text) = scan::around(rest, ">:").or_else(|| rest.rsplit_once('>'))?;
        let (name, offset) = match place.rsplit_once('+') {
            Some((name, offset)) => (name, offset.parse().ok()?),
            None => (place, 0),
        };
        let name = if name.is_empty() { &self.heading.0 } else { name };
        let function = self.functions.entry(address.checked_sub(offset)?).or_insert_with(|| (name.into(), 0));
        function.1 = function.1.max(address);
        if head.contains("=>") {
            self.texts.insert(address, text.trim().into());
        }
        Some(())
    }

    /// `0x7f…  0x7f…  Yes (*)  memory://7#offset=0x10&size=4632`, of `info sharedlibrary`.
    fn library(&mut self, line: &str) -> Option<()> {
        let bytes = Some(scan::code_bytes(line)?);
        let mut addresses = line.split_whitespace().filter_map(scan::address);
        let (start, end) = (addresses.next()?, addresses.next()?);
        self.loaded.insert(start, LoadedCode { end, bytes, ..LoadedCode::default() });
        Some(())
    }

    /// The places of some waves, those with a cause first and then the commonest.
    pub fn stops(&self, waves: impl Iterator<Item = (Wave, u64)>) -> Vec<Stop> {
        let mut counts = IndexMap::<Stop, u64>::new();
        waves.for_each(|(wave, count)| *counts.entry(self.stop(wave)).or_default() += count);
        let mut stops: Vec<_> = counts.into_iter().map(|(stop, waves)| Stop { waves, ..stop }).collect();
        stops.sort_by_key(|stop| (stop.cause.is_empty(), Reverse(stop.waves)));
        stops
    }

    fn stop(&self, wave: Wave) -> Stop {
        let Wave { pc, cause, is_doubtful, .. } = wave;
        let loaded =
            pc.and_then(|pc| self.loaded.range(..=pc).next_back().filter(|(_, code)| pc <= code.end));
        let function = pc.and_then(|pc| self.functions.range(..=pc).next_back().filter(|(_, it)| pc <= it.1));
        let function = function.map(|(&entry, (name, _))| (entry, name));

        let names = function.map(|(_, name)| name).into_iter().chain(loaded.map(|(_, code)| &code.function));
        let name = names.chain([&wave.frame]).find(|name| !name.is_empty());
        let mut kernel = wave.kernel.unwrap_or_else(|| scan::kernel(name.map_or("", |name| name)));
        kernel.code_bytes = wave.code_bytes.or(loaded.and_then(|(_, code)| code.bytes));

        let callee = function.filter(|&(entry, name)| match wave.entry {
            Some(kernel_entry) => kernel_entry != entry,
            None => !name.is_empty() && scan::bare(name) != scan::bare(&kernel.name),
        });
        let entry = wave.entry.or(function.map(|(entry, _)| entry));
        let site = Site {
            offset: pc.zip(entry).and_then(|(pc, entry)| pc.checked_sub(entry)),
            address: pc
                .zip(loaded)
                .filter(|(_, (_, code))| code.starts_at_base)
                .map(|(pc, (base, _))| pc - base),
            text: pc.and_then(|pc| self.texts.get(&pc)).cloned().unwrap_or_default(),
            line: wave.line,
            ..Site::default()
        };
        let site = if callee.is_some() { Site::default() } else { site };
        Stop { kernel, callee: callee.map(|(_, name)| name.clone()), pc, site, cause, is_doubtful, waves: 0 }
    }
}
