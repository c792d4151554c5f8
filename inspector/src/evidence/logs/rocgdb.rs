//! A session of ROCgdb: its signals, frames, `info threads` and `info dispatches`.

use super::{Outcome, listing::Wave, scan};
use crate::evidence::records::Kernel;
use indexmap::IndexMap;

#[derive(Default)]
pub struct Reader {
    /// By `agent:queue:dispatch:wave`. An excerpt's frames have no id.
    waves: IndexMap<String, Wave>,
    /// By `agent:queue:dispatch`.
    dispatches: IndexMap<String, Kernel>,
    thread: Thread,
    /// The signal of the thread that is about to be named.
    signal: String,
    /// Whether the next line may be a frame without a number.
    has_stopped: bool,
}

/// Whose frames are being shown.
#[derive(Default)]
enum Thread {
    #[default]
    Unknown,
    Host,
    Wave(String),
}

struct Frame<'a> {
    number: u64,
    pc: Option<u64>,
    function: &'a str,
    line: Option<u32>,
    code_bytes: Option<u64>,
}

impl Reader {
    pub fn read(&mut self, line: &str) -> Outcome {
        if let Some(rest) = scan::after(line, "AMDGPU ") {
            return match rest.split_once(' ')? {
                ("Dispatch", rest) => {
                    Some(self.dispatch(rest).ok_or("is a dispatch without its sizes or name"))
                }
                ("Wave" | "Lane" | "Thread", rest) => self.wave(line, rest).map(Ok),
                _ => None,
            };
        }
        let signal =
            scan::after(line, " received signal ").or_else(|| scan::after(line, "terminated with signal "));
        if let Some(signal) = signal.filter(|signal| signal.starts_with("SIG")) {
            let name = signal.split([',', ' ']).next()?;
            // An interrupt is the user's, and goes to any thread.
            self.signal = if name == "SIGINT" { String::new() } else { name.into() };
            self.has_stopped = true;
        } else if scan::after(line, "Thread 0x").is_some_and(|_| line.ends_with([']', ':'])) {
            // `[New Thread …]` and `[Thread … exited]` leave the current one as it is.
            if line.contains("[Switching to") || line.contains("[Current thread") || line.ends_with(':') {
                (self.thread, self.signal, self.has_stopped) = (Thread::Host, String::new(), false);
            }
        } else {
            let frame = Frame::of(line, self.has_stopped)?;
            self.has_stopped = false;
            let id = match &self.thread {
                Thread::Host => return Some(Ok(())),
                Thread::Wave(id) => id.clone(),
                Thread::Unknown if frame.number == 0 => format!("#{}", self.waves.len()),
                Thread::Unknown => self.waves.last().filter(|(_, wave)| wave.is_doubtful)?.0.clone(),
            };
            let wave = self.waves.entry(id).or_insert_with(|| Wave { is_doubtful: true, ..Wave::default() });
            frame.add_to(wave);
            if !self.signal.is_empty() {
                wave.cause = std::mem::take(&mut self.signal);
            }
        }
        Some(Ok(()))
    }

    /// `1:1:1 (PKID 0) [256,1,1] [128,1,1] B|Aa|Ra NAME`, perhaps with a cluster between the sizes.
    fn dispatch(&mut self, row: &str) -> Option<()> {
        let (id, rest) = row.split_once(' ')?;
        let (grid, mut rest) = scan::volume(scan::after(rest, "[")?)?;
        let mut workgroup = None;
        while let Some(next) = rest.trim_start_matches([']', ' ', '-']).strip_prefix('[') {
            let (size, after) = scan::volume(next)?;
            (workgroup, rest) = (Some(size), after);
        }
        let is_fence =
            |word: &str| word.split('|').all(|part| matches!(part, "B" | "Aa" | "As" | "Ra" | "Rs"));
        let mut name = rest.strip_prefix(']')?.trim();
        // `-full` adds address spaces and addresses.
        let is_column = |word: &str| {
            is_fence(word)
                || word.starts_with("0x")
                || ["Shared(", "Private(", "(nil)"].iter().any(|it| word.starts_with(it))
        };
        while let Some((_, rest)) = name.split_once(' ').filter(|(word, _)| is_column(word)) {
            name = rest.trim_start();
        }
        let kernel = Kernel { size: Some((grid, workgroup?)), ..scan::kernel(name) };
        (!name.is_empty() && !is_fence(name)).then(|| _ = self.dispatches.insert(id.into(), kernel))
    }

    /// A line that makes a wave the current one, or a row that lists one with its frame.
    fn wave(&mut self, line: &str, rest: &str) -> Option<()> {
        let id = rest.split([' ', '/']).next().filter(|id| id.contains(':'))?;
        if line.ends_with("exited]") {
            self.waves.swap_remove(id);
            return Some(());
        }
        if line.contains("[New ") {
            return Some(());
        }
        let wave = self.waves.entry(id.into()).or_default();
        if line.contains("[Switching to") || line.contains("[Current thread") || line.ends_with(':') {
            (self.thread, self.has_stopped) = (Thread::Wave(id.into()), true);
            if !self.signal.is_empty() {
                wave.cause = std::mem::take(&mut self.signal);
            }
            return Some(());
        }
        // Before the frame come the workgroup and perhaps the thread's name.
        let rest = rest.splitn(3, ' ').nth(2).unwrap_or_default().trim_start();
        let rest = rest.strip_prefix('"').and_then(|name| scan::after(name, "\"")).unwrap_or(rest);
        if let Some(frame) = Frame::of(rest, true).filter(|_| wave.frame.is_empty()) {
            frame.add_to(wave);
        }
        Some(())
    }

    /// The waves, and the dispatches.
    pub fn finish(self) -> (Vec<(Wave, u64)>, Vec<Kernel>) {
        let with_dispatch = |(id, wave): (String, Wave)| {
            let kernel = id.rsplit_once(':').and_then(|(dispatch, _)| self.dispatches.get(dispatch)).cloned();
            (kernel.is_some() || !wave.frame.is_empty()).then_some((Wave { kernel, ..wave }, 1))
        };
        let waves = self.waves.into_iter().filter_map(with_dispatch).collect();
        (waves, self.dispatches.into_values().collect())
    }
}

impl<'a> Frame<'a> {
    /// `#0  0x7f… in NAME (ARGUMENTS) at FILE:LINE`, or with `from URI`. The number and the address may be missing.
    fn of(line: &'a str, is_expected: bool) -> Option<Self> {
        let (head, tail) = scan::around(line, " (").or_else(|| scan::around(line, "() "))?;
        let number = head.split_whitespace().find_map(|word| word.strip_prefix('#')?.parse().ok());
        let addressed = scan::around(head, " in ").and_then(|(before, function)| {
            Some((scan::address(before.rsplit([' ', ':']).next()?)?, function))
        });
        let place = tail.rsplit_once(" at ").map(|(_, place)| place).or_else(|| tail.strip_prefix("at "));
        let source_line = place.and_then(|place| place.rsplit_once(':')?.1.parse().ok());
        let is_whole = source_line.is_some() || tail.contains(") from ") || tail.ends_with(')');
        if addressed.is_none() && !(is_whole && (number.is_some() || is_expected && source_line.is_some())) {
            return None;
        }
        Some(Self {
            number: number.unwrap_or(0),
            pc: addressed.map(|(pc, _)| pc),
            function: addressed.map(|(_, function)| function).or_else(|| head.rsplit(' ').next())?,
            line: source_line,
            code_bytes: scan::code_bytes(tail),
        })
    }

    fn add_to(&self, wave: &mut Wave) {
        if self.number == 0 {
            (wave.pc, wave.line) = (self.pc.or(wave.pc), self.line);
        }
        wave.code_bytes = self.code_bytes.or(wave.code_bytes);
        if self.function != "??" {
            wave.frame = self.function.into();
        }
    }
}
