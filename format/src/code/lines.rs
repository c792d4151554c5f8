//! The DWARF line table: which line of which listing each address belongs to.

use super::elf::{Elf, Slice, dwarf};
use gimli::{Dwarf, Unit};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line<'a> {
    /// The file's name as DWARF gives it, without its folder.
    pub file: &'a str,
    /// The line's number, from 1.
    pub number: u32,
}

/// A code object's addresses and their lines.
#[derive(Clone, Debug, Default)]
pub struct LineTable {
    files: Vec<String>,
    /// By address.
    rows: Vec<Row>,
}

#[derive(Clone, Debug)]
struct Row {
    addresses: Range<u64>,
    file: usize,
    number: u32,
}

impl LineTable {
    /// The line of the code at this address. Code that the compiler gave no line has none.
    pub fn line_at(&self, address: u64) -> Option<Line<'_>> {
        let row = self.rows[..self.rows.partition_point(|row| row.addresses.start <= address)].last()?;
        row.addresses.contains(&address).then(|| Line { file: &self.files[row.file], number: row.number })
    }

    /// Whether no address has a line.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(super) fn read(elf: &Elf<'_>) -> gimli::Result<Self> {
        let dwarf = dwarf(elf);
        let mut table = Self::default();
        let mut programs_read = HashSet::new();
        let mut units = dwarf.units();
        while let Some(header) = units.next()? {
            let unit = dwarf.unit(header)?;
            if programs_read.insert(unit.line_program.as_ref().map(|program| program.header().offset().0)) {
                table.read_unit(&dwarf, &unit)?;
            }
        }
        table.rows.sort_by_key(|row| row.addresses.start);
        Ok(table)
    }

    fn read_unit(&mut self, dwarf: &Dwarf<Slice<'_>>, unit: &Unit<Slice<'_>>) -> gimli::Result<()> {
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let mut file_numbers = HashMap::new();
        let mut open: Option<Row> = None;
        let mut rows = program.rows();
        while let Some((header, row)) = rows.next_row()? {
            if let Some(mut previous) =
                open.take().filter(|previous| previous.addresses.start < row.address())
            {
                previous.addresses.end = row.address();
                self.rows.push(previous);
            }
            let number = row.line().and_then(|line| u32::try_from(line.get()).ok());
            let (Some(number), Some(entry), false) = (number, row.file(header), row.end_sequence()) else {
                continue;
            };
            let file = *file_numbers.entry(row.file_index()).or_insert(self.files.len());
            if file == self.files.len() {
                self.files.push(dwarf.attr_string(unit, entry.path_name())?.to_string_lossy().into_owned());
            }
            open = Some(Row { addresses: row.address()..row.address(), file, number });
        }
        Ok(())
    }
}
