//! The interface's state.

use super::{
    Session,
    cursor::Cursor,
    heat,
    keymap::Direction,
    layout::{Layout, Needs, Pane},
    listing::{Entry, Listing},
    marks::Marks,
    outline::Outline,
    prompt::Prompt,
    selection::{Place, Selection},
    supply::Tasks,
    task::Waker,
    theme::{Theme, Tone},
};
use crate::{Inspector, Result, query::Stage};
use mxray_format::model::{Dialect, InstructionId, ModuleId};
use ratatui::layout::Rect;
use std::{collections::HashMap, sync::Arc};

pub struct App {
    pub session: Arc<Session>,
    /// Inspects the program that is shown, for the target that is shown.
    pub inspector: Inspector,
    /// The time of the profile's slowest instruction.
    pub longest_time: u64,
    pub theme: Theme,
    pub screen: Rect,

    pub focus: Pane,
    /// The linked pane that has the focus, or last had it.
    pub home: Pane,
    pub cursors: HashMap<Pane, Cursor>,
    pub selection: Selection,
    pub marks: Marks,
    pub back: Vec<Visit>,
    pub forward: Vec<Visit>,

    pub module: ModuleId,
    /// The pass whose program is shown; `None` for the final program.
    pub stage: Option<Arc<Stage>>,
    /// The pass that will be, once its program is made.
    pub wanted_pass: Option<usize>,
    pub shows_all: bool,
    pub filter: String,
    pub search: String,
    /// A search that waits for its matches: the row or node to start at, and which way to go.
    pub seeking: Option<(usize, Direction)>,
    pub prompt: Option<Prompt>,
    /// How many questions have been put to the task of choices.
    pub questions: u64,
    /// Shown in the footer until the next key.
    pub message: Option<(String, Tone)>,

    pub outline: Option<Outline>,
    pub listing: Arc<Listing>,
    /// The positions in the listing that have a row, in order.
    pub shown: Vec<usize>,
    /// One of those that has a row only because it is selected.
    pub pinned: Option<usize>,
    /// Whether those positions have changed since the cursor was last put among them.
    pub is_list_new: bool,
    pub tasks: Tasks,
}

/// Where the user was before a jump.
#[derive(Clone)]
pub struct Visit {
    pub place: Option<Place>,
    pub instruction: Option<InstructionId>,
    pub stage: Option<Arc<Stage>>,
    pub focus: Pane,
    pub home: Pane,
}

impl App {
    pub fn new(session: Session, theme: Theme, screen: Rect, waker: &Waker) -> Result<Self> {
        let inspector = session.inspector.clone();
        let no_nodes = inspector.explain_no_nodes().map(|reason| format!("no nodes: {reason}"));
        let mut app = Self {
            listing: Arc::new(Listing::head(&inspector)?),
            message: session.notices.first().cloned().or(no_nodes).map(|notice| (notice, Tone::Warning)),
            focus: if session.other.is_some() { Pane::Diff } else { Pane::Instructions },
            longest_time: session.profile.as_ref().map_or(0, heat::longest_time),
            session: Arc::new(session),
            inspector,
            theme,
            screen,
            home: Pane::Instructions,
            cursors: HashMap::new(),
            selection: Selection::default(),
            marks: Marks::default(),
            back: Vec::new(),
            forward: Vec::new(),
            module: ModuleId(0),
            stage: None,
            wanted_pass: None,
            shows_all: false,
            filter: String::new(),
            search: String::new(),
            seeking: None,
            prompt: None,
            questions: 0,
            outline: None,
            shown: Vec::new(),
            pinned: None,
            is_list_new: false,
            tasks: Tasks::new(waker),
        };
        app.shows_all =
            app.inspector.program().kernel_count() == 0 && !app.listing.entries.iter().any(Entry::does_work);
        app.choose_shown();
        app.follow()?;
        app.refresh();
        Ok(app)
    }

    pub fn layout(&self) -> Layout {
        Layout::new(&Needs {
            screen: self.screen,
            focus: self.focus,
            home: self.home,
            tabs: self.tabs(),
            has_pass_bar: self.stage.is_some(),
            choices: self.length(Pane::Choices),
        })
    }

    /// Inspects the final program, for the target that is shown.
    pub fn whole(&self) -> Inspector {
        let whole = &self.session.inspector;
        whole.with_target(self.inspector.target()).unwrap_or_else(|_| whole.clone())
    }

    /// The linked panes that this program has something for.
    pub fn tabs(&self) -> Vec<Pane> {
        let program = self.session.inspector.program();
        let is_useful = |pane: &Pane| match pane {
            Pane::Nodes => program.node_count() > 0,
            Pane::Body => self.has_bodies(),
            Pane::Assembly => program.kernel_count() > 0,
            _ => true,
        };
        Pane::LINKED.into_iter().filter(is_useful).collect()
    }

    pub fn has_bodies(&self) -> bool {
        let is_ours = self.inspector.program().facts().dialect == Dialect::Mxray;
        is_ours && self.inspector.program().module_count() > 1
    }

    pub fn cursor(&self, pane: Pane) -> Cursor {
        self.cursors.get(&pane).copied().unwrap_or_default()
    }

    pub fn cursor_mut(&mut self, pane: Pane) -> &mut Cursor {
        self.cursors.entry(pane).or_default()
    }

    /// Whether a jump or an accepted search is still to move the cursor.
    pub fn is_about_to_move(&self) -> bool {
        self.tasks.choices.is_busy() || self.seeking.is_some() && self.prompt.is_none()
    }

    pub fn say(&mut self, message: impl Into<String>) {
        self.message = Some((message.into(), Tone::Plain));
    }
}
