//! The report of `size`.

use crate::{
    Result, report,
    tui::{
        keymap::{Action, Group, PaneId, bind},
        list::{Row, document_rows},
        pane::{Kind, Sheet, Slot, Sources, TOP},
    },
};

pub const ID: PaneId = PaneId("Size");

pub const PANE: Kind = Kind {
    keys: &[bind(Group::Show, "2", Action::Show(ID), "size", "where the bytes go")],
    ..Kind::new(ID, Slot::Screen, |state| Box::new(Sheet::new(ID, state, rows)))
};

fn rows(Sources { inspector, session, .. }: &Sources) -> Result<Vec<Row>> {
    Ok(document_rows(&report::size::document(inspector, &inspector.size(session.length)?, TOP)?))
}
