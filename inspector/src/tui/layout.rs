//! Where each pane goes: side by side on a wide terminal, as tabs on a narrow one.

use ratatui::layout::{Constraint, Layout as Split, Margin, Position, Rect};

/// The narrowest terminal with room for panes side by side.
const WIDE: u16 = 132;

/// The most lines that the details take from the lists, unless they have the focus.
const DETAILS_HEIGHT: u16 = 13;

/// A list of rows with a cursor of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pane {
    Nodes,
    Instructions,
    Body,
    Assembly,
    Details,
    Choices,
    Size,
    Diff,
    Profile,
    Help,
}

impl Pane {
    /// The panes that follow the selection, from left to right.
    pub const LINKED: [Self; 4] = [Self::Nodes, Self::Instructions, Self::Body, Self::Assembly];

    pub fn is_linked(self) -> bool {
        Self::LINKED.contains(&self)
    }

    pub fn fills_screen(self) -> bool {
        matches!(self, Self::Size | Self::Diff | Self::Profile | Self::Help)
    }

    pub fn name(self) -> String {
        format!("{self:?}")
    }
}

/// What decides a layout.
pub struct Needs {
    pub screen: Rect,
    pub focus: Pane,
    /// The linked pane that has the focus, or last had it.
    pub home: Pane,
    /// The linked panes that there are.
    pub tabs: Vec<Pane>,
    pub has_pass_bar: bool,
    pub choices: usize,
}

#[derive(Debug, Default)]
pub struct Layout {
    pub header: Rect,
    pub pass_bar: Rect,
    pub footer: Rect,
    /// Whether the linked panes share one place.
    pub has_tabs: bool,
    /// The panes in view with their frames, the topmost last. Neighbours share a border.
    pub frames: Vec<(Pane, Rect)>,
}

impl Layout {
    pub fn new(needs: &Needs) -> Self {
        let heights = [1, needs.has_pass_bar.into()].map(Constraint::Length);
        let [header, pass_bar, main, footer] =
            Split::vertical([heights[0], heights[1], Constraint::Fill(1), Constraint::Length(1)])
                .areas(needs.screen);
        let has_tabs = needs.screen.width < WIDE;
        let mut layout = Self { header, pass_bar, footer, has_tabs, frames: Vec::new() };
        if needs.focus.fills_screen() {
            layout.frames.push((needs.focus, main));
            return layout;
        }

        let lists_height = match needs.focus {
            Pane::Details => part(main.height, 25),
            _ => part(main.height, 67).max(main.height.saturating_sub(DETAILS_HEIGHT)),
        };
        let (lists, details) = split_rows(main, lists_height, !has_tabs);
        if has_tabs {
            layout.frames.push((needs.home, lists));
        } else {
            layout.place_side_by_side(lists, needs);
        }
        layout.frames.push((Pane::Details, details));
        if needs.focus == Pane::Choices {
            let height = u16::try_from(needs.choices + 2).unwrap_or(u16::MAX);
            let frame = main.centered(Constraint::Max(110), Constraint::Max(height));
            layout.frames.push((Pane::Choices, frame));
        }
        layout
    }

    fn place_side_by_side(&mut self, mut area: Rect, needs: &Needs) {
        let assembly_width = part(area.width, 33);
        if needs.tabs.contains(&Pane::Nodes) {
            let nodes;
            (nodes, area) = split_columns(area, part(area.width, 27).clamp(44, 64));
            self.frames.push((Pane::Nodes, nodes));
        }
        if needs.tabs.contains(&Pane::Assembly) {
            let assembly;
            (area, assembly) = split_columns(area, area.width - assembly_width);
            self.frames.push((Pane::Assembly, assembly));
        }
        if needs.tabs.contains(&Pane::Body) && needs.focus != Pane::Details {
            let body;
            (area, body) = split_rows(area, area.height / 2, true);
            self.frames.push((Pane::Body, body));
        }
        self.frames.push((Pane::Instructions, area));
    }

    /// Whether a pane has a border all round, or only a rule above it.
    pub fn is_boxed(&self, pane: Pane) -> bool {
        !self.has_tabs || pane == Pane::Choices
    }

    /// The area of a pane's rows, if it is in view.
    pub fn rows(&self, pane: Pane) -> Option<Rect> {
        let &(_, frame) = self.frames.iter().find(|(shown, _)| *shown == pane)?;
        Some(match self.is_boxed(pane) {
            true => frame.inner(Margin::new(1, 1)),
            false => Rect { y: frame.y + 1, height: frame.height.saturating_sub(1), ..frame },
        })
    }

    /// How many rows a pane shows, or would show if its tab were chosen.
    pub fn height(&self, pane: Pane) -> usize {
        let first = || self.rows(self.frames.first()?.0);
        self.rows(pane).or_else(first).map_or(0, |area| area.height.into())
    }

    pub fn pane_at(&self, position: Position) -> Option<(Pane, Rect)> {
        self.frames.iter().rev().find(|(_, frame)| frame.contains(position)).copied()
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
