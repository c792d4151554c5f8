//! The times of dispatches, written with the column names of rocprofv3's kernel trace.

use mxray_format::{InstructionId, Launch, Program, Result};
use std::{io::Write, ops::Range, time::Duration};

const HEADER: &str = "Kind,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,\
Workgroup_Size_X,Workgroup_Size_Y,Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z,Instruction,Replay";

/// One run of one dispatch.
pub(crate) struct Timing {
    pub instruction: InstructionId,
    pub launch: Launch,
    pub replay: u64,
    /// On a clock that runs only while a dispatch does.
    pub span: Range<Duration>,
}

pub(crate) fn write(program: &Program, timings: &[Timing], out: &mut impl Write) -> Result<()> {
    writeln!(out, "{HEADER}")?;
    for (id, Timing { instruction, launch, replay, span }) in (1..).zip(timings) {
        let name = program.kernel(launch.kernel)?.symbol.replace('"', "\"\"");
        let (start, end) = (span.start.as_nanos(), span.end.as_nanos());
        let Launch { workgroup, grid, .. } = launch;
        writeln!(
            out,
            "KERNEL_DISPATCH,{id},\"{name}\",{start},{end},{workgroup},1,1,{grid},1,1,{instruction},{replay}"
        )?;
    }
    Ok(())
}
