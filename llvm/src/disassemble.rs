//! Machine code to text, past bytes that crash the disassembler.

use crate::pool::map_in_parallel;
use crate::worker::{Reply, Request};
use crate::{Error, Llvm, MachineCode, Result, Target};
use rkyv::{Archive, Deserialize, Serialize};

/// Code that crashes LLVM more often than this is not code, and each crash costs a new process.
const MOST_CRASHES: usize = 16;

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

impl Llvm {
    /// Disassembles each kernel, in parallel. The instructions of each cover its bytes without gaps.
    pub fn disassemble(&self, kernels: &[MachineCode<'_>]) -> Vec<Result<Vec<MachineInstruction>>> {
        map_in_parallel(kernels, |code| code.bytes.len(), |code| self.disassemble_one(code))
    }

    fn disassemble_one(&self, code: &MachineCode<'_>) -> Result<Vec<MachineInstruction>> {
        let mut listing = Vec::new();
        match self.decode_rest(code, false, &mut listing) {
            // A processor that LLVM does not know is fatal too. Asking only now keeps the usual case fast.
            Err(Error::Crashed(_)) => self.check_target(&Target(code.processor.clone()))?,
            result => return result.map(|()| listing),
        }
        for _ in 0..MOST_CRASHES {
            match self.decode_rest(code, true, &mut listing) {
                Err(Error::Crashed(_)) => listing.extend(next_as_data(code, &listing)),
                result => return result.map(|()| listing),
            }
        }
        while let Some(data) = next_as_data(code, &listing) {
            listing.push(data);
        }
        Ok(listing)
    }

    /// Extends `listing` to the end of the code. `one_by_one` keeps all that came before a crash.
    fn decode_rest(
        &self,
        code: &MachineCode<'_>,
        one_by_one: bool,
        listing: &mut Vec<MachineInstruction>,
    ) -> Result<()> {
        let start = end_of(listing);
        let request = Request::Disassemble {
            processor: code.processor.clone(),
            wave64: code.wave64,
            bytes: code.bytes[start..].to_vec(),
            offset: start as u64,
            one_by_one,
        };
        self.with_worker(|worker| {
            worker.send(&request)?;
            loop {
                match worker.receive()? {
                    Reply::Instruction(instruction) => listing.push(instruction),
                    Reply::LastInstructions(rest) => {
                        listing.extend(rest);
                        return Ok(());
                    }
                    _ => return Err(worker.out_of_step()),
                }
            }
        })
    }
}

fn next_as_data(code: &MachineCode<'_>, listing: &[MachineInstruction]) -> Option<MachineInstruction> {
    let offset = end_of(listing);
    let rest = code.bytes.get(offset..).filter(|rest| !rest.is_empty())?;
    Some(MachineInstruction::data(offset as u64, rest, code.processor.instruction_unit()))
}

fn end_of(listing: &[MachineInstruction]) -> usize {
    listing.last().map_or(0, |last| last.offset as usize + last.bytes.len())
}
