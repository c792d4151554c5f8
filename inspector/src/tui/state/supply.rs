//! The background work whose answers several panes need.

use super::{State, listing::Listing, scopes::Sums};
use crate::{
    Inspector,
    query::{Assembly, Filter, Matches, ScopeTree, Stage},
    tui::task::{Task, Waker, job},
};
use mxray_format::model::{InstructionId, ModuleId};

/// A module or an instruction, with the pass after which it has that id.
type ListingKey = (ModuleId, Option<usize>);
pub type InstructionKey = (InstructionId, Option<usize>);

pub struct Tasks {
    pub tree: Task<(), ScopeTree>,
    pub sums: Task<(), Sums>,
    pub stage: Task<usize, Stage>,
    pub listing: Task<ListingKey, Listing>,
    pub filter: Task<(Filter, ListingKey), Matches>,
    pub search: Task<(Filter, ListingKey), Matches>,
    pub assembly: Task<(InstructionKey, String), Option<Assembly>>,
}

impl Tasks {
    pub fn new(waker: &Waker) -> Self {
        Self {
            tree: Task::new(waker),
            sums: Task::new(waker),
            stage: Task::new(waker),
            listing: Task::new(waker),
            filter: Task::new(waker),
            search: Task::new(waker),
            assembly: Task::new(waker),
        }
    }

    pub fn are_busy(&self) -> bool {
        let for_lists = self.tree.is_busy() || self.sums.is_busy() || self.listing.is_busy();
        let for_words = self.filter.is_busy() || self.search.is_busy();
        for_lists || for_words || self.stage.is_busy() || self.assembly.is_busy()
    }
}

impl State {
    /// Asks for what the state now needs.
    pub fn request(&mut self) {
        let (pass, whole) = (self.shown_pass(), self.whole());
        let (inspector, tasks, module) = (&self.inspector, &mut self.tasks, self.module);
        match self.wanted_pass.filter(|_| self.wanted_pass != pass) {
            Some(wanted) => tasks.stage.want(wanted, || job(&whole, move |whole| whole.stage(wanted))),
            None => tasks.stage.forget(),
        }
        tasks.listing.want((module, pass), || {
            let stage = self.stage.clone();
            job(inspector, move |inspector| Listing::of_module(inspector, stage.as_deref(), module))
        });
        tasks.tree.want((), || job(inspector, Inspector::scope_tree));
        if let Some(scopes) = &self.scopes {
            let (tree, session) = (scopes.tree.clone(), self.session.clone());
            tasks.sums.want((), || move || Sums::of(&session, &tree));
        }
        for (task, words) in [(&mut tasks.filter, &self.filter), (&mut tasks.search, &self.search)] {
            let filter = Filter::parse(words);
            if filter == Filter::default() {
                task.forget();
            } else if let Some(listing) = tasks.listing.value().cloned() {
                task.want((filter.clone(), (module, pass)), || {
                    job(inspector, move |inspector| inspector.matches(&filter, listing.living()))
                });
            }
        }
        if let Some(id) = self.selection.instruction {
            tasks.assembly.want(((id, pass), inspector.target().to_owned()), || {
                job(inspector, move |inspector| inspector.assembly_of(&inspector.row(id)?))
            });
        }
    }
}
