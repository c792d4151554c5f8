//! The story of what is selected, as rows that link to one another.

use super::{
    Session,
    entries::entry_row,
    outline::Sums,
    row::{Row, cell},
    selection::Place,
    theme::Tone,
};
use crate::{
    Inspector, Result,
    document::{
        Story,
        story::{Entry, Form, Passage, Teller, Topic},
    },
    query::{Child, ScopeTree, Stage},
    text,
};
use mxray_format::model::{Class, EntityId, InstructionId};
use std::sync::Arc;

/// The width of the column that names each fact.
const LABEL_WIDTH: usize = 9;

/// The columns of the frame and the pane's name, beside a title.
const TITLE_MARGIN: usize = 14;

/// What the details depend on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub place: Place,
    pub pass: Option<usize>,
    pub target: String,
    pub has_sums: bool,
    /// The terminal's width.
    pub width: usize,
}

/// What the details are made from.
pub struct Sources {
    /// Inspects the program that is shown.
    pub inspector: Inspector,
    /// Inspects the final program, with its history.
    pub whole: Inspector,
    pub stage: Option<Arc<Stage>>,
    pub session: Arc<Session>,
    pub legend: Vec<EntityId>,
    pub scopes: Option<(Arc<ScopeTree>, Arc<Sums>)>,
}

#[derive(Debug, Default)]
pub struct Details {
    pub title: String,
    pub rows: Vec<Row>,
    /// How many rows come before a constant's statistics.
    pub lead: usize,
    /// Whether the statistics of the selected instruction belong here.
    pub shows_constant: bool,
}

impl Details {
    pub fn of(subject: &Subject, sources: &Sources) -> Result<Self> {
        let Sources { inspector, whole, stage, session, .. } = sources;
        let pass = subject.pass.and_then(|pass| whole.program().facts().passes.get(pass)).map(String::as_str);
        // A profile times the instructions of the final program alone.
        let profile =
            session.profile.as_ref().filter(|_| stage.is_none() || matches!(subject.place, Place::Node(_)));
        let teller = |inspector| Teller { inspector, is_browsed: true, profile, pass };
        let lay_out = |story| Self::laid_out(story, &sources.legend, subject.width);
        Ok(match (subject.place, stage, &sources.scopes) {
            (Place::Node(id), ..) => {
                Self { shows_constant: true, ..lay_out(teller(whole).node(&whole.account(id)?)?) }
            }
            (Place::Instruction(id), ..) => {
                let particulars = inspector.particulars(id)?;
                let story = teller(inspector).instruction(&particulars, None)?;
                Self { shows_constant: particulars.row.class == Class::Constant, ..lay_out(story) }
            }
            (Place::Retired(id), Some(stage), _) => {
                let mut details =
                    lay_out(teller(&stage.before).instruction(&stage.before.particulars(id)?, None)?);
                details.title.push_str(", as it was before this pass");
                // The instructions that it names have other ids now.
                for row in &mut details.rows {
                    row.place = row.place.filter(|place| matches!(place, Place::Node(_)));
                }
                details
            }
            (Place::Machine(dispatch, offset), ..) => lay_out(teller(inspector).machine(dispatch, offset)?),
            (Place::Scope(scope), _, Some((tree, sums))) => Self::of_scope(scope, tree, sums),
            (Place::Retired(_) | Place::Scope(_), ..) => Self::default(),
        })
    }

    fn laid_out(mut story: Story, legend: &[EntityId], width: usize) -> Self {
        let heading = story.heading();
        let has_room = text::width(&heading) + TITLE_MARGIN <= width;
        let mut details = Self { title: if has_room { heading } else { story.title }, ..Self::default() };
        story.passages.sort_by_key(|passage| passage.topic);
        for passage in &story.passages {
            details.rows.extend(passage_rows(passage, legend, width.saturating_sub(LABEL_WIDTH + 5)));
            if passage.topic < Topic::Values {
                details.lead = details.rows.len();
            }
        }
        details
    }

    fn of_scope(scope: usize, tree: &ScopeTree, sums: &Sums) -> Self {
        let nodes = tree.sums(&vec![1; tree.scope_of.len()])[scope];
        let mut facts = vec![("scope", text::counted(nodes as usize, "node"))];
        if let Some(&kernels) = sums.kernels.get(scope) {
            facts.push(("kernels", format!("{kernels} of {}", sums.kernels[0])));
            let measures = [
                ("bytes", Some(&sums.bytes), text::bytes as fn(u64) -> String),
                ("time", sums.time.as_ref(), text::duration),
            ];
            for (label, measure, spell) in measures {
                let Some(measure) = measure else { continue };
                let (own, all) = (measure.of(Child::Scope(scope)), measure.of(Child::Scope(0)));
                facts.push((label, format!("{}, {} of all nodes'", spell(own), text::percent(own, all))));
            }
        }
        let rows = facts
            .into_iter()
            .flat_map(|(label, fact)| labelled(label, [entry_row(&Entry::plain(fact), &[])]));
        Self { title: tree.path(scope), rows: rows.collect(), ..Self::default() }
    }
}

/// A constant's range and histogram; no rows for any other instruction. Reads all its data.
pub fn statistics(inspector: &Inspector, id: InstructionId) -> Result<Vec<Row>> {
    Ok(Details::laid_out(Teller::for_page(inspector).constant(id)?, &[], usize::MAX).rows)
}

/// `room` is the columns beside the label.
fn passage_rows(passage: &Passage, legend: &[EntityId], room: usize) -> impl Iterator<Item = Row> {
    let mut rows = Vec::new();
    for entry in &passage.entries {
        rows.push(entry_row(entry, legend));
        for (key, entries) in &entry.facts {
            let key = format!("  {key}");
            let width = entry.facts.iter().map(|(key, _)| text::width(key) + 2).max().unwrap_or(0);
            rows.extend(beside(&key, width, entries.iter().map(|entry| entry_row(entry, legend))));
        }
    }
    match passage.topic.form() {
        Form::Target => rows = rows.into_iter().flat_map(|row| wrapped(row, room)).collect(),
        // The innermost call matters most, and only the first rows may be in view.
        Form::Stack(_) => rows.reverse(),
        _ if matches!(passage.topic, Topic::Arguments | Topic::History) => align(&mut rows, &passage.entries),
        _ => {}
    }
    rows.extend(passage.omission.iter().map(Row::note));
    labelled(passage.label(), rows)
}

fn labelled(label: &str, rows: impl IntoIterator<Item = Row>) -> impl Iterator<Item = Row> {
    beside(label, LABEL_WIDTH, rows)
}

/// Rows under one label, which stands beside the first.
fn beside(label: &str, width: usize, rows: impl IntoIterator<Item = Row>) -> impl Iterator<Item = Row> {
    rows.into_iter().enumerate().map(move |(at, mut row)| {
        row.cells.insert(0, cell(if at == 0 { label } else { "" }, Tone::Faint).left(width));
        row
    })
}

/// Phrases that commas separate, on as many rows as they need.
fn wrapped(row: Row, room: usize) -> Vec<Row> {
    let tone = row.cells.first().map_or(Tone::Plain, |cell| cell.tone);
    let mut lines = Vec::<String>::new();
    for phrase in row.text().split_inclusive(", ") {
        match lines.last_mut().filter(|line| line.len() + phrase.len() <= room) {
            Some(line) => line.push_str(phrase),
            None => lines.push(phrase.to_owned()),
        }
    }
    lines.into_iter().map(|line| Row::new([cell(line, tone)])).collect()
}

/// Makes straight columns of all cells but the last, and leaves out those that are empty.
fn align(rows: &mut [Row], entries: &[Entry]) {
    let width = |column: usize| {
        entries
            .iter()
            .filter_map(|entry| entry.parts.get(column))
            .map(|(part, _)| text::width(part))
            .max()
            .unwrap_or(0)
    };
    let widths: Vec<usize> =
        (0..entries.first().map_or(0, |entry| entry.parts.len().saturating_sub(1))).map(width).collect();
    for row in rows {
        let cells = row.cells.drain(..).enumerate().filter_map(|(column, cell)| match widths.get(column) {
            Some(0) => None,
            Some(&width) => Some(cell.at_least(width)),
            None => Some(cell),
        });
        row.cells = cells.collect();
    }
}
