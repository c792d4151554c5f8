//! The background work that keeps the state supplied: what is asked for, and what is done with it.

use super::{
    app::App,
    choices::Choices,
    details::{self, Details},
    layout::Pane,
    listing::Listing,
    outline::{Outline, Sums},
    row::Row,
    selection::Place,
    sheets,
    task::{Task, Waker, discard},
    theme::Tone,
};
use crate::{
    Inspector, Result,
    query::{Assembly, Filter, Matches, ScopeTree, Stage},
};
use mxray_format::model::{InstructionId, ModuleId};

type ListingKey = (ModuleId, Option<usize>);
type InstructionKey = (InstructionId, Option<usize>);

/// Everything that may read a whole table, a weight or a code object.
pub struct Tasks {
    pub tree: Task<(), ScopeTree>,
    pub sums: Task<(), Sums>,
    pub stage: Task<usize, Stage>,
    pub listing: Task<ListingKey, Listing>,
    pub filter: Task<(Filter, ListingKey), Matches>,
    pub search: Task<(Filter, ListingKey), Matches>,
    pub body: Task<InstructionKey, Listing>,
    pub assembly: Task<(InstructionKey, String), Option<Assembly>>,
    pub details: Task<details::Subject, Details>,
    pub statistics: Task<InstructionKey, Vec<Row>>,
    pub choices: Task<u64, Choices>,
    pub sheet: Task<(Pane, String), Vec<Row>>,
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
            body: Task::new(waker),
            assembly: Task::new(waker),
            details: Task::new(waker),
            statistics: Task::new(waker),
            choices: Task::new(waker),
            sheet: Task::new(waker),
        }
    }

    /// Drops what is known of the instructions that were shown.
    pub fn forget_program(&mut self) {
        self.listing.forget();
        self.choices.forget();
        self.forget_instruction();
    }

    pub fn forget_instruction(&mut self) {
        self.body.forget();
        self.assembly.forget();
        self.statistics.forget();
    }

    pub fn are_busy(&self) -> bool {
        let for_lists =
            [self.tree.is_busy(), self.sums.is_busy(), self.listing.is_busy(), self.sheet.is_busy()];
        let for_words =
            [self.stage.is_busy(), self.filter.is_busy(), self.search.is_busy(), self.choices.is_busy()];
        let for_selection =
            [self.body.is_busy(), self.assembly.is_busy(), self.details.is_busy(), self.statistics.is_busy()];
        [&for_lists[..], &for_words, &for_selection].iter().any(|tasks| tasks.contains(&true))
    }
}

impl App {
    /// Takes in finished work, asks for what the state now needs, and scrolls to the cursors.
    pub fn refresh(&mut self) {
        if let Err(error) = self.receive() {
            self.message = Some((error.to_string(), Tone::Bad));
        }
        self.request();
        let layout = self.layout();
        for pane in Pane::LINKED.into_iter().chain([self.focus]) {
            let length = self.length(pane);
            if length > 0 {
                self.cursor_mut(pane).settle(length, layout.height(pane));
            }
        }
    }

    fn receive(&mut self) -> Result<()> {
        if self.tasks.stage.receive()
            && let Some(answer) = self.tasks.stage.answer().cloned()
        {
            self.tasks.stage.forget();
            self.wanted_pass = self.shown_pass();
            match answer {
                Ok(stage) => self.show_stage(Some(stage))?,
                Err(error) => self.message = Some((error, Tone::Bad)),
            }
        }
        let tasks = &mut self.tasks;
        tasks.statistics.receive();
        tasks.search.receive();
        tasks.sheet.receive();
        if tasks.details.receive() {
            self.cursors.remove(&Pane::Details);
        }
        let has_code = tasks.body.receive() | tasks.assembly.receive();
        let (has_tree, has_sums) = (tasks.tree.receive(), tasks.sums.receive());
        let (has_listing, has_filter) = (tasks.listing.receive(), tasks.filter.receive());

        if has_tree {
            self.outline = tasks.tree.value().cloned().map(Outline::new);
        }
        if has_sums && let (Some(outline), Some(answer)) = (&mut self.outline, tasks.sums.answer()) {
            match answer {
                Ok(sums) => {
                    outline.sums = sums.clone();
                    outline.rebuild();
                }
                Err(error) => self.message = Some((error.clone(), Tone::Bad)),
            }
        }
        if has_listing {
            discard(std::mem::replace(&mut self.listing, tasks.listing.value().cloned().unwrap_or_default()));
        }
        if has_filter || has_tree {
            self.apply_filter();
        } else if has_listing {
            self.choose_shown();
        }
        if has_filter {
            self.select_within_filter()?;
        }
        if has_code || has_tree || has_sums || has_listing || has_filter {
            self.follow()?;
        }
        if self.tasks.choices.receive() {
            self.offer_choices()?;
        }
        // A search needs the task to have been asked for the present words.
        self.request();
        self.seek()
    }

    fn request(&mut self) {
        let (pass, whole) = (self.shown_pass(), self.whole());
        let (inspector, tasks, session, module) =
            (&self.inspector, &mut self.tasks, &self.session, self.module);
        match self.wanted_pass.filter(|_| self.wanted_pass != pass) {
            Some(wanted) => tasks.stage.want(wanted, || job(&whole, move |whole| whole.stage(wanted))),
            None => tasks.stage.forget(),
        }
        tasks.listing.want((module, pass), || {
            let stage = self.stage.clone();
            job(inspector, move |inspector| Listing::of_module(inspector, stage.as_deref(), module))
        });
        tasks.tree.want((), || job(inspector, Inspector::scope_tree));
        if let Some(outline) = &self.outline {
            let (tree, session) = (outline.tree.clone(), session.clone());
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
        if self.focus.fills_screen() {
            let (pane, session) = (self.focus, session.clone());
            tasks.sheet.want((pane, inspector.target().to_owned()), || {
                job(&whole, move |whole| sheets::rows(pane, whole, &session))
            });
        }
        self.request_for_selection();
    }

    fn request_for_selection(&mut self) {
        let (pass, whole) = (self.shown_pass(), self.whole());
        let (inspector, tasks) = (&self.inspector, &mut self.tasks);
        let target = inspector.target().to_owned();
        if let Some(id) = self.selection.instruction {
            tasks.body.want((id, pass), || job(inspector, move |inspector| Listing::body(inspector, id)));
            tasks.assembly.want(((id, pass), target.clone()), || {
                job(inspector, move |inspector| inspector.assembly_of(&inspector.row(id)?))
            });
            tasks
                .statistics
                .want((id, pass), || job(inspector, move |inspector| details::statistics(inspector, id)));
        }
        if let Some(place) = self.selection.place {
            let has_sums = tasks.sums.value().is_some() && matches!(place, Place::Scope(_));
            let subject = details::Subject { place, pass, target, has_sums, width: self.screen.width.into() };
            tasks.details.want(subject.clone(), || {
                let sources = details::Sources {
                    inspector: inspector.clone(),
                    whole,
                    stage: self.stage.clone(),
                    session: self.session.clone(),
                    legend: self.selection.legend.clone(),
                    scopes: self.outline.as_ref().map(|outline| (outline.tree.clone(), outline.sums.clone())),
                };
                move || Details::of(&subject, &sources)
            });
        }
    }
}

/// Work that has an inspector of its own, so that it can move to another thread.
pub fn job<V, F: FnOnce(&Inspector) -> Result<V>>(
    inspector: &Inspector,
    work: F,
) -> impl FnOnce() -> Result<V> + use<V, F> {
    let inspector = inspector.clone();
    move || work(&inspector)
}
