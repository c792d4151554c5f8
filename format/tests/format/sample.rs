//! A small program that uses every table, and what the tests do with programs.

use mxray_format::*;

/// A dispatch that was fused from an `add` and an `exp`, after a no-op `reshape` was dropped.
const FINAL: &str = r#"module main {
  %x = parameter : f32[64]  from input "x"
  %bias = constant 0.5 : f32[64]{0}  from initializer "bias"
  %y = dispatch %x, %bias : f32[64] at 0  launch add_exp grid=64 workgroup=64  from "add", "exp"
    body add_exp {
      %x = parameter : f32[64]
      %bias = parameter : f32[64]{0}
      %sum = add %x, %bias : f32[64]  from "add"
      %y = exp %sum fast=true : f32[64]  from "exp" via "add"
      return %y
    }
  return %y  from output "y"
}
"#;

pub fn parse(source: &str) -> Draft {
    text::parse(source, ".".as_ref()).unwrap_or_else(|error| panic!("{error} in\n{source}"))
}

pub fn print(program: &Program) -> String {
    text::Printer::new(program, text::Options::default()).to_text().unwrap()
}

pub fn file(draft: &Draft, compress: bool) -> Bytes {
    draft.to_bytes(&WriteOptions { compress, ..WriteOptions::default() }).unwrap()
}

pub fn builder(file: impl Into<Bytes>) -> model::Builder {
    Program::parse(file.into()).unwrap().to_builder().unwrap()
}

/// The file that `save_in_version` writes.
pub fn in_version(version: u32, builder: &model::Builder) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.mxray");
    builder.save_in_version(version, &path, &WriteOptions::default())?;
    Ok(std::fs::read(path).unwrap())
}

pub fn verify(file: impl Into<Bytes>) -> Result<()> {
    Program::parse(file.into())?.verify(&|_, _| {})
}

pub fn add_blob(draft: &mut Draft, bytes: impl Into<Bytes>) -> BlobId {
    draft.blobs.push(Blob::new(bytes.into()));
    BlobId::at(draft.blobs.len() - 1)
}

/// All that a program holds, in a form that can be compared.
pub fn contents(draft: &Draft) -> Result<String> {
    let blobs = draft.blobs.iter().map(Blob::bytes).collect::<Result<Vec<_>>>()?;
    Ok(format!("{draft:?} {blobs:?}"))
}

pub fn value(instruction: u32) -> Value {
    Value { instruction: InstructionId(instruction), result: 0 }
}

pub fn sample() -> Draft {
    let mut draft = parse(FINAL);
    draft.meta = Meta {
        producer: "mxray 0.1.0".into(),
        targets: vec!["gfx942".into()],
        options: vec![("fuse".into(), "true".into())],
        model_metadata: vec![("doc".into(), "a secret".into())],
        build_id: "0123abcd".into(),
        passes: ["import", "simplify", "fuse", "simplify", "codegen"].map(String::from).into(),
        ..draft.meta
    };
    let code = add_blob(&mut draft, "machine code ".repeat(12));
    draft.kernels[0].code = vec![Code { target: "gfx942".into(), blob: code }];
    draft.kernels[0].lines = vec![0, 0, 4, 5, 0];
    draft.kernels[0].argument_offsets = vec![0, 8, 16];
    let blob = add_blob(&mut draft, "a listing");
    draft.attachments.push(Attachment { kind: AttachmentKind::Listing, name: "kernels.txt".into(), blob });
    draft.extensions.push(Extension { name: "vendor.note".into(), data: "kept as it is".into() });

    let shape = Some(Shape::new(DType::F32, [64]));
    draft.tensors.push(Tensor {
        name: "sum".into(),
        shape,
        producer: Some(EntityId(0)),
        value: Some(value(6)),
    });
    draft.entities[0] = Entity {
        op_type: "Add".into(),
        attributes: vec![("alpha".into(), Attribute::Float(0.25))],
        inputs: vec![None],
        outputs: vec![Some(TensorId(0))],
        metadata: vec![("stack_trace".into(), "model.py:7".into())],
        fate: Fate::Kernel,
        decided_by: Some(RewriteId(2)),
        ..draft.entities[0].clone()
    };
    add_history(&mut draft);
    draft
}

/// Instructions 9 to 11 are the retired `reshape`, `add` and `exp`.
fn add_history(draft: &mut Draft) {
    let ids = |ids: std::ops::Range<u32>| ids.map(InstructionId).collect();
    draft.rewrites = vec![
        Rewrite { pass: 0, rule: "import".into(), ..Rewrite::default() },
        Rewrite { pass: 1, rule: "drop-reshape".into(), took: ids(9..10), made: Vec::new() },
        Rewrite { pass: 2, rule: "outline".into(), took: ids(10..12), made: ids(2..3) },
    ];
    let (add, exp) = (draft.instructions[6].clone(), draft.instructions[7].clone());
    let reshape = Instruction { op: "reshape".into(), origins: Vec::new(), ..draft.instructions[4].clone() };
    for (instruction, inputs, ended_by) in [(reshape, &[0][..], 1), (add, &[0, 1], 2), (exp, &[10], 2)] {
        let life = Life { ended_by: Some(RewriteId(ended_by)), rank: 2, ..Life::default() };
        let inputs = inputs.iter().copied().map(value).collect();
        draft.instructions.push(Instruction { module: ModuleId(0), inputs, life, ..instruction });
    }
    let past = |was, ended_by| vec![PastInput { slot: 0, value: value(was), ended_by: RewriteId(ended_by) }];
    draft.instructions[10].life.past_inputs = past(9, 1);
    draft.instructions[3].life.past_inputs = past(11, 2);
    for (instruction, rank) in draft.instructions[..9].iter_mut().zip(0..) {
        instruction.life.rank = rank;
        instruction.life.made_by = RewriteId(if matches!(rank, 0 | 1 | 3) { 0 } else { 2 });
    }
    draft.instructions[1].origins[0].added_by = RewriteId(1);
    draft.instructions[1].results[0].named_by = RewriteId(1);
}
