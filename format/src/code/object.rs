//! A code object, and the questions that it answers.

use super::elf::{Damage, Elf, Result};
use super::functions::{Function, Functions};
use super::lines::LineTable;
use super::metadata::{KernelMetadata, Metadata};
use super::processor::{Processor, gpu_in_header, gpu_in_target_id, gpu_number};
use super::{legacy, source_folder, strip};
use crate::decode_name;
use object::read::elf::FileHeader;
use object::{LittleEndian, Object as _, ObjectSection, ObjectSymbol};
use std::path::Path;

/// An ELF object for an AMD GPU or a CPU. Parts are read when asked for, so damage costs only its own part.
pub struct Object<'a> {
    elf: Elf<'a>,
}

impl<'a> Object<'a> {
    /// Reads the header and the tables of sections and symbols.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self { elf: Elf::parse(bytes).map_err(Damage::new)? })
    }

    /// What it was compiled for.
    pub fn processor(&self) -> Result<Processor> {
        match self.elf.elf_header().e_machine(LittleEndian) {
            object::elf::EM_X86_64 => Ok(Processor::X86_64),
            object::elf::EM_AARCH64 => Ok(Processor::Aarch64),
            object::elf::EM_AMDGPU => self
                .gpu()
                .map(Processor::Gpu)
                .ok_or_else(|| Damage::new("it does not say which GPU it is for")),
            _ => Err(Damage::new("it is for neither an AMD GPU nor a known CPU")),
        }
    }

    /// Whether the flags in its header name any GPU, be it one that is newer than this crate.
    pub fn names_a_gpu(&self) -> bool {
        self.gpu_number() != 0
    }

    /// Whether it defines or needs this symbol when it is loaded.
    pub fn has_dynamic_symbol(&self, name: &str) -> bool {
        self.elf.dynamic_symbols().any(|symbol| symbol.name() == Ok(name))
    }

    /// The function with this symbol.
    pub fn function(&self, symbol: &str) -> Result<Function<'a>> {
        self.functions().function(self.elf.data(), symbol)
    }

    /// What the AMDGPU metadata says of the kernel with this symbol. Host code has none.
    pub fn metadata(&self, symbol: &str) -> Result<Option<KernelMetadata>> {
        self.functions().metadata(symbol)
    }

    pub(super) fn functions(&self) -> Functions {
        Functions::read(&self.elf, self.processor())
    }

    /// The compiler that it names or, without one, its linker.
    pub(super) fn producer(&self) -> Option<String> {
        let comments = self.elf.section_by_name(".comment")?.data().ok()?.split(|&byte| byte == 0);
        let comment =
            decode_name(comments.filter(|it| !it.is_empty()).min_by_key(|it| it.starts_with(b"Linker"))?);
        Some(comment.trim_start_matches("Linker: ").split(" (").next()?.into())
    }

    /// The number that the flags in its header have for its GPU.
    pub(super) fn gpu_number(&self) -> u8 {
        gpu_number(self.elf.elf_header())
    }

    /// The DWARF line table, which is empty if there is no DWARF.
    pub fn lines(&self) -> Result<LineTable> {
        LineTable::read(&self.elf).map_err(|error| Damage::new(format_args!("DWARF: {error}")))
    }

    /// A copy without DWARF. Of the loaded bytes, only the header's pointer to the sections changes.
    pub fn without_dwarf(&self) -> Result<Vec<u8>> {
        self.without_sections(|name| name.starts_with(b".debug_") || name.starts_with(b".zdebug_"))
    }

    /// A copy without the sections whose names are `unwanted`. One that is loaded always stays.
    pub fn without_sections(&self, unwanted: impl Fn(&[u8]) -> bool) -> Result<Vec<u8>> {
        strip::remove_sections(&self.elf, unwanted)
    }

    /// A copy whose DWARF has debuggers look for its sources in `folder`; `None` unless that is laid out as
    /// our compiler's is, in one unit of version 5.
    pub fn with_source_folder(&self, folder: &Path) -> Option<Vec<u8>> {
        source_folder::with_source_folder(&self.elf, folder)
    }

    /// The flags decide. Only a GPU that is newer than this crate, or older than the flags, is taken from a note.
    pub(crate) fn gpu(&self) -> Option<String> {
        gpu_in_header(self.elf.data())
            .or_else(|| gpu_in_target_id(Metadata::read(&self.elf).ok()??.target_id()?))
            .or_else(|| legacy::gpu(&self.elf))
    }
}
