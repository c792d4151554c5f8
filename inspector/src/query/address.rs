//! From a program counter to the dispatches that it may be in.

use super::{Inspector, lookup::suggest};
use crate::{Error, Result};
use mxray_format::{InstructionId, KernelId};

/// A byte of machine code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// Every dispatch that runs it, in program order; never none.
    pub dispatches: Vec<InstructionId>,
    /// Bytes from the kernel's entry.
    pub offset: u64,
}

impl Inspector {
    /// The address that `query` means: `KERNEL+0x40` in every kernel with that symbol that is long
    /// enough, or `@13+0x40` in that dispatch alone.
    pub fn find_address(&self, query: &str) -> Result<Address> {
        let (place, offset) = parse(query).ok_or_else(|| {
            Error::Malformed(format!("`{query}` is not an address: write KERNEL+0xOFFSET or @INDEX+0xOFFSET"))
        })?;
        let (mut dispatches, mut longest) = (Vec::new(), 0);
        for (kernel, own_dispatches) in self.kernels_called(place)? {
            let size = self.kernel_code(kernel)?.map_or(0, |code| code.size);
            longest = longest.max(size);
            if offset < size {
                dispatches.extend(own_dispatches);
            }
        }
        if dispatches.is_empty() {
            let target = &self.target;
            return Err(Error::NoMatch(format!(
                "{offset:#x} is past the end of {place}, which has {longest:#x} bytes of code for {target}"
            )));
        }
        dispatches.sort();
        Ok(Address { dispatches, offset })
    }

    fn kernels_called(&self, place: &str) -> Result<Vec<(KernelId, Vec<InstructionId>)>> {
        if place.contains('@') {
            let row = self.instruction(self.find_instruction(place)?)?;
            let launch = row.instruction.launch.ok_or_else(|| {
                Error::NoMatch(format!(
                    "{place} has no machine code: it is a {}, not a dispatch",
                    row.title()
                ))
            })?;
            return Ok(vec![(launch.kernel, vec![row.id])]);
        }
        let wanted = place.strip_suffix(".kd").unwrap_or(place);
        let symbols =
            (0..self.program.kernel_count()).map(|id| Ok(self.program.kernel(KernelId(id))?.symbol));
        let mut symbols = symbols.collect::<Result<Vec<_>>>()?;
        let named = (0..).map(KernelId).zip(&symbols).filter(|(_, symbol)| *symbol == wanted);
        let found = named.map(|(id, _)| Ok((id, self.dispatches(id)?))).collect::<Result<Vec<_>>>()?;
        if found.is_empty() {
            symbols.sort();
            return Err(Error::NoMatch(format!(
                "no kernel is called `{place}`{}",
                suggest(wanted, &symbols)
            )));
        }
        Ok(found)
    }
}

/// Takes `place+0x1c`, `place+28`, and `<place+28>` as debuggers print it.
fn parse(query: &str) -> Option<(&str, u64)> {
    let (place, offset) = query.trim().trim_start_matches('<').trim_end_matches('>').rsplit_once('+')?;
    let (place, offset) = (place.trim(), offset.trim().to_ascii_lowercase());
    let offset = match offset.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => offset.parse(),
    };
    Some((place, offset.ok()?)).filter(|_| !place.is_empty())
}
