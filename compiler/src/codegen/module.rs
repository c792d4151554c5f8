//! The LLVM module of one kernel for one kind of platform.

use super::dwarf::{DebugInfo, Source};
use super::element::Elements;
use super::llvm_ir::{Function, Register, SCOPE, Type};
use super::machine::{Machine, SCALAR, Scalars};
use super::schedule::Schedule;
use crate::ir::Op;
use crate::kernel::{Body, Line};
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
    let function = Function::new(platform);
    let index_type = Type::int(if body.iter().all(fits_32_bits) { 32 } else { 64 });
    let variables = body.variables();
    let lines = body.arguments();
    let pointers = lines.iter().map(|_| Type::pointer(platform.global_space()));
    let all: Vec<_> = pointers.chain(variables.iter().map(|_| SCALAR)).map(|ty| function.fresh(ty)).collect();
    let (arguments, scalars) = all.split_at(lines.len());
    let known = Scalars::new(&function, variables.into_iter().zip(scalars.iter().copied()));
    let machine =
        Machine::new(&function, known, index_type, [schedule.work_items, schedule.target.wave_size]);
    let debug = DebugInfo::new(source, body, optimize);
    let declared = |(number, (argument, &line)): (usize, (&Register, &usize))| {
        let access = match body[line].shape.dtype.bits() {
            _ if number < lines.len() - body.results().len() => "readonly",
            8.. => "writeonly",
            _ => "",
        };
        argument.declared(&format!("noalias {access} align {}", body[line].shape.dtype.size()))
    };
    let mut parameters: Vec<_> = arguments.iter().zip(&lines).enumerate().map(declared).collect();
    parameters.extend(scalars.iter().map(Register::to_string));

    function.at_line(source.header_line, || {
        debug.locate(&machine, &all);
        let workgroup = match platform {
            Platform::Gpu => function.call(Type::int(32), "amdgcn.workgroup.id.x", &[]),
            Platform::Host => {
                let workgroup = function.fresh(Type::int(32));
                parameters.push(workgroup.to_string());
                workgroup
            }
        };
        let elements = Elements { machine: &machine, body, debug: &debug, arguments };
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
        Platform::Host => {
            ("protected", "noinline uwtable \"frame-pointer\"=\"all\"".into(), host_entry(symbol, &all))
        }
    };
    let ((blocks, globals), metadata) = (function.finish(), debug.metadata(platform));
    format!(
        "define {linkage} void @{symbol}({parameters}) nounwind {attributes} !dbg {SCOPE} {{\n{blocks}}}\n{entry}{globals}{metadata}"
    )
}

/// In any run. A convolution's padded extents are no line's shape, so they are checked apart.
fn fits_32_bits(Line { op, shape, .. }: &Line) -> bool {
    let padding = if matches!(op, Op::Convolution { .. }) { op.extents() } else { Vec::new() };
    shape.dims.iter().map(|dim| dim.most()).fold(shape.dtype.size(), u64::saturating_mul) < MAX_NARROW_BYTES
        && padding.iter().all(|padding| padding.most() < MAX_NARROW_BYTES / 4)
}

/// The function that the runtime calls: it unpacks the arguments and runs a range of workgroups.
fn host_entry(symbol: &str, all: &[Register]) -> String {
    let (mut loads, mut arguments) = (String::new(), String::new());
    for (number, Register { ty, .. }) in all.iter().enumerate() {
        let _ = writeln!(loads, "  %at{number} = getelementptr ptr, ptr %arguments, i64 {number}");
        let _ = writeln!(loads, "  %argument{number} = load {ty}, ptr %at{number}");
        let _ = write!(arguments, "{ty} %argument{number}, ");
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
