//! Reading code objects, without LLVM.

mod lines;
mod metadata;
mod strip;

pub use lines::{Line, LineTable};
pub use metadata::{KernelArgument, KernelMetadata};
pub(crate) use strip::remove_sections;
pub use strip::strip_dwarf;

use crate::target::Processor;
use crate::{Error, Result, Target};
use metadata::Metadata;
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind, elf};

/// `EF_AMDGPU_MACH`.
const GPU_IN_FLAGS: u32 = 0xff;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// An ELF object for an AMD GPU or a CPU. Parts are read when asked for, so damage costs only its own part.
pub struct CodeObject<'a> {
    elf: Elf<'a>,
}

/// The machine code of one function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MachineCode<'a> {
    /// The address of its entry, as [`LineTable`] counts addresses.
    pub address: u64,
    /// Its bytes, without the padding that follows them.
    pub bytes: &'a [u8],
    pub(crate) processor: Processor,
    /// Whether it runs 64 wide on a GPU whose default is 32, which changes what some encodings mean.
    pub(crate) wave64: bool,
}

impl<'a> CodeObject<'a> {
    /// Reads the header and the tables of sections and symbols.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self { elf: Elf::parse(bytes).map_err(Error::damaged)? })
    }

    /// What it was compiled for: `gfx942` and the like, or `host` for a CPU.
    pub fn target(&self) -> Result<String> {
        Ok(self.processor()?.name().to_owned())
    }

    /// The code of the function with this symbol.
    pub fn code(&self, symbol: &str) -> Result<MachineCode<'a>> {
        let missing = |what| Error::Damaged(format!("{what} {symbol:?}"));
        let mut symbols = self.elf.dynamic_symbols().chain(self.elf.symbols());
        let function = symbols
            .find(|s| {
                s.kind() == SymbolKind::Text && s.name_bytes().is_ok_and(|name| name == symbol.as_bytes())
            })
            .ok_or_else(|| missing("it has no function"))?;
        let section = function.section_index().and_then(|index| self.elf.section_by_index(index).ok());
        let bytes =
            section.and_then(|section| section.data_range(function.address(), function.size()).ok()?);
        let bytes = bytes.ok_or_else(|| missing("no section holds the code of"))?;
        let processor = self.processor()?;
        let wave64 = Target(processor.clone()).wave_size() == 32
            && self.metadata(symbol).is_ok_and(|kernel| kernel.is_some_and(|kernel| kernel.wave_size == 64));
        Ok(MachineCode { address: function.address(), bytes, processor, wave64 })
    }

    /// What the AMDGPU metadata says of the kernel with this symbol. Host code has none.
    pub fn metadata(&self, symbol: &str) -> Result<Option<KernelMetadata>> {
        Ok(Metadata::read(&self.elf)?.and_then(|metadata| metadata.kernel(symbol)))
    }

    /// The DWARF line table, which is empty if there is no DWARF.
    pub fn lines(&self) -> Result<LineTable> {
        LineTable::read(&self.elf).map_err(|error| Error::Damaged(format!("DWARF: {error}")))
    }

    /// Whether the header's flags name any GPU, be it one that is newer than this crate.
    pub(crate) fn names_a_gpu(&self) -> bool {
        self.elf.elf_header().e_flags(LittleEndian).0 & GPU_IN_FLAGS != 0
    }

    fn processor(&self) -> Result<Processor> {
        match self.elf.elf_header().e_machine(LittleEndian) {
            elf::EM_X86_64 => Ok(Processor::X86_64),
            elf::EM_AARCH64 => Ok(Processor::Aarch64),
            elf::EM_AMDGPU => mxray_format::gpu_of(self.elf.data())
                .map(Processor::Gpu)
                .ok_or_else(|| Error::damaged("it does not say which GPU it is for")),
            _ => Err(Error::damaged("it is for neither an AMD GPU nor a known CPU")),
        }
    }
}
