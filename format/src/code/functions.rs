//! Where each function of a code object starts and ends, and what it needs.

use super::descriptor::Descriptor;
use super::elf::{Damage, Elf, Result};
use super::legacy;
use super::metadata::{KernelMetadata, Metadata};
use super::occupancy::Occupancy;
use super::processor::Processor;
use crate::decode_name;
use object::read::elf::ElfSymbol64;
use object::{LittleEndian, Object as _, ObjectSection, ObjectSymbol, SectionIndex, SymbolKind};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// What assemblers and linkers put between functions: nothing, `s_nop 0` and `s_code_end`.
const PADDING: [u32; 3] = [0, 0xbf80_0000, 0xbf9f_0000];
/// Symbols may share the bytes of their names, so a small file could spell a great deal.
const NAME_BYTES_PER_BYTE: usize = 16;

/// The machine code of one function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Function<'a> {
    /// The address of its entry, as [`LineTable`] counts addresses.
    pub address: u64,
    /// Its bytes, without the padding that follows them.
    pub bytes: &'a [u8],
    /// What it runs on.
    pub processor: Processor,
    /// Whether it runs 64 wide on a GPU whose default is 32, which changes what some encodings mean.
    pub has_wide_waves: bool,
}

/// A function's symbol.
pub(super) struct Entry {
    pub symbol: String,
    /// Whether it can be launched, and not only called.
    pub is_kernel: bool,
    descriptor: Option<Descriptor>,
    section: Option<usize>,
    address: u64,
    size: u64,
    has_old_header: bool,
    /// Its code in the file; `None` if no section holds that.
    span: Option<Range<usize>>,
}

pub(super) struct Functions {
    /// In the order of their code.
    pub entries: Vec<Entry>,
    by_symbol: HashMap<String, usize>,
    pub processor: Result<Processor>,
    needs: Result<HashMap<String, KernelMetadata>>,
    /// A plain function has the waves of the kernels that call it.
    are_all_waves_wide: bool,
}

impl Functions {
    pub fn read(elf: &Elf<'_>, processor: Result<Processor>) -> Self {
        let mut needs = Metadata::read(elf).map(|metadata| {
            let mut needs = HashMap::new();
            for (name, kernel) in metadata.iter().flat_map(Metadata::kernels) {
                needs.entry(name.to_owned()).or_insert(kernel);
            }
            needs
        });
        let mut entries = symbols(elf);
        let starts: Vec<_> = entries.iter().map(|entry| (entry.section, entry.address)).collect();
        for entry in &mut entries {
            let next = starts.get(starts.partition_point(|&start| start <= (entry.section, entry.address)));
            let next = next.filter(|next| next.0 == entry.section).map(|next| next.1);
            entry.span = span(elf, entry, next, matches!(processor, Ok(Processor::Gpu(_))));
            if entry.has_old_header {
                let header = entry.skip_old_header(elf.data());
                needs
                    .iter_mut()
                    .zip(header)
                    .for_each(|(needs, own)| _ = needs.insert(entry.symbol.clone(), own));
            }
        }
        let mut waves = needs.iter().flat_map(HashMap::values).map(|kernel| kernel.wave_size).peekable();
        let are_all_waves_wide = waves.peek().is_some() && waves.all(|size| size == 64);
        let by_symbol = entries.iter().enumerate().map(|(at, entry)| (entry.symbol.clone(), at)).collect();
        Self { entries, by_symbol, processor, needs, are_all_waves_wide }
    }

    /// `file` is the object that these were read from.
    pub fn function<'a>(&self, file: &'a [u8], symbol: &str) -> Result<Function<'a>> {
        let missing = |what| Damage::new(format_args!("{what} {symbol:?}"));
        let entry =
            &self.entries[*self.by_symbol.get(symbol).ok_or_else(|| missing("it has no function"))?];
        let bytes = entry.span.clone().and_then(|span| file.get(span));
        let bytes = bytes.ok_or_else(|| missing("no section holds the code of"))?;
        let processor = self.processor.clone()?;
        let own = self.needs.as_ref().ok().and_then(|needs| needs.get(symbol));
        let has_wide_waves = processor.wave_size() == 32
            && own.map_or(self.are_all_waves_wide, |kernel| kernel.wave_size == 64);
        Ok(Function { address: entry.address, bytes, processor, has_wide_waves })
    }

    pub fn metadata(&self, symbol: &str) -> Result<Option<KernelMetadata>> {
        Ok(self.needs.as_ref().map_err(Damage::clone)?.get(symbol).cloned())
    }

    pub fn occupancy(&self, symbol: &str, workgroup_size: Option<u64>) -> Option<Occupancy> {
        let (gpu, needs) = (self.processor.as_ref().ok()?.name(), self.needs.as_ref().ok()?.get(symbol)?);
        let descriptor = self.entries[*self.by_symbol.get(symbol)?].descriptor;
        Occupancy::of(gpu, needs, descriptor, workgroup_size.unwrap_or(needs.max_workgroup_size))
    }
}

impl Entry {
    fn skip_old_header(&mut self, file: &[u8]) -> Option<KernelMetadata> {
        let span = self.span.take()?;
        let (length, needs) = legacy::header(file.get(span.clone())?)?;
        self.address = self.address.checked_add(length as u64)?;
        self.span = Some(span.start + length..span.end);
        Some(needs)
    }
}

/// Each function once, in the order of their code. Labels within a function are none.
fn symbols(elf: &Elf<'_>) -> Vec<Entry> {
    let mut budget = NAME_BYTES_PER_BYTE.saturating_mul(elf.data().len());
    let named = elf.dynamic_symbols().chain(elf.symbols()).filter_map(|it| Some((it.name_bytes().ok()?, it)));
    let is_afforded = |name: &[u8]| budget.checked_sub(name.len()).map(|left| budget = left).is_some();
    let named: Vec<_> = named.scan(is_afforded, |is_afforded, it| is_afforded(it.0).then_some(it)).collect();
    let descriptors = named.iter().filter_map(|(name, symbol)| Some((name.strip_suffix(b".kd")?, symbol)));
    let descriptors: HashMap<_, _> = descriptors.collect();
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    for (name, symbol) in named.iter().filter(|(_, symbol)| !symbol.is_undefined()) {
        let has_old_header = legacy::is_kernel(elf, symbol.elf_symbol());
        // Hand-written assembly may give a kernel's symbol no type.
        let is_kernel = has_old_header || descriptors.contains_key(name);
        if (is_kernel || symbol.kind() == SymbolKind::Text) && seen.insert(*name) {
            entries.push(Entry {
                symbol: decode_name(name).into_owned(),
                is_kernel,
                descriptor: descriptors.get(name).and_then(|symbol| descriptor(elf, symbol)),
                section: symbol.section_index().map(|index| index.0),
                address: symbol.address(),
                size: symbol.size(),
                has_old_header,
                span: None,
            });
        }
    }
    entries.sort_by_key(|entry| (entry.section, entry.address));
    entries
}

fn descriptor(elf: &Elf<'_>, symbol: &ElfSymbol64<'_, '_, LittleEndian>) -> Option<Descriptor> {
    let section = elf.section_by_index(symbol.section_index()?).ok()?;
    let offset = usize::try_from(symbol.address().checked_sub(section.address())?).ok()?;
    Descriptor::read(section.data().ok()?.get(offset..)?)
}

/// A symbol without a size reaches to the `next` function or its section's end, less the padding before that.
fn span(elf: &Elf<'_>, entry: &Entry, next: Option<u64>, is_for_gpu: bool) -> Option<Range<usize>> {
    let section = elf.section_by_index(SectionIndex(entry.section?)).ok()?;
    let offset = usize::try_from(entry.address.checked_sub(section.address())?).ok()?;
    let rest = section.data().ok()?.get(offset..)?;
    let length = if entry.size > 0 {
        usize::try_from(entry.size).ok().filter(|&size| size <= rest.len())?
    } else {
        let room = next.and_then(|next| usize::try_from(next - entry.address).ok());
        let code = room.and_then(|room| rest.get(..room)).unwrap_or(rest);
        let is_code = |word: &[u8; 4]| !PADDING.contains(&u32::from_le_bytes(*word));
        let last = code.as_chunks().0.iter().rposition(is_code).filter(|_| is_for_gpu);
        last.map_or(code.len(), |last| 4 * (last + 1))
    };
    let start = usize::try_from(section.file_range()?.0).ok()?.checked_add(offset)?;
    Some(start..start.checked_add(length)?)
}
