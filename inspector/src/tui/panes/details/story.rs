//! The story of what is selected, as rows that link to one another.

use super::{
    compared::{self, Showing},
    passage::{labelled, passage_rows},
};
use crate::{
    Inspector, Result,
    document::{
        Story,
        story::{Entry, Teller, Topic},
    },
    query::{Child, ErrorKind, Stage},
    report::comparison,
    text,
    tui::{
        list::{Reading, Row, entry_row},
        place::Place,
        session::Session,
        state::{Quantity, Scopes, State},
    },
};
use mxray_format::model::{Class, EntityId, InstructionId};
use std::sync::Arc;

/// The columns of the frame and the pane's name, beside a title.
const TITLE_MARGIN: usize = 14;

/// What the details depend on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    place: Place,
    pass: Option<usize>,
    target: String,
    has_sums: bool,
    /// The terminal's width.
    width: usize,
    /// `None` without a comparison.
    showing: Option<Showing>,
}

/// What the details are made from.
pub struct Sources {
    /// Inspects the program that is shown.
    inspector: Inspector,
    /// Inspects the final program, with its history.
    whole: Inspector,
    stage: Option<Arc<Stage>>,
    session: Arc<Session>,
    legend: Vec<EntityId>,
    scopes: Option<Scopes>,
}

#[derive(Debug, Default)]
pub struct Told {
    pub title: String,
    pub rows: Vec<Row>,
    /// How many rows come before a constant's statistics.
    pub lead: usize,
    /// Whether the statistics of the selected instruction belong here.
    pub shows_constant: bool,
}

impl Subject {
    pub fn of(state: &State, is_enlarged: bool) -> Option<Self> {
        let place = state.selection.place?;
        let kind = if let Some(Quantity::Error(kind)) = state.heat { kind } else { ErrorKind::Local };
        // The first tensor's facts and both its histograms should be in view together.
        let height = match usize::from(state.screen.height) {
            rows if is_enlarged => (rows / 6).clamp(1, 8),
            rows => (rows.saturating_sub(21) / 3).clamp(1, 4),
        };
        Some(Self {
            place,
            pass: state.shown_pass(),
            target: state.inspector.target().to_owned(),
            has_sums: state.tasks.sums.value().is_some() && matches!(place, Place::Scope(_)),
            width: state.screen.width.into(),
            showing: state.session.inspector.compared().map(|_| Showing { kind, height }),
        })
    }
}

impl Sources {
    pub fn of(state: &State) -> Self {
        Self {
            inspector: state.inspector.clone(),
            whole: state.whole(),
            stage: state.stage.clone(),
            session: state.session.clone(),
            legend: state.selection.legend.clone(),
            scopes: state.scopes.clone(),
        }
    }
}

impl Told {
    pub fn of(subject: &Subject, sources: &Sources) -> Result<Self> {
        let mut told = Self::of_program(subject, sources)?;
        // A comparison knows the instructions of the final program alone.
        let is_known = sources.stage.is_none() || matches!(subject.place, Place::Node(_));
        if let Some(showing) = subject.showing.filter(|_| is_known) {
            let mut tensors =
                compared::tensors_at(&sources.whole, subject.place, showing, subject.width)?.into_iter();
            // A kernel may have dozens, which must not bury its story.
            let worst = tensors.next().unwrap_or_default();
            told.lead += worst.len();
            told.rows = worst.into_iter().chain(told.rows).chain(tensors.flatten()).collect();
        }
        Ok(told)
    }

    fn of_program(subject: &Subject, sources: &Sources) -> Result<Self> {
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
            (Place::Scope(scope), _, Some(scopes)) => Self::of_scope(scope, scopes),
            (Place::Retired(_) | Place::Scope(_), ..) => Self::default(),
        })
    }

    fn laid_out(mut story: Story, legend: &[EntityId], width: usize) -> Self {
        let heading = story.heading();
        let has_room = text::width(&heading) + TITLE_MARGIN <= width;
        let mut details = Self { title: if has_room { heading } else { story.title }, ..Self::default() };
        story.passages.sort_by_key(|passage| passage.topic);
        for passage in &story.passages {
            details.rows.extend(passage_rows(passage, legend, width));
            if passage.topic < Topic::Values {
                details.lead = details.rows.len();
            }
        }
        details
    }

    fn of_scope(scope: usize, Scopes { tree, sums }: &Scopes) -> Self {
        let nodes = tree.sums(&vec![1; tree.scope_of.len()])[scope];
        let mut facts = vec![("scope", text::counted(nodes as usize, "node"))];
        if let Some(&kernels) = sums.kernels.get(scope) {
            facts.push(("kernels", format!("{kernels} of {}", sums.kernels[0])));
            let measures = [
                ("bytes", Some(&sums.bytes), text::bytes as fn(u64) -> String),
                ("time", sums.heat.time.as_ref(), text::duration),
            ];
            for (label, measure, spell) in measures {
                let Some(measure) = measure else { continue };
                let (own, all) = (measure.of(Child::Scope(scope)), measure.of(Child::Scope(0)));
                facts.push((label, format!("{}, {} of all nodes'", spell(own), text::percent(own, all))));
            }
        }
        let greatest = |kind| {
            let quantity = Quantity::Error(kind);
            let Reading::Error(found) = sums.heat.reading(quantity, Child::Scope(scope))? else {
                return None;
            };
            Some(("greatest", format!("{} {}", quantity.name(), comparison::error(found?.error))))
        };
        facts.extend([ErrorKind::Local, ErrorKind::Accumulated].into_iter().filter_map(greatest));
        let rows = facts
            .into_iter()
            .flat_map(|(label, fact)| labelled(label, [entry_row(&Entry::plain(fact), &[])]));
        Self { title: tree.path(scope), rows: rows.collect(), ..Self::default() }
    }
}

/// A constant's range and histogram; no rows for any other instruction. Reads all its data.
pub fn statistics(inspector: &Inspector, id: InstructionId) -> Result<Vec<Row>> {
    Ok(Told::laid_out(Teller::for_page(inspector).constant(id)?, &[], usize::MAX).rows)
}
