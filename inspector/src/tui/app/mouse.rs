//! Clicks and the wheel.

use super::{
    App, Mounted,
    bars::{screen_labels, tab_labels},
};
use crate::{
    Result,
    tui::{
        keymap::{Direction, Motion},
        pane::Slot,
    },
};
use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

const ROWS_PER_NOTCH: usize = 3;

impl App {
    pub(super) fn point(&mut self, mouse: MouseEvent) -> Result<()> {
        let position = Position::new(mouse.column, mouse.row);
        match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => self.click(position),
            MouseEventKind::ScrollDown => self.scroll(position, Direction::Forward),
            MouseEventKind::ScrollUp => self.scroll(position, Direction::Backward),
            _ => Ok(()),
        }
    }

    fn scroll(&mut self, position: Position, direction: Direction) -> Result<()> {
        if let Some(frame) =
            self.layout().frame_at(position).filter(|_| self.focused().kind.slot != Slot::Popup)
        {
            self.set_focus(frame.pane);
        }
        (0..ROWS_PER_NOTCH).try_for_each(|_| self.step(Motion::Row(direction)))
    }

    /// Selects a row, or opens it if it is selected already.
    fn click(&mut self, position: Position) -> Result<()> {
        self.message = None;
        let layout = self.layout();
        if let Some(label) =
            screen_labels(self, layout.header).into_iter().find(|label| label.area.contains(position))
        {
            return self.act(label.meaning).map(drop);
        }
        let Some(frame) = layout.frame_at(position) else { return Ok(()) };
        let (id, area) = (frame.pane, frame.rows());
        if !area.contains(position) {
            let label = tab_labels(self, frame).into_iter().find(|label| label.area.contains(position));
            label.filter(|_| frame.has_tabs).into_iter().for_each(|label| self.set_focus(label.meaning));
            return Ok(());
        }
        let Mounted { kind, pane, cursor } = self.mounted(id);
        if let Some(requests) = pane.click(&self.state, area, position) {
            return self.serve(requests);
        }
        let mut visible = cursor.visible(self.length(id), area.height.into());
        let Some(row) = visible.nth((position.y - area.y).into()) else { return Ok(()) };
        let opens = kind.slot == Slot::Popup || self.state.focus == id && cursor.row == row;
        self.set_focus(id);
        self.move_to(id, row)?;
        if opens { self.open() } else { Ok(()) }
    }
}
