//! What a pane draws with. Only the rows in view are made.

use crate::tui::{
    list::{Cursor, Row, Theme},
    state::State,
};
use ratatui::{
    buffer::Buffer,
    layout::Rect,
    style::Style,
    text::{Line, Span},
    widgets::Widget,
};

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub state: &'a State,
    pub cursor: Cursor,
    pub length: usize,
    pub has_focus: bool,
    pub has_tags: bool,
    /// The pane's row at a position, with the other panes' overlays.
    pub shown: &'a dyn Fn(usize) -> Shown,
}

pub struct Shown {
    pub row: Row,
    pub is_linked: bool,
    pub is_found: bool,
}

impl Canvas<'_> {
    /// Draws the rows around the cursor.
    pub fn list(&mut self, area: Rect) {
        let visible = self.cursor.visible(self.length, area.height.into());
        visible.zip(area.rows()).for_each(|(at, line)| self.row(at, line));
    }

    /// Draws a mark, the row's tag and its cells. The marks say all that the colours do.
    pub fn row(&mut self, at: usize, line: Rect) {
        let (Shown { row, is_linked, is_found }, theme) = ((self.shown)(at), self.state.theme);
        let is_cursor = self.has_focus && at == self.cursor.row;
        let margin = if self.has_tags { 3 } else { 1 };
        let cells = Rect { x: line.x + margin, width: line.width.saturating_sub(margin + 1), ..line };
        draw_cells(&row, theme, cells, self.buffer);

        if is_cursor {
            self.buffer.set_style(line, theme.cursor());
        } else if is_linked {
            self.buffer.set_style(line, theme.linked(row.tag));
        }
        let mark = [(is_cursor, ">"), (is_found, "*"), (is_linked, "•")].into_iter().find(|mark| mark.0);
        let style = if is_found { theme.found() } else { Style::new() };
        self.buffer.set_string(line.x, line.y, mark.map_or("", |mark| mark.1), style);
        if let Some(tag) = row.tag.filter(|_| self.has_tags) {
            self.buffer.set_string(line.x + 1, line.y, tag.letter().to_string(), theme.chip(tag));
        }
    }
}

pub fn draw_cells(row: &Row, theme: Theme, area: Rect, buffer: &mut Buffer) {
    let cells = row.fit(area.width.into()).into_iter();
    let spans = cells.flat_map(|(text, tone)| [Span::styled(text, theme.style(tone)), Span::raw(" ")]);
    spans.collect::<Line>().render(area, buffer);
}
