//! One thing that a story says.

use crate::document::Link;
use mxray_format::model::EntityId;

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub parts: Vec<(String, Voice)>,
    pub link: Option<Link>,
    /// What copying it gives; its text if empty.
    pub name: String,
    /// What there is to say about it in turn, each under a key.
    pub facts: Vec<(String, Vec<Entry>)>,
}

/// What a part of an entry is. A page has only its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Voice {
    Plain,
    Strong,
    Faint,
    Accent,
    Warning,
    Bad,
    /// A name from the model, which may be a path of scopes.
    Name,
    /// The same, where it matters less.
    FaintName,
    /// The name of this node.
    Node(EntityId),
    /// An addition for which only a pane has a place.
    Remark,
}

impl Entry {
    pub fn new(text: impl ToString, voice: Voice) -> Self {
        Self::default().and(text, voice)
    }

    pub fn plain(text: impl ToString) -> Self {
        let name = text.to_string();
        Self::new(&name, Voice::Plain).named(name)
    }

    pub fn and(mut self, text: impl ToString, voice: Voice) -> Self {
        self.parts.push((text.to_string(), voice));
        self
    }

    /// Adds a part unless it is empty.
    pub fn and_any(self, text: impl ToString, voice: Voice) -> Self {
        let text = text.to_string();
        if text.is_empty() { self } else { self.and(text, voice) }
    }

    pub fn to(self, link: impl Into<Option<Link>>) -> Self {
        Self { link: link.into(), ..self }
    }

    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The parts that a page has.
    pub fn printed(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter(|(_, voice)| *voice != Voice::Remark).map(|(text, _)| text.as_str())
    }

    /// Those parts, on one line.
    pub fn line(&self) -> String {
        self.printed().collect::<Vec<_>>().join("  ")
    }
}
