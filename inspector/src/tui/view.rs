//! Draws the state. Only the rows in view are made.

use super::{
    app::App,
    bars::{SCREENS, labels_at},
    keymap::{Action, hint},
    layout::{Layout, Pane},
    row::{Row, cell},
    selection::Place,
    theme::Tone,
};
use crate::{query::Filter, text};
use ratatui::{
    buffer::Buffer,
    layout::{Constraint, Layout as Split, Margin, Position, Rect},
    style::Style,
    symbols::merge::MergeStrategy,
    text::{Line, Span},
    widgets::{Block, Borders, Clear, Paragraph, Widget, Wrap},
};

/// Below this size there is room for nothing but a plea.
const SMALLEST: (u16, u16) = (30, 8);

/// The details flow into as many columns of at least this width as fit.
const DETAILS_COLUMN: u16 = 90;

impl App {
    /// Draws a frame, and says where the terminal's cursor goes, if it is shown.
    pub fn draw(&self, buffer: &mut Buffer) -> Option<Position> {
        let area = buffer.area;
        if area.width < SMALLEST.0 || area.height < SMALLEST.1 {
            Paragraph::new("The terminal is too small.").wrap(Wrap { trim: true }).render(area, buffer);
            return None;
        }
        let layout = self.layout();
        self.draw_header(layout.header, buffer);
        if let Some(stage) = &self.stage {
            self.draw_cells(&self.pass_bar(stage), layout.pass_bar.inner(Margin::new(1, 0)), buffer);
        }
        // Titles go over all the borders, which neighbours share; a list of choices over everything.
        let (choices, panes): (Vec<_>, Vec<_>) =
            layout.frames.iter().partition(|(pane, _)| *pane == Pane::Choices);
        for layer in [panes, choices] {
            layer.iter().for_each(|&&(pane, frame)| self.draw_border(pane, frame, &layout, buffer));
            for &(pane, frame) in layer {
                self.draw_title(pane, frame, &layout, buffer);
                layout.rows(pane).into_iter().for_each(|area| self.draw_rows(pane, area, buffer));
            }
        }
        let area = layout.footer.inner(Margin::new(1, 0));
        let (footer, cursor) = self.footer(area.width.into());
        self.draw_cells(&footer, area, buffer);
        cursor.map(|column| Position::new(area.x + column as u16, area.y))
    }

    fn draw_header(&self, area: Rect, buffer: &mut Buffer) {
        let labels = self.screen_labels(area);
        let width = labels.first().map_or(0, |(_, first)| first.x.saturating_sub(2));
        self.draw_cells(&self.header(), Rect { x: 1, width, ..area }, buffer);
        let current = if self.focus.fills_screen() { Action::Show(self.focus) } else { Action::Program };
        for (action, (label, area)) in SCREENS.into_iter().zip(labels) {
            let tone = if action == current { Tone::Accent } else { Tone::Faint };
            Span::styled(label, self.theme.style(tone)).render(area, buffer);
        }
    }

    fn draw_border(&self, pane: Pane, frame: Rect, layout: &Layout, buffer: &mut Buffer) {
        if pane == Pane::Choices {
            Clear.render(frame, buffer);
        }
        let borders = if layout.is_boxed(pane) { Borders::ALL } else { Borders::TOP };
        let tone = if pane == Pane::Choices { Tone::Accent } else { Tone::Faint };
        let block = Block::new().borders(borders).border_style(self.theme.style(tone));
        block.merge_borders(MergeStrategy::Exact).render(frame, buffer);
    }

    fn draw_title(&self, pane: Pane, frame: Rect, layout: &Layout, buffer: &mut Buffer) {
        let tabs = if layout.has_tabs && pane.is_linked() { self.tabs() } else { vec![pane] };
        let name = |&tab: &Pane| match self.tasks.choices.value() {
            Some(choices) if tab == Pane::Choices => choices.title.to_owned(),
            _ => tab.name(),
        };
        let mut x = frame.x;
        for (&tab, (label, area)) in tabs.iter().zip(labels_at(frame, tabs.iter().map(name))) {
            let style = match (tab == self.focus, tab == pane) {
                (true, _) => self.theme.cursor(),
                (_, true) => self.theme.style(Tone::Strong),
                _ => self.theme.style(Tone::Faint),
            };
            buffer.set_style(area, Style::reset());
            Span::styled(label, style).render(area, buffer);
            x = area.right();
        }
        let (subtitle, room) = (self.subtitle(pane), frame.right().saturating_sub(x + 4));
        if !subtitle.is_empty() && room > 0 {
            let subtitle = format!(" {} ", text::shorten(&subtitle, room.into()));
            let width = text::width(&subtitle) as u16;
            let x = if tabs.len() > 1 { frame.right() - width - 1 } else { x };
            buffer.set_string(x, frame.y, subtitle, Style::reset());
        }
    }

    fn draw_rows(&self, pane: Pane, area: Rect, buffer: &mut Buffer) {
        let length = self.length(pane);
        if length == 0 {
            let lines: Vec<Line> =
                self.why_empty(pane).lines().map(|line| text::safe(line).into_owned().into()).collect();
            let note = Paragraph::new(lines).style(self.theme.style(Tone::Faint)).wrap(Wrap { trim: true });
            return note.render(area.inner(Margin::new(1, 0)), buffer);
        }
        let search =
            (!self.search.trim().is_empty() && pane == self.focus).then(|| Filter::parse(&self.search));
        if pane != Pane::Details || self.focus == pane {
            let visible = self.cursor(pane).visible(length, area.height.into());
            for (at, line) in visible.zip(area.rows()) {
                self.draw_row(pane, at, line, search.as_ref(), buffer);
            }
            if let Some(strip) = self.overview_area(area).filter(|_| pane == Pane::Assembly) {
                self.draw_overview(strip, buffer);
            }
            return;
        }
        let columns =
            Split::horizontal(vec![Constraint::Fill(1); (area.width / DETAILS_COLUMN).max(1).into()])
                .split(area);
        let mut lines: Vec<Rect> = columns.iter().flat_map(|column| column.rows()).collect();
        if length > lines.len()
            && let Some(last) = lines.pop()
        {
            let more = format!("   … {} more: press {}", length - lines.len(), hint(Action::Details).0);
            self.draw_cells(&Row::note(more), last, buffer);
        }
        (0..length).zip(lines).for_each(|(at, line)| self.draw_row(pane, at, line, None, buffer));
    }

    /// Draws a mark, the row's tag and its cells. The marks say all that the colours do.
    fn draw_row(&self, pane: Pane, at: usize, line: Rect, search: Option<&Filter>, buffer: &mut Buffer) {
        let row = self.row(pane, at).unwrap_or_else(|error| Row::new([cell(error.to_string(), Tone::Bad)]));
        let is_cursor = pane == self.focus && at == self.cursor(pane).row;
        let is_selected_scope =
            matches!(row.place, Some(Place::Scope(_))) && row.place == self.selection.place;
        let is_linked = self.is_linked(pane, at) || is_selected_scope && pane == Pane::Nodes;
        let has_tags = pane != Pane::Instructions && !pane.fills_screen();
        let margin = if has_tags { 3 } else { 1 };
        self.draw_cells(
            &row,
            Rect { x: line.x + margin, width: line.width.saturating_sub(margin + 1), ..line },
            buffer,
        );

        if is_cursor {
            buffer.set_style(line, self.theme.cursor());
        } else if is_linked {
            buffer.set_style(line, self.theme.linked(row.tag));
        }
        let is_found = search.is_some_and(|search| self.is_found(pane, at, search));
        let mark = [(is_cursor, ">"), (is_found, "*"), (is_linked, "•")].into_iter().find(|mark| mark.0);
        let style = if is_found { self.theme.found() } else { Style::new() };
        buffer.set_string(line.x, line.y, mark.map_or("", |mark| mark.1), style);
        if let Some(tag) = row.tag.filter(|_| has_tags) {
            buffer.set_string(line.x + 1, line.y, tag.letter().to_string(), self.theme.chip(tag));
        }
    }

    fn draw_cells(&self, row: &Row, area: Rect, buffer: &mut Buffer) {
        let cells = row.fit(area.width.into()).into_iter();
        let spans =
            cells.flat_map(|(text, tone)| [Span::styled(text, self.theme.style(tone)), Span::raw(" ")]);
        spans.collect::<Line>().render(area, buffer);
    }
}
