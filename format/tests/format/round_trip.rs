//! What is written is what is read.

use crate::sample::*;
use mxray_format::*;

fn weights(dtype: DType, data: Vec<u8>) -> Draft {
    let mut draft = parse(&format!("%w = constant elided : {dtype}[{}]", data.len() as u64 / dtype.size()));
    draft.blobs[0] = Blob::new(Bytes::from(data));
    draft
}

/// Small floats of either sign with random mantissas, as trained weights are.
fn noise(count: usize) -> Vec<u8> {
    let mut state = 1u32;
    let mut next = || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state as f32 / u32::MAX as f32 - 0.5).to_le_bytes()
    };
    (0..count).flat_map(|_| next()).collect()
}

#[test]
fn every_field_survives_a_file_and_memory() {
    let draft = sample();
    let files = [false, true].map(|compress| Program::parse(file(&draft, compress)));
    for program in files.into_iter().chain([Program::from_draft(draft.clone())]).map(Result::unwrap) {
        program.verify(&|_, _| {}).unwrap();
        assert_eq!(contents(&program.to_draft().unwrap()).unwrap(), contents(&draft).unwrap());
        assert_eq!((program.instruction_count(), program.retired_count()), (9, 3));
        assert_eq!((program.node_count(), program.entity_count(), program.dispatch_count()), (2, 5, 1));
    }
}

#[test]
fn writing_what_was_read_gives_the_same_bytes() {
    for compress in [false, true] {
        let first = file(&sample(), compress);
        assert_eq!(file(&Program::parse(first.clone()).unwrap().to_draft().unwrap(), compress), first);
    }
}

#[test]
fn migraphx_programs_survive_a_file_and_the_text_form() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/mxr");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| map_file(&entry.unwrap().path()).unwrap());
    let files: Vec<_> = files.filter(|file| FileKind::of(file) == FileKind::Mxr).collect();
    assert!(!files.is_empty());
    for original in files {
        let mut draft = mxr::read(&original).unwrap().draft;
        draft.meta.build_id = "1".into();
        let program = Program::parse(file(&draft, false)).unwrap();
        program.verify(&|_, _| {}).unwrap();
        let read = program.to_draft().unwrap();
        assert_eq!(
            (&read.meta, &read.instructions, &read.entities),
            (&draft.meta, &draft.instructions, &draft.entities)
        );
        let printed = print(&program);
        assert_eq!(print(&Program::from_draft(parse(&printed)).unwrap()), printed);
    }
}

#[test]
fn misaligned_contents_are_read() {
    let shifted = Bytes::from([&[0], &file(&sample(), false)[..]].concat()).slice(1..);
    verify(shifted).unwrap();
}

#[test]
fn the_sections_add_up_to_the_file() {
    let bytes = file(&sample(), false);
    let program = Program::parse(bytes.clone()).unwrap();
    let layout = program.layout().unwrap();
    assert_eq!(layout.sections.iter().map(|section| section.size).sum::<u64>(), bytes.len() as u64);
    for kind in SectionKind::ALL {
        assert!(layout.sections.iter().any(|section| section.kind == *kind), "{kind:?}");
    }
}

#[test]
fn indexes_find_every_namesake() {
    let draft = parse("%a = parameter from n, m\n%b = neg %a from n~2, z\nreturn %b from n~2, output n");
    let program = Program::parse(file(&draft, false)).unwrap();
    let named = program.entities_named("n").unwrap();
    let uses = named.iter().map(|&entity| program.instructions_of(entity).unwrap()).collect::<Vec<_>>();
    assert_eq!(
        uses,
        [&[0][..], &[1, 2], &[2]].map(|ids| ids.iter().copied().map(InstructionId).collect::<Vec<_>>())
    );
    for absent in ["", "a", "nn", "zz"] {
        assert_eq!(program.entities_named(absent).unwrap(), []);
    }
    assert_eq!(Program::from_draft(sample()).unwrap().tensors_named("sum").unwrap(), [TensorId(0)]);
}

#[test]
fn raw_weights_are_stored_once_aligned_and_borrowed() {
    let mut draft = weights(DType::F32, noise(20_000));
    let copy = add_blob(&mut draft, noise(20_000));
    let bytes = file(&draft, false);
    let program = Program::parse(bytes.clone()).unwrap();
    let storage = program.blob_storage(copy).unwrap().unwrap();
    assert_eq!(program.blob_storage(BlobId(0)).unwrap(), Some(storage));
    assert!(bytes.len() < 90_000 && storage.offset.is_multiple_of(4096));
    assert_eq!(
        program.blob(copy).unwrap().bytes().unwrap().as_ptr(),
        bytes[storage.offset as usize..].as_ptr()
    );
    assert_eq!(
        program.blob_hash(copy).unwrap(),
        Program::from_draft(draft).unwrap().blob_hash(copy).unwrap()
    );
}

#[test]
fn compressed_weights_of_every_width_come_back() {
    let two_chunks = noise(270_000);
    let cases = [
        (DType::F32, two_chunks, 0.86),
        (DType::F16, [0x00, 0xbc, 0x01, 0x3c].repeat(500), 0.2),
        (DType::I64, (-500i64..500).flat_map(i64::to_le_bytes).collect(), 0.3),
        // These would compress past the limit.
        (DType::U8, vec![0; 1 << 20], 0.004),
    ];
    for (dtype, data, ratio) in cases {
        let program = Program::parse(file(&weights(dtype, data.clone()), true)).unwrap();
        let storage = program.blob_storage(BlobId(0)).unwrap().unwrap();
        assert!(
            storage.compressed && (storage.size as f64) < ratio * data.len() as f64,
            "{dtype}: {storage:?}"
        );
        assert!(program.blob(BlobId(0)).unwrap().bytes().unwrap() == data, "{dtype}");
    }
}

#[test]
fn a_blob_in_pieces_is_written_as_a_whole_one_is() {
    struct Pieces(Bytes);
    impl BlobSource for Pieces {
        fn size(&self) -> u64 {
            self.0.len() as u64
        }
        fn bytes(&self) -> Result<Bytes> {
            panic!("this would copy the pieces")
        }
        fn pieces(&self) -> Result<Vec<Bytes>> {
            Ok(vec![self.0.slice(..7), Bytes::new(), self.0.slice(7..)])
        }
    }
    let whole = weights(DType::F32, noise(4000));
    let pieces = Draft { blobs: vec![Blob::new(Pieces(noise(4000).into()))], ..whole.clone() };
    for compress in [false, true] {
        assert!(file(&pieces, compress) == file(&whole, compress));
    }
}

#[test]
fn the_build_id_follows_the_contents_but_not_their_compression() {
    let id = |data, compress| {
        Program::parse(file(&weights(DType::U8, data), compress)).unwrap().meta().build_id.clone()
    };
    assert_eq!(id(vec![1; 999], false), id(vec![1; 999], true));
    assert_ne!(id(vec![1; 999], false), id(vec![2; 999], false));
}

#[test]
fn a_long_string_on_many_nodes_stays_within_the_limit() {
    let mut draft = parse("return");
    draft.entities = vec![Entity { doc: "x".repeat(1 << 16), ..Entity::default() }; 200];
    let bytes = file(&draft, false);
    assert!(bytes.len() < 1 << 20);
    verify(bytes).unwrap();
}

#[test]
fn stripping_leaves_code_weights_build_id_and_unknown_sections() {
    let mut draft = sample();
    draft.strip();
    let bytes = file(&draft, false);
    let program = Program::parse(bytes.clone()).unwrap();
    program.verify(&|_, _| {}).unwrap();
    let holds = |text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    for gone in ["a secret", "a listing", "model.py", "outline", "bias", "sum"] {
        assert!(!holds(gone), "{gone}");
    }
    assert!(holds("kept as it is") && holds("machine code"));
    assert_eq!((program.meta().build_id.as_str(), program.meta().stripped), ("0123abcd", true));
    assert!(print(&program).contains("  %x = parameter : f32[64]\n  %1 = constant 0.5 : f32[64]{0}\n"));
}

#[test]
fn kinds_are_told_from_the_content() {
    let cases: [(&[u8], FileKind); 13] = [
        (&file(&sample(), false), FileKind::Mxray),
        (b"\x89MXR", FileKind::Mxray),
        (b"\x83\xa7version\x05", FileKind::Mxr),
        (b"{\"modules\":{", FileKind::MxrJson),
        (b"// a test\n\n%x = parameter", FileKind::Text),
        (b"module main {", FileKind::Text),
        (b"\x08\x09\x12\x07pytorch", FileKind::Onnx),
        (b"\x3a\x02\x12\x00\x08\x09", FileKind::Onnx),
        (b"", FileKind::Other),
        (b"\x89PNG\r\n\x1a\n", FileKind::Other),
        (b"%PDF-1.7", FileKind::Other),
        (b"{\"architectures\": []}", FileKind::Other),
        (b"version https://git-lfs.github.com/spec/v1", FileKind::Other),
    ];
    for (contents, kind) in cases {
        assert_eq!(FileKind::of(contents), kind, "{}", contents.escape_ascii());
    }
}
