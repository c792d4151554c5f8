//! MIGraphX files through the real binary.

use crate::support::{Scratch, fixture, mxray};
use serde_json::{Value, json};
use std::fs;

fn file(name: &str) -> String {
    fixture(&format!("mxr/{name}"))
}

fn read(name: &str) -> Vec<u8> {
    fs::read(file(name)).unwrap()
}

fn symbols(arguments: &[&str]) -> Vec<Value> {
    mxray(&[&["dump", "--symbols", "--json"], arguments].concat()).json_lines()
}

#[test]
fn a_program_prints_as_in_migraphx() {
    for name in ["if.gfx942.v8", "encoder.ref.v8", "branch.v5", "mlp_dyn.v7"] {
        let printed = mxray(&["dump", "--migraphx", &file(&format!("{name}.mxr"))]).ok();
        assert_eq!(printed.trim_end(), String::from_utf8(read(&format!("{name}.txt"))).unwrap().trim_end());
    }
}

#[test]
fn a_conversion_and_its_way_back_lose_nothing() {
    let scratch = Scratch::new();
    let (converted, back) = (scratch.path("converted.mxray"), scratch.path("back.mxr"));
    for name in ["chain.gfx942.dwarf.v8.mxr", "loop.gfx942.v8.mxr", "mlp_dyn.v8.mxr"] {
        mxray(&["migrate", &file(name), "-o", &converted]).ok();
        mxray(&["verify", &converted]).ok();
        assert_eq!(symbols(&[&converted]), symbols(&[&file(name)]));
        mxray(&["migrate", &converted, "--to", "mxr", "-o", &back]).ok();
        assert!(fs::read(&back).unwrap() == read(name), "{name}");
    }
}

#[test]
fn a_conversion_keeps_inferred_origins_out_of_the_way_back() {
    let scratch = Scratch::new();
    let (converted, back) = (scratch.path("converted.mxray"), scratch.path("back.mxr"));
    let (original, model) = (file("encoder.gfx942.nosym.v8.mxr"), file("encoder.onnx"));
    mxray(&["migrate", &original, "--onnx", &model, "-o", &converted]).ok();
    let kept = symbols(&[&converted]);
    assert_eq!(kept, symbols(&[&original, "--onnx", &model]));
    assert_eq!(
        (&kept[7]["symbols"], &kept[7]["inferred"]),
        (&json!(["/Cast", "/Sub", "/Mul"]), &json!(true))
    );
    mxray(&["migrate", &converted, "--to", "mxr", "-o", &back]).ok();
    assert!(fs::read(&back).unwrap() == fs::read(original).unwrap());
}

#[test]
fn an_upgrade_lists_what_it_cannot_promise() {
    let scratch = Scratch::new();
    let upgraded = scratch.path("new.mxr");
    let run = mxray(&["migrate", &file("convpool.v5.mxr"), "--to", "mxr", "-o", &upgraded]);
    assert!(format!("{}{}", run.stdout, run.stderr).contains("reshape (main:@12): it was a view"));
    run.ok();
    assert_eq!(mxray(&["info", "--json", &upgraded]).json_lines()[0]["version"], 8);
}

#[test]
fn migrate_says_which_migraphx_loads_the_result() {
    let scratch = Scratch::new();
    let out = scratch.path("out.mxr");
    for (name, flags, releases) in [
        ("mlp.v7.mxr", &[][..], "version 8 loads in no MIGraphX release up to ROCm 7.2.4"),
        ("mlp.v7.mxr", &["--keep-version"], "ROCm 6.0 to 7.2.4"),
        ("mlp.v6.mxr", &["--keep-version"], "ROCm 5.7"),
        ("mlp.v5.json", &["--keep-version"], "ROCm 4.5 to 5.6"),
    ] {
        let said = mxray(&[&["migrate", &file(name), "--to", "mxr", "-o", &out], flags].concat()).ok();
        assert!(said.contains(releases), "{said}");
    }
}

#[test]
fn a_repair_changes_nothing_but_the_damage() {
    // An operator without fields gets one that holds an empty blob, of one chunk or of three.
    let sound = read("mlp.v7.mxr");
    let at = sound.windows(10).position(|window| window == b"\xa8operator\x90").unwrap() + 9;
    let with_chunks =
        |count: u8| [&sound[..at], b"\x81\xa1b", &[0x90 | count, 0xc4, 0], &sound[at + 1..]].concat();
    let scratch = Scratch::new();
    let (path, copy) = (scratch.write("cache", with_chunks(3)), scratch.path("copy"));
    assert!(
        mxray(&["migrate", &path, "--keep-version", "-o", &copy]).ok().contains("repaired: 1 empty blob")
    );
    mxray(&["migrate", &path, "--in-place"]).ok();
    assert!([path, copy].iter().all(|path| fs::read(path).unwrap() == with_chunks(1)));
}

#[test]
fn what_cannot_be_done_is_refused_with_the_reason() {
    let scratch = Scratch::new();
    let output = scratch.path("out.mxr");
    mxray(&["run", &file("if.gfx942.v8.mxr")]).fails(4, "MIGraphX");
    mxray(&["migrate", &file("mlp.onnx"), "--to", "mxr", "-o", &output]).fails(4, "compiled by mxray");
    assert!(!fs::exists(output).unwrap());
    mxray(&["dump", &file("mlp.onnx"), "--onnx", &file("mlp.onnx")]).fails(2, "--onnx is for MIGraphX");
}

#[test]
fn another_model_is_reported() {
    for (program, model, reason) in [
        ("cnn.gfx1100.v8.mxr", "encoder.onnx", "an input `image`"),
        ("loop.gfx942.v8.mxr", "if.onnx", "symbols name no node"),
        ("convpool.v7.mxr", "cnn.onnx", "no weight is the same"),
    ] {
        mxray(&["dump", "--nodes", &file(program), "--onnx", &file(model)]).fails(3, reason);
    }
}

#[test]
fn a_damaged_code_object_costs_only_its_own_assembly() {
    let mut bytes = read("if.gfx942.v8.mxr");
    let magic = bytes.windows(4).position(|window| window == b"\x7fELF").unwrap();
    bytes[magic + 1] = b'X';
    let scratch = Scratch::new();
    let damaged = scratch.write("damaged.mxr", bytes);
    assert_eq!(symbols(&[&damaged]), symbols(&[&file("if.gfx942.v8.mxr")]));
    mxray(&["trace", &damaged, "--instruction", "@4"]).ok();
    let run = mxray(&["dump", "--isa", &damaged]).fails(3, "@4");
    assert!(run.stdout.contains("relu_kernel") && run.stdout.contains("s_endpgm"));
}

#[test]
fn a_cache_folder_is_listed_past_a_damaged_file() {
    let scratch = Scratch::new();
    let whole = read("cnn.gfx1100.v8.mxr");
    let cut = scratch.write("0a", &whole[..30_000]);
    scratch.write("1b", whole);
    mxray(&["dump", &cut]).fails(3, "in instruction @");
    let listing = mxray(&["info", &scratch.path("")]).stdout;
    let line = |name: &str| listing.lines().find(|line| line.contains(name)).unwrap();
    assert!(line("/0a").contains("damaged"), "{listing}");
    assert!(["MIGraphX 2.16.0", "gfx1100", "f32[1,1,28,28]"].iter().all(|fact| line("/1b").contains(fact)));
}
