//! Bare code objects and offload bundles, opened as programs.

use super::*;
use crate::support::finish;
use flate2::{Compression, write::ZlibEncoder};
use serde_json::json;
use std::{fs, io::Write, process::Command};

/// The offset in an ELF header of the byte that names the GPU.
const GPU: usize = 48;

/// The code object of a model with one kernel.
fn extracted(model: &str, gpu: &str) -> Vec<u8> {
    let scratch = Scratch::new();
    let files = objects(&["extract", model, "--arch", gpu, "-o", &scratch.path("")]);
    fs::read(files[1]["path"].as_str().unwrap()).unwrap()
}

fn assembly(file: &str, flags: &[&str]) -> Vec<(Value, Value)> {
    let rows = objects(&[&["dump", file, "--isa"], flags].concat());
    rows.iter().map(|row| (row["offset"].clone(), row["asm"].clone())).collect()
}

/// Changes each function's entry in the symbol tables.
fn with_symbols(mut object: Vec<u8>, change: impl Fn(&mut [u8])) -> Vec<u8> {
    let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte));
    let (start, count) = (number(&object[40..48]), number(&object[60..62]));
    for section in
        object.clone()[start..].chunks(64).take(count).filter(|it| matches!(it[4..8], [2 | 11, 0, 0, 0]))
    {
        let symbols = object[number(&section[24..32])..][..number(&section[32..40])].chunks_mut(24);
        symbols.filter(|symbol| symbol[4] & 0xf == 2).for_each(&change);
    }
    object
}

fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut table = [&b"__CLANG_OFFLOAD_BUNDLE__"[..], &(entries.len() as u64).to_le_bytes()].concat();
    let mut offset = 4096;
    for (id, bytes) in entries {
        table.extend([offset, bytes.len(), id.len()].map(|it| (it as u64).to_le_bytes()).concat());
        table.extend(id.as_bytes());
        offset += bytes.len();
    }
    table.resize(4096, 0);
    entries.iter().fold(table, |all, (_, bytes)| [&all, *bytes].concat())
}

#[test]
fn a_code_object_shows_the_code_that_its_program_does() {
    let scratch = Scratch::new();
    for gpu in ["gfx942", "gfx1100"] {
        let file = scratch.write("object", extracted(ADD_EXP, gpu));
        assert_eq!(assembly(&file, &[]), assembly(ADD_EXP, &["--arch", gpu]));
        let info = object(&["info", &file]);
        assert_eq!((&info["kind"], &info["targets"]), (&json!("code-object"), &json!([gpu])));
        let kernel = object(&["trace", &file, "--instruction", "0"]);
        assert!(kernel["code"]["vgprs"].as_u64().unwrap() > 0 && kernel["grid"].is_null());
        assert_eq!(object(&["trace", &file, "--pc", "@0+0"])["asm"], assembly(&file, &[])[0].1);
        mxray(&["verify", &file]).ok();
        mxray(&["size", &file]).ok();
        mxray(&["run", &file]).fails(4, "no whole program");
    }
}

#[test]
fn a_symbol_without_a_size_reaches_to_the_end_of_its_code() {
    let scratch = Scratch::new();
    let whole = extracted(ADD_EXP, "gfx942");
    let mut sizeless = with_symbols(whole.clone(), |symbol| symbol[16..].fill(0));
    assert_ne!(sizeless, whole);
    let file = scratch.write("sizeless", &sizeless);
    assert_eq!(assembly(&file, &[]), assembly(&scratch.write("whole", whole), &[]));

    let (end, barrier) = (0xbf81_0000u32.to_le_bytes(), 0xbf8a_0000u32.to_le_bytes());
    let words = sizeless.as_chunks_mut().0.iter_mut();
    words.filter(|word| **word == end).for_each(|word| *word = barrier);
    let changes = mxray(&["diff", &file, &scratch.write("other", sizeless)]).fails(1, "");
    assert!(changes.stdout.contains("machine code"), "{}", changes.stdout);
}

#[test]
fn a_trace_is_placed_on_a_code_object_whatever_its_launch_sizes() {
    let scratch = Scratch::new();
    let file = scratch.write("object", extracted(ADD_EXP, "gfx942"));
    let kernel = object(&["dump", &file, "--symbols"])["kernel"].as_str().unwrap().to_owned();
    let header = "Kernel_Name,Start_Timestamp,End_Timestamp,Grid_Size,Workgroup_Size";
    let trace =
        scratch.write("trace", format!("{header}\n{kernel},100,400,512,64\n{kernel},500,700,1024,256\n"));
    assert_eq!(column(items(&object(&["profile", &file, &trace])["instructions"]), "time_ns"), json!([500]));
}

#[test]
fn a_bundle_has_its_kernels_for_each_gpu_and_gives_what_is_left_of_it() {
    let scratch = Scratch::new();
    let (first, second) = (extracted(ADD_EXP, "gfx942"), extracted(ADD_EXP, "gfx1100"));
    let plain = bundle(&[
        ("host-x86_64-unknown-linux-gnu-", &[]),
        ("hipv4-amdgcn-amd-amdhsa--gfx942:xnack-", &first),
        ("hipv4-amdgcn-amd-amdhsa--gfx1100", &second),
    ]);
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(&plain).unwrap();
    let packed = zlib.finish().unwrap();
    let sizes = [32 + packed.len() as u64, plain.len() as u64, 0].map(u64::to_le_bytes).concat();
    for contents in [plain.clone(), [&b"CCOB\x03\0\0\0"[..], &sizes, &packed].concat()] {
        let file = scratch.write("bundle", contents);
        let info = object(&["info", &file]);
        assert_eq!((&info["kind"], &info["targets"]), (&json!("bundle"), &json!(["gfx942", "gfx1100"])));
        assert_eq!(assembly(&file, &["--arch=gfx1100"]), assembly(ADD_EXP, &["--arch=gfx1100"]));
    }
    let cut = scratch.write("cut", &plain[..plain.len() - 100]);
    assert!(mxray(&["dump", &cut, "--isa"]).fails(0, "gfx1100 is cut short").stdout.contains("s_endpgm"));
    mxray(&["verify", &cut]).fails(3, "gfx1100 is cut short");
    let host_only = scratch.write("host", bundle(&[("host-x86_64-unknown-linux-gnu-", &[])]));
    mxray(&["dump", &host_only]).fails(4, "no code for an AMD GPU");
}

#[test]
fn a_gpu_that_cannot_be_disassembled_is_named() {
    let (scratch, mut contents) = (Scratch::new(), extracted(ADD_EXP, "gfx942"));
    contents[GPU] = 0x22;
    let old = scratch.write("old", &contents);
    assert_eq!(object(&["info", &old])["targets"], json!(["gfx700"]));
    mxray(&["dump", &old, "--isa"]).fails(4, "cannot disassemble code for gfx700");
}

const HAND_WRITTEN: &str = "
    .text
    .globl first, second
    .type first, @function
    .type second, @function
    .p2align 8
    first:
        s_load_dwordx2 s[0:1], s[4:5], 0
    again:
        v_add_f32 v0, 1.5, v0
        s_cbranch_scc1 again
        s_endpgm
    .p2align 8
    second:
        v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]
        s_endpgm
";

fn assembled(scratch: &Scratch, source: &str) -> String {
    let (source, object, linked) = (scratch.write("k.s", source), scratch.path("k.o"), scratch.path("k.co"));
    let flags = ["-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj", &source, "-o", &object];
    finish(Command::new("llvm-mc-22").args(flags)).ok();
    finish(Command::new("ld.lld-22").args(["-shared", &object, "-o", &linked])).ok();
    linked
}

fn mnemonics<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<String> {
    let words = lines.filter_map(|line| line.split_whitespace().next());
    words.filter(|&word| word != "s_nop").map(String::from).collect()
}

#[test]
#[ignore = "needs LLVM's tools"]
fn hand_written_kernels_agree_with_llvm_objdump() {
    let scratch = Scratch::new();
    let file = assembled(&scratch, HAND_WRITTEN);
    let theirs = finish(Command::new("llvm-objdump-22").args(["-d", &file])).ok();
    let ours = objects(&["dump", &file, "--isa"]);
    assert_eq!(
        mnemonics(ours.iter().map(|row| row["asm"].as_str().unwrap())),
        mnemonics(theirs.lines().filter(|line| line.starts_with('\t')))
    );
    assert_eq!(column(&ours, "kernel"), json!(["first", "first", "first", "first", "second", "second"]));
}

#[test]
#[ignore = "needs LLVM's tools"]
fn the_header_of_an_old_kernel_is_not_shown_as_code() {
    let scratch = Scratch::new();
    // An `amd_kernel_code_t` with its entry, 12 SGPRs, 7 VGPRs and waves of 64.
    let header = ".fill 16\n.quad 256\n.fill 60\n.short 12, 7\n.fill 15\n.byte 6\n.fill 152\n";
    let source = format!(".text\n.globl old\n.type old, @function\nold:\n{header}s_barrier\ns_endpgm\n");
    let object_now = fs::read(assembled(&scratch, &source)).unwrap();
    let file = scratch.write("old", with_symbols(object_now, |symbol| symbol[4] = symbol[4] & 0xf0 | 10));
    assert_eq!(assembly(&file, &[]), [(json!(0), json!("s_barrier")), (json!(4), json!("s_endpgm"))]);
    assert_eq!(object(&["trace", &file, "--instruction", "0"])["code"]["vgprs"], 7);
}
