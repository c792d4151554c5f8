//! Files with valid checksums and wrong contents. The offsets are those of `SPEC.md`.

use crate::sample::*;
use mxray_format::*;
use proptest::prelude::*;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

pub struct Forgery(pub Vec<u8>);

impl Forgery {
    fn of(draft: &Draft) -> Self {
        Self(file(draft, true).into())
    }

    fn number(&self, at: usize) -> usize {
        u64::from_le_bytes(*self.0[at..].first_chunk().unwrap()) as usize
    }

    fn put(&mut self, at: usize, bytes: &[u8]) {
        self.0[at..][..bytes.len()].copy_from_slice(bytes);
    }

    fn table(&self) -> usize {
        self.0.len() - 48 * (self.number(20) as u32 as usize)
    }

    fn entry(&self, section: &str) -> usize {
        let name = format!("{section}\0");
        (self.table()..).step_by(48).find(|&at| self.0[at..].starts_with(name.as_bytes())).unwrap()
    }

    pub fn header(mut self, at: usize, bytes: &[u8]) -> Self {
        self.put(at, bytes);
        self.put(8, &xxh3_64(&self.0[16..128]).to_le_bytes());
        self
    }

    fn in_entry(mut self, section: &str, at: usize, bytes: &[u8]) -> Self {
        self.put(self.entry(section) + at, bytes);
        let checksum = xxh3_64(&self.0[self.table()..]);
        self.header(32, &checksum.to_le_bytes())
    }

    /// Changes a section of one page. `at` wraps around.
    pub fn in_section(mut self, section: &str, at: usize, bytes: &[u8]) -> Self {
        let [offset, length, seed] = [24, 32, 40].map(|field| self.number(self.entry(section) + field));
        self.put(offset + at % (length - bytes.len() + 1), bytes);
        self.put(offset + length, &xxh3_64_with_seed(&self.0[offset..][..length], seed as u64).to_le_bytes());
        self
    }

    /// Changes the first of these bytes in a section of one page.
    pub fn replacing(self, section: &str, old: &[u8], new: &[u8]) -> Self {
        let [offset, length] = [24, 32].map(|field| self.number(self.entry(section) + field));
        let at = self.0[offset..][..length].windows(old.len()).position(|bytes| bytes == old).unwrap();
        self.in_section(section, at, new)
    }

    #[track_caller]
    pub fn expect_refusal(self, kind: ErrorKind, words: &str) {
        let error = verify(self.0).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "no {words:?} in: {error}");
    }
}

fn forgery() -> Forgery {
    Forgery::of(&sample())
}

#[test]
fn a_future_version_expect_refusal_with_its_number_and_writer() {
    let future = forgery().header(16, &[99]).header(40, b"mxray 7.0.0");
    future.expect_refusal(ErrorKind::Unsupported, "format version 99 and was written by mxray 7.0.0");
}

#[test]
fn an_unknown_required_section_expect_refusal_by_name() {
    forgery().in_entry("vendor.note", 16, &[1]).expect_refusal(ErrorKind::Unsupported, "section vendor.note");
}

#[test]
fn a_wrong_section_table_expect_refusal() {
    let offset = |section| forgery().number(forgery().entry(section) + 24) as u64;
    for (forged, words) in [
        (forgery().header(16, &[0]), "no format version 0"),
        (forgery().header(20, &[0xff; 4]), "too many"),
        (forgery().in_entry("modules", 24, &offset("strings").to_le_bytes()), "modules overlaps"),
        (forgery().in_entry("modules", 24, &(offset("modules") + 1).to_le_bytes()), "not aligned"),
        (forgery().in_entry("modules", 32, &[0xff; 8]), "past the end"),
        (forgery().in_entry("modules", 32, &[47]), "whole records"),
        (forgery().in_entry("modules", 0, b"strings"), "twice"),
        (forgery().in_entry("modules", 0, b"\x1b"), "not a section's name"),
        (forgery().in_entry("meta", 16, &[0]).in_entry("meta", 0, b"atem"), "meta is missing"),
    ] {
        forged.expect_refusal(ErrorKind::Input, words);
    }
}

#[test]
fn wrong_records_are_refused() {
    let huge = 0xffff_fff0;
    for (section, at, number, words) in [
        ("instructions", 0, 9, "no module 9"),
        ("instructions", 4, huge, "leads out of section strings"),
        ("instructions", 24, huge, "section operands has"),
        ("instructions", 36 + 20, 9, "no blob 9"),
        ("operands", 0, 99, "no instruction 99"),
        ("operands", 0, 2, "operand 2 does not come before it"),
        ("operands", 4, 1, "no result 1"),
        ("origins", 0, 5, "no entity 5"),
        ("origins", 12, 77, "no role 77"),
        ("launches", 12, 1, "no kernel 1"),
        ("modules", 8, huge, "no instructions 0 to"),
        ("modules", 20 + 16, 1, "in a cycle"),
        ("modules", 20 + 12, 1, "not run by its owner"),
        ("modules", 40, 0, "not an archive"),
        ("entities", 24, 0, "no earlier entity 0"),
        ("entity_index", 0, 1, "not in order"),
        ("uses", 0, 0, "disagrees with the origins"),
        ("results", 2 * 24, 4, "ends at byte 260 of 256"),
        ("results", 16, 1, "miscounts"),
        ("lives", 4, 1, "its life disagrees"),
        ("rewrites", 0, 4, "not in the order"),
        ("past_operands", 0, 5, "no operand 5"),
        ("blobs", 0, 16, "outside the sections"),
        ("blobs", 16, 8, "two different sizes"),
        ("blobs", 56 + 20, 1 << 10, "the limit is 256 times"),
        ("blobs", 56 + 16, 157, "does not decompress"),
        ("blobs", 56 + 48, 3, "3 planes"),
    ] {
        forgery().in_section(section, at, &u32::to_le_bytes(number)).expect_refusal(ErrorKind::Input, words);
    }
}

#[test]
fn overlapping_blobs_are_refused() {
    let mut draft = parse("return");
    add_blob(&mut draft, "abab");
    add_blob(&mut draft, "ab");
    Forgery::of(&draft)
        .in_section("blobs", 56, &130u64.to_le_bytes())
        .expect_refusal(ErrorKind::Input, "overlaps");
}

#[test]
fn a_constant_must_have_the_size_of_its_shape() {
    let mut draft = sample();
    draft.instructions[1].results[0].shape = Shape::new(DType::F32, [1 << 40]);
    Forgery::of(&draft).expect_refusal(ErrorKind::Input, "blob 0 has 4 bytes, but f32[1099511627776] takes");
}

#[test]
fn one_long_string_cannot_be_named_without_end() {
    let mut draft = parse("return");
    draft.entities = vec![Entity::default(); 80];
    draft.modules[0].name = "x".repeat(1 << 16);
    let names = (0..80).flat_map(|entity| [0, 4].map(|field| 48 * entity + field));
    let forged = names.fold(Forgery::of(&draft), |forged, at| forged.in_section("entities", at, &[4]));
    forged.expect_refusal(ErrorKind::Input, "more than the limit");
}

#[test]
fn the_writer_refuses_what_readers_would() {
    let mut cyclic = sample();
    cyclic.instructions[6].submodules = vec![ModuleId(0)];
    let mut deep = sample();
    deep.instructions[0].attributes =
        vec![("a".into(), (0..200).fold(Attribute::Null, |inner, _| Attribute::List(vec![inner])))];
    let mut clash = sample();
    clash.extensions[0].name = "lives".into();
    for (draft, words) in [(cyclic, "runs itself"), (deep, "128 levels"), (clash, "is taken")] {
        let error = draft.to_bytes(&WriteOptions::default()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn no_change_of_a_record_causes_a_panic(
        section in any::<prop::sample::Index>(),
        at in 0..1000usize,
        number in prop_oneof![0..16u32, Just(u32::MAX), any::<u32>()],
    ) {
        static FILE: std::sync::LazyLock<Bytes> = std::sync::LazyLock::new(|| file(&sample(), true));
        let sections = Program::parse(FILE.clone()).unwrap().layout().unwrap().sections.clone();
        let name = &section.get(&sections[4..sections.len() - 1]).name;
        let forged = Forgery(FILE.to_vec()).in_section(name, 4 * at, &number.to_le_bytes());
        if let Ok(program) = Program::parse(forged.0.into()) {
            let printed = text::Printer::new(&program, text::Options::default()).to_text();
            let earlier = program.after_pass(at as u32 % 4).and_then(|earlier| earlier.program.to_draft());
            drop(earlier);
            let is_sound = program.verify(&|_, _| {}).is_ok();
            prop_assert!(printed.is_ok() || !is_sound);
        }
    }
}
