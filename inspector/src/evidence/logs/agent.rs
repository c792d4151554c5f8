//! The waves that ROCr's debug agent prints.

use super::{Outcome, listing::Wave, scan};
use indexmap::IndexMap;

#[derive(Default)]
pub struct Reader {
    waves: IndexMap<Wave, u64>,
}

impl Reader {
    /// `wave_1: pc=0x7f… (kernel_code_entry=0x7f… <NAME>, kernargs=0x7f…) (stopped, reason: A|B)`
    pub fn read(&mut self, line: &str) -> Outcome {
        let (head, rest) = scan::around(line, ": pc=")?;
        head.trim_end_matches(|c: char| c.is_ascii_digit()).strip_suffix("wave_")?;
        let Some((pc, rest)) = scan::split_address(rest).filter(|(_, rest)| !rest.is_empty()) else {
            return Some(Err("is a wave whose PC is cut short or missing"));
        };
        let entry = scan::after(rest, "kernel_code_entry=").and_then(scan::split_address);
        let name = entry.and_then(|(_, rest)| rest.strip_prefix(" <")?.rsplit_once('>'));
        let cause = scan::after(rest, "stopped, reason: ").and_then(|rest| rest.split(')').next());
        let wave = Wave {
            pc: Some(pc),
            entry: entry.map(|(entry, _)| entry),
            kernel: name.map(|(name, _)| scan::kernel(name)),
            cause: cause.unwrap_or_default().into(),
            ..Wave::default()
        };
        *self.waves.entry(wave).or_default() += 1;
        Some(Ok(()))
    }

    pub fn finish(self) -> impl Iterator<Item = (Wave, u64)> {
        self.waves.into_iter()
    }
}
