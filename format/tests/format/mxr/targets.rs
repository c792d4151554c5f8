//! Which GPU a code object is for, however its LLVM spells that.

use super::build::*;
use super::production::code_object;
use mxray_format::{Program, code::Object, mxr};
use serde_json::{Value, json};

/// Where the flags and the section headers are told of in an ELF file's header.
const NUMBER_AT: usize = 48;
const SECTIONS_AT: usize = 40;

/// A real code object with this number in its flags, and a new note with this target id for its metadata.
fn edited(number: u8, id: &str) -> Vec<u8> {
    let mut elf = code_object("if.gfx942.v8.mxr").to_vec();
    let map = pack(&json!({ "amdhsa.target": id }));
    let mut note =
        [&[7, map.len() as u32, 32].map(u32::to_le_bytes).concat()[..], b"AMDGPU\0\0", &map].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    let sections = u64::from_le_bytes(*elf[SECTIONS_AT..].first_chunk().unwrap()) as usize;
    let header = (sections..).step_by(64).find(|&header| elf[header + 4] == 7).unwrap();
    let place = [elf.len() as u64, note.len() as u64].map(u64::to_le_bytes).concat();
    elf[header + 24..][..16].copy_from_slice(&place);
    elf[NUMBER_AT] = number;
    [elf, note].concat()
}

fn targets(code: Value) -> Vec<String> {
    let opened = mxr::read(&file(8, vec![kernel("@0", code)])).unwrap();
    assert_eq!(opened.notices, [""; 0]);
    Program::from_draft(opened.draft).unwrap().meta().targets.clone()
}

#[test]
fn the_flags_decide_and_the_metadata_names_only_an_unlisted_gpu() {
    for (number, id, gpu) in [
        (0x41, "amdgcn-amd-amdhsa-unknown-gfx1100", "gfx1100"),
        (0x4c, "spelled some other way", "gfx942"),
        (0x3f, "amdgcn-amd-amdhsa--gfx942", "gfx90a"),
        (0x54, "", "gfx11-generic"),
        (0xf0, "amdgcn-amd-amdhsa--gfx1400:xnack-", "gfx1400"),
        (0xf0, "amdgpu14.00-amd-amdhsa-unknown-gfx1400", "gfx1400"),
    ] {
        let elf = edited(number, id);
        assert_eq!(Object::parse(&elf).unwrap().processor().unwrap().name(), gpu);
        assert_eq!(targets(json!(elf)), [gpu]);
        assert_eq!(targets(json!([bin(&elf)])), [gpu]);

        let id = "hip-amdgpu-amd-amdhsa-unknown-next";
        let sizes = [1, 56 + id.len(), elf.len(), id.len()].map(|it| (it as u64).to_le_bytes()).concat();
        assert_eq!(
            targets(json!([b"__CLANG_OFFLOAD_BUNDLE__", &sizes[..], id.as_bytes(), &elf].concat())),
            [gpu]
        );
    }
    assert!(Object::parse(&edited(0xf0, "amdgcn-amd-amdhsa--")).unwrap().processor().is_err());
}
