//! Finds in a dispatch's machine code the place that a tool speaks of.

use super::{Inspector, KernelCode, MachineRow, Purpose, assembly::Purposes};
use crate::{Error, Result, evidence::Site};
use mxray_format::code::LineTable;
use mxray_format::model::InstructionId;
use std::{collections::HashMap, sync::Arc};

/// It does without whatever is missing: code, DWARF or LLVM.
#[derive(Default)]
pub(crate) struct Locator {
    code: Option<KernelCode>,
    lines: LineTable,
    rows: Arc<[MachineRow]>,
    /// The positions of the rows with each wording.
    by_text: HashMap<String, Vec<usize>>,
    purposes: Purposes,
}

/// Tools agree on an instruction's text but for spaces, and for how they write a branch's target.
fn wording(text: &str) -> String {
    let is_branch = text.starts_with("s_branch") || text.starts_with("s_cbranch");
    text.split_whitespace().take(if is_branch { 1 } else { usize::MAX }).collect()
}

/// An operation without its encoding, which not every LLVM prints.
fn mnemonic(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default().trim_end_matches("_e32").trim_end_matches("_e64")
}

/// A damaged code object or a missing LLVM costs only what it would have told.
fn if_readable<T: Default>(result: Result<T>) -> Result<T> {
    if let Err(Error::Code(_)) = result { Ok(T::default()) } else { result }
}

impl Inspector {
    pub(crate) fn locator(&self, dispatch: InstructionId) -> Result<Locator> {
        let row = self.row(dispatch)?;
        let Some(kernel) = row.instruction.launch.as_ref().map(|launch| launch.kernel()) else {
            return Ok(Locator { purposes: Purposes::of_whole(&row), ..Locator::default() });
        };
        let code = if_readable(self.kernel_code(kernel))?;
        let lines = code.as_ref().and_then(|code| code.object.lines().ok().cloned()).unwrap_or_default();
        let rows = if_readable(self.assembly_of(&row))?.map(|assembly| assembly.rows).unwrap_or_default();
        let mut by_text = HashMap::<_, Vec<_>>::new();
        rows.iter().enumerate().for_each(|(at, row)| by_text.entry(wording(&row.text)).or_default().push(at));
        Ok(Locator { code, lines, rows, by_text, purposes: self.purposes(&row, kernel)? })
    }
}

impl Locator {
    /// A site's offset and its line, each if it is certain.
    pub fn locate(&self, site: &Site) -> (Option<u64>, Option<u32>) {
        if let Some(offset) = self.offset_of(site) {
            return (Some(offset), self.line_at(offset).or(site.line));
        }
        let alike = self.by_text.get(&wording(&site.text)).into_iter().flatten().map(|&at| &self.rows[at]);
        let line = |row: &MachineRow| row.line.as_ref().map(|(_, line)| *line);
        let mut alike: Vec<_> = alike.collect();
        if site.line.is_some() && !self.lines.is_empty() {
            alike.retain(|row| line(row) == site.line);
        }
        match alike[..] {
            [only] => (Some(only.offset), line(only).or(site.line)),
            [first, ..] if alike.iter().all(|row| line(row) == line(first)) => {
                (None, line(first).or(site.line))
            }
            _ => (None, site.line),
        }
    }

    /// Whether the code has something else than the site says.
    pub fn contradicts(&self, site: &Site) -> bool {
        let is_outside =
            self.code.as_ref().zip(site.offset).is_some_and(|(code, offset)| offset >= code.size);
        is_outside
            || match self.offset_of(site) {
                _ if self.rows.is_empty() => false,
                Some(offset) => self
                    .text_at(offset)
                    .is_none_or(|own| !site.text.is_empty() && mnemonic(own) != mnemonic(&site.text)),
                None => {
                    !site.text.is_empty()
                        && site.address.is_none()
                        && !self.by_text.contains_key(&wording(&site.text))
                }
            }
    }

    pub fn purpose(&self, line: Option<u32>) -> &Purpose {
        self.purposes.of_line(line)
    }

    pub fn text_at(&self, offset: u64) -> Option<&str> {
        self.rows.binary_search_by_key(&offset, |row| row.offset).ok().map(|at| &*self.rows[at].text)
    }

    pub fn symbol(&self) -> Option<&str> {
        self.code.as_ref().map(|code| &*code.symbol)
    }

    /// The length of the kernel's machine code.
    pub fn code_size(&self) -> Option<u64> {
        self.code.as_ref().map(|code| code.size)
    }

    /// The length of its code object.
    pub fn code_bytes(&self) -> Option<u64> {
        self.code.as_ref().map(|code| code.object.size())
    }

    /// The offset of a PC whose load base is unknown, if only one fits: a code object is loaded at the start of a page.
    pub fn offset_in_page(&self, pc: u64, line: Option<u32>) -> Option<u64> {
        const PAGE: usize = 4096;
        let code = self.code.as_ref()?;
        let mut fitting =
            (pc.wrapping_sub(code.address) % PAGE as u64..code.size).step_by(PAGE).filter(|&offset| {
                (self.rows.is_empty() || self.text_at(offset).is_some())
                    && line.zip(self.line_at(offset)).is_none_or(|(said, own)| said == own)
            });
        fitting.next().filter(|_| fitting.next().is_none())
    }

    fn offset_of(&self, site: &Site) -> Option<u64> {
        let Some(code) = &self.code else { return site.offset };
        site.offset.or_else(|| site.address?.checked_sub(code.address)).filter(|&offset| offset < code.size)
    }

    fn line_at(&self, offset: u64) -> Option<u32> {
        Some(self.lines.line_at(self.code.as_ref()?.address.checked_add(offset)?)?.number)
    }
}
