//! From machine instructions to body lines and nodes, for one dispatch.

use super::{Inspector, InstructionRow, KernelCode, Symbol};
use crate::Result;
use mxray_format::{EntityId, InstructionId, KernelId};
use mxray_llvm::{CodeObject, Llvm};
use std::{collections::HashMap, ops::Range, sync::Arc};

/// A kernel's machine code as one of its dispatches sees it.
#[derive(Clone, Debug)]
pub struct Assembly {
    /// The kernel's size and needs.
    pub code: KernelCode,
    /// Its machine instructions, without the padding at the end.
    pub rows: Arc<[MachineRow]>,
    purposes: Purposes,
}

/// A machine instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MachineRow {
    /// Bytes from the kernel's entry.
    pub offset: u64,
    /// Its encoding.
    pub bytes: Vec<u8>,
    /// Its assembly.
    pub text: String,
    /// The file and line that DWARF gives it.
    pub line: Option<(String, u32)>,
}

/// What a machine instruction is there for.
///
/// LLVM may merge several lines' work into one machine instruction, and keeps one line for it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Purpose {
    /// The lines of the body that it belongs to, normally one. None if it belongs to the kernel as
    /// a whole, as the prologue and index arithmetic do, or if the kernel has no body.
    pub lines: Vec<InstructionId>,
    /// The nodes of those lines or, for a kernel without a body, those of the whole dispatch.
    pub symbols: Vec<Symbol>,
}

#[derive(Clone, Debug, Default)]
struct Purposes {
    by_line: HashMap<u32, Purpose>,
    otherwise: Purpose,
}

impl MachineRow {
    /// The offset that a GPU's branch goes to. Its operand counts words from the next instruction.
    pub fn branch_target(&self) -> Option<u64> {
        let is_branch = self.text.starts_with("s_branch ") || self.text.starts_with("s_cbranch_");
        let &[low, high, _, _] = &self.bytes[..] else { return None };
        let words = is_branch.then_some(i16::from_le_bytes([low, high]))?;
        (self.offset + 4).checked_add_signed(4 * i64::from(words))
    }
}

impl Assembly {
    /// What one of [`Self::rows`] is there for.
    pub fn purpose(&self, row: &MachineRow) -> &Purpose {
        let known = row.line.as_ref().and_then(|(_, line)| self.purposes.by_line.get(line));
        known.unwrap_or(&self.purposes.otherwise)
    }

    /// The position of the machine instruction that holds this byte.
    pub fn position_of(&self, offset: u64) -> Option<usize> {
        let position = self.rows.partition_point(|row| row.offset <= offset).checked_sub(1)?;
        let row = &self.rows[position];
        (offset - row.offset < row.bytes.len() as u64).then_some(position)
    }
}

impl Inspector {
    /// A dispatch's machine code; `None` if it launches no kernel that has code for the target.
    /// Needs LLVM, once for each kernel. An error concerns this kernel alone.
    pub fn assembly(&self, dispatch: &InstructionRow) -> Result<Option<Assembly>> {
        let Some(launch) = dispatch.instruction.launch else { return Ok(None) };
        let Some(code) = self.kernel_code(launch.kernel)? else { return Ok(None) };
        Ok(Some(Assembly {
            rows: self.indexes.disassemblies.get(launch.kernel, &self.target, || disassemble(&code))?,
            purposes: self.purposes(dispatch, launch.kernel)?,
            code,
        }))
    }

    /// The bytes of a dispatch's machine code that DWARF gives to a node. `None` if the file cannot
    /// tell, since the kernel has no code, no body or no DWARF. Needs no LLVM.
    pub fn machine_ranges(
        &self,
        dispatch: &InstructionRow,
        node: EntityId,
    ) -> Result<Option<Vec<Range<u64>>>> {
        let Some(launch) = dispatch.instruction.launch else { return Ok(None) };
        let Some(code) = self.kernel_code(launch.kernel)? else { return Ok(None) };
        let mut own_lines = self.purposes(dispatch, launch.kernel)?.by_line;
        let object = CodeObject::parse(&code.object)?;
        let (entry, table) = (object.code(&code.symbol)?.address, object.lines()?);
        if own_lines.is_empty() || table.is_empty() {
            return Ok(None);
        }
        own_lines.retain(|_, purpose| purpose.symbols.iter().any(|symbol| symbol.entity == node));
        let is_own = |offset: &u64| {
            table
                .line_at(entry.saturating_add(*offset))
                .is_some_and(|line| own_lines.contains_key(&line.number))
        };
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for offset in (0..code.size).filter(is_own) {
            match ranges.last_mut() {
                Some(last) if last.end == offset => last.end += 1,
                _ => ranges.push(offset..offset + 1),
            }
        }
        Ok(Some(ranges))
    }

    fn purposes(&self, dispatch: &InstructionRow, kernel: KernelId) -> Result<Purposes> {
        let body = self.body(&dispatch.instruction)?;
        let mut purposes = Purposes::default();
        if body.is_empty() {
            purposes.otherwise.symbols = dispatch.symbols.clone();
        }
        let mut by_line = HashMap::<u32, Vec<InstructionId>>::new();
        for (id, line) in body.into_iter().zip(self.program.kernel(kernel)?.lines) {
            by_line.entry(line).or_default().push(id);
        }
        for (line, lines) in by_line.into_iter().filter(|&(line, _)| line != 0) {
            let mut origins = Vec::new();
            for &id in &lines {
                origins.extend(self.program.instruction(id)?.origins);
            }
            purposes.by_line.insert(line, Purpose { lines, symbols: self.symbols(&origins)? });
        }
        Ok(purposes)
    }
}

fn disassemble(code: &KernelCode) -> Result<Arc<[MachineRow]>> {
    let object = CodeObject::parse(&code.object)?;
    let (function, table) = (object.code(&code.symbol)?, object.lines()?);
    let entry = function.address;
    let mut listing = Llvm::get()?.disassemble(&[function]).remove(0)?;
    while listing.pop_if(|last| last.text.starts_with("s_nop") || last.text == "s_code_end").is_some() {}
    let rows = listing.into_iter().map(|instruction| MachineRow {
        line: table
            .line_at(entry.saturating_add(instruction.offset))
            .map(|line| (line.file.into(), line.number)),
        offset: instruction.offset,
        bytes: instruction.bytes,
        text: instruction.text,
    });
    Ok(rows.collect())
}
