//! One printed instruction, in pieces of its text.

use super::{lists, shape};
use crate::migraphx::{labels::numbered, op};

const TARGET: &str = ", target_id=";
/// All that can follow an instruction's inputs.
const AFTER_INPUTS: [&str; 4] = [" -> ", ", [", TARGET, " # "];

/// `label = op[fields](inputs), [modules] -> shape, target_id=N # symbols: Tms, P%`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line<'a> {
    pub label: &'a str,
    pub op: &'a str,
    /// For a parameter its name, and for a literal its values in their braces.
    pub fields: &'a str,
    pub inputs: &'a str,
    pub modules: &'a str,
    pub shape: &'a str,
    /// Empty for the first target.
    pub target: &'a str,
    pub symbols: &'a str,
}

/// A line that starts as an instruction does, but is cut short or broken: its pieces up to there.
pub struct Unreadable<'a>(pub Line<'a>);

impl<'a> Line<'a> {
    /// `None` for a line that is no instruction. Words before the label, such as a log's clock, are passed over.
    pub fn parse(text: &'a str) -> Option<Result<Self, Unreadable<'a>>> {
        let (before, rest) = text.split_once(" = ")?;
        let last_word = |text: &str| text.rfind([' ', '\t', '`', '>']).map_or(0, |at| at + 1);
        let mut line = Self::default();
        let whole = if let Some(rest) = rest.strip_prefix("@param:") {
            let (name, rest) = rest.split_at(rest.find(" -> ").unwrap_or(rest.len()));
            line.label = &before[last_word(before.strip_suffix(name).unwrap_or(before))..];
            (line.op, line.fields) = (op::PARAMETER, name);
            line.read_result(rest)
        } else {
            line.label = &before[last_word(before)..];
            numbered(line.label)?;
            line.read_operation(rest)
        };
        Some(whole.map(|()| line).ok_or(Unreadable(line)))
    }

    fn read_operation(&mut self, text: &'a str) -> Option<()> {
        let (op, mut rest) = text.split_at(text.find(['[', '(', '{', ',', ' ']).unwrap_or(text.len()));
        self.op = Some(op).filter(|op| !op.is_empty())?;
        if op == op::LITERAL {
            let values = rest.trim_start();
            (self.fields, rest) = values.split_at(values.find('}')? + 1);
        } else if op == op::COMMENT {
            (self.fields, rest) = rest.split_at(rest.rfind(" -> ")?);
        } else if rest.starts_with('[') {
            // If the list does not end, the fields before its last comma are whole.
            self.fields = rest[1..].rsplit_once(',').map_or("", |(whole, _)| whole);
            (self.fields, rest) = lists::enclosed(rest, ['[', ']'])?;
        }
        if let Some(inputs) = rest.strip_prefix('(') {
            // A parameter's name may have brackets of its own.
            let is_end =
                |after: &str| after.is_empty() || AFTER_INPUTS.iter().any(|it| after.starts_with(it));
            let (end, _) = inputs.match_indices(')').find(|&(at, _)| is_end(&inputs[at + 1..]))?;
            (self.inputs, rest) = (&inputs[..end], &inputs[end + 1..]);
        }
        if rest.starts_with(", [") {
            (self.modules, rest) = lists::enclosed(&rest[2..], ['[', ']'])?;
        }
        self.read_result(rest)
    }

    fn read_result(&mut self, text: &'a str) -> Option<()> {
        let (rest, symbols) = text.split_once(" # ").unwrap_or((text, ""));
        let (rest, target) = rest.rsplit_once(TARGET).unwrap_or((rest, "0"));
        (self.symbols, self.target) = (symbols, if target == "0" { "" } else { target });
        if self.op == op::RETURN && rest.is_empty() {
            return Some(());
        }
        self.shape = rest.strip_prefix(" -> ")?;
        shape::parse(self.shape).map(drop)
    }

    /// Stands in for a value that is used, but not printed.
    pub fn absent(label: &'a str) -> Self {
        Self { label, op: op::ABSENT, fields: label, ..Self::default() }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let inputs = self.inputs;
        // Commas within brackets belong to a parameter's name.
        lists::items(inputs).filter(|name| !name.is_empty())
    }

    pub fn modules(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.modules.split(", ").filter(|name| !name.is_empty())
    }

    pub fn symbols(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.symbols.split(", ").filter(|name| !name.is_empty())
    }
}

/// What stands before and after the colon of `…: 0.0123ms, 4%`, without the unit and the share.
pub fn split_time(text: &str) -> Option<(&str, &str)> {
    text.strip_suffix('%')?.rsplit_once("ms, ")?.0.rsplit_once(": ")
}
