//! Files that are not as they were written.

use crate::sample::*;
use mxray_format::*;

fn flipped(file: &[u8], bit: usize) -> Bytes {
    let mut file = file.to_vec();
    file[bit / 8] ^= 1 << (bit % 8);
    file.into()
}

/// Flips every `step`th bit, and expects `verify` to name the section that holds it.
pub fn verify_names_each_flip(file: &Bytes, step: usize) {
    let program = Program::parse(file.clone()).unwrap();
    for Section { name, offset, size, .. } in &program.layout().unwrap().sections {
        for bit in (8 * *offset as usize..8 * (offset + size) as usize).step_by(step) {
            match verify(flipped(file, bit)) {
                Err(Error::Damaged { section, .. }) if section == *name => {}
                other => panic!("bit {bit}, in {name}: {other:?}"),
            }
        }
    }
}

#[test]
fn verify_catches_every_flipped_bit_and_names_the_section() {
    verify_names_each_flip(&file(&sample(), true), 1);
}

#[test]
fn the_padding_around_raw_blobs_is_checked_too() {
    let mut draft = sample();
    add_blob(&mut draft, "after a gap");
    verify_names_each_flip(&file(&draft, false), 61);
}

#[test]
fn every_truncation_and_any_stray_byte_is_caught_on_opening() {
    let file = file(&sample(), false);
    for length in 1..file.len() {
        let error = Program::parse(file.slice(..length)).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Input && error.to_string().contains("truncated"),
            "{length}: {error}"
        );
    }
    assert!(Program::parse(Bytes::new()).unwrap_err().to_string().contains("empty"));
    assert!(verify([&file[..], &[0]].concat()).unwrap_err().to_string().contains("stray"));
}

#[test]
fn without_verifying_each_answer_is_right_or_an_error() {
    let questions: [fn(&Program) -> Result<String>; 5] = [
        |program| contents(&program.to_draft()?),
        |program| text::Printer::new(program, text::Options::default()).to_text(),
        |program| Ok(format!("{:?}", program.instructions_of(program.entities_named("exp")?[0])?)),
        |program| Ok(format!("{:?}", program.tensors_named("sum")?)),
        |program| {
            Ok(format!("{:?} {:?} {}", program.meta(), program.layout(), program.blob_hash(BlobId(1))?))
        },
    ];
    let file = file(&sample(), true);
    let answers = questions.map(|ask| ask(&Program::parse(file.clone()).unwrap()).unwrap());
    for bit in (0..8 * file.len()).step_by(37) {
        let Ok(program) = Program::parse(flipped(&file, bit)) else { continue };
        for (ask, right) in questions.iter().zip(&answers) {
            match ask(&program) {
                Ok(answer) => assert_eq!(answer, *right, "bit {bit}"),
                Err(error) => assert_eq!(error.kind(), ErrorKind::Input, "bit {bit}"),
            }
        }
    }
}

#[test]
fn a_damaged_page_does_not_hide_the_healthy_ones() {
    let chain: String = (1..400).map(|at| format!("%{at} = neg %{}\n", at - 1)).collect();
    let file = file(&parse(&format!("%0 = parameter\n{chain}")), false);
    let program = Program::parse(file.clone()).unwrap();
    let table =
        program.layout().unwrap().sections.iter().find(|section| section.name == "instructions").unwrap();
    let program = Program::parse(flipped(&file, 8 * (table.offset as usize + 200 * 36))).unwrap();
    let readable = [1, 200, 399].map(|id| program.instruction(InstructionId(id)).is_ok());
    assert_eq!(readable, [true, false, true]);
}
