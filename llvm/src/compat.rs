//! The first release's reader of code objects, as conversions from [`mxray_format::code`].

#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

use crate::pool::map_in_parallel;
use crate::{Llvm, MachineInstruction, Result};
use mxray_format::code;

/// A [`code::Object`] of the first release.
pub struct CodeObject<'a>(code::Object<'a>);

impl<'a> CodeObject<'a> {
    /// As [`code::Object::parse`].
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        Ok(Self(code::Object::parse(bytes)?))
    }

    /// The name of its [`processor`](code::Object::processor).
    pub fn target(&self) -> Result<String> {
        Ok(self.0.processor()?.name().to_owned())
    }

    /// As [`code::Object::function`].
    pub fn code(&self, symbol: &str) -> Result<MachineCode<'a>> {
        let function = self.0.function(symbol)?;
        Ok(MachineCode { address: function.address, bytes: function.bytes, function: emptied(function) })
    }

    /// As [`code::Object::metadata`].
    pub fn metadata(&self, symbol: &str) -> Result<Option<KernelMetadata>> {
        Ok(self.0.metadata(symbol)?.map(Into::into))
    }

    /// As [`code::Object::lines`].
    pub fn lines(&self) -> Result<LineTable> {
        Ok(LineTable(self.0.lines()?))
    }
}

/// As [`code::Object::without_dwarf`].
pub fn strip_dwarf(object: &[u8]) -> Result<Vec<u8>> {
    Ok(code::Object::parse(object)?.without_dwarf()?)
}

/// A [`code::Function`] of the first release.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct MachineCode<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
    /// All but the two above, which the caller may change.
    function: code::Function<'a>,
}

fn emptied(mut function: code::Function<'_>) -> code::Function<'_> {
    (function.address, function.bytes) = (0, &[]);
    function
}

impl Llvm {
    /// As [`instructions_of`](Self::instructions_of), for each kernel in parallel.
    pub fn disassemble(&self, kernels: &[MachineCode<'_>]) -> Vec<Result<Vec<MachineInstruction>>> {
        let disassemble = |code: &MachineCode<'_>| {
            let mut function = code.function.clone();
            (function.address, function.bytes) = (code.address, code.bytes);
            self.instructions_of(&function)
        };
        map_in_parallel(kernels, |code| code.bytes.len(), disassemble)
    }
}

/// A [`code::LineTable`] of the first release.
#[derive(Clone, Debug, Default)]
pub struct LineTable(code::LineTable);

impl LineTable {
    /// As [`code::LineTable::line_at`].
    pub fn line_at(&self, address: u64) -> Option<Line<'_>> {
        self.0.line_at(address).map(|line| Line { file: line.file, number: line.number })
    }

    /// As [`code::LineTable::is_empty`].
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A [`code::Line`] of the first release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Line<'a> {
    pub file: &'a str,
    pub number: u32,
}

/// Declares records, and their conversions from today's. A field that differs says by which function.
macro_rules! records {
    ($($name:ident { $($field:ident: $type:ty $(=> $convert:path)?,)* })*) => {$(
        #[doc = concat!("A [`code::", stringify!($name), "`] of the first release.")]
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub struct $name { $(pub $field: $type,)* }

        impl From<code::$name> for $name {
            fn from(record: code::$name) -> Self {
                Self { $($field: $($convert)?(record.$field),)* }
            }
        }
    )*};
}

records! {
    KernelMetadata {
        vgprs: u64,
        agprs: u64,
        sgprs: u64,
        vgpr_spills: u64,
        sgpr_spills: u64,
        lds_bytes: u64,
        scratch_bytes: u64,
        wave_size: u64,
        max_workgroup_size: u64,
        kernarg_bytes: u64,
        arguments: Vec<KernelArgument> => arguments,
    }
    KernelArgument {
        name: String,
        kind: String,
        offset: u64,
        size: u64,
    }
}

fn arguments(arguments: Vec<code::KernelArgument>) -> Vec<KernelArgument> {
    arguments.into_iter().map(Into::into).collect()
}
