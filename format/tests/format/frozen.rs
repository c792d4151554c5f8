//! The frozen files of each version.

use crate::damage::verify_names_each_flip;
use crate::sample::*;
use mxray_format::*;

fn frozen(name: &str) -> Bytes {
    map_file(format!("{}/../fixtures/frozen/{name}.mxray", env!("CARGO_MANIFEST_DIR")).as_ref()).unwrap()
}

/// The header is left out because it names the release that wrote it, and compressed files because
/// their bytes depend on zstd's.
#[test]
fn the_writer_still_gives_the_frozen_bytes() {
    for name in ["add_exp", "control", "encoder", "function", "migraphx", "stripped"] {
        let original = frozen(&format!("v{VERSION}/{name}"));
        let rewritten = file(&Program::parse(original.clone()).unwrap().to_draft().unwrap(), false);
        assert!(rewritten[128..] == original[128..], "{name}");
    }
}

#[test]
fn version_1_has_origins_but_neither_roles_nor_history() {
    let program = Program::parse(frozen("v1/add_exp")).unwrap();
    let draft = program.to_draft().unwrap();
    let origins: Vec<_> = draft.instructions.iter().flat_map(|instruction| &instruction.origins).collect();
    assert!(!origins.is_empty() && origins.iter().all(|origin| origin.role == Role::Unknown));
    assert_eq!(draft.entities[0].fate, Fate::Kernel);
    assert!(program.after_pass(0).unwrap_err().to_string().contains("format version 1 has none"));
}

#[test]
#[ignore = "takes half a minute"]
fn every_flipped_bit_and_every_truncation_of_a_real_file_is_caught() {
    for name in ["v1/add_exp", "v2/function"] {
        let file = frozen(name);
        verify_names_each_flip(&file, 1);
        assert!((0..file.len()).all(|length| verify(file.slice(..length)).is_err()));
    }
}
