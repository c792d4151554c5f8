//! A strip beside the assembly that shows where in the whole kernel each node's code lies.

use super::marks::Marks;
use crate::tui::{list::Tone, pane::Canvas};
use ratatui::{
    layout::{Position, Rect},
    style::Style,
};
use std::ops::Range;

pub struct Strip {
    area: Rect,
    /// How many machine instructions it stands for.
    length: usize,
}

impl Strip {
    /// The strip at the edge of the assembly's `rows`, unless all of the kernel is in view.
    pub fn beside(rows: Rect, length: usize) -> Option<Self> {
        let is_needed = length > rows.height.into() && !rows.is_empty();
        is_needed.then(|| Self { area: Rect { x: rows.right() - 1, width: 1, ..rows }, length })
    }

    pub fn row_under(&self, position: Position) -> Option<usize> {
        self.area.contains(position).then(|| self.rows(position.y).start)
    }

    pub fn draw(&self, canvas: &mut Canvas, marks: &Marks) {
        let (state, theme) = (canvas.state, canvas.state.theme);
        let Some(assembly) = state.assembly() else { return };
        let visible = canvas.cursor.visible(self.length, self.area.height.into());
        for y in self.area.top()..self.area.bottom() {
            let rows = self.rows(y);
            let is_in_view = rows.start < visible.end && visible.start < rows.end;
            let runs = rows
                .clone()
                .filter(|&at| at == rows.start || assembly.rows[at - 1].line != assembly.rows[at].line);
            let tagged =
                runs.map(|at| marks.at(state, at)).filter_map(|mark| Some((mark.is_linked, mark.tag?)));
            let (symbol, tone) = match tagged.max_by_key(|&(is_linked, _)| is_linked) {
                Some((true, tag)) => ("█", Tone::Node(tag)),
                Some((false, tag)) => ("▐", Tone::Node(tag)),
                None => (" ", Tone::Plain),
            };
            let paper = if is_in_view { theme.thumb() } else { Style::new() };
            canvas.buffer.set_string(
                self.area.x,
                y,
                symbol,
                Style::reset().patch(paper).patch(theme.style(tone)),
            );
        }
    }

    /// The machine instructions that one of its lines stands for.
    fn rows(&self, y: u16) -> Range<usize> {
        let start = |y: u16| usize::from(y - self.area.y) * self.length / usize::from(self.area.height);
        start(y)..start(y + 1)
    }
}
