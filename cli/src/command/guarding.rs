//! What every command is kept from: destroying an input, and dying without a word.

use crate::command::{failure::Result, output};
use mxray_format::inputs;
use signal_hook::consts::SIGXFSZ;
use std::sync::Arc;

/// Carries out a command with its inputs protected.
pub fn guarded(command: impl FnOnce() -> Result) -> Result {
    inputs::protect();
    // Where these fail the command still works, and only ends less politely.
    let _ = inputs::on_lost_page(|error| output::exit(error.into()));
    // Once its signal has a handler, passing the limit on a file's size is an error like a full disk.
    let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
    let outcome = command();
    // Whatever else went wrong may have followed from this.
    inputs::check_whole()?;
    outcome
}

/// Tells of the inputs that may have been overwritten while they were read.
pub fn note_modified_inputs() {
    for path in inputs::modified() {
        output::notice(format_args!(
            "{} was modified while it was open; unless it was only touched, do this again",
            path.display()
        ));
    }
}
