//! Points a code object's DWARF at the folder that holds its listings.
//!
//! A program file holds no absolute path, so its objects say that they were compiled in `.`, where
//! a debugger would look for the listings among the user's own files.

use gimli::{AttributeValue, Dwarf, EndianSlice, LittleEndian};
use object::{
    LittleEndian as Little, Object, ObjectSection,
    elf::SectionHeader64,
    read::elf::{ElfFile64, FileHeader},
};
use std::{mem::offset_of, path::Path};

type Header = SectionHeader64<Little>;

/// A copy of an object whose compilation directory is `folder`; `None` if it has no such DWARF.
pub(super) fn with_source_folder(object: &[u8], folder: &Path) -> Option<Vec<u8>> {
    let elf = ElfFile64::<Little>::parse(object).ok()?;
    let strings = elf.section_by_name(".debug_str")?;
    let old = strings.data().ok()?;

    // The strings move to the end of the file, where there is room for one more.
    let mut copy =
        [object, old, std::path::absolute(folder).ok()?.as_os_str().as_encoded_bytes(), &[0]].concat();
    let (start, size) = (object.len() as u64, (copy.len() - object.len()) as u64);
    let header = elf.elf_header().e_shoff(Little) as usize + strings.index().0 * size_of::<Header>();
    let mut patch = |at: usize, bytes: &[u8]| {
        copy.get_mut(at..)?.get_mut(..bytes.len()).map(|old| old.copy_from_slice(bytes))
    };
    patch(header + offset_of!(Header, sh_offset), &start.to_le_bytes())?;
    patch(header + offset_of!(Header, sh_size), &size.to_le_bytes())?;
    for reference in references_to_folder(&elf)? {
        patch(reference, &u32::try_from(old.len()).ok()?.to_le_bytes())?;
    }
    Some(copy)
}

/// Where in the file each unit has the offset of its compilation directory among the strings.
fn references_to_folder(elf: &ElfFile64<Little>) -> Option<Vec<usize>> {
    let data = |name| elf.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or_default();
    let start = |name| Some(elf.section_by_name(name)?.file_range()?.0 as usize);
    let dwarf = Dwarf::load(|id| Ok::<_, ()>(EndianSlice::new(data(id.name()), LittleEndian))).ok()?;
    let mut references = Vec::new();
    let mut headers = dwarf.units();
    while let Some(header) = headers.next().ok()? {
        let unit = dwarf.unit(header).ok()?;
        let mut entries = unit.entries_raw(None).ok()?;
        for &specification in entries.read_abbreviation().ok()??.attributes() {
            let at = entries.next_offset().to_debug_info_offset(&unit.header)?.0;
            let attribute = entries.read_attribute(specification).ok()?;
            match (attribute.name(), attribute.value()) {
                (gimli::DW_AT_comp_dir, AttributeValue::DebugStrRef(_)) => {
                    references.push(start(".debug_info")? + at)
                }
                (gimli::DW_AT_comp_dir, AttributeValue::DebugStrOffsetsIndex(index)) => {
                    references.push(
                        start(".debug_str_offsets")? + unit.str_offsets_base.0 + index.0 * size_of::<u32>(),
                    );
                }
                _ => {}
            }
        }
    }
    Some(references)
}
