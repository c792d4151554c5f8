//! What is read from each real file, against what the MIGraphX that wrote it printed.

use super::{fixture, fixtures, open};
use mxray_format::{DType, InstructionId, ModuleId, Program, Shape, mxr};

/// A program's lines in MIGraphX's layout.
pub fn print(program: &Program) -> Vec<String> {
    let mut lines = Vec::new();
    for module in (0..program.module_count()).map(|id| program.module(ModuleId(id)).unwrap()) {
        lines.push(format!("module: \"{}\"", module.name));
        lines.extend(module.instructions.map(|id| {
            mxr::spell_instruction(program, &program.instruction(InstructionId(id)).unwrap()).unwrap()
        }));
    }
    lines
}

/// MIGraphX's print of a fixture, without blank lines and the target id that some versions add.
pub fn expected(name: &str) -> Vec<String> {
    let text = fixture(&format!("{}.txt", name.rsplit_once('.').unwrap().0));
    let lines = str::from_utf8(&text).unwrap().lines().filter(|line| !line.is_empty());
    lines.map(|line| line.replace(", target_id=0", "")).collect()
}

#[test]
fn every_msgpack_file_prints_as_in_migraphx() {
    for name in fixtures(".mxr") {
        let opened = mxr::read(&fixture(&name)).unwrap();
        assert!(name.contains(&format!(".v{}.", opened.version)));
        assert_eq!(opened.notices, [""; 0], "{name}");
        let (ours, theirs) = (print(&Program::from_draft(opened.draft).unwrap()), expected(&name));
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{name}"));
        assert_eq!(ours.len(), theirs.len(), "{name}");
    }
}

#[test]
fn every_json_file_holds_the_program_of_its_msgpack_twin() {
    let contents = |name: &str| {
        let mut draft = mxr::read(&fixture(name)).unwrap().draft;
        // JSON has its keys sorted.
        draft.instructions.iter_mut().for_each(|it| it.attributes.sort_by(|a, b| a.0.cmp(&b.0)));
        let data = draft.instructions.iter().filter_map(|instruction| instruction.data);
        let data: Vec<_> = data.map(|blob| draft.blobs[blob.index()].bytes().unwrap()).collect();
        (draft.meta, draft.modules, draft.instructions, draft.entities, data)
    };
    for name in fixtures(".json") {
        assert_eq!(contents(&name), contents(&name.replace(".json", ".mxr")), "{name}");
    }
}

#[test]
fn a_gpu_program_has_its_interface_kernels_and_scratch() {
    let program = open(&fixture("cnn.gfx1100.v8.mxr"));
    let meta = program.meta();
    assert_eq!(meta.producer, "MIGraphX 2.16.0");
    assert_eq!(meta.targets, ["gfx1100"]);
    assert_eq!(meta.inputs, [("image".into(), Shape::new(DType::F32, [1, 1, 28, 28]))]);
    assert_eq!(meta.outputs, [("probs".into(), Shape::new(DType::F32, [1, 10]))]);
    assert_eq!(meta.scratch_bytes, 37632);

    let pooling = program.instruction(InstructionId(15)).unwrap();
    let launch = pooling.launch.unwrap();
    let kernel = program.kernel(launch.kernel).unwrap();
    let code = program.blob(kernel.code[0].blob).unwrap().bytes().unwrap();
    assert_eq!((launch.grid, launch.workgroup, &*kernel.symbol), (1568, 256, "pooling_kernel"));
    assert_eq!((code.len(), &code[..4]), (3880, &b"\x7fELF"[..]));
    let buffer = pooling.inputs[mxr::op::aliased_input(&pooling).unwrap()].instruction;
    assert_eq!(program.instruction(buffer).unwrap().results[0].scratch, Some(6272));
}

#[test]
fn weights_are_borrowed_from_the_mapping() {
    let file = fixture("encoder.gfx942.v8.mxr");
    let program = open(&file);
    let embeddings = program.instruction(InstructionId(17)).unwrap().data.unwrap();
    let data = program.blob(embeddings).unwrap().bytes().unwrap();
    assert_eq!(data.len(), 128 * 32 * 4);
    assert!(file.as_ptr_range().contains(&data.as_ptr()));
}
