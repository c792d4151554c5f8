//! From machine instructions to body lines and nodes, for one dispatch.

use super::{Inspector, KernelCode, NamedRow, Symbol};
use crate::Result;
use mxray_format::model::{EntityId, InstructionId, KernelId, Launch};
use mxray_llvm::Llvm;
use std::{
    collections::{HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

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
pub(super) struct Purposes {
    by_line: HashMap<u32, Purpose>,
    otherwise: Purpose,
}

impl Purposes {
    /// Those of an instruction without a body.
    pub fn of_whole(row: &NamedRow) -> Self {
        Self { otherwise: Purpose { lines: Vec::new(), symbols: row.symbols.clone() }, ..Self::default() }
    }

    pub fn of_line(&self, line: Option<u32>) -> &Purpose {
        line.and_then(|line| self.by_line.get(&line)).unwrap_or(&self.otherwise)
    }
}

/// For each line that DWARF names, the runs of a kernel's bytes that it gives to that line.
pub(super) type LineRanges = HashMap<u32, Vec<Range<u64>>>;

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
        self.purposes.of_line(row.line.as_ref().map(|(_, line)| *line))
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
    pub fn assembly_of(&self, dispatch: &NamedRow) -> Result<Option<Assembly>> {
        let Some(launch) = &dispatch.instruction.launch else { return Ok(None) };
        let Some(code) = self.kernel_code(launch.kernel())? else { return Ok(None) };
        Ok(Some(Assembly {
            rows: self.indexes.disassemblies.get(launch.kernel(), &self.target, || disassemble(&code))?,
            purposes: self.purposes(dispatch, launch.kernel())?,
            code,
        }))
    }

    /// The bytes of a dispatch's machine code that DWARF gives to a node. `None` if the file cannot
    /// tell, since the kernel has no code, no body or no DWARF. Needs no LLVM.
    pub fn ranges_of_node(&self, dispatch: &NamedRow, node: EntityId) -> Result<Option<Vec<Range<u64>>>> {
        self.ranges_of_lines(dispatch, self.naming(node)?.into_iter())
    }

    /// The same as [`Self::ranges_of_node`], for those of `lines` that are in the dispatch's body.
    pub(crate) fn ranges_of_lines(
        &self,
        dispatch: &NamedRow,
        lines: impl Iterator<Item = InstructionId>,
    ) -> Result<Option<Vec<Range<u64>>>> {
        let Some(kernel) = dispatch.instruction.launch.as_ref().map(Launch::kernel) else { return Ok(None) };
        let by_line = self.indexes.line_ranges.get(kernel, &self.target, || {
            self.shared_code(kernel)?.map_or(Ok(None), |code| line_ranges(&code))
        })?;
        let (kernel, body) = (self.kernel(kernel)?, self.body_range(&dispatch.instruction)?);
        let numbers = &kernel.lines[..kernel.lines.len().min(body.len())];
        let Some(by_line) = by_line.filter(|_| numbers.iter().any(|&number| number != 0)) else {
            return Ok(None);
        };
        let own = lines.filter_map(|line| numbers.get(line.0.checked_sub(body.start)? as usize));
        let own: HashSet<_> = own.filter(|&&number| number != 0).collect();
        let mut ranges: Vec<_> =
            own.into_iter().filter_map(|number| by_line.get(number)).flatten().cloned().collect();
        ranges.sort_by_key(|range| range.start);
        Ok(Some(ranges.into_iter().fold(Vec::new(), |mut joined, range| {
            extend(&mut joined, range);
            joined
        })))
    }

    pub(super) fn purposes(&self, dispatch: &NamedRow, kernel: KernelId) -> Result<Purposes> {
        let body = self.body_of(&dispatch.instruction)?;
        let mut purposes = if body.is_empty() { Purposes::of_whole(dispatch) } else { Purposes::default() };
        let mut by_line = HashMap::<u32, Vec<InstructionId>>::new();
        for (id, line) in body.into_iter().zip(self.program.get(kernel)?.lines) {
            by_line.entry(line).or_default().push(id);
        }
        for (line, lines) in by_line.into_iter().filter(|&(line, _)| line != 0) {
            let mut origins = Vec::new();
            for &id in &lines {
                origins.extend(self.program.get(id)?.origins);
            }
            purposes.by_line.insert(line, Purpose { lines, symbols: self.symbols(&origins)? });
        }
        Ok(purposes)
    }
}

/// `None` if the code has no DWARF.
fn line_ranges(code: &KernelCode) -> Result<Option<Arc<LineRanges>>> {
    let (entry, table) = (code.address, code.object.lines()?);
    let mut by_line = LineRanges::new();
    for offset in 0..code.size {
        if let Some(line) = table.line_at(entry.saturating_add(offset)) {
            extend(by_line.entry(line.number).or_default(), offset..offset + 1);
        }
    }
    Ok((!table.is_empty()).then(|| Arc::new(by_line)))
}

/// Adds a range after the others, as part of the last if they touch.
fn extend(ranges: &mut Vec<Range<u64>>, next: Range<u64>) {
    match ranges.last_mut() {
        Some(last) if last.end == next.start => last.end = next.end,
        _ => ranges.push(next),
    }
}

fn disassemble(code: &KernelCode) -> Result<Arc<[MachineRow]>> {
    let (function, table) = (code.object.function(&code.symbol)?, code.object.lines()?);
    let entry = function.address;
    let mut listing = Llvm::get()?.instructions_of(&function)?;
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
