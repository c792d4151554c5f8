//! Why an instruction is there.

use super::{Inspector, KernelArgument, KernelCode, NamedRow};
use crate::{Error, Result};
use mxray_format::model::InstructionId;
use std::ops::Range;

/// All that the file knows about an instruction, but for a constant's values.
pub(crate) struct Particulars {
    pub row: NamedRow,
    pub module: String,
    /// The dispatch whose body it is a line of.
    pub dispatch: Option<NamedRow>,
    pub made_by: Option<(String, String)>,
    pub scratch: Vec<Range<u64>>,
    /// Its kernel's code, or what is wrong with that.
    pub code: Result<Option<KernelCode>, String>,
    /// The other dispatches of that code.
    pub same_code: Vec<InstructionId>,
    /// Damage to the file that was met among the code objects.
    pub damage: Option<Error>,
    pub arguments: Vec<KernelArgument>,
    pub body: Vec<InstructionId>,
    pub inputs: Vec<InstructionId>,
    pub users: Vec<InstructionId>,
}

impl Inspector {
    pub(crate) fn particulars(&self, id: InstructionId) -> Result<Particulars> {
        let row = self.row(id)?;
        let kernel = row.instruction.launch.as_ref().map(|launch| launch.kernel());
        let mut damage = None;
        let mut note = |error: Error| {
            let problem = error.to_string();
            damage = damage.take().or(Some(error).filter(|error| matches!(error, Error::Format(_))));
            problem
        };
        let code = kernel.map_or(Ok(None), |kernel| self.kernel_code(kernel)).map_err(&mut note);
        let same_code = kernel.map(|kernel| self.dispatches_of_same_code(kernel).map_err(&mut note));
        let takes_pointers =
            kernel.is_some() || row.title().starts_with("gpu::") && row.instruction.data.is_none();
        Ok(Particulars {
            module: self.program.get(row.instruction.module)?.name,
            dispatch: self.dispatch_of_body(row.instruction.module)?.map(|id| self.row(id)).transpose()?,
            made_by: self.pass_and_rule(row.instruction.life.made_by)?,
            scratch: self.scratch_of(&row)?,
            code,
            same_code: same_code.into_iter().flatten().flatten().filter(|&other| other != id).collect(),
            damage,
            arguments: if takes_pointers { self.arguments_of(&row)? } else { Vec::new() },
            body: self.body_of(&row.instruction)?,
            inputs: self.inputs(id)?,
            users: self.users(id)?,
            row,
        })
    }
}
