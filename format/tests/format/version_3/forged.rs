//! Records of version 3 with valid checksums and wrong contents. The offsets are those of `SPEC.md`.

use super::sample::*;
use crate::damage::verify_names_each_flip;
use crate::forged::Forgery;
use crate::sample::{parse, verify};
use mxray_format::{Bytes, ErrorKind, Program, WriteOptions, model::*, text};
use proptest::prelude::*;

/// Its blobs 0 and 1 are absent, and its instructions 3 and 4 are their constants.
fn light() -> Builder {
    without_weights(sample([array(Element::I4, 40, vec![1; 20]), array(Element::U8, 17, vec![2; 17])]))
}

fn forgery(builder: &Builder) -> Forgery {
    Forgery(file(builder).into())
}

fn scalar(builder: &mut Builder, count: Dim) {
    let launch = &mut builder[InstructionId(2)].launch;
    *launch = launch.take().map(|launch| launch.with_scalars(vec![count]));
}

#[test]
fn a_program_that_contradicts_itself_is_refused() {
    fn stranger() -> Dim {
        Dim::from(2).combine(Arithmetic::Multiply, Dim::variable("n"))
    }
    type Edit = fn(&mut Builder);
    let edits: [(Edit, _); 10] = [
        (|it| drop(it.facts_mut().variables.remove(1)), r#""past length" is not declared"#),
        (|it| scalar(it, stranger()), r#""n" is not declared"#),
        (
            |it| {
                let launch = Launch::new(KernelId(0), Geometry::new(1, 1));
                it[InstructionId(2)].launch = Some(launch.with_grid(None, stranger(), Geometry::new(2, 1)));
            },
            r#""n" is not declared"#,
        ),
        (|it| it.facts_mut().variables.push(Variable::new("batch", 1, 2)), "declared twice"),
        (|it| it.facts_mut().variables[0].least = 65, "no valid variables"),
        (
            |it| it[KernelId(0)].code.push(Code { target: "host".into(), blob: BlobId(0) }),
            "a code object or an attachment is absent",
        ),
        (
            |it| it.attach(Attachment { kind: AttachmentKind::Listing, name: "a".into(), blob: BlobId(1) }),
            "a code object or an attachment is absent",
        ),
        (|it| it.facts_mut().without_weights = None, "does not say so"),
        (|it| it.facts_mut().without_weights.as_mut().unwrap().bytes = 36, "lack 36 bytes, but lacks 37"),
        (|it| it[InstructionId(3)].results[0].shape = TensorType::new(Element::I4, [41]), "i4[41] takes 21"),
    ];
    for (edit, words) in edits {
        let mut builder = light();
        edit(&mut builder);
        forgery(&builder).expect_refusal(ErrorKind::Input, words);
    }
}

#[test]
fn wrong_records_are_refused() {
    let huge = 0xffff_fff0;
    for (section, at, number, words) in [
        ("blobs", 0, 128, "has a place in the file"),
        ("blobs", 40, 1, "has a place in the file"),
        ("blobs", 20, huge, "larger than any file"),
        ("absences", 0, huge, "leads out of section strings"),
        ("absences", 0, 4, "not a map of attributes"),
        ("launch_details", 0, 4, "not a list of counts"),
        ("launch_details", 4, 4, "section sizings has"),
        ("launch_details", 8 + 4, 2, "section sizings has"),
        ("sizings", 16, 0, "not its grid"),
        ("sizings", 2 * 24, 4095, "not its grid"),
        ("kernel_details", 0, 3, "section schedules has"),
        ("schedules", 8, 4, "not a list of counts"),
        ("schedules", 16, huge, "leads out of section strings"),
    ] {
        let forged = forgery(&light()).in_section(section, at, &u32::to_le_bytes(number));
        forged.expect_refusal(ErrorKind::Input, words);
    }
}

#[test]
fn wrong_counts_are_refused() {
    for (old, new, words) in [
        (&b"\xa3min"[..], &b"\xa3mix"[..], "not a shape"),
        (b"\x80\x02\x90", b"\x80\x03\x90", "not a shape"),
        (b"\xa4step\x01", b"\xa4step\xff", "not a list of counts"),
        (b"\x93\xa1*\xa5batch\x64", b"\x92\xa1*\xa6batchd", "not a list of counts"),
        (b"\x93\xcc\x80\xcf", b"\x93\xa1n\xcf", "not a tile"),
    ] {
        forgery(&light()).replacing("strings", old, new).expect_refusal(ErrorKind::Input, words);
    }
}

#[test]
fn counts_nest_only_as_deep_as_the_limit() {
    let nested = |levels| {
        let mut builder = sample([]);
        scalar(
            &mut builder,
            (0..levels).fold(1.into(), |inner, _| Dim::from(1).combine(Arithmetic::Add, inner)),
        );
        builder
    };
    reopened(&nested(127));
    let error = nested(128).to_bytes(&WriteOptions::default()).unwrap_err();
    assert!(error.to_string().contains("128 levels"), "{error}");

    // The name takes as many bytes as 128 levels of `["+", 1, …]` do.
    let (mut builder, name) = (sample([]), "n".repeat(510));
    scalar(&mut builder, Dim::variable(&name));
    let (old, new) =
        ([b"\xda\x01\xfe", name.as_bytes()].concat(), [b"\x93\xa1+\x01".repeat(128), vec![1]].concat());
    forgery(&builder)
        .replacing("strings", &old, &new)
        .expect_refusal(ErrorKind::Input, "not a list of counts");
}

#[test]
fn sizes_that_overflow_are_refused() {
    let claiming = |sizes: [u64; 2], shapes: [TensorType; 2]| {
        let mut builder = light();
        for (constant, shape) in builder.instructions_mut()[3..].iter_mut().zip(shapes) {
            constant.results[0].shape = shape;
        }
        let [first, second] = sizes.map(u64::to_le_bytes);
        forgery(&builder).in_section("blobs", 16, &first).in_section("blobs", 56 + 16, &second)
    };
    let (endless, bytes) =
        (|it| TensorType::new(it, [1 << 40, 1 << 40]), |it| TensorType::new(Element::U8, [it]));
    for (forged, words) in [
        (claiming([u64::MAX, 1], [endless(Element::F32), bytes(1)]), "blob 0 is larger than any file"),
        (claiming([1 << 62, 1], [endless(Element::U2), bytes(1)]), "takes 18446744073709551615"),
        (claiming([1 << 62, 1 << 62], [bytes(1 << 62), bytes(1 << 62)]), "weights are larger than any file"),
    ] {
        forged.expect_refusal(ErrorKind::Input, words);
    }
    let mut unbounded = light();
    let steps = TensorType::with_dims(Element::F32, [(Dim::variable("step"), u64::MAX)]);
    unbounded[InstructionId(2)].results[0].shape = steps;
    forgery(&unbounded).expect_refusal(ErrorKind::Input, "ends at byte 18446744073709551615");
}

#[test]
fn a_file_of_version_2_has_none_of_it() {
    let as_version_2 = |source| forgery(&read(source).unwrap()).header(16, &[2]);
    let absent = as_version_2("%x = constant 1 : u8[]").in_section("blobs", 48, &[0xff; 8]);
    absent.expect_refusal(ErrorKind::Input, "blob 0 is absent, which needs format version 3");
    as_version_2("%x = parameter : i4[2]").expect_refusal(ErrorKind::Input, "version 2 has no narrow");
    as_version_2("%x = parameter : f32[n<=2]").expect_refusal(ErrorKind::Input, "version 2 has no variables");
    forgery(&sample([])).header(16, &[2]).expect_refusal(ErrorKind::Unsupported, "section launch_details");

    // Version 2 ignores the keys of `meta` that it does not know.
    let Forgery(keyed) = forgery(&without_weights(parse("return").into())).header(16, &[2]);
    assert_eq!(Program::parse(keyed.clone().into()).unwrap().facts().without_weights, None);
    verify(keyed).unwrap();
}

#[test]
fn damage_is_found() {
    verify_names_each_flip(&file(&light()), 7);
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn no_change_of_a_byte_causes_a_panic(
        section in prop::sample::select(&[
            "meta", "blobs", "strings", "launch_details", "sizings", "absences", "kernel_details", "schedules",
        ]),
        at in 0..1000usize,
        byte in any::<u8>(),
    ) {
        static FILE: std::sync::LazyLock<Bytes> = std::sync::LazyLock::new(|| file(&light()));
        if let Ok(program) = Program::parse(Forgery(FILE.to_vec()).in_section(section, at, &[byte]).0.into()) {
            let printed = text::Printer::new(&program, text::Options::default()).to_text();
            let is_sound = program.verify(&|_, _| {}).is_ok();
            prop_assert!(printed.is_ok() || !is_sound);
        }
    }
}
