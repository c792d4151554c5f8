//! `verify`, `migrate` and `strip`, and what every command does with damage.

use crate::support::{Scratch, fixture, mxray};
use mxray_format::{Program, SectionKind, WriteOptions, model::Extension};
use std::{fs, process::Command};

const MXR: &str = "fixtures/mxr/chain.gfx942.dwarf.v8.mxr";

/// A compiled program with a section that no reader knows.
fn program(scratch: &Scratch) -> String {
    let path = scratch.path("program.mxray");
    mxray(&["compile", "fixtures/models/cnn.onnx", "--arch", "gfx942", "-o", &path]).ok();
    let mut builder = Program::open(&path).unwrap().to_builder().unwrap();
    builder.add_extension(Extension { name: "vendor.note".into(), data: "keep me".into() });
    builder.save(path.as_ref(), &WriteOptions::default()).unwrap();
    path
}

fn extensions(path: &str) -> Vec<Extension> {
    Program::open(path).unwrap().to_builder().unwrap().extensions().to_vec()
}

fn names_in(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.path("")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn verify_checks_every_file_of_every_kind() {
    let scratch = Scratch::new();
    let cut = |name: &str| {
        let whole = fs::read(fixture(name)).unwrap();
        scratch.write(&name.replace('/', "-"), &whole[..whole.len() / 2])
    };
    let (model, mxr) = (cut("models/cnn.onnx"), cut("mxr/mlp.v8.mxr"));
    let text = scratch.write("text", "%x = parameter : f32[2]\nreturn %y\n");
    let run = mxray(&["verify", &model, MXR, &mxr, "fixtures/models/cnn.onnx", &text, "missing"]);
    let run =
        run.fails(3, "line 2, column 8").fails(3, "cannot read missing").fails(3, &model).fails(3, &mxr);
    assert_eq!(run.stdout.lines().filter(|line| line.contains(": ok: ")).count(), 2);
}

#[test]
#[cfg(unix)]
fn an_endless_device_is_refused() {
    mxray(&["verify", "/dev/zero"]).fails(3, "it is a device");
}

#[test]
fn verify_finds_a_damaged_code_object_in_a_file_without_checksums() {
    let scratch = Scratch::new();
    let mut file = fs::read(fixture("mxr/chain.gfx942.dwarf.v8.mxr")).unwrap();
    let magic = file.windows(4).position(|window| window == b"\x7fELF").unwrap();
    file[magic + 1] = b'X';
    mxray(&["verify", &scratch.write("bad.mxr", file)]).fails(3, "damaged code object");
}

#[test]
fn with_any_section_damaged_each_command_is_right_or_says_so() {
    let scratch = Scratch::new();
    let path = program(&scratch);
    let (sound, output) = (fs::read(&path).unwrap(), scratch.path("output"));
    let sections = Program::open(&path).unwrap().layout().unwrap().sections.clone();
    let readers = [&["dump", &path][..], &["dump", &path, "--nodes"], &["info", &path], &["size", &path]];
    let answers = readers.map(|arguments| mxray(arguments).ok());
    for section in sections {
        let mut damaged = sound.clone();
        damaged[section.offset as usize + 3] ^= 0x10;
        fs::write(&path, damaged).unwrap();
        mxray(&["verify", &path]).fails(3, &format!("damaged file: {}:", section.name));
        mxray(&["migrate", &path, "-o", &output]).fails(3, "damaged");
        assert_eq!(names_in(&scratch), ["program.mxray"]);
        for (arguments, answer) in readers.iter().zip(&answers) {
            let run = mxray(arguments);
            assert!(run.status == 3 || run.status == 0 && run.stdout == *answer, "{}: {run:?}", section.name);
        }
    }
}

#[test]
fn migrating_a_current_file_changes_nothing_and_keeps_unknown_sections() {
    let scratch = Scratch::new();
    let (path, copy) = (program(&scratch), scratch.path("copy.mxray"));
    assert!(mxray(&["migrate", &path, "-o", &copy]).ok().contains("vendor.note"));
    assert!(fs::read(&copy).unwrap() == fs::read(&path).unwrap());
    assert!(mxray(&["migrate", &copy, "--in-place"]).ok().contains("up to date; nothing written"));

    mxray(&["migrate", &copy, "--in-place", "--compress"]).ok();
    let compressed = fs::read(&copy).unwrap();
    assert!(compressed.len() < fs::read(&path).unwrap().len() / 4 * 3);
    mxray(&["migrate", &copy, "-o", &copy]).ok();
    assert!(fs::read(&copy).unwrap() == compressed);
    mxray(&["migrate", &path, "--to", "mxr", "--dry-run"]).fails(4, "MIGraphX");
}

#[test]
fn a_migraphx_file_comes_back_byte_for_byte() {
    let scratch = Scratch::new();
    let (ours, back) = (scratch.path("ours.mxray"), scratch.path("back.mxr"));
    assert!(mxray(&["migrate", MXR, "-o", &ours, "--dry-run"]).ok().contains("nothing written"));
    assert!(names_in(&scratch).is_empty());
    mxray(&["migrate", MXR, "-o", &ours, "--compress"]).ok();
    assert_eq!(mxray(&["dump", &ours, "--symbols"]).ok(), mxray(&["dump", MXR, "--symbols"]).ok());
    mxray(&["migrate", &ours, "-o", &back]).ok();
    assert!(fs::read(back).unwrap() == fs::read(fixture("mxr/chain.gfx942.dwarf.v8.mxr")).unwrap());
}

#[test]
fn an_old_migraphx_file_is_upgraded_in_place_only_when_told() {
    let scratch = Scratch::new();
    for name in ["mxr/mlp.v5.mxr", "mxr/mlp.v7.json", "mxr/mlp.v8.json"] {
        let original = fs::read(fixture(name)).unwrap();
        let path = scratch.write("hash", &original);
        for flags in [&["--in-place"][..], &["--in-place", "--to", "mxr"], &["-o", &path]] {
            mxray(&[&["migrate", &path], flags].concat()).ok();
            assert!(fs::read(&path).unwrap() == original, "{name} {flags:?}");
        }
        let upgrade = mxray(&["migrate", &path, "--in-place", "--upgrade"]).ok();
        assert!(upgrade.contains("-> MIGraphX program in msgpack, version 8"), "{upgrade}");
        assert!(mxray(&["migrate", &path, "--in-place"]).ok().contains("version 8, up to date"));
    }
}

#[test]
fn a_source_is_never_replaced_by_its_program() {
    let scratch = Scratch::new();
    let path = scratch.write("case.txt", "%x = parameter : f32[2]\nreturn %x\n");
    mxray(&["migrate", &path, "--in-place", "--arch", "host"]).fails(2, "would replace");
    mxray(&["strip", &path, "-o", &path, "--arch", "host"]).fails(2, "-o");
    mxray(&["strip", MXR]).fails(2, "--in-place");
}

#[test]
fn strip_leaves_machine_code_build_id_and_unknown_sections() {
    let scratch = Scratch::new();
    let (path, stripped) = (program(&scratch), scratch.path("stripped.mxray"));
    mxray(&["strip", &path, "-o", &stripped]).ok();
    mxray(&["verify", &stripped]).ok();
    let [before, after] = [&path, &stripped].map(|path| Program::open(path).unwrap().to_builder().unwrap());
    assert_eq!(before.facts().build_id, after.facts().build_id);
    assert_eq!(extensions(&stripped), extensions(&path));
    for kernel in before.kernels() {
        let objects = [&before, &after].map(|builder| builder[kernel.code[0].blob].bytes().unwrap());
        let [before, after] =
            objects.each_ref().map(|object| mxray_format::code::Object::parse(object).unwrap());
        assert!(before.function(&kernel.symbol).unwrap() == after.function(&kernel.symbol).unwrap());
        assert!(!before.lines().unwrap().is_empty() && after.lines().unwrap().is_empty());
    }
    let kinds = Program::open(&stripped)
        .unwrap()
        .layout()
        .unwrap()
        .sections
        .clone()
        .into_iter()
        .map(|section| section.kind);
    let removed = [SectionKind::Symbols, SectionKind::Source, SectionKind::History, SectionKind::Attachments];
    assert_eq!(kinds.filter(|kind| removed.contains(kind)).count(), 0);

    let once = fs::read(&stripped).unwrap();
    mxray(&["strip", &stripped, "--in-place"]).ok();
    assert!(fs::read(&stripped).unwrap() == once);
}

#[test]
#[cfg(unix)]
fn a_pipe_can_be_the_output() {
    let scratch = Scratch::new();
    let (pipe, file) = (scratch.path("pipe"), scratch.path("file"));
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn({
        let pipe = pipe.clone();
        || fs::read(pipe).unwrap()
    });
    mxray(&["migrate", MXR, "-o", &pipe]).ok();
    mxray(&["migrate", MXR, "-o", &file]).ok();
    assert!(reader.join().unwrap() == fs::read(file).unwrap());
}
