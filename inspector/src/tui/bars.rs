//! The lines around the panes: the header, the passes, each pane's title, and the footer.

use super::{
    app::App,
    keymap::{Action, Direction, hint},
    layout::Pane,
    outline::Order,
    panes::change_mark,
    prompt::Prompt,
    row::{Row, cell, path},
    theme::Tone,
};
use crate::{
    query::{Edit, Stage},
    text,
};
use ratatui::layout::Rect;

/// The actions behind the labels at the right of the header.
pub const SCREENS: [Action; 4] =
    [Action::Program, Action::Show(Pane::Size), Action::Show(Pane::Diff), Action::Show(Pane::Profile)];

/// Ends the header while background work is under way.
const BUSY: &str = "⋯";

/// Labels side by side on the first line of `area`, each with a space on either side.
pub fn labels_at(area: Rect, labels: impl Iterator<Item = String>) -> Vec<(String, Rect)> {
    let mut x = area.x + 1;
    let place = |label: String| {
        let label = format!(" {label} ");
        let own = Rect::new(x, area.y, text::width(&label) as u16, 1);
        x = own.right();
        (label, own.intersection(area))
    };
    labels.map(place).collect()
}

impl App {
    pub fn screen_labels(&self, header: Rect) -> Vec<(String, Rect)> {
        let labels = SCREENS.map(hint).map(|(key, word)| format!("{key} {word}"));
        let width = labels.iter().map(|label| label.len() as u16 + 2).sum::<u16>() + 1;
        let x = header.width.saturating_sub(width);
        labels_at(Rect { x, width: header.width - x, ..header }, labels.into_iter())
    }

    pub fn header(&self) -> Row {
        let program = self.session.inspector.program();
        let counts = [(program.node_count(), "node"), (program.dispatch_count(), "dispatch")];
        let counts = counts.map(|(count, noun)| text::counted(count as usize, noun)).join(", ");
        Row::new([
            path(&self.session.title, Tone::Strong),
            cell(self.inspector.target(), Tone::Accent),
            cell(format!("{counts}, by {}", program.facts().producer), Tone::Faint).needs(78),
            cell(if self.tasks.are_busy() { BUSY } else { "" }, Tone::Warning).left(1),
        ])
    }

    /// The pass that is shown, what it did here, and those before and after it.
    pub fn pass_bar(&self, stage: &Stage) -> Row {
        let passes = &self.session.inspector.program().facts().passes;
        let name = |at: usize| passes.get(at).map_or("the final program", String::as_str);
        let mut cells = vec![
            cell(format!("after pass {} of {}:", stage.pass + 1, passes.len()), Tone::Plain),
            cell(name(stage.pass), Tone::Accent),
        ];
        for (change, word) in [(Edit::Made, "made"), (Edit::Altered, "altered"), (Edit::Retired, "retired")] {
            let count = self.listing.entries.iter().filter(|entry| entry.change == Some(change)).count();
            let (mark, tone) = change_mark(Some(change));
            let tone = if tone == Tone::Gone { Tone::Bad } else { tone };
            cells.extend((count > 0).then(|| cell(format!(" {mark}{count} {word}"), tone)));
        }
        if self.tasks.listing.value().is_some()
            && self.listing.entries.iter().all(|entry| entry.change.is_none())
        {
            cells.push(cell(" no change here", Tone::Plain));
        }
        cells.push(cell(format!(" next: {}", name(stage.pass + 1)), Tone::Faint).share(1));
        Row::new(cells)
    }

    /// What a pane's title says after its name.
    pub fn subtitle(&self, pane: Pane) -> String {
        let filter = (!self.filter.trim().is_empty()).then(|| format!("filter: {}", self.filter));
        let parts = match (pane, &self.outline) {
            (Pane::Nodes, Some(outline)) => {
                let order = match outline.order {
                    Order::Model => None,
                    Order::Bytes => Some("by bytes".to_owned()),
                    Order::Time => Some("by time".to_owned()),
                };
                // Once the top of the tree is out of view, so is the scope that the rows are in.
                let top =
                    self.cursor(pane).visible(self.length(pane), 1).next().and_then(|top| self.child(top));
                let scope = top.and_then(|top| outline.parent(top)).filter(|&scope| scope != 0);
                vec![
                    Some(outline.node_count().to_string()),
                    order,
                    filter,
                    scope.map(|scope| outline.tree.path(scope)),
                ]
            }
            (Pane::Instructions, _) => {
                let module = self.inspector.program().get(self.module).ok().filter(|_| self.module.0 != 0);
                let which = if self.shows_kernels_only() { "kernels" } else { "all" };
                vec![
                    module.map(|module| module.name),
                    Some(format!("{which} {}", self.position(pane))),
                    filter,
                ]
            }
            (Pane::Body, _) => {
                vec![
                    self.selection
                        .instruction
                        .and_then(|id| self.inspector.row_in_brief(id).ok()?.kernel.clone()),
                ]
            }
            (Pane::Assembly, _) => {
                vec![self.assembly().map(|_| format!("{} {}", self.inspector.target(), self.position(pane)))]
            }
            (Pane::Details, _) => vec![self.tasks.details.value().map(|details| details.title.clone())],
            (Pane::Choices, _) => vec![Some(self.position(pane))],
            _ => Vec::new(),
        };
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    fn position(&self, pane: Pane) -> String {
        let length = self.length(pane);
        format!("{}/{length}", (self.cursor(pane).row + 1).min(length))
    }

    /// The prompt with its cursor's column, or a message, or the keys that matter most here.
    pub fn footer(&self, width: usize) -> (Row, Option<usize>) {
        let message = self.message.as_ref().map(|(message, tone)| cell(message, *tone));
        if let Some(Prompt { purpose, text: typed, .. }) = &self.prompt {
            let (lead, example) = purpose.words();
            let line = text::shorten(&format!("{lead}{typed}"), width.saturating_sub(2)).into_owned();
            let example = typed.is_empty().then(|| cell(format!(" {example}"), Tone::Faint));
            let aside = message.or(example).map(|aside| aside.share(1));
            return (Row::new([cell(&line, Tone::Plain)].into_iter().chain(aside)), Some(text::width(&line)));
        }
        // A notice comes with the first screen, which must still say how to get help and how to leave.
        let is_notice = self.message.as_ref().is_some_and(|(text, _)| self.session.notices.contains(text));
        if message.is_some() && !is_notice {
            return (Row::new(message), None);
        }
        let mut actions = if is_notice { Vec::new() } else { self.hints() };
        let always = [Action::Show(Pane::Help), Action::Quit];
        let needed = |actions: &[Action]| -> usize {
            actions
                .iter()
                .chain(&always)
                .map(|&action| hint(action))
                .map(|(key, word)| key.len() + word.len() + 3)
                .sum()
        };
        while needed(&actions) > width && actions.pop().is_some() {}
        let hints = actions.into_iter().chain(always).map(hint);
        let hints =
            hints.flat_map(|(key, word)| [cell(key, Tone::Accent), cell(format!("{word} "), Tone::Faint)]);
        (Row::new(message.map(|notice| notice.share(1)).into_iter().chain(hints)), None)
    }

    fn hints(&self) -> Vec<Action> {
        use {Action::*, Direction::*};
        let mut actions = match self.focus {
            Pane::Nodes => vec![NextPane(Forward), Open, Search, Filter, Fold, FoldAll, Sort],
            Pane::Instructions => vec![NextPane(Forward), Open, Origin, Search, ShowAll, Filter],
            Pane::Body | Pane::Assembly => {
                vec![NextPane(Forward), Origin, NextLinked(Forward), Search, Target]
            }
            _ => return vec![Cancel, Open, Search, Copy],
        };
        if self.stage.is_some() {
            actions.retain(|&action| action != NextLinked(Forward));
            actions.splice(0..0, [Pass(Forward), NextLinked(Forward), Cancel]);
        } else if self.session.inspector.program().rewrite_count() > 0 {
            actions.push(Pass(Forward));
        }
        if !self.search.is_empty() {
            actions.insert(0, NextMatch(Forward));
        }
        actions.insert(4, Details);
        actions.extend([Inputs, Users, GoTo, Travel(Backward), Copy]);
        actions
    }
}
