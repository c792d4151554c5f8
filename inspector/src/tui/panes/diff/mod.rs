//! The report of `diff`.

use crate::{
    Error, Result, report,
    tui::{
        keymap::{Action, Group, PaneId, bind},
        list::{Row, document_rows},
        pane::{Kind, Sheet, Slot, Sources},
    },
};

pub const ID: PaneId = PaneId("Diff");

pub const PANE: Kind = Kind {
    keys: &[bind(Group::Show, "3", Action::Show(ID), "diff", "what differs from another build")],
    ..Kind::new(ID, Slot::Screen, |state| Box::new(Sheet::new(ID, state, rows)))
};

fn rows(Sources { inspector, session, .. }: &Sources) -> Result<Vec<Row>> {
    let Some((name, other)) = &session.other else {
        return Err(Error::NoMatch(
            "To compare two builds, start with: mxray inspect FILE --diff OTHER".into(),
        ));
    };
    let changes = inspector.diff(other, &[])?;
    let (verdict, link) =
        if changes.is_empty() { ("Nothing differs between", "and") } else { ("From", "to") };
    let mut rows = vec![Row::note(format!("{verdict} {} {link} {name}", session.title))];
    rows.extend(document_rows(&report::diff::document(&changes, false)));
    Ok(rows)
}
