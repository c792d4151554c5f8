//! Program files. Checksums are made to match first, or no mutation would get past them.
#![no_main]

use mxray_format::{Program, WriteOptions, model::EntityId, text};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut file = data.to_vec();
    reseal(&mut file);
    let Ok(program) = Program::parse(file.into()) else { return };
    let printed = text::Printer::new(&program, Default::default()).print(&mut std::io::sink());
    let _ = (program.entities_named("x"), program.tensors_named("x"), program.instructions_of(EntityId(0)));
    let _ = program.after_pass(data.len() as u32 % 4);
    let mut builder = match (program.verify(&|_, _| {}), program.to_builder()) {
        (Ok(()), builder) => builder.expect("a verified program decodes"),
        (Err(_), Ok(mut builder)) => {
            builder.strip();
            return drop(builder.to_bytes(&WriteOptions::default()));
        }
        (Err(_), Err(_)) => return,
    };
    printed.expect("a verified program prints");
    for _ in 0..2 {
        let Ok(file) = builder.to_bytes(&WriteOptions::default()) else { return };
        Program::parse(file).and_then(|again| again.verify(&|_, _| {})).expect("it stays sound");
        builder.strip();
    }
});

fn number(file: &[u8], at: usize) -> Option<usize> {
    Some(u64::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize)
}

fn put(file: &mut [u8], at: usize, number: u64) -> Option<()> {
    *file.get_mut(at..)?.first_chunk_mut()? = number.to_le_bytes();
    Some(())
}

fn reseal(file: &mut [u8]) -> Option<()> {
    let table = file.len().checked_sub(48 * (number(file, 20)? as u32 as usize))?;
    for entry in (table..file.len()).step_by(48).take(256) {
        reseal_section(file, entry);
    }
    put(file, 24, file.len() as u64)?;
    put(file, 32, xxh3_64(&file[table..]))?;
    put(file, 8, xxh3_64(file.get(16..128)?))
}

fn reseal_section(file: &mut [u8], entry: usize) -> Option<()> {
    let is_named = |name: &str| file[entry..].starts_with(name.as_bytes());
    if ["code\0", "attachments\0", "weights\0"].into_iter().any(is_named) {
        return None;
    }
    let (offset, seed) = (number(file, entry + 24)?, number(file, entry + 40)? as u64);
    let end = offset.checked_add(number(file, entry + 32)?).filter(|&end| end <= file.len())?;
    if is_named("blobs\0") {
        (offset..end.saturating_sub(8))
            .step_by(56)
            .for_each(|record| _ = reseal_compressed_blob(file, record));
    }
    for (page, start) in (offset..end).step_by(4096).enumerate() {
        let checksum = xxh3_64_with_seed(&file[start..end.min(start + 4096)], seed.wrapping_add(page as u64));
        put(file, end + 8 * page, checksum)?;
    }
    Some(())
}

fn reseal_compressed_blob(file: &mut [u8], record: usize) -> Option<()> {
    number(file, record + 48).filter(|&planes| planes != 0)?;
    let stored = file.get(number(file, record)?..)?.get(..number(file, record + 8)?)?;
    put(file, record + 40, xxh3_64(stored))
}
