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
    let first = ["add_exp", "control", "encoder"].map(|name| (1, name));
    let second = ["add_exp", "control", "encoder", "function", "migraphx", "stripped"].map(|name| (2, name));
    let third = ["add_exp", "control", "decoder", "light", "narrow", "varying"].map(|name| (3, name));
    for (version, name) in first.into_iter().chain(second).chain(third) {
        let original = frozen(&format!("v{version}/{name}"));
        let newest = builder(original.clone()).to_bytes(&WriteOptions::default()).unwrap();
        let rewritten = in_version(version, &builder(newest)).unwrap();
        assert!(
            rewritten[16..40] == original[16..40] && rewritten[128..] == original[128..],
            "v{version}/{name}"
        );
    }
}

#[test]
fn version_1_has_no_room_for_history_or_roles() {
    let error = in_version(1, &builder(frozen("v2/encoder"))).unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("version 1 has no room"));
    let roles = in_version(1, &parse("%x = parameter : f32[] from input x").into()).unwrap_err();
    assert!(roles.to_string().ends_with("no room for this program's origins"), "{roles}");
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
