//! The statistics of rocprofv3's thread trace: a row for each machine instruction.

use super::header::{Header, Layout, Row};
use crate::Result;
use crate::evidence::records::{Kernel, Passage, Process, Site};
use std::path::Path;

pub(super) struct ThreadTrace {
    object: Option<usize>,
    address: usize,
    text: usize,
    hits: usize,
    cycles: usize,
    stalled: Option<usize>,
    idle: Option<usize>,
    comment: Option<usize>,
    /// The code object, the number and the address of the kernel that was named last.
    kernel: Option<(u64, u32, u64)>,
    process: Process,
}

impl ThreadTrace {
    pub fn find(header: &Header) -> Option<Self> {
        Some(Self {
            object: header.any(&["codeobj"]),
            address: header.any(&["vaddr"])?,
            text: header.any(&["instruction"])?,
            hits: header.any(&["hitcount"])?,
            cycles: header.any(&["latency"])?,
            stalled: header.any(&["stall"]),
            idle: header.any(&["idle"]),
            comment: header.any(&["source"]),
            kernel: None,
            process: Process::new("thread trace"),
        })
    }
}

impl Layout for ThreadTrace {
    fn add(&mut self, row: Row) -> Result<(), String> {
        let (object, address, text) = (row.id(self.object), row.number(self.address)?, row.text(self.text)?);
        if let Some(name) = text.strip_prefix(';') {
            // Kernels of one name are in code objects of their own.
            let kernel = Kernel { id: Some(object), ..Kernel::named(name.trim()) };
            self.kernel = Some((object, self.process.kernels.number(kernel), address));
            return Ok(());
        }
        let (hits, cycles) = (row.number(self.hits)?, row.number(self.cycles)?);
        let [stalled, idle] = [row.number_if_any(self.stalled)?, row.number_if_any(self.idle)?];
        let kernel = self.kernel.filter(|&(home, _, entry)| home == object && entry <= address);
        let site = self.process.sites.number(Site {
            kernel: kernel.map(|(_, number, _)| number),
            offset: kernel.map(|(.., entry)| address - entry),
            address: Some(address),
            ..Site::described(text, row.text_if_any(self.comment))
        });
        let (stalled, idle) = (stalled.unwrap_or(0), idle.unwrap_or(0));
        self.process.passages.push(Passage { launch: None, site, hits, cycles, stalled, idle });
        Ok(())
    }

    /// Only the name `stats_…_dispatch_3.csv` tells which launch was traced.
    fn finish(&mut self, path: Option<&Path>) -> Result<Vec<Process>> {
        let name = path.and_then(Path::file_name).map(|name| name.to_string_lossy());
        let launch = name.and_then(|name| name.rsplit_once("dispatch_")?.1.split('.').next()?.parse().ok());
        self.process.passages.iter_mut().for_each(|passage| passage.launch = launch);
        Ok(vec![std::mem::take(&mut self.process)])
    }
}
