//! Removing sections from a linked object.
//!
//! A linker puts all that is loaded first. That part is copied as it is, and only what follows is laid out anew.

use super::elf::{Damage, Elf, Result};
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, pod};

/// Enough for any table in an unloaded section.
const ALIGNMENT: usize = 8;

pub fn remove_sections(elf: &Elf<'_>, unwanted: impl Fn(&[u8]) -> bool) -> Result<Vec<u8>> {
    let object = elf.data();
    let table = elf.elf_section_table();
    let mut kept = Vec::new();
    for (index, section) in table.enumerate() {
        let name = table.section_name(LE, section).map_err(Damage::new)?;
        if is_loaded(section) && index.0 != kept.len() {
            // Symbols name loaded sections by number.
            return Err(Damage::new("a loaded section follows one that is to be removed"));
        }
        if is_loaded(section) || !unwanted(name) {
            kept.push((index.0, name, *section));
        }
    }
    if kept.len() == table.len() {
        return Ok(object.to_vec());
    }

    let renumbered = |old: usize| kept.binary_search_by_key(&old, |&(index, ..)| index).unwrap_or_default();
    let names_index = elf.elf_header().section_strings_index(LE, object).map_err(Damage::new)?.0;
    let names: Vec<u8> = kept.iter().flat_map(|(_, name, _)| name.iter().copied().chain([0])).collect();
    let mut output = loaded_part(elf)?.to_vec();
    let mut headers = Vec::new();
    let mut name_offset = 0;
    for &(index, name, mut section) in &kept {
        if index != 0 && !is_loaded(&section) {
            let data =
                if index == names_index { &names } else { section.data(LE, object).map_err(Damage::new)? };
            section.sh_offset.set(LE, append(&mut output, data));
            section.sh_size.set(LE, data.len() as u64);
        }
        if output.len() > 2 * object.len() {
            return Err(Damage::new("its sections overlap"));
        }
        section.sh_link.set(LE, renumbered(section.sh_link(LE) as usize) as u32);
        section.sh_name.set(LE, name_offset);
        name_offset += name.len() as u32 + 1;
        headers.push(section);
    }

    let mut header: FileHeader64<LE> = *elf.elf_header();
    header.e_shoff.set(LE, append(&mut output, pod::bytes_of_slice(&headers)));
    header.e_shnum.set(LE, u16::try_from(headers.len()).map_err(Damage::new)?);
    header.e_shstrndx.set(LE, elf::SymbolSection(renumbered(names_index) as u16));
    output[..size_of_val(&header)].copy_from_slice(pod::bytes_of(&header));
    Ok(output)
}

fn is_loaded(section: &SectionHeader64<LE>) -> bool {
    section.sh_flags(LE).contains(elf::SHF_ALLOC)
}

/// The file up to the end of its last segment.
fn loaded_part<'a>(elf: &Elf<'a>) -> Result<&'a [u8]> {
    let ends = elf
        .elf_program_headers()
        .iter()
        .map(|segment| segment.p_offset(LE).saturating_add(segment.p_filesz(LE)));
    let end = ends.max().ok_or_else(|| Damage::new("it is not linked"))?;
    let end = usize::try_from(end).map_err(Damage::new)?.max(size_of::<FileHeader64<LE>>());
    elf.data().get(..end).ok_or_else(|| Damage::new("a segment lies past its end"))
}

/// Returns where the bytes went.
fn append(output: &mut Vec<u8>, bytes: &[u8]) -> u64 {
    let offset = output.len().next_multiple_of(ALIGNMENT);
    output.resize(offset, 0);
    output.extend_from_slice(bytes);
    offset as u64
}
