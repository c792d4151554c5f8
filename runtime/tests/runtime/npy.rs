//! `.npy` files, as NumPy writes them and as they get damaged.

use crate::support::{elements, floats};
use mxray_format::{
    Bytes, map_file,
    model::{Array, Element, TensorType},
};
use mxray_runtime::{Result, npy};

fn file(version: u8, header: &str, data: &[u8]) -> Bytes {
    let length = (header.len() as u32).to_le_bytes();
    let length = if version == 1 { &length[..2] } else { &length };
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat().into()
}

fn read(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Result<Array> {
    npy::parse(&file(
        1,
        &format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n"),
        data,
    ))
}

fn saved(array: &Array) -> Bytes {
    let folder = tempfile::tempdir().unwrap();
    npy::write(array, &folder.path().join("array")).unwrap();
    map_file(&folder.path().join("array")).unwrap()
}

#[test]
fn what_numpy_wrote_is_written_again_byte_for_byte() {
    for name in ["cnn.input.image", "encoder.input.input_ids", "half.output.0", "counter.output.0"] {
        let original =
            map_file(format!("{}/../fixtures/models/{name}.npy", env!("CARGO_MANIFEST_DIR")).as_ref())
                .unwrap();
        assert_eq!(saved(&npy::parse(&original).unwrap()), original, "{name}");
    }
}

#[test]
fn every_order_and_version_gives_the_same_array() {
    let array = read("'>i2'", "True", "(2, 3)", &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0]).unwrap();
    assert_eq!(array.shape, TensorType::new(Element::I16, [2, 3]));
    assert_eq!(elements(&array), [1.0, 2.0, 3.0, 4.0, 5.0, 256.0]);
    for version in 1..=3 {
        let header = r#"{"shape": (1L,), "fortran_order": False, "descr": "<f4"}"#;
        assert_eq!(npy::parse(&file(version, header, &2f32.to_le_bytes())).unwrap(), floats(&[2.0]));
    }
}

#[test]
fn arrays_may_lack_elements_or_axes() {
    let flag = read("'|b1'", "False", "()", &[7]).unwrap();
    assert_eq!((&flag.shape, &flag.data[..]), (&TensorType::new(Element::BOOL, []), &[1][..]));
    let empty = read("'<f8'", "True", "(3, 0)", &[]).unwrap();
    for array in [flag, empty] {
        assert_eq!(npy::parse(&saved(&array)).unwrap(), array);
    }
}

#[test]
fn bf16_is_saved_as_f32() {
    let array = Array::new(TensorType::new(Element::BF16, [1]), vec![0xc0, 0x3f]);
    assert_eq!(npy::parse(&saved(&array)).unwrap(), floats(&[1.5]));
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    for (result, words) in [
        (read("'<f4'", "False", "(2,)", &[0; 7]), "f32[2] takes 8 bytes, but only 7"),
        (read("'<f4'", "True", "(4294967296, 4294967296)", &[]), "but only 0"),
        (read("'<f4'", "False", "(-1,)", &[]), "'shape'"),
        (read("'<f4'", "0", "()", &[0; 4]), "'fortran_order'"),
        (read("'<c8'", "False", "()", &[0; 8]), "type <c8"),
        (read("[('a', '<f4')]", "False", "()", &[0; 4]), "a record"),
        (npy::parse(&file(4, "", &[])), "version 4.0"),
        (npy::parse(&"PK".into()), "not a .npy file"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(words), "no {words:?} in {error:?}");
    }
    let whole = saved(&floats(&[1.0, 2.0]));
    assert!((0..whole.len()).all(|length| npy::parse(&whole.slice(..length)).is_err()));
}
