//! Taking weights out, and putting them back.

use super::sample::*;
use crate::sample::{builder, parse};
use mxray_format::{Bytes, Error, model::*};
use xxhash_rust::xxh3::xxh3_128;

/// Blobs 0 and 1 are small, by one element. 2 and 4 are equal, and 3 has their size.
fn whole() -> Builder {
    let floats = |count, byte| array(Element::F32, count, vec![byte; 4 * count as usize]);
    let nibbles = |count: u64| array(Element::U4, count, vec![1; count.div_ceil(2) as usize]);
    sample([floats(16, 1), nibbles(16), floats(17, 2), floats(17, 3), floats(17, 2), nibbles(17)])
}

fn blob(byte: u8, size: usize) -> Blob {
    Blob::new(Bytes::from(vec![byte; size]))
}

fn lacks(builder: &Builder) -> Option<u64> {
    builder.facts().without_weights.map(|lack| lack.bytes)
}

#[test]
fn a_weight_leaves_its_size_hash_and_statistics() {
    let light = reopened(&without_weights(whole()));
    let blobs: Vec<_> = (0..6).map(|id| light.blob(BlobId(id)).unwrap()).collect();
    let absent: Vec<_> = blobs.iter().map(|blob| blob.absence().is_some()).collect();
    assert_eq!(absent, [false, false, true, true, true, true]);
    assert_eq!((blobs[3].size(), blobs[3].hash().unwrap()), (68, xxh3_128(&[3; 68])));
    assert_eq!(blobs[3].absence().unwrap(), &[("of".into(), Attribute::Int(6))]);
    assert!(matches!(blobs[3].bytes(), Err(Error::WithoutWeights)));

    let lack = light.facts().without_weights.unwrap();
    assert_eq!((lack.bytes, lack.version, lack.compressed), (3 * 68 + 9, Some(2), true));
    assert_eq!(light.facts().build_id, reopened(&whole()).facts().build_id);
}

#[test]
fn removing_twice_changes_nothing() {
    let once = file(&without_weights(whole()));
    assert!(file(&without_weights(builder(once.clone()))) == once);
}

#[test]
fn weights_come_back_by_their_hashes_and_give_the_file_that_it_was() {
    let mut light = builder(file(&without_weights(whole())));
    let own = light.blobs().to_vec();
    assert_eq!(light.restore_weights(own).unwrap(), [2, 3, 4, 5].map(BlobId));
    assert_eq!(light.restore_weights([blob(9, 68), blob(2, 68), blob(3, 64)]).unwrap(), [3, 5].map(BlobId));
    assert_eq!(reopened(&light).facts().without_weights.unwrap().bytes, 68 + 9);

    assert_eq!(light.restore_weights([blob(1, 9), blob(3, 68)]).unwrap(), []);
    assert_eq!(lacks(&light), None);
    assert!(file(&light) == file(&whole()));
}

#[test]
fn stripping_forgets_the_weights_that_only_history_had() {
    let mut whole = Builder::from(parse("return"));
    let mut retired = Instruction::new(ModuleId(0), op::CONSTANT);
    retired.results.push(Output::new("", TensorType::new(Element::U8, [40])));
    retired.data = Some(whole.add_blob(blob(1, 40)));
    whole.add_instruction(retired);
    let mut light = without_weights(whole);
    assert_eq!(lacks(&light), Some(40));
    light.strip();
    assert_eq!(lacks(&light), Some(0));
}
