//! `mxray man`: one page for all commands, made from their help.

use crate::command::{failure::Result, output};
use clap_mangen::Man;
use std::io::{self, Write};

const AFTER_HELP: &str = "\
Example:
  mxray man | man -l -";

/// Print the man page
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {}

pub fn run(_: Options, mxray: clap::Command) -> Result {
    let mut mxray = mxray.disable_help_subcommand(true);
    mxray.build();
    output::print(|out| {
        let page = Man::new(mxray.clone());
        page.render_title(out)?;
        page.render_name_section(out)?;
        out.write_all(sections(&mxray)?.as_bytes())?;
        for command in mxray.get_subcommands() {
            writeln!(out, ".SH \"MXRAY {}\"", command.get_name().to_uppercase())?;
            out.write_all(sections(command)?.replace("\n.SH ", "\n.SS ").as_bytes())?;
        }
        Ok(())
    })
}

fn sections(command: &clap::Command) -> io::Result<String> {
    let page = Man::new(command.clone());
    let mut roff = Vec::new();
    page.render_synopsis_section(&mut roff)?;
    page.render_description_section(&mut roff)?;
    page.render_options_section(&mut roff)?;
    page.render_extra_section(&mut roff)?;
    // Examples keep their line breaks and columns.
    Ok(String::from_utf8_lossy(&roff).replace("\n.SH EXTRA\n", "\n.SH NOTES\n.nf\n") + ".fi\n")
}
