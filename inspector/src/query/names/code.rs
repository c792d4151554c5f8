//! The readings of a name that lead to code: instructions, kernels and addresses.

use super::suggest::suggest;
use crate::{Error, Inspector, Result};
use mxray_format::{
    Setting,
    model::{InstructionId, KernelId, ModuleId},
};
use wildmatch::WildMatch;

/// A byte of machine code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// Every dispatch that runs it, in program order; never none.
    pub dispatches: Vec<InstructionId>,
    /// Bytes from the kernel's entry.
    pub offset: u64,
}

impl Inspector {
    /// `13` or `@13`. The latter is MIGraphX's label where there is one: an old or partial print counts otherwise.
    pub(super) fn instruction_numbered(&self, query: &str) -> Result<Option<InstructionId>> {
        let (Some(digits), count) = (digits(query), self.program.instruction_count()) else {
            return Ok(None);
        };
        let index = digits.parse().ok().filter(|&index| index < count);
        if self.is_migraphx() && query.starts_with('@') {
            let main = self.program.get(ModuleId(0))?.instructions;
            let guess = index.filter(|index| main.contains(index));
            for id in guess.into_iter().chain(main).map(InstructionId) {
                let is_meant = |name: &str| name.strip_prefix("main:").unwrap_or(name) == query;
                if self.record(id)?.results.iter().any(|result| is_meant(&result.name)) {
                    return Ok(Some(id));
                }
            }
            // A parameter uses up its number, but a label that is left out of a print is no other's.
            if let Some(other) = guess.map(|index| self.row(InstructionId(index))).transpose()?
                && other.label.contains('@')
            {
                return Err(Error::NoMatch(self.explain_no_instruction(query)));
            }
        }
        match index {
            Some(index) => Ok(Some(InstructionId(index))),
            None => Err(Error::NoMatch(format!(
                "there is no instruction {digits}: the program has {count}, counted from 0"
            ))),
        }
    }

    /// By a MIGraphX label or the name of a result, which may follow a `%`. Reads every instruction.
    pub(super) fn instruction_labelled(&self, query: &str) -> Result<Option<InstructionId>> {
        let name = query.strip_prefix('%').unwrap_or(query);
        for id in self.instruction_ids().take_while(|_| !name.is_empty() && digits(query).is_none()) {
            if self.program.get(id)?.results.iter().any(|result| result.name == name) {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    pub(super) fn explain_no_instruction(&self, query: &str) -> String {
        format!(
            "no instruction is called `{query}`; {} lists their indices",
            self.wording.name(Setting::SymbolList)
        )
    }

    /// The dispatches of the kernels whose symbols match.
    pub(super) fn dispatches_matching(&self, glob: &str) -> Result<Vec<InstructionId>> {
        let (pattern, mut found) = (WildMatch::new(without_descriptor(glob)), Vec::new());
        for (kernel, symbol) in (0..).map(KernelId).zip(self.kernel_symbols()?) {
            if pattern.matches(&symbol) {
                found.extend(self.dispatches(kernel)?);
            }
        }
        found.sort();
        Ok(found)
    }

    pub(crate) fn kernel_symbols(&self) -> Result<Vec<String>> {
        (0..self.program.kernel_count()).map(|id| Ok(self.program.get(KernelId(id))?.symbol)).collect()
    }

    pub(super) fn address_written(&self, query: &str) -> Result<Option<Address>> {
        let Some((place, offset)) = parse(query) else { return Ok(None) };
        let (mut dispatches, mut longest, mut no_code) = (Vec::new(), 0, None);
        for (kernel, own_dispatches) in self.kernels_called(place)? {
            no_code = no_code.or(self.explain_no_code(kernel)?);
            let size = self.kernel_code(kernel)?.map_or(0, |code| code.size);
            longest = longest.max(size);
            if offset < size {
                dispatches.extend(own_dispatches);
            }
        }
        if let Some(reason) = no_code.filter(|_| longest == 0) {
            return Err(Error::NoMatch(format!("{place} has no machine code here: {reason}")));
        } else if dispatches.is_empty() {
            let target = &self.target;
            return Err(Error::NoMatch(format!(
                "{offset:#x} is past the end of {place}, which has {longest:#x} bytes of code for {target}"
            )));
        }
        dispatches.sort();
        Ok(Some(Address { dispatches, offset }))
    }

    pub(super) fn kernels_called(&self, place: &str) -> Result<Vec<(KernelId, Vec<InstructionId>)>> {
        if place.contains('@') {
            let row = self.row(self.find_instruction(place)?)?;
            let launch = row.instruction.launch.as_ref().ok_or_else(|| {
                Error::NoMatch(format!(
                    "{place} has no machine code: it is a {}, not a dispatch",
                    row.title()
                ))
            })?;
            return Ok(vec![(launch.kernel(), vec![row.id])]);
        }
        let (wanted, mut symbols) = (without_descriptor(place), self.kernel_symbols()?);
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

fn digits(query: &str) -> Option<&str> {
    let digits = query.strip_prefix('@').unwrap_or(query);
    (!digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits)
}

/// Profilers name a kernel by its descriptor.
fn without_descriptor(symbol: &str) -> &str {
    symbol.strip_suffix(".kd").unwrap_or(symbol)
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
