//! Headings, lines and tables, one below the other.

use super::{
    line::{Emphasis, Line, Link},
    table::Table,
};
use crate::text;
use std::fmt::Display;

#[derive(Default)]
pub struct Document {
    blocks: Vec<(Block, Option<Link>)>,
    /// What is being added is about this, until the next heading.
    link: Option<Link>,
}

enum Block {
    Text(String, Option<Emphasis>),
    Table { indent: usize, table: Table },
}

impl Document {
    /// Starts a paragraph.
    pub fn heading(&mut self, title: impl Display) {
        self.link = None;
        self.add(Block::Text(title.to_string(), Some(Emphasis::Heading)));
    }

    pub fn line(&mut self, line: impl Display) {
        self.add(Block::Text(line.to_string(), None));
    }

    /// A line that matters less than those around it.
    pub fn aside(&mut self, line: impl Display) {
        self.add(Block::Text(line.to_string(), Some(Emphasis::Aside)));
    }

    pub fn table(&mut self, indent: usize, table: Table) {
        self.add(Block::Table { indent, table });
    }

    /// A table under a heading; nothing if it has no rows.
    pub fn section(&mut self, title: impl Display, table: Table) {
        if !table.is_empty() {
            self.heading(title);
            self.table(2, table);
        }
    }

    /// Says what the lines up to the next heading are about.
    pub fn about(&mut self, link: Option<Link>) {
        self.link = link;
    }

    /// Its lines with every name made safe, and with tables fitted to a `screen` of that width.
    pub fn lines(&self, screen: Option<usize>) -> impl Iterator<Item = Line> {
        self.blocks.iter().flat_map(move |(block, link)| -> Box<dyn Iterator<Item = Line>> {
            match block {
                Block::Table { indent, table } => Box::new(table.lines(*indent, screen, *link)),
                Block::Text(words, emphasis) => {
                    let words =
                        text::safe(if emphasis.is_some() { words.trim_end_matches(' ') } else { words });
                    let line =
                        Line { cells: vec![words.into()], emphasis: *emphasis, link: *link, amount: None };
                    Box::new(std::iter::once(line))
                }
            }
        })
    }

    fn add(&mut self, block: Block) {
        self.blocks.push((block, self.link));
    }
}
