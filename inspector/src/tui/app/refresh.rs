//! Taking in finished background work, and asking for more.

use super::{App, Mounted};
use crate::{
    Result,
    tui::{
        list::Tone,
        pane::{Change, Request},
        state::Scopes,
        task::discard,
    },
};

impl App {
    /// Takes in finished work, asks for what the state now needs, and scrolls to the cursors.
    pub fn refresh(&mut self) {
        if let Err(error) = self.receive() {
            self.message = Some((error.to_string(), Tone::Bad));
        }
        self.state.request();
        let layout = self.layout();
        for Mounted { kind, pane, cursor } in &mut self.panes {
            pane.request(&self.state);
            let length = pane.length(&self.state);
            if length > 0 && (kind.slot.is_linked() || kind.id == self.state.focus) {
                cursor.settle(length, layout.height(kind.id));
            }
        }
    }

    pub fn is_busy(&self) -> bool {
        self.state.tasks.are_busy() || self.panes.iter().any(|mounted| mounted.pane.is_busy())
    }

    /// Whether a jump or an accepted search is still to move the cursor.
    pub fn is_about_to_move(&self) -> bool {
        self.seeking.is_some() && self.prompt.is_none()
            || self.panes.iter().any(|mounted| mounted.pane.is_about_to_move())
    }

    fn receive(&mut self) -> Result<()> {
        self.receive_stage()?;
        let mut requests = self.receive_shared();
        for Mounted { pane, cursor, .. } in &mut self.panes {
            requests.extend(pane.receive(&self.state, cursor));
        }
        requests.dedup();
        self.serve(requests)?;
        // A search needs the task to have been asked for the present words.
        self.state.request();
        self.seek()
    }

    fn receive_stage(&mut self) -> Result<()> {
        let state = &mut self.state;
        if state.tasks.stage.receive()
            && let Some(answer) = state.tasks.stage.answer().cloned()
        {
            state.tasks.stage.forget();
            state.wanted_pass = state.shown_pass();
            match answer {
                Ok(stage) => self.show_stage(Some(stage))?,
                Err(error) => self.message = Some((error, Tone::Bad)),
            }
        }
        Ok(())
    }

    fn receive_shared(&mut self) -> Vec<Request> {
        let (state, mut requests) = (&mut self.state, Vec::new());
        let tasks = &mut state.tasks;
        tasks.search.receive();
        let (has_tree, has_sums, has_code) =
            (tasks.tree.receive(), tasks.sums.receive(), tasks.assembly.receive());
        let (has_listing, has_filter) = (tasks.listing.receive(), tasks.filter.receive());
        if has_tree {
            state.scopes = tasks.tree.value().cloned().map(Scopes::new);
        }
        match (&mut state.scopes, tasks.sums.answer().filter(|_| has_sums)) {
            (Some(scopes), Some(Ok(sums))) => scopes.sums = sums.clone(),
            (_, Some(Err(error))) => requests.push(Request::Say(error.clone(), Tone::Bad)),
            _ => {}
        }
        if has_listing {
            discard(std::mem::replace(
                &mut state.listing,
                tasks.listing.value().cloned().unwrap_or_default(),
            ));
        }
        let changes = [
            (has_tree || has_sums, Change::Scopes),
            (has_listing, Change::Listing),
            (has_filter, Change::Filter),
        ];
        let has_news = has_code || changes.iter().any(|(has_come, _)| *has_come);
        changes.into_iter().filter(|(has_come, _)| *has_come).for_each(|(_, change)| self.announce(change));
        if has_filter {
            requests.extend(self.place_within_filter().map(Request::Select));
        }
        requests.extend(has_news.then_some(Request::Follow));
        requests
    }
}
