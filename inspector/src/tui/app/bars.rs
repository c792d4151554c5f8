//! The lines around the panes: the header, the passes, the tabs and the footer.

use super::{App, layout::Frame, prompt::Prompt};
use crate::{
    query::{Edit, Stage},
    text,
    tui::{
        keymap::{Action, Direction, Group, PaneId},
        list::{Row, Tone, cell, change_mark, path},
        pane::Slot,
        panes::{comparison, details, help},
        state::State,
    },
};
use ratatui::layout::Rect;

/// Ends the header while background work is under way.
const BUSY: &str = "⋯";

/// Something to click on.
pub struct Label<T> {
    pub text: String,
    pub area: Rect,
    pub meaning: T,
}

/// The labels at the right of the header: the program, and each screen that shows something about it.
pub fn screen_labels(app: &App, header: Rect) -> Vec<Label<Action>> {
    let is_screen =
        |action| app.useful().any(|kind| kind.slot == Slot::Screen && action == Action::Show(kind.id));
    let bindings = app
        .state
        .keymap
        .group(Group::Show)
        .filter(|binding| binding.action == Action::Program || is_screen(binding.action));
    let labels: Vec<_> =
        bindings.map(|binding| (format!("{} {}", binding.key(), binding.hint), binding.action)).collect();
    let width = labels.iter().map(|(label, _)| label.len() as u16 + 2).sum::<u16>() + 1;
    let x = header.width.saturating_sub(width);
    side_by_side(Rect { x, width: header.width - x, ..header }, labels)
}

/// The names of the panes that share a frame.
pub fn tab_labels(app: &App, frame: &Frame) -> Vec<Label<PaneId>> {
    side_by_side(
        frame.area,
        frame.tabs.iter().map(|&tab| (app.mounted(tab).pane.name().unwrap_or(tab.0).to_owned(), tab)),
    )
}

/// Labels on the first line of `area`, each with a space on either side.
fn side_by_side<T>(area: Rect, labels: impl IntoIterator<Item = (String, T)>) -> Vec<Label<T>> {
    let mut x = area.x + 1;
    let place = |(label, meaning)| {
        let text = format!(" {label} ");
        let own = Rect::new(x, area.y, text::width(&text) as u16, 1);
        x = own.right();
        Label { text, area: own.intersection(area), meaning }
    };
    labels.into_iter().map(place).collect()
}

pub fn header(app: &App) -> Row {
    let State { session, inspector, .. } = &app.state;
    let program = session.inspector.program();
    let counts = [(program.node_count(), "node"), (program.dispatch_count(), "dispatch")];
    let counts = counts.map(|(count, noun)| text::counted(count as usize, noun)).join(", ");
    Row::new([
        path(&session.title, Tone::Strong),
        cell(inspector.target(), Tone::Accent),
        cell(format!("{counts}, by {}", program.facts().producer), Tone::Faint).needs(78),
        cell(if app.is_busy() { BUSY } else { "" }, Tone::Warning).left(1),
    ])
}

/// The pass that is shown, what it did here, and the one after it.
pub fn pass_bar(state: &State, stage: &Stage) -> Row {
    let (passes, entries) = (&state.session.inspector.program().facts().passes, &state.listing.entries);
    let name = |at: usize| passes.get(at).map_or("the final program", String::as_str);
    let mut cells = vec![
        cell(format!("after pass {} of {}:", stage.pass + 1, passes.len()), Tone::Plain),
        cell(name(stage.pass), Tone::Accent),
    ];
    for (change, word) in [(Edit::Made, "made"), (Edit::Altered, "altered"), (Edit::Retired, "retired")] {
        let count = entries.iter().filter(|entry| entry.change == Some(change)).count();
        let (mark, tone) = change_mark(Some(change));
        let tone = if tone == Tone::Gone { Tone::Bad } else { tone };
        cells.extend((count > 0).then(|| cell(format!(" {mark}{count} {word}"), tone)));
    }
    if state.tasks.listing.value().is_some() && entries.iter().all(|entry| entry.change.is_none()) {
        cells.push(cell(" no change here", Tone::Plain));
    }
    cells.push(cell(format!(" next: {}", name(stage.pass + 1)), Tone::Faint).share(1));
    Row::new(cells)
}

/// The prompt with its cursor's column, or a message, or the keys that matter most here.
pub fn footer(app: &App, width: usize) -> (Row, Option<usize>) {
    let message = app.message.as_ref().map(|(message, tone)| cell(message, *tone));
    if let Some(Prompt { purpose, text: typed, .. }) = &app.prompt {
        let (lead, example) = purpose.words();
        let line = text::shorten(&format!("{lead}{typed}"), width.saturating_sub(2)).into_owned();
        let example = typed.is_empty().then(|| cell(format!(" {example}"), Tone::Faint));
        let aside = message.or(example).map(|aside| aside.share(1));
        return (Row::new([cell(&line, Tone::Plain)].into_iter().chain(aside)), Some(text::width(&line)));
    }
    // A notice comes with the first screen, which must still say how to get help and how to leave.
    let is_notice = app.message.as_ref().is_some_and(|(text, _)| app.state.session.notices.contains(text));
    if message.is_some() && !is_notice {
        return (Row::new(message), None);
    }
    let spell = |actions: Vec<Action>| -> Vec<_> {
        let bindings = actions.into_iter().filter_map(|action| app.state.keymap.binding(action));
        bindings.map(|binding| (binding.key(), binding.hint)).collect()
    };
    let mut hints = spell(if is_notice { Vec::new() } else { hints(app) });
    let always = spell(vec![Action::Show(help::ID), Action::Quit]);
    let needed =
        |hints: &[(&str, &str)]| hints.iter().map(|(key, word)| key.len() + word.len() + 3).sum::<usize>();
    while needed(&hints) + needed(&always) > width && hints.pop().is_some() {}
    let hints = hints
        .into_iter()
        .chain(always)
        .flat_map(|(key, word)| [cell(key, Tone::Accent), cell(format!("{word} "), Tone::Faint)]);
    (Row::new(message.map(|notice| notice.share(1)).into_iter().chain(hints)), None)
}

/// The pane's own and, for a linked pane, those that depend on the state.
fn hints(app: &App) -> Vec<Action> {
    use {Action::*, Direction::*};
    let (kind, state) = (app.focused().kind, &app.state);
    let mut actions = kind.hints.to_vec();
    if !kind.slot.is_linked() {
        return actions;
    }
    if state.session.inspector.compared().is_some() {
        actions.splice(0..0, [comparison::NEXT_CAUSE, Heat]);
    }
    if state.stage.is_some() {
        actions.retain(|&action| action != NextLinked(Forward));
        actions.splice(0..0, [Pass(Forward), NextLinked(Forward), Cancel]);
    } else if state.session.inspector.program().rewrite_count() > 0 {
        actions.push(Pass(Forward));
    }
    if !state.search.is_empty() {
        actions.insert(0, NextMatch(Forward));
    }
    actions.insert(actions.len().min(4), details::ENLARGE);
    actions.extend([Inputs, Users, GoTo, Travel(Backward), Copy]);
    actions
}
