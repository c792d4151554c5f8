//! rocprofv3's PC samples in CSV. They have a launch's id, but neither its kernel nor an address.

use super::header::{Header, Layout, Row};
use crate::Result;
use crate::evidence::records::{Process, Sample, Site, WaveState};
use std::path::Path;

pub(super) struct Samples {
    launch: usize,
    text: usize,
    comment: Option<usize>,
    issued: Option<usize>,
    reason: Option<usize>,
    process: Process,
}

impl Samples {
    pub fn find(header: &Header) -> Option<Self> {
        header.any(&["execmask", "sampletimestamp"])?;
        Some(Self {
            launch: header.any(&["dispatchid"])?,
            text: header.any(&["instruction"])?,
            comment: header.any(&["instructioncomment"]),
            issued: header.any(&["waveissuedinstruction"]),
            reason: header.any(&["stallreason"]),
            process: Process::new("PC samples"),
        })
    }
}

impl Layout for Samples {
    fn add(&mut self, row: Row) -> Result<(), String> {
        let (launch, text) = (row.number(self.launch)?, row.text(self.text)?);
        let issued = row.number_if_any(self.issued)?.map(|flag| flag != 0);
        let state = WaveState::of(issued, WaveState::reason_named(row.text_if_any(self.reason)));
        let site = self.process.sites.number(Site::described(text, row.text_if_any(self.comment)));
        self.process.samples.push(Sample { launch: Some(launch), site, state });
        Ok(())
    }

    fn finish(&mut self, _: Option<&Path>) -> Result<Vec<Process>> {
        Ok(vec![std::mem::take(&mut self.process)])
    }
}
