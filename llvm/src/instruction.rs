//! A disassembled instruction.

use rkyv::{Archive, Deserialize, Serialize};

/// One machine instruction, or a unit of bytes that is none.
#[derive(Clone, Debug, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct MachineInstruction {
    /// Bytes from the kernel's entry.
    pub offset: u64,
    /// Its encoding.
    pub bytes: Vec<u8>,
    /// Its assembly, or a `.long` or `.byte` directive for bytes that do not decode.
    pub text: String,
}

impl MachineInstruction {
    /// The first `unit` bytes of `rest` as data.
    pub(crate) fn data(offset: u64, rest: &[u8], unit: usize) -> Self {
        let (bytes, text) = match rest.first_chunk::<4>() {
            Some(word) if unit == 4 => (word.to_vec(), format!(".long {:#010x}", u32::from_le_bytes(*word))),
            _ => (rest[..1].to_vec(), format!(".byte {:#04x}", rest[0])),
        };
        Self { offset, bytes, text }
    }
}
