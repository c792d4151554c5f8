//! Folders of cached programs.

use crate::editable::Editable;
use crate::support::{Scratch, column, fixture, mxray};
use serde_json::json;
use std::fs;

/// For MIGraphX 2.16.0 on an MI300, as the encoder's files are.
const WELL_NAMED: &str = "21000-7b5fe8349483435c-8e96240bd18e6f87-3415bab9e424192.mxr";
/// A name that ONNX Runtime gave a file for MIGraphX 2.12.0 on gfx1201.
const MISNAMED: &str = "20c00-7b5fe8349483435c-bfda5b8c4aa930d4-3415bab9e424192.mxr";

fn mxr(name: &str) -> Vec<u8> {
    fs::read(fixture(&format!("mxr/{name}.v8.mxr"))).unwrap()
}

fn cache() -> Scratch {
    let cache = Scratch::new();
    cache.write(MISNAMED, mxr("encoder.gfx942.nosym"));
    cache.write(WELL_NAMED, mxr("encoder.gfx942"));
    cache.write("cnn.mxr", mxr("cnn.gfx1100"));
    cache.write("notes", "Not a program.");
    cache
}

#[test]
fn each_file_has_a_status_of_its_own() {
    let (cache, models) = (cache(), Scratch::new());
    cache.write("short.mxr", &mxr("cnn.gfx1100")[..999]);
    let statuses = |model: &str| {
        column(&mxray(&["info", &cache.path(""), "--onnx", model, "--json"]).json_lines(), "status")
    };
    assert_eq!(
        statuses("fixtures/mxr/encoder.onnx"),
        json!(["doubtful", "ok", "foreign", "unknown", "damaged"])
    );
    let retrained = models.write("encoder.onnx", Editable::of("mxr/encoder.onnx").retrained().bytes);
    assert_eq!(statuses(&retrained), json!(["stale", "stale", "foreign", "unknown", "damaged"]));

    let named = mxray(&["info", &cache.path("cnn.mxr"), "--onnx", &retrained, "--json"]).json_with_status(3);
    assert_eq!(named[0]["status"], "foreign");
    assert_eq!(mxray(&["info", &cache.path(""), "--onnx", &models.path("none")]).fails(3, "none").stdout, "");
}

#[test]
fn names_are_decoded_and_held_against_the_content() {
    let cache = cache();
    let lines = mxray(&["info", &cache.path(""), "--json"]).json_lines();
    let name = json!({ "version": "2.12.0", "gpu": "gfx1201", "graph": "7b5fe8349483435c", "shapes": "3415bab9e424192" });
    assert_eq!(json!([lines[0]["cache_name"], lines[2]["cache_name"]]), json!([name, null]));
    let faults = "its name says MIGraphX 2.12.0, but it was written by 2.16.0; its name says gfx1201, but its code is for gfx942";
    assert_eq!(json!([lines[0]["notices"], lines[1]["notices"]]), json!([[faults], []]));
    assert!(mxray(&["info", &cache.path("")]).ok().contains("2.16.0 on gfx942:sramecc+:xnack-"));
}

#[test]
fn verify_fails_a_folder_for_damage_or_a_stale_file_but_not_for_another_models() {
    let (cache, models) = (cache(), Scratch::new());
    let verify = |flags: &[&str]| mxray(&[&["verify", &cache.path("")], flags].concat());
    assert_eq!(verify(&[]).fails(0, "passed over 1 file").stdout.lines().count(), 3);
    let lines = verify(&["--onnx=fixtures/mxr/encoder.onnx", "--json"]).json_lines();
    assert_eq!(column(&lines, "fit"), json!(["fits", "fits", "foreign"]));
    verify(&["--onnx=fixtures/mxr/mlp.onnx"]).fails(1, "no program there is of this model");
    let retrained = models.write("cnn.onnx", Editable::of("mxr/cnn.onnx").retrained().bytes);
    assert!(verify(&["--onnx", &retrained]).fails(1, "").stdout.contains("cnn.mxr: stale"));
    cache.write("empty.mxr", "");
    assert_eq!(verify(&["--onnx", &retrained, "--json"]).json_with_status(3)[3]["status"], "damaged");
}

#[test]
fn size_groups_by_model_and_counts_what_is_there_twice() {
    let cache = cache();
    fs::create_dir(cache.path("old")).unwrap();
    let copy = cache.write("old/cnn.mxr", mxr("cnn.gfx1100"));
    cache.write("reference.mxr", mxr("encoder.ref"));
    fs::hard_link(&copy, cache.path("old/link.mxr")).unwrap();
    std::os::unix::fs::symlink(&copy, cache.path("a-link.mxr")).unwrap();
    let size = |path: &str| mxray(&["size", path, "--json"]).json_lines().remove(0);
    let (folder, length) = (size(&cache.path("")), |name| mxr(name).len());

    let total = 2 * length("cnn.gfx1100")
        + ["encoder.gfx942", "encoder.gfx942.nosym", "encoder.ref"].map(length).iter().sum::<usize>()
        + 14;
    assert_eq!(
        json!([folder["bytes"], folder["duplicate_bytes"], folder["file_count"]]),
        json!([total, length("cnn.gfx1100"), 6])
    );
    let [encoder, cnn] = &folder["models"].as_array().unwrap()[..] else { panic!("{folder}") };
    assert_eq!(
        column(cnn["files"].as_array().unwrap(), "duplicate_of"),
        json!([null, cache.path("cnn.mxr")])
    );
    // The two GPU programs differ only in their symbols.
    let weights = &size(&cache.path(WELL_NAMED))["sections"][0];
    assert_eq!(
        json!([weights["kind"], weights["bytes"]]),
        json!(["weights", encoder["files"][1]["repeated_weight_bytes"]])
    );
    assert_eq!(
        (encoder["files"].as_array().unwrap().len(), fs::read_dir(cache.path("")).unwrap().count()),
        (3, 7)
    );

    mxray(&["size", &cache.path(""), "--limit", &total.to_string()]).ok();
    mxray(&["size", &cache.path(""), "--limit", &(total - 1).to_string()]).fails(1, "1 B past the limit");
}

#[test]
fn a_limit_on_size_has_units() {
    let limited = |limit| mxray(&["size", "fixtures/mxr/cnn.gfx1100.v8.mxr", "--limit", limit]);
    assert_eq!(
        ["64189", "64kB", "64 KiB", "0.1mb", "much"].map(|limit| limited(limit).status),
        [0, 1, 0, 0, 2]
    );
    assert!(limited("1").stdout.contains("by section"));
}
