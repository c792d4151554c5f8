//! Tests against the LLVM that this machine has.

mod released;

use mxray_format::code::{Damage, Object};
use mxray_llvm::{Error, Job, Llvm, MachineInstruction, Result, Target};
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

const GPUS: [&str; 6] = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"];

#[test]
fn llvm_worker_starts() {
    mxray_llvm::serve_if_worker();
    let version = llvm().version();
    assert!(version.split('.').map(str::parse::<u32>).all(|part| part.is_ok()), "{version}");
}

fn llvm() -> &'static Llvm {
    Llvm::get().unwrap()
}

fn compile(ir: &str, target: &str) -> Result<Vec<u8>> {
    llvm().compile(&[Job { ir, target: &Target::parse(target)?, optimize: true }], || {}).remove(0)
}

fn double_ir(target: &str) -> String {
    let (convention, space) = if target == "host" { ("", "") } else { ("amdgpu_kernel", "addrspace(1)") };
    include_str!("double.ll").replace("CONVENTION", convention).replace("SPACE", space)
}

fn double(target: &str) -> Vec<u8> {
    compile(&double_ir(target), target).unwrap()
}

fn disassemble(elf: &[u8]) -> Vec<MachineInstruction> {
    let code = Object::parse(elf).unwrap().function("double").unwrap();
    llvm().instructions_of(&code).unwrap()
}

fn strip_dwarf(elf: &[u8]) -> std::result::Result<Vec<u8>, Damage> {
    Object::parse(elf)?.without_dwarf()
}

fn contains(bytes: &[u8], part: &str) -> bool {
    bytes.windows(part.len()).any(|window| window == part.as_bytes())
}

#[test]
fn an_instruction_has_its_line_on_every_target() {
    for target in GPUS.into_iter().chain(["host"]) {
        let elf = double(target);
        let object = Object::parse(&elf).unwrap();
        assert_eq!(object.processor().unwrap().name(), target);
        let listing = disassemble(&elf);
        let add =
            listing.iter().find(|i| ["_add_f32", "vaddss", "fadd"].iter().any(|op| i.text.contains(op)));
        let lines = object.lines().unwrap();
        let line = lines.line_at(object.function("double").unwrap().address + add.unwrap().offset).unwrap();
        assert_eq!((line.file, line.number), ("double.txt", 7), "{target}");
    }
}

#[test]
fn metadata_gives_the_wave_size_and_the_arguments() {
    for (target, wave_size) in [("gfx942", 64), ("gfx1100", 32)] {
        let elf = double(target);
        let kernel = Object::parse(&elf).unwrap().metadata("double").unwrap().unwrap();
        assert_eq!(kernel.wave_size, wave_size);
        assert_eq!(u64::from(Target::parse(target).unwrap().wave_size()), wave_size);
        let arguments: Vec<_> =
            kernel.arguments.iter().map(|a| (a.name.as_str(), a.offset, a.size)).collect();
        assert_eq!(arguments, [("values", 0, 8), ("index", 8, 4)]);
    }
    assert_eq!(Object::parse(&double("host")).unwrap().metadata("double"), Ok(None));
}

#[test]
fn output_is_repeatable_version_5_and_unsigned() {
    let elf = double("gfx942");
    assert_eq!(elf, double("gfx942"));
    assert_eq!(elf[8], 3, "EI_ABIVERSION of code object version 5");
    assert!(!contains(&elf, "LLD") && !contains(&elf, "/dev/stdin"));
}

#[test]
fn a_failure_or_a_crash_costs_one_job() {
    let good = double_ir("gfx942");
    let unselectable = "define amdgpu_kernel void @k(i32 %x) { call void @llvm.x86.sse2.lfence() ret void }";
    let unlinkable = "declare void @absent() define amdgpu_kernel void @k() { call void @absent() ret void }";
    let target = &Target::parse("gfx942").unwrap();
    let jobs = ["\nnonsense", unselectable, unlinkable, &good].map(|ir| Job { ir, target, optimize: true });
    let done = AtomicUsize::new(0);
    let results = llvm().compile(&jobs, || _ = done.fetch_add(1, Ordering::Relaxed));
    assert!(
        matches!(&results[0], Err(Error::Refused(why)) if why.contains("kernel:2:1")),
        "{:?}",
        results[0]
    );
    assert!(matches!(&results[1], Err(Error::Crashed(why)) if why.contains("lfence")), "{:?}", results[1]);
    assert!(matches!(&results[2], Err(Error::Link(why)) if why.contains("absent")), "{:?}", results[2]);
    assert_eq!(results[3], Ok(double("gfx942")));
    assert_eq!(done.into_inner(), 4);
}

#[test]
fn faulty_debug_information_is_refused_not_dropped() {
    let ir = double_ir("host").replace(", unit: !0", "");
    assert!(matches!(compile(&ir, "host"), Err(Error::Refused(why)) if why.contains("compile unit")));
}

#[test]
fn an_unknown_target_is_unsupported() {
    assert_eq!(Target::parse("sm_90"), Err(Error::UnknownTarget("sm_90".to_owned())));
    let error = compile(&double_ir("gfx999"), "gfx999").unwrap_err();
    assert!(matches!(error, Error::UnavailableTarget { .. }) && error.is_unsupported(), "{error}");
}

#[test]
fn a_target_id_is_its_gpu() {
    for id in ["gfx90a:xnack+", "gfx90a:sramecc+:xnack-", "amdgcn-amd-amdhsa--gfx90a:sramecc-"] {
        assert_eq!(Target::parse(id).unwrap().name(), "gfx90a");
    }
    for id in ["gfx90a:", "gfx90a:xnack", "gfx90a:fast+", "host:xnack-"] {
        assert_eq!(Target::parse(id), Err(Error::UnknownTarget(id.to_owned())));
    }
    // Both features are "any" in the flags, so HIP loads the code whatever the GPU has.
    assert_eq!(double("gfx942:sramecc+:xnack-")[48..50], [0x4c, 0x05]);
}

#[test]
fn gpu_code_has_no_frame_table() {
    let elf = double("gfx942");
    assert!(contains(&elf, ".debug_line") && !contains(&elf, "_frame"));
}

#[test]
fn bytes_that_crash_the_disassembler_become_data() {
    let end = [0x00, 0x00, 0x81, 0xbf];
    let bytes = [&end[..], &[0x3e, 0x2e, 0x6d, 0xe9, 0xc4, 0x0b, 0x72, 0xff], &end, &[0xab]].concat();
    let elf = double("gfx942");
    let mut code = Object::parse(&elf).unwrap().function("double").unwrap();
    code.bytes = &bytes;
    let listing = llvm().instructions_of(&code).unwrap();
    let texts: Vec<_> = listing.iter().map(|instruction| instruction.text.as_str()).collect();
    assert_eq!(texts, ["s_endpgm", ".long 0xe96d2e3e", ".long 0xff720bc4", "s_endpgm", ".byte 0xab"]);
}

#[test]
fn stripping_takes_the_dwarf_and_leaves_the_code() {
    for target in ["gfx942", "host"] {
        let elf = double(target);
        let stripped = strip_dwarf(&elf).unwrap();
        let (before, after) = (Object::parse(&elf).unwrap(), Object::parse(&stripped).unwrap());
        assert_eq!(before.function("double"), after.function("double"));
        assert_eq!(before.metadata("double"), after.metadata("double"));
        assert!(after.lines().unwrap().is_empty());
        assert!(!contains(&stripped, ".debug_") && !contains(&stripped, "double.txt"));
        assert_eq!(strip_dwarf(&stripped).unwrap(), stripped);
    }
}

#[test]
fn a_source_folder_is_added_and_the_lines_stay() {
    let elf = compile(
        &double_ir("host")
            .replace("!{!2}", r#"!{!2, !4} !4 = !{i32 7, !"Dwarf Version", i32 5}"#)
            .replace(r#"directory: """#, r#"directory: ".""#),
        "host",
    )
    .unwrap();
    let before = Object::parse(&elf).unwrap();
    let moved = before.with_source_folder("/the/listings".as_ref()).unwrap();
    let after = Object::parse(&moved).unwrap();
    assert!(contains(&moved, "/the/listings\0"));
    let (function, lines) = (after.function("double").unwrap(), after.lines().unwrap());
    let mut addresses = (function.address..).take(function.bytes.len());
    assert!(addresses.any(|address| lines.line_at(address).is_some_and(|line| line.file == "double.txt")));
    assert!(after.has_dynamic_symbol("double") && !after.has_dynamic_symbol("triple"));
}

#[test]
fn no_damaged_byte_causes_a_panic() {
    let elf = double("gfx942");
    let mut refused = 0;
    for offset in 0..elf.len() {
        let mut damaged = elf.clone();
        damaged[offset] ^= 0xff;
        let Ok(object) = Object::parse(&damaged) else { continue };
        let results = [object.function("double").err(), object.lines().err(), strip_dwarf(&damaged).err()];
        object.with_source_folder("/".as_ref());
        refused += results.iter().flatten().count();
    }
    assert!(refused > 0);
}

/// What one of Debian's LLVM tools prints for the object. It must have no complaint.
fn tool(program: &str, arguments: &[&str], elf: &[u8]) -> String {
    let mut command = Command::new(program);
    command.args(arguments).arg("-").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(elf).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs llvm-objdump-22 and llvm-readelf-22"]
fn llvms_own_tools_agree() {
    for target in GPUS.into_iter().chain(["host"]) {
        let elf = strip_dwarf(&double(target)).unwrap();
        tool("llvm-readelf-22", &["--all"], &elf);
        let flags = ["--disassemble-symbols=double", "--no-leading-addr", "--no-show-raw-insn"];
        let printed = tool("llvm-objdump-22", &flags, &elf);
        let expected =
            printed.lines().skip_while(|line| *line != "<double>:").skip(1).map(|line| {
                line.split("//").next().unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
            });
        let ours: Vec<_> = disassemble(&elf).into_iter().map(|instruction| instruction.text).collect();
        assert_eq!(ours, expected.take(ours.len()).collect::<Vec<_>>(), "{target}");
    }
}

#[test]
#[ignore = "needs llvm-readelf-22"]
fn each_number_in_the_flags_is_the_gpu_that_llvm_says() {
    let (mut elf, mut compared) = (double("gfx942"), 0);
    for number in 0x20..=0xff {
        elf[48] = number;
        let header = tool("llvm-readelf-22", &["--file-header"], &elf);
        if let Some(gpu) = header.split([' ', ',', '\n']).find(|word| word.starts_with("gfx")) {
            assert_eq!(Object::parse(&elf).unwrap().processor().unwrap().name(), gpu);
            compared += 1;
        }
    }
    assert!(compared > 50, "{compared}");
}
