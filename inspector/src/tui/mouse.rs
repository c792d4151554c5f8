//! Clicks and the wheel.

use super::{
    app::App,
    bars::{SCREENS, labels_at},
    keymap::{Action, Direction, Motion},
    layout::Pane,
};
use crate::Result;
use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

const ROWS_PER_NOTCH: usize = 3;

impl App {
    pub fn point(&mut self, mouse: MouseEvent) -> Result<()> {
        let position = Position::new(mouse.column, mouse.row);
        match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => self.click(position),
            MouseEventKind::ScrollDown => self.scroll(position, Direction::Forward),
            MouseEventKind::ScrollUp => self.scroll(position, Direction::Backward),
            _ => Ok(()),
        }
    }

    fn scroll(&mut self, position: Position, direction: Direction) -> Result<()> {
        if let Some((pane, _)) = self.layout().pane_at(position).filter(|_| self.focus != Pane::Choices) {
            self.set_focus(pane);
        }
        (0..ROWS_PER_NOTCH).try_for_each(|_| self.step(Motion::Row(direction)))
    }

    /// Selects a row, or opens it if it is selected already.
    fn click(&mut self, position: Position) -> Result<()> {
        self.message = None;
        let layout = self.layout();
        if let Some(at) =
            self.screen_labels(layout.header).iter().position(|(_, area)| area.contains(position))
        {
            return self.act(SCREENS[at]).map(drop);
        }
        let Some((pane, frame)) = layout.pane_at(position) else { return Ok(()) };
        let Some(area) = layout.rows(pane).filter(|area| area.contains(position)) else {
            if layout.has_tabs && pane.is_linked() {
                let tabs = self.tabs();
                let labels = labels_at(frame, tabs.iter().map(|tab| tab.name()));
                let clicked = tabs.into_iter().zip(labels).find(|(_, (_, area))| area.contains(position));
                clicked.into_iter().for_each(|(tab, _)| self.set_focus(tab));
            }
            return Ok(());
        };
        if pane == Pane::Details && self.focus != pane {
            return self.act(Action::Details).map(drop);
        }
        if let Some(strip) =
            self.overview_area(area).filter(|strip| pane == Pane::Assembly && strip.contains(position))
        {
            self.set_focus(pane);
            return self.move_to(pane, self.overview_rows(strip, position.y).start);
        }
        let mut visible = self.cursor(pane).visible(self.length(pane), area.height.into());
        let Some(row) = visible.nth((position.y - area.y).into()) else { return Ok(()) };
        let is_second_click = self.focus == pane && self.cursor(pane).row == row;
        self.set_focus(pane);
        self.move_to(pane, row)?;
        if is_second_click || pane == Pane::Choices { self.open() } else { Ok(()) }
    }
}
