use super::*;
use std::collections::BTreeSet;

fn name(file: &Value) -> &str {
    file["path"].as_str().unwrap().rsplit('/').next().unwrap()
}

#[test]
fn code_objects_come_with_the_listing_that_their_dwarf_names() {
    let scratch = Scratch::new();
    let files =
        objects(&["extract", ADD_EXP, "--arch=gfx942", "--arch=host", "-o", &scratch.path("new/folder")]);
    let [listing, gpu, host] = &files[..] else { panic!("{files:?}") };
    assert!(name(gpu).ends_with(".gfx942.hsaco") && name(host).ends_with(".host.so"));
    let read = |file: &Value| std::fs::read(file["path"].as_str().unwrap()).unwrap();
    assert!(read(gpu).starts_with(b"\x7fELF") && read(host).starts_with(b"\x7fELF"));

    let rows = objects(&["dump", ADD_EXP, "--isa", "--arch=gfx942"]);
    let exp = rows.iter().find(|row| row["asm"].as_str().unwrap().starts_with("v_exp")).unwrap();
    assert_eq!(exp["file"], name(listing));
    let text = String::from_utf8(read(listing)).unwrap();
    assert!(text.lines().nth(exp["line"].as_u64().unwrap() as usize - 1).unwrap().contains("= exp "));
}

#[test]
fn kernels_that_share_a_symbol_get_files_of_their_own() {
    let scratch = Scratch::new();
    let files = objects(&["extract", ENCODER, "-o", &scratch.path("out")]);
    assert_eq!(files.iter().map(name).collect::<BTreeSet<_>>().len(), files.len());
    assert_eq!(std::fs::read_dir(scratch.path("out")).unwrap().count(), files.len());
    let served: usize = files.iter().map(|file| items(&file["dispatches"]).len()).sum();
    assert_eq!(served, printed_dispatches("encoder.gfx942.v8").len());
}

#[test]
fn dispatches_keep_migraphx_labels() {
    let listed = mxray(&["extract", "fixtures/mxr/if.gfx942.v8.mxr", "-o", &Scratch::new().path("out")]).ok();
    assert!(
        listed.lines().any(|line| line.contains("If_7_if:@2") && line.contains("mul_exp_kernel")),
        "{listed}"
    );
}

#[test]
fn nothing_to_write_and_nowhere_to_write_are_told_apart() {
    let scratch = Scratch::new();
    mxray(&["extract", "fixtures/mxr/mlp.v8.mxr", "-o", &scratch.path("out")]).fails(1, "no code objects");
    mxray(&["extract", ENCODER, "-o", &scratch.write("file", "")]).fails(5, "cannot write");
}
