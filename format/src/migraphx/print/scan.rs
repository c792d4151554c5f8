//! Finds what MIGraphX printed among the other lines of a text.

use super::line::{Line, split_time};
use crate::migraphx::{labels::numbered, op};
use std::collections::HashSet;

pub const MAIN: &str = "main";

/// Instructions of one module that were printed in one go.
#[derive(Clone, Debug, Default)]
pub struct Run<'a> {
    /// From its heading or its labels.
    module: Option<&'a str>,
    /// Whether it stands under `module: "NAME"`.
    pub is_headed: bool,
    pub is_timed: bool,
    /// The line of the text at which it starts, from 1.
    pub start: usize,
    pub lines: Vec<Line<'a>>,
}

impl<'a> Run<'a> {
    pub fn module(&self) -> &'a str {
        self.module.unwrap_or(MAIN)
    }

    pub fn returns(&self) -> bool {
        self.lines.last().is_some_and(|line| line.op == op::RETURN)
    }
}

pub enum Block<'a> {
    Pass(&'a str),
    Run(Run<'a>),
}

/// The modules that were printed at one moment.
#[derive(Debug, Default)]
pub struct Step<'a> {
    /// The pass that led to it; `None` for a print that is no part of a history.
    pub pass: Option<&'a str>,
    /// Each module once.
    pub runs: Vec<Run<'a>>,
    /// Whether any module that it lacks is gone.
    pub is_whole: bool,
}

#[derive(Default)]
pub struct Scan<'a> {
    pub blocks: Vec<Block<'a>>,
    unreadable: Vec<usize>,
    open: Run<'a>,
    labels: HashSet<&'a str>,
    /// The module and number in the open run's last label that has them.
    last: Option<(&'a str, u64)>,
}

/// The lines of a text, without the marks of quotes and code in a message.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let is_mark = |c: char| c.is_whitespace() || c == '`';
    text.split(if text.contains('\n') { '\n' } else { '\r' })
        .map(move |line| line.trim_start_matches(|c| is_mark(c) || c == '>').trim_end_matches(is_mark))
}

/// `Pass: NAME`, or in old releases `Module: main, Pass: NAME`.
fn pass_heading(line: &str) -> Option<&str> {
    let (before, name) = line.split_once("Pass: ")?;
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_:<>".contains(c);
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(is_word);
    (is_name && (before.is_empty() || before.ends_with(' '))).then_some(name)
}

fn module_heading(line: &str) -> Option<&str> {
    Some(line.strip_suffix('"')?.split_once("module: \"")?.1)
}

/// What a text has of MIGraphX's.
#[derive(Default)]
pub struct Survey {
    pub has_instructions: bool,
    pub has_passes: bool,
    pub has_times: bool,
}

pub fn survey(text: &str) -> Survey {
    let mut survey = Survey::default();
    for line in lines(text) {
        let timed = split_time(line).filter(|(_, time)| time.starts_with(|c: char| c.is_ascii_digit()));
        let subject = timed.map_or(line, |(subject, _)| subject);
        let is_instruction = || matches!(Line::parse(subject), Some(Ok(_)));
        survey.has_instructions = survey.has_instructions || is_instruction();
        survey.has_times = survey.has_times || timed.is_some() && (is_group(subject) || is_instruction());
        survey.has_passes = survey.has_passes || pass_heading(line).is_some();
    }
    survey
}

/// Whether this can be the name of a group in the summary of `perf`.
pub fn is_group(subject: &str) -> bool {
    subject.starts_with(|c: char| c.is_ascii_lowercase() || c == '@') && !subject.contains(' ')
}

pub fn scan(text: &str) -> Scan<'_> {
    let mut scan = Scan::default();
    for (line, number) in lines(text).zip(1..) {
        let timed = split_time(line);
        match Line::parse(timed.map_or(line, |(subject, _)| subject)) {
            Some(Ok(instruction)) => scan.add(instruction, number, timed.is_some()),
            Some(Err(_)) => scan.unreadable.push(number),
            None if let Some(name) = module_heading(line) => {
                scan.close();
                scan.open = Run { module: Some(name), is_headed: true, start: number, ..Run::default() };
            }
            None if let Some(name) = pass_heading(line) => {
                scan.close();
                scan.blocks.push(Block::Pass(name));
            }
            None => {}
        }
    }
    scan.close();
    scan
}

impl<'a> Scan<'a> {
    pub fn has_passes(&self) -> bool {
        self.blocks.iter().any(|block| matches!(block, Block::Pass(_)))
    }

    pub fn explain_unreadable(&self) -> Option<String> {
        Some(match self.unreadable[..] {
            [] => return None,
            [only] => format!("the instruction in line {only} is cut short or broken, and is left out"),
            [first, ..] => format!(
                "{} instructions are cut short or broken, and are left out; the first is in line {first}",
                self.unreadable.len()
            ),
        })
    }

    fn add(&mut self, line: Line<'a>, number: usize, is_timed: bool) {
        let place = numbered(line.label);
        let goes_back = self.last.zip(place).is_some_and(|(last, now)| last.0 != now.0 || last.1 >= now.1);
        if self.open.returns() || self.labels.contains(line.label) {
            self.close();
        } else if goes_back {
            // A module ends with no parameter, so those start the next one.
            let lines = &mut self.open.lines;
            let leading = lines
                .split_off(lines.iter().rposition(|it| numbered(it.label).is_some()).map_or(0, |at| at + 1));
            self.close();
            self.labels.extend(leading.iter().map(|line| line.label));
            self.open.lines = leading;
        }
        if self.open.start == 0 {
            self.open.start = number;
        }
        let prefix = place.map(|(prefix, _)| prefix).or_else(|| line.label.strip_suffix(line.fields));
        self.open.module = self.open.module.or(prefix.and_then(|prefix| prefix.strip_suffix(':')));
        self.open.is_timed |= is_timed;
        self.last = place.or(self.last);
        self.labels.insert(line.label);
        self.open.lines.push(line);
    }

    fn close(&mut self) {
        let run = std::mem::take(&mut self.open);
        (self.labels, self.last) = Default::default();
        if !run.lines.is_empty() {
            self.blocks.push(Block::Run(run));
        }
    }
}
