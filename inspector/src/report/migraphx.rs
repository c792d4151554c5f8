//! A MIGraphX program in MIGraphX's own words.

use crate::{Error, Inspector, Result, text::safe};
use mxray_format::{
    Setting, migraphx,
    model::{Dialect, InstructionId},
};
use std::io::Write;

/// Prints instructions as the MIGraphX that wrote them does, under their modules' names.
pub fn migraphx(
    out: &mut impl Write,
    inspector: &Inspector,
    ids: impl Iterator<Item = InstructionId>,
) -> Result<()> {
    let program = inspector.program();
    if program.facts().dialect != Dialect::Migraphx {
        let setting = inspector.wording().name(Setting::MigraphxPrint);
        return Err(Error::Malformed(format!("{setting} is for MIGraphX's programs, and this is none")));
    }
    let mut module = None;
    for id in ids {
        let instruction = program.get(id)?;
        if instruction.op == migraphx::op::ABSENT {
            continue;
        }
        let previous = module.replace(instruction.module);
        if previous != module {
            let gap = if previous.is_some() { "\n" } else { "" };
            writeln!(out, "{gap}module: \"{}\"", safe(&program.get(instruction.module)?.name))?;
        }
        writeln!(out, "{}", safe(&migraphx::spell_instruction(program, &instruction)?))?;
    }
    Ok(writeln!(out)?)
}
