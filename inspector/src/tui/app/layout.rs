//! Where each pane goes: side by side on a wide terminal, as tabs on a narrow one.

use crate::tui::{keymap::PaneId, pane::Slot};
use ratatui::layout::{Constraint, Layout as Split, Margin, Position, Rect};

/// The narrowest terminal with room for panes side by side.
const WIDE: u16 = 132;

/// The most lines that the bottom pane takes from the lists, unless it has the focus.
const BOTTOM_HEIGHT: u16 = 13;

/// What decides a layout.
pub struct Needs {
    pub screen: Rect,
    pub focus: (PaneId, Slot),
    /// The linked pane that has the focus, or last had it.
    pub home: PaneId,
    /// The panes that there are.
    pub panes: Vec<(PaneId, Slot)>,
    pub has_pass_bar: bool,
    pub rows_in_focus: usize,
}

pub struct Layout {
    pub header: Rect,
    pub pass_bar: Rect,
    pub footer: Rect,
    /// The panes in view, the topmost last. Neighbours share a border.
    pub frames: Vec<Frame>,
}

pub struct Frame {
    pub pane: PaneId,
    /// The panes that take turns in it.
    pub tabs: Vec<PaneId>,
    /// Whether a click on one of their names chooses it.
    pub has_tabs: bool,
    pub area: Rect,
    /// Whether it has a border all round, or only a rule above it.
    pub is_boxed: bool,
}

impl Layout {
    pub fn new(needs: &Needs) -> Self {
        let heights = [1, needs.has_pass_bar.into()].map(Constraint::Length);
        let [header, pass_bar, main, footer] =
            Split::vertical([heights[0], heights[1], Constraint::Fill(1), Constraint::Length(1)])
                .areas(needs.screen);
        let mut layout = Self { header, pass_bar, footer, frames: Vec::new() };
        let ((focus, slot), is_wide) = (needs.focus, needs.is_wide());
        let alone =
            |area, is_boxed| Frame { pane: focus, tabs: vec![focus], has_tabs: false, area, is_boxed };
        if slot == Slot::Screen {
            layout.frames.push(alone(main, is_wide));
            return layout;
        }

        let lists_height = match slot {
            Slot::Bottom => part(main.height, 25),
            _ => part(main.height, 67).max(main.height.saturating_sub(BOTTOM_HEIGHT)),
        };
        let (lists, bottom) = split_rows(main, lists_height, is_wide);
        if is_wide {
            layout.place_side_by_side(lists, needs);
        } else {
            layout
                .frames
                .extend(needs.frame(Slot::is_linked, lists).map(|frame| Frame { has_tabs: true, ..frame }));
        }
        layout.frames.extend(needs.frame(|slot| slot == Slot::Bottom, bottom));
        if slot == Slot::Popup {
            let height = u16::try_from(needs.rows_in_focus + 2).unwrap_or(u16::MAX);
            layout.frames.push(alone(main.centered(Constraint::Max(110), Constraint::Max(height)), true));
        }
        layout
    }

    fn place_side_by_side(&mut self, mut rest: Rect, needs: &Needs) {
        let has = |wanted| needs.panes.iter().any(|&(_, slot)| slot == wanted);
        let mut place = |wanted, area| self.frames.extend(needs.frame(|slot| slot == wanted, area));
        let right_width = part(rest.width, 33);
        let mut area;
        if has(Slot::Left) {
            (area, rest) = split_columns(rest, part(rest.width, 27).clamp(44, 64));
            place(Slot::Left, area);
        }
        if has(Slot::Right) {
            (rest, area) = split_columns(rest, rest.width - right_width);
            place(Slot::Right, area);
        }
        if has(Slot::BelowMiddle) && needs.focus.1 != Slot::Bottom {
            (rest, area) = split_rows(rest, rest.height / 2, true);
            place(Slot::BelowMiddle, area);
        }
        place(Slot::Middle, rest);
    }

    /// How many rows a pane shows, or would show if its tab were chosen.
    pub fn height(&self, pane: PaneId) -> usize {
        let frame = self.frames.iter().find(|frame| frame.tabs.contains(&pane)).or(self.frames.first());
        frame.map_or(0, |frame| frame.rows().height.into())
    }

    pub fn frame_at(&self, position: Position) -> Option<&Frame> {
        self.frames.iter().rev().find(|frame| frame.area.contains(position))
    }
}

impl Needs {
    fn is_wide(&self) -> bool {
        self.screen.width >= WIDE
    }

    /// A frame for the panes of some slots. It shows the one that the user is in, or else the first.
    fn frame(&self, is_wanted: impl Fn(Slot) -> bool, area: Rect) -> Option<Frame> {
        let tabs: Vec<PaneId> =
            self.panes.iter().filter(|pane| is_wanted(pane.1)).map(|pane| pane.0).collect();
        let pane = [self.focus.0, self.home]
            .into_iter()
            .find(|pane| tabs.contains(pane))
            .or(tabs.first().copied())?;
        Some(Frame { pane, has_tabs: tabs.len() > 1, tabs, area, is_boxed: self.is_wide() })
    }
}

impl Frame {
    /// The area of its pane's rows.
    pub fn rows(&self) -> Rect {
        match self.is_boxed {
            true => self.area.inner(Margin::new(1, 1)),
            false => Rect { y: self.area.y + 1, height: self.area.height.saturating_sub(1), ..self.area },
        }
    }
}

fn part(length: u16, percent: u32) -> u16 {
    (u32::from(length) * percent / 100) as u16
}

fn split_rows(area: Rect, first: u16, shares_border: bool) -> (Rect, Rect) {
    let top = Rect { height: area.height.min(first + u16::from(shares_border)), ..area };
    (top, Rect { y: area.y + first, height: area.height - first, ..area })
}

fn split_columns(area: Rect, first: u16) -> (Rect, Rect) {
    (Rect { width: first + 1, ..area }, Rect { x: area.x + first, width: area.width - first, ..area })
}
