//! What all panes share: the program that is shown, the selection, the filter and the search.

mod heat;
mod listing;
mod measure;
mod scopes;
mod selection;
mod supply;

pub use heat::Quantity;
pub use listing::{Entry, Listing};
pub use scopes::Scopes;
pub use selection::{Context, Selection};
pub use supply::{InstructionKey, Tasks};

use super::{
    keymap::{Keymap, PaneId},
    list::{Tag, Theme},
    place::Place,
    session::Session,
    task::{Task, Waker},
};
use crate::{
    Inspector, Result,
    query::{Assembly, Child, Stage, Symbol},
};
use mxray_format::model::{Dialect, EntityId, ModuleId, Role};
use ratatui::layout::Rect;
use std::sync::Arc;

pub struct State {
    pub session: Arc<Session>,
    /// Inspects the program that is shown, for the target that is shown.
    pub inspector: Inspector,
    pub keymap: Arc<Keymap>,
    pub theme: Theme,
    pub screen: Rect,

    pub focus: PaneId,
    /// The linked pane that has the focus, or last had it.
    pub home: PaneId,
    pub selection: Selection,

    pub module: ModuleId,
    /// That module's instructions.
    pub listing: Arc<Listing>,
    /// `None` until the tree is built.
    pub scopes: Option<Scopes>,
    /// The pass whose program is shown; `None` for the final program.
    pub stage: Option<Arc<Stage>>,
    /// The pass that will be, once its program is made.
    pub wanted_pass: Option<usize>,
    pub filter: String,
    pub search: String,
    /// What heat stands for; `None` without a profile or a comparison.
    pub heat: Option<Quantity>,

    pub tasks: Tasks,
    waker: Waker,
}

impl State {
    pub fn new(
        session: Session,
        keymap: Keymap,
        home: PaneId,
        theme: Theme,
        screen: Rect,
        waker: &Waker,
    ) -> Result<Self> {
        Ok(Self {
            listing: Arc::new(Listing::head(&session.inspector)?),
            inspector: session.inspector.clone(),
            heat: Quantity::all_of(&session).first().copied(),
            session: Arc::new(session),
            keymap: Arc::new(keymap),
            theme,
            screen,
            focus: home,
            home,
            selection: Selection::default(),
            module: ModuleId(0),
            scopes: None,
            stage: None,
            wanted_pass: None,
            filter: String::new(),
            search: String::new(),
            tasks: Tasks::new(waker),
            waker: waker.clone(),
        })
    }

    /// A task for a pane to own.
    pub fn task<K: Clone + PartialEq + Send + 'static, V: Send + Sync + 'static>(&self) -> Task<K, V> {
        Task::new(&self.waker)
    }

    /// Inspects the final program, for the target that is shown.
    pub fn whole(&self) -> Inspector {
        let whole = &self.session.inspector;
        whole.with_target(self.inspector.target()).unwrap_or_else(|_| whole.clone())
    }

    /// The pass after which the program is shown; `None` for the final program.
    pub fn shown_pass(&self) -> Option<usize> {
        self.stage.as_ref().map(|stage| stage.pass)
    }

    pub fn has_bodies(&self) -> bool {
        let program = self.inspector.program();
        program.facts().dialect == Dialect::Mxray && program.module_count() > 1
    }

    /// The machine code of the selected instruction, once it is at hand.
    pub fn assembly(&self) -> Option<&Assembly> {
        self.tasks.assembly.value()?.as_ref().as_ref()
    }

    /// The filter, for the title of a pane that obeys it.
    pub fn filter_note(&self) -> Option<String> {
        (!self.filter.trim().is_empty()).then(|| format!("filter: {}", self.filter))
    }

    /// Which error the heat is, for the title of a pane that shows it. A time needs no explaining.
    pub fn heat_note(&self) -> Option<String> {
        self.heat.filter(|quantity| matches!(quantity, Quantity::Error(_))).map(|error| error.name().into())
    }

    /// A place as a member of the tree of nodes, if it is one.
    pub fn child_at(&self, place: Place) -> Option<Child> {
        match place {
            Place::Node(node) if node.0 < self.inspector.program().node_count() => Some(Child::Node(node)),
            Place::Scope(scope) => Some(Child::Scope(scope)),
            _ => None,
        }
    }

    /// Whether the user selected the node of one of these, which are in order, or a scope around it.
    pub fn selects_any<T>(&self, items: &[T], node_of: impl Fn(&T) -> EntityId) -> bool {
        match (self.selection.place, &self.scopes) {
            (Some(Place::Node(selected)), _) => items.binary_search_by_key(&selected, node_of).is_ok(),
            (Some(Place::Scope(scope)), Some(scopes)) => {
                items.iter().any(|item| scopes.is_inside(Child::Node(node_of(item)), scope))
            }
            _ => false,
        }
    }

    pub fn tag(&self, node: EntityId) -> Option<Tag> {
        self.selection.legend.binary_search(&node).ok().map(Tag)
    }

    /// The tag of a row with these nodes: the selected one's, else that of the one that it computes.
    pub fn tag_among(&self, symbols: &[Symbol]) -> Option<Tag> {
        let main = symbols.iter().min_by_key(|symbol| {
            (self.selection.place != Some(Place::Node(symbol.entity)), symbol.role != Role::Computes)
        });
        self.tag(main?.entity)
    }
}
