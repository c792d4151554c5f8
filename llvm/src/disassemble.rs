//! Machine code to text, past bytes that crash the disassembler.

use crate::error::is_before_gfx8;
use crate::worker::{Reply, Request};
use crate::{Error, Llvm, MachineInstruction, Result, Target};
use mxray_format::code::Function;

/// Code that crashes LLVM more often than this is not code, and each crash costs a new process.
const MOST_CRASHES: usize = 16;

impl Llvm {
    /// Disassembles a function. The instructions cover its bytes without gaps.
    pub fn instructions_of(&self, code: &Function<'_>) -> Result<Vec<MachineInstruction>> {
        let target = Target::of(&code.processor)?;
        let unknown =
            || Error::NoDisassembler { target: target.name().into(), version: self.version().into() };
        if is_before_gfx8(target.name()) {
            return Err(unknown());
        }
        let mut listing = Vec::new();
        match self.decode_rest(code, &target, false, &mut listing) {
            // A processor that LLVM does not know is fatal too. Asking only now keeps the usual case fast.
            Err(Error::Crashed(_)) => self.check_target(&target).map_err(|_| unknown())?,
            result => return result.map(|()| listing),
        }
        for _ in 0..MOST_CRASHES {
            match self.decode_rest(code, &target, true, &mut listing) {
                Err(Error::Crashed(_)) => listing.extend(next_as_data(code, &target, &listing)),
                result => return result.map(|()| listing),
            }
        }
        while let Some(data) = next_as_data(code, &target, &listing) {
            listing.push(data);
        }
        Ok(listing)
    }

    /// Extends `listing` to the end of the code. `one_by_one` keeps all that came before a crash.
    fn decode_rest(
        &self,
        code: &Function<'_>,
        target: &Target,
        one_by_one: bool,
        listing: &mut Vec<MachineInstruction>,
    ) -> Result<()> {
        let start = end_of(listing);
        let request = Request::Disassemble {
            processor: target.0.clone(),
            wave64: code.has_wide_waves,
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

fn next_as_data(
    code: &Function<'_>,
    target: &Target,
    listing: &[MachineInstruction],
) -> Option<MachineInstruction> {
    let offset = end_of(listing);
    let rest = code.bytes.get(offset..).filter(|rest| !rest.is_empty())?;
    Some(MachineInstruction::data(offset as u64, rest, target.0.instruction_unit()))
}

fn end_of(listing: &[MachineInstruction]) -> usize {
    listing.last().map_or(0, |last| last.offset as usize + last.bytes.len())
}
