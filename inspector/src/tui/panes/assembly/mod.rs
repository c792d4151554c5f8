//! The machine code of the selected kernel.

mod marks;
mod overview;

use crate::{
    Result, text,
    tui::{
        keymap::{Action, Direction::Forward, PaneId},
        list::{Cursor, Row, Tone, cell, path},
        pane::{Canvas, Change, Kind, Pane, Request, Slot, row_for_selection},
        place::Place,
        state::State,
    },
};
use marks::Marks;
use overview::Strip;
use ratatui::layout::{Position, Rect};

pub const ID: PaneId = PaneId("Assembly");

pub const PANE: Kind = Kind {
    hints: &[
        Action::NextPane(Forward),
        Action::Origin,
        Action::NextLinked(Forward),
        Action::Search,
        Action::Target,
    ],
    ..Kind::new(ID, Slot::Right, |_| Box::new(Assembly::default()))
};

#[derive(Default)]
struct Assembly {
    marks: Marks,
}

impl Pane for Assembly {
    fn length(&self, state: &State) -> usize {
        state.assembly().map_or(0, |assembly| assembly.rows.len())
    }

    fn row(&self, state: &State, at: usize) -> Result<Option<Row>> {
        let (Some(assembly), Some(dispatch)) = (state.assembly(), state.selection.instruction) else {
            return Ok(None);
        };
        let Some(machine) = assembly.rows.get(at) else { return Ok(None) };
        let (purpose, tag) = (assembly.purpose(machine), self.marks.at(state, at).tag);
        let tone = tag.map_or(Tone::Plain, Tone::Node);
        let (mnemonic, operands) =
            machine.text.split_once(char::is_whitespace).unwrap_or((&machine.text, ""));
        // Beside each run of instructions, what it is for.
        let starts_run = at == 0 || assembly.rows[at - 1].line != machine.line;
        let origin = match (purpose.symbols.first(), &machine.line) {
            _ if !starts_run => String::new(),
            (Some(symbol), _) if !purpose.lines.is_empty() => {
                symbol.name.rsplit('/').next().unwrap_or_default().to_owned()
            }
            (_, Some((file, line))) if !state.has_bodies() => format!("{file}:{line}"),
            _ => String::new(),
        };
        let digits = format!("{:x}", assembly.code.size).len();
        let mut row = Row::new([
            cell(format!("{:0digits$x}", machine.offset), Tone::Faint).left(digits),
            cell(mnemonic, tone).at_least(17),
            cell(operands.trim(), tone).share(1),
        ]);
        let origin_width = text::width(&origin).min(20);
        row.cells.extend((origin_width > 0).then(|| path(origin, Tone::Faint).right(origin_width).needs(58)));
        let name = format!("{}+{:#x}", assembly.code.symbol, machine.offset);
        Ok(Some(row.at(Place::Machine(dispatch, machine.offset)).tagged(tag).named(name)))
    }

    fn why_empty(&self, state: &State) -> String {
        let no_code = || {
            let launch = state.inspector.program().get(state.selection.instruction?).ok()?.launch?;
            state.inspector.explain_no_code(launch.kernel()).ok()?
        };
        state.tasks.assembly.excuse().unwrap_or_else(|| match no_code() {
            Some(reason) => format!("No machine code: {reason}."),
            None if state.stage.is_some() => "Machine code comes after the last pass.".into(),
            None => "No machine code.".into(),
        })
    }

    fn is_useful(&self, state: &State) -> bool {
        state.session.inspector.program().kernel_count() > 0
    }

    fn subtitle(&self, state: &State, cursor: Cursor) -> Vec<Option<String>> {
        vec![
            state
                .assembly()
                .map(|code| format!("{} {}", state.inspector.target(), cursor.among(code.rows.len()))),
        ]
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect) {
        canvas.list(area);
        if let Some(strip) = Strip::beside(area, canvas.length) {
            strip.draw(canvas, &self.marks);
        }
    }

    fn click(&self, state: &State, area: Rect, position: Position) -> Option<Vec<Request>> {
        let row = Strip::beside(area, self.length(state))?.row_under(position)?;
        Some(vec![Request::Focus(ID), Request::MoveTo(row)])
    }

    fn is_linked(&self, state: &State, at: usize) -> bool {
        self.marks.at(state, at).is_linked
    }

    fn holds(&self, _: &State, place: Place) -> Result<bool> {
        Ok(matches!(place, Place::Machine(..)))
    }

    fn follow(&mut self, state: &State, place: Place, cursor: &mut Cursor, height: usize) {
        self.marks = Marks::of(state);
        let own = match place {
            Place::Machine(_, offset) => state.assembly().and_then(|code| code.position_of(offset)),
            _ => None,
        };
        let computes = |row| self.marks.at(state, row).tag.is_some();
        if let Some(row) =
            own.or_else(|| row_for_selection(self, state, *cursor, state.focus == ID, computes))
        {
            cursor.lead_with(row, height);
        }
    }

    fn notice(&mut self, _: &State, cursor: &mut Cursor, change: &Change) {
        if matches!(change, Change::Program | Change::Instruction | Change::Target) {
            *cursor = Cursor::default();
        }
    }
}
