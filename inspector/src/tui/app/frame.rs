//! Draws the bars and the panes' frames, and has each pane draw what is inside its own.

use super::{App, Mounted, bars, layout::Frame};
use crate::{
    query::Filter,
    text,
    tui::{
        keymap::Action,
        list::{Row, Tone, cell},
        pane::{Canvas, Shown, Slot, draw_cells},
        place::Place,
    },
};
use ratatui::{
    buffer::Buffer,
    layout::{Margin, Position, Rect},
    style::Style,
    symbols::merge::MergeStrategy,
    text::{Line, Span},
    widgets::{Block, Borders, Clear, Paragraph, Widget, Wrap},
};

/// Below this size there is room for nothing but a plea.
const SMALLEST: (u16, u16) = (30, 8);

/// Draws the whole screen, and says where the terminal's cursor goes, if it is shown.
pub fn draw(app: &App, buffer: &mut Buffer) -> Option<Position> {
    let (area, theme) = (buffer.area, app.state.theme);
    if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
        Paragraph::new("The terminal is too small.").wrap(Wrap { trim: true }).render(area, buffer);
        return None;
    }
    let layout = app.layout();
    draw_header(app, layout.header, buffer);
    if let Some(stage) = &app.state.stage {
        draw_cells(
            &bars::pass_bar(&app.state, stage),
            theme,
            layout.pass_bar.inner(Margin::new(1, 0)),
            buffer,
        );
    }
    // Titles go over all the borders, which neighbours share; a popup over everything.
    let (popups, panes): (Vec<_>, Vec<_>) =
        layout.frames.iter().partition(|frame| app.slot(frame.pane) == Slot::Popup);
    for (layer, tone) in [(panes, Tone::Faint), (popups, Tone::Accent)] {
        for frame in &layer {
            if app.slot(frame.pane) == Slot::Popup {
                Clear.render(frame.area, buffer);
            }
            let borders = if frame.is_boxed { Borders::ALL } else { Borders::TOP };
            let block = Block::new().borders(borders).border_style(theme.style(tone));
            block.merge_borders(MergeStrategy::Exact).render(frame.area, buffer);
        }
        for frame in layer {
            draw_title(app, frame, buffer);
            draw_rows(app, app.mounted(frame.pane), frame.rows(), buffer);
        }
    }
    let area = layout.footer.inner(Margin::new(1, 0));
    let (footer, cursor) = bars::footer(app, area.width.into());
    draw_cells(&footer, theme, area, buffer);
    cursor.map(|column| Position::new(area.x + column as u16, area.y))
}

fn draw_header(app: &App, area: Rect, buffer: &mut Buffer) {
    let (labels, theme) = (bars::screen_labels(app, area), app.state.theme);
    let width = labels.first().map_or(0, |first| first.area.x.saturating_sub(2));
    draw_cells(&bars::header(app), theme, Rect { x: 1, width, ..area }, buffer);
    let current =
        if app.focused().kind.slot == Slot::Screen { Action::Show(app.state.focus) } else { Action::Program };
    for label in labels {
        let tone = if label.meaning == current { Tone::Accent } else { Tone::Faint };
        Span::styled(label.text, theme.style(tone)).render(label.area, buffer);
    }
}

fn draw_title(app: &App, frame: &Frame, buffer: &mut Buffer) {
    let (theme, mut x) = (app.state.theme, frame.area.x);
    for label in bars::tab_labels(app, frame) {
        let style = match (label.meaning == app.state.focus, label.meaning == frame.pane) {
            (true, _) => theme.cursor(),
            (_, true) => theme.style(Tone::Strong),
            _ => theme.style(Tone::Faint),
        };
        buffer.set_style(label.area, Style::reset());
        Span::styled(label.text, style).render(label.area, buffer);
        x = label.area.right();
    }
    let Mounted { pane, cursor, .. } = app.mounted(frame.pane);
    let subtitle = pane.subtitle(&app.state, *cursor).into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let room = frame.area.right().saturating_sub(x + 4);
    if !subtitle.is_empty() && room > 0 {
        let subtitle = format!(" {} ", text::shorten(&subtitle, room.into()));
        let x = if frame.tabs.len() > 1 { frame.area.right() - text::width(&subtitle) as u16 - 1 } else { x };
        buffer.set_string(x, frame.area.y, subtitle, Style::reset());
    }
}

fn draw_rows(app: &App, Mounted { kind, pane, cursor }: &Mounted, area: Rect, buffer: &mut Buffer) {
    let state = &app.state;
    let (length, has_focus) = (pane.length(state), state.focus == kind.id);
    if length == 0 {
        let lines: Vec<Line> =
            pane.why_empty(state).lines().map(|line| text::safe(line).into_owned().into()).collect();
        let note = Paragraph::new(lines).style(state.theme.style(Tone::Faint)).wrap(Wrap { trim: true });
        return note.render(area.inner(Margin::new(1, 0)), buffer);
    }
    let search = (has_focus && !state.search.trim().is_empty()).then(|| Filter::parse(&state.search));
    let shown = |at| {
        let row = app.row(kind.id, at).unwrap_or_else(|error| Row::new([cell(error.to_string(), Tone::Bad)]));
        let is_selected_scope =
            matches!(row.place, Some(Place::Scope(_))) && row.place == state.selection.place;
        Shown {
            is_linked: pane.is_linked(state, at) || is_selected_scope && kind.slot.is_linked(),
            is_found: search.as_ref().is_some_and(|search| pane.is_found(state, at, search)),
            row,
        }
    };
    let has_tags = kind.has_tags;
    pane.draw(
        &mut Canvas { buffer, state, cursor: *cursor, length, has_focus, has_tags, shown: &shown },
        area,
    );
}
