//! The LLVM module of one kernel for one kind of platform.

use super::dwarf::{DebugInfo, Source};
use super::element::Elements;
use super::llvm_ir::{Function, Register, SCOPE, Type};
use super::machine::Machine;
use super::schedule::Schedule;
use crate::ir::Op;
use crate::kernel::Body;
use crate::target::Platform;
use mxray_format::model::op::HOST_ENTRY_SUFFIX;
use std::fmt::Write;

/// With every tensor under this many bytes, offsets have room to spare in 32 bits.
const MAX_NARROW_BYTES: u64 = 1 << 30;

/// What the kernels never read, so that a wave need not be given it. The optimiser would work this
/// out, but does not run at `-O0`.
const UNUSED_INPUTS: &[&str] = &[
    "completion-action",
    "default-queue",
    "dispatch-id",
    "dispatch-ptr",
    "heap-ptr",
    "hostcall-ptr",
    "implicitarg-ptr",
    "lds-kernel-id",
    "multigrid-sync-arg",
    "queue-ptr",
    "workgroup-id-y",
    "workgroup-id-z",
    "workitem-id-y",
    "workitem-id-z",
];

pub fn write(
    body: &Body,
    schedule: &Schedule,
    source: &Source,
    platform: Platform,
    optimize: bool,
) -> String {
    let function = Function::default();
    let is_narrow = body.iter().all(|line| {
        line.shape.elements() * line.shape.dtype.size() < MAX_NARROW_BYTES && fits_32_bits(&line.op)
    });
    let machine =
        Machine::new(&function, platform, Type::Int(if is_narrow { 32 } else { 64 }), schedule.work_items);
    let debug = DebugInfo::new(source, body, optimize);
    let lines = body.arguments();
    let arguments: Vec<_> =
        lines.iter().map(|_| function.fresh(Type::Pointer(platform.global_space()))).collect();
    let declared = |(number, (argument, &line)): (usize, (&Register, &usize))| {
        let access = if number < lines.len() - body.results().len() { "readonly" } else { "writeonly" };
        argument.declared(&format!("noalias {access} align {}", body[line].shape.dtype.size()))
    };
    let mut parameters: Vec<_> = arguments.iter().zip(&lines).enumerate().map(declared).collect();

    function.at_line(source.header_line, || {
        debug.locate(&machine, &arguments);
        let workgroup = match platform {
            Platform::Gpu => function.call(Type::Int(32), "amdgcn.workgroup.id.x", &[]),
            Platform::Host => {
                let workgroup = function.fresh(Type::Int(32));
                parameters.push(workgroup.to_string());
                workgroup
            }
        };
        let elements = Elements { machine: &machine, body, debug: &debug, arguments: &arguments };
        schedule.emit(&elements, machine.variable(workgroup, schedule.workgroups()));
        function.statement(format_args!("ret void"));
    });

    let (symbol, items, parameters) = (source.symbol, schedule.work_items, parameters.join(", "));
    let (linkage, attributes, entry) = match platform {
        Platform::Gpu => {
            let unused: String =
                UNUSED_INPUTS.iter().flat_map(|input| [" \"amdgpu-no-", input, "\""]).collect();
            // Without a frame pointer, LLVM gives DWARF no base for the stack slots.
            let frame = if optimize { "" } else { " \"frame-pointer\"=\"all\"" };
            let sizes = format!(
                "\"amdgpu-flat-work-group-size\"=\"{items},{items}\" \"uniform-work-group-size\"=\"true\""
            );
            (
                "protected amdgpu_kernel",
                format!("{sizes}{unused}{frame} !reqd_work_group_size !{{i32 {items}, i32 1, i32 1}}"),
                String::new(),
            )
        }
        Platform::Host => (
            "protected",
            "noinline uwtable \"frame-pointer\"=\"all\"".into(),
            host_entry(symbol, arguments.len()),
        ),
    };
    let ((blocks, globals), metadata) = (function.finish(), debug.metadata(platform));
    format!(
        "define {linkage} void @{symbol}({parameters}) nounwind {attributes} !dbg {SCOPE} {{\n{blocks}}}\n{entry}{globals}{metadata}"
    )
}

/// A convolution's padded extents are no line's shape, so they are checked apart.
fn fits_32_bits(op: &Op) -> bool {
    let Op::Convolution { low, high, .. } = op else { return true };
    low.iter().chain(high).all(|&padding| padding < MAX_NARROW_BYTES / 4)
}

/// The function that the runtime calls: it unpacks the arguments and runs a range of workgroups.
fn host_entry(symbol: &str, argument_count: usize) -> String {
    let (mut loads, mut arguments) = (String::new(), String::new());
    for number in 0..argument_count {
        let _ = writeln!(loads, "  %at{number} = getelementptr ptr, ptr %arguments, i64 {number}");
        let _ = writeln!(loads, "  %argument{number} = load ptr, ptr %at{number}");
        let _ = write!(arguments, "ptr %argument{number}, ");
    }
    format!(
        r#"define void @"{symbol}{HOST_ENTRY_SUFFIX}"(ptr %arguments, i32 %first, i32 %end) nounwind uwtable "frame-pointer"="all" {{
entry:
{loads}  br label %test
test:
  %workgroup = phi i32 [%first, %entry], [%next, %run]
  %more = icmp ult i32 %workgroup, %end
  br i1 %more, label %run, label %done
run:
  call void @{symbol}({arguments}i32 %workgroup)
  %next = add i32 %workgroup, 1
  br label %test
done:
  ret void
}}
"#
    )
}
