//! The story of a node, of an instruction or of a machine instruction.
//!
//! It is told once, as entries under topics. To say something new, add a [`Topic`] and tell it.

mod entry;
mod instruction;
pub mod mention;
mod node;
mod occupancy;
mod topic;

pub use entry::{Entry, Voice};
pub use instruction::arguments;
pub use topic::{Form, Topic};

use super::{Document, Table};
use crate::{Error, Inspector, query::Profile};

/// Who tells a story, and to whom.
#[derive(Clone, Copy)]
pub struct Teller<'a> {
    pub inspector: &'a Inspector,
    /// Whether it goes into a pane, where whatever is mentioned is a key away and so is named in brief.
    pub is_browsed: bool,
    pub profile: Option<&'a Profile>,
    /// The pass that is being looked at.
    pub pass: Option<&'a str>,
}

impl<'a> Teller<'a> {
    pub fn for_page(inspector: &'a Inspector) -> Self {
        Self { inspector, is_browsed: false, profile: None, pass: None }
    }
}

#[derive(Debug, Default)]
pub struct Story {
    pub title: String,
    /// What its subject is, where the title does not say.
    pub kind: Option<String>,
    pub passages: Vec<Passage>,
    /// Damage to the file, which has cost the story only some of its entries.
    pub damage: Option<Error>,
}

#[derive(Debug)]
pub struct Passage {
    pub topic: Topic,
    pub entries: Vec<Entry>,
    /// What it leaves out.
    pub omission: Option<String>,
}

impl Story {
    fn titled(title: String) -> Self {
        Self { title, ..Self::default() }
    }

    /// Adds a passage, unless there is nothing to say.
    fn tell(&mut self, topic: Topic, entries: impl IntoIterator<Item = Entry>) {
        let entries = Vec::from_iter(entries);
        self.passages.extend((!entries.is_empty()).then_some(Passage { topic, entries, omission: None }));
    }

    pub fn heading(&self) -> String {
        self.kind.as_ref().map_or_else(|| self.title.clone(), |kind| format!("{}  ({kind})", self.title))
    }

    /// The title with the facts under it, and then the sections.
    pub fn page(&self, target: &str) -> Document {
        let (mut page, mut facts) = (Document::default(), Table::plain());
        for Passage { topic, entries, .. } in &self.passages {
            let key = match topic.form() {
                Form::Fact(key) | Form::Phrases(key) => key,
                Form::Target => target,
                _ => continue,
            };
            facts.fields(key, entries.iter().map(Entry::line));
        }
        page.heading(self.heading());
        page.table(2, facts);
        self.passages.iter().for_each(|passage| passage.add_section(&mut page));
        page
    }
}

impl Passage {
    /// What stands beside it in a pane.
    pub fn label(&self) -> &'static str {
        if self.topic == Topic::Nodes && self.entries.len() == 1 { "node" } else { self.topic.label() }
    }

    fn add_section(&self, page: &mut Document) {
        match self.topic.form() {
            Form::Table(title, _) => page.section(title, table(self.topic, &self.entries)),
            Form::Outline(title) => {
                page.heading(title);
                for entry in &self.entries {
                    page.line(format_args!("  {}", entry.line()));
                    let mut facts = Table::plain();
                    entry
                        .facts
                        .iter()
                        .for_each(|(key, entries)| facts.fields(key, entries.iter().map(Entry::line)));
                    page.table(6, facts);
                }
            }
            Form::Stack(title) => {
                let mut lines = Table::plain();
                for (at, part) in self.entries.iter().flat_map(|entry| entry.printed().enumerate()) {
                    lines.row([format!("{}{part}", if at == 0 { "" } else { "  " })]);
                }
                page.section(title, lines);
            }
            Form::Fact(_) | Form::Phrases(_) | Form::Target | Form::Absent => {}
        }
        self.omission.iter().for_each(|omission| page.aside(format_args!("  {omission}")));
    }
}

/// Entries in the columns of their topic.
pub fn table(topic: Topic, entries: &[Entry]) -> Table {
    let mut table =
        if let Form::Table(_, columns) = topic.form() { Table::new(columns) } else { Table::plain() };
    entries.iter().for_each(|entry| table.row(entry.printed()));
    table
}
