//! A strip beside the assembly that shows where in the whole kernel each node's code lies.

use super::{app::App, layout::Pane, theme::Tone};
use ratatui::{buffer::Buffer, layout::Rect, style::Style};
use std::ops::Range;

impl App {
    /// The strip's place in the assembly's rows, unless all of the kernel is in view.
    pub fn overview_area(&self, rows: Rect) -> Option<Rect> {
        let is_needed = self.length(Pane::Assembly) > rows.height.into() && !rows.is_empty();
        is_needed.then(|| Rect { x: rows.right() - 1, width: 1, ..rows })
    }

    /// The machine instructions that one line of the strip stands for.
    pub fn overview_rows(&self, strip: Rect, y: u16) -> Range<usize> {
        let start =
            |y: u16| usize::from(y - strip.y) * self.length(Pane::Assembly) / usize::from(strip.height);
        start(y)..start(y + 1)
    }

    pub fn draw_overview(&self, strip: Rect, buffer: &mut Buffer) {
        let Some(assembly) = self.assembly() else { return };
        let visible = self.cursor(Pane::Assembly).visible(assembly.rows.len(), strip.height.into());
        for y in strip.top()..strip.bottom() {
            let rows = self.overview_rows(strip, y);
            let is_in_view = rows.start < visible.end && visible.start < rows.end;
            let runs = rows
                .clone()
                .filter(|&at| at == rows.start || assembly.rows[at - 1].line != assembly.rows[at].line);
            let tagged =
                runs.filter_map(|at| Some((self.is_linked(Pane::Assembly, at), self.machine_tag(at)?)));
            let (symbol, tone) = match tagged.max_by_key(|&(is_linked, _)| is_linked) {
                Some((true, tag)) => ("█", Tone::Node(tag)),
                Some((false, tag)) => ("▐", Tone::Node(tag)),
                None => (" ", Tone::Plain),
            };
            let paper = if is_in_view { self.theme.thumb() } else { Style::new() };
            buffer.set_string(strip.x, y, symbol, Style::reset().patch(paper).patch(self.theme.style(tone)));
        }
    }
}
