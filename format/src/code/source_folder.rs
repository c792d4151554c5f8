//! Points a code object's DWARF at the folder that holds its listings.
//!
//! A program file holds no absolute path, so its objects say that they were compiled in `.`, where
//! a debugger would look for the listings among the user's own files. gdb takes that directory from
//! the compilation unit, and lldb from the line table.

use super::elf::{Elf, Slice, dwarf};
use gimli::{AttributeValue, Unit};
use object::{LittleEndian as Little, Object, ObjectSection, elf::SectionHeader64, read::elf::FileHeader};
use std::{mem::offset_of, path::Path};

type Header = SectionHeader64<Little>;

pub fn with_source_folder(elf: &Elf<'_>, folder: &Path) -> Option<Vec<u8>> {
    let start = |name| Some(elf.section_by_name(name)?.file_range()?.0 as usize);
    let dwarf = dwarf(elf);
    let unit = dwarf.unit(dwarf.units().next().ok()??).ok()?;

    let folder = std::path::absolute(folder).ok()?;
    let folder = folder.as_os_str().as_encoded_bytes();
    let mut copy = elf.data().to_vec();
    redirect(
        elf,
        &mut copy,
        ".debug_str",
        start(".debug_str_offsets")?.checked_add(in_string_offsets(&unit)?)?,
        folder,
    )?;
    redirect(elf, &mut copy, ".debug_line_str", start(".debug_line")? + in_line_table(&unit)?, folder)?;
    Some(copy)
}

/// Where `.debug_str_offsets` refers to the unit's directory.
fn in_string_offsets(unit: &Unit<Slice>) -> Option<usize> {
    let root = unit.entry(unit.header.root_offset()).ok()?;
    let AttributeValue::DebugStrOffsetsIndex(index) = root.attr_value(gimli::DW_AT_comp_dir)? else {
        return None;
    };
    index.0.checked_mul(size_of::<u32>())?.checked_add(unit.str_offsets_base.0)
}

/// Where `.debug_line` refers to its first directory.
fn in_line_table(unit: &Unit<Slice>) -> Option<usize> {
    /// The header up to the lengths of the opcodes, and from them to the one directory.
    const FIXED_FIELDS: usize = 18 + 4;
    let header = unit.line_program.as_ref()?.header();
    let [AttributeValue::DebugLineStrRef(_)] = header.include_directories() else { return None };
    let has_only_a_path = header.directory_entry_format().len() == 1;
    has_only_a_path.then(|| header.offset().0 + FIXED_FIELDS + header.standard_opcode_lengths().len())
}

/// Moves a section of strings to the end of the file, where there is room for one more, and makes
/// the offset that is stored at `reference` that of the new string.
fn redirect(elf: &Elf, file: &mut Vec<u8>, section: &str, reference: usize, string: &[u8]) -> Option<()> {
    let section = elf.section_by_name(section)?;
    let (strings, start) = (section.data().ok()?, file.len());
    file.extend([strings, string, &[0]].concat());
    let header = elf.elf_header().e_shoff(Little) as usize + section.index().0 * size_of::<Header>();
    let size = file.len() - start;
    let mut patch = |at: usize, bytes: &[u8]| {
        file.get_mut(at..)?.get_mut(..bytes.len()).map(|old| old.copy_from_slice(bytes))
    };
    patch(header + offset_of!(Header, sh_offset), &(start as u64).to_le_bytes())?;
    patch(header + offset_of!(Header, sh_size), &(size as u64).to_le_bytes())?;
    patch(reference, &u32::try_from(strings.len()).ok()?.to_le_bytes())
}
