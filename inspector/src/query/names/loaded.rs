//! The code at an address in a process's memory.

use super::Address;
use crate::{Error, Inspector, Result};
use mxray_format::model::KernelId;
use std::collections::BTreeMap;

impl Inspector {
    /// The code at `pc`, if its code object was loaded at `base`. Each kernel has an object of its own, so several
    /// may have code there, unless `kernel` gives a symbol or a dispatch.
    pub fn find_loaded(&self, pc: u64, base: u64, kernel: Option<&str>) -> Result<Vec<Address>> {
        let in_file = pc
            .checked_sub(base)
            .ok_or_else(|| Error::Malformed(format!("{pc:#x} is below the load base, {base:#x}")))?;
        let kernels = match kernel {
            Some(name) => self.kernels_called(name)?,
            None => {
                let all = (0..self.program.kernel_count()).map(KernelId);
                all.map(|id| Ok((id, self.dispatches(id)?))).collect::<Result<_>>()?
            }
        };
        let (mut starts, mut insides) = (BTreeMap::<u64, Vec<_>>::new(), BTreeMap::<u64, Vec<_>>::new());
        for (kernel, dispatches) in kernels {
            let (Some(code), Some(&first)) = (self.kernel_code(kernel)?, dispatches.first()) else {
                continue;
            };
            let Some(offset) = in_file.checked_sub(code.address).filter(|&offset| offset < code.size) else {
                continue;
            };
            let Some(assembly) = self.assembly_of(&self.row(first)?)? else { continue };
            let Some(position) = assembly.position_of(offset) else { continue };
            let found = if assembly.rows[position].offset == offset { &mut starts } else { &mut insides };
            found.entry(offset).or_default().extend(dispatches);
        }
        // A PC is at the start of a machine instruction, which rules out some kernels.
        let found = if starts.is_empty() { insides } else { starts };
        let address = |(offset, mut dispatches): (u64, Vec<_>)| {
            dispatches.sort();
            Address { dispatches, offset }
        };
        let addresses: Vec<_> = found.into_iter().map(address).collect();
        if addresses.is_empty() {
            let subject = kernel.map_or("no kernel has".into(), |name| format!("{name} has no"));
            let target = &self.target;
            return Err(Error::NoMatch(format!(
                "{subject} code for {target} at {in_file:#x} from the load base"
            )));
        }
        Ok(addresses)
    }
}
