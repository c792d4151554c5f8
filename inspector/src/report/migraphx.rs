//! A MIGraphX program in MIGraphX's own words.

use crate::{Error, Inspector, Result, text::safe};
use mxray_format::{Dialect, InstructionId, mxr};
use std::io::Write;

/// Prints instructions as the MIGraphX that wrote them does, under their modules' names.
pub fn migraphx(
    out: &mut impl Write,
    inspector: &Inspector,
    ids: impl Iterator<Item = InstructionId>,
) -> Result<()> {
    let program = inspector.program();
    if program.meta().dialect != Dialect::Migraphx {
        return Err(Error::Malformed("--migraphx is for MIGraphX's programs, and this is none".into()));
    }
    let mut module = None;
    for id in ids {
        let instruction = program.instruction(id)?;
        let previous = module.replace(instruction.module);
        if previous != module {
            let gap = if previous.is_some() { "\n" } else { "" };
            writeln!(out, "{gap}module: \"{}\"", safe(&program.module(instruction.module)?.name))?;
        }
        writeln!(out, "{}", safe(&mxr::spell_instruction(program, &instruction)?))?;
    }
    Ok(writeln!(out)?)
}
