//! NumPy's `.npy` files: every version, byte order and axis order is read; the plainest is written.
//!
//! The crates for this format parse the header with `py_literal`, which refuses the `(2L, 3L)` that Python 2
//! wrote, and they copy the data, which here stays in its mapping.

use crate::{Error, Result, arrays};
use mxray_format::{
    Bytes,
    model::{Array, Element, TensorType},
    write_file,
};
use std::{io::Write, path::Path};

// The first release's paths.
pub use crate::compat::{read, save};

const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy allows 64 axes; this bounds the work that a header can ask for.
const MAX_AXES: usize = 64;

const TYPES: [(Element, &str); 12] = [
    (Element::BOOL, "b1"),
    (Element::I8, "i1"),
    (Element::I16, "i2"),
    (Element::I32, "i4"),
    (Element::I64, "i8"),
    (Element::U8, "u1"),
    (Element::U16, "u2"),
    (Element::U32, "u4"),
    (Element::U64, "u8"),
    (Element::F16, "f2"),
    (Element::F32, "f4"),
    (Element::F64, "f8"),
];

/// Whether a file starts as a `.npy` file does.
pub fn is_npy(file: &[u8]) -> bool {
    file.starts_with(MAGIC)
}

/// The array in a file, packed and little-endian. Data that is so already is not copied.
pub fn parse(file: &Bytes) -> Result<Array> {
    let (text, data) = split(file)?;
    let header = Header::parse(&String::from_utf8_lossy(text))?;
    let mut shape = TensorType::new(header.element, header.dims);
    let Some(data) = data.get(..shape.bytes() as usize) else {
        let (needed, found) = (shape.bytes(), data.len());
        return Err(damaged(format_args!("{shape} takes {needed} bytes, but only {found} are there")));
    };
    let mut data = file.slice_ref(data);
    if header.big_endian {
        data = data
            .chunks(shape.element().bytes() as usize)
            .flat_map(|bytes| bytes.iter().rev().copied())
            .collect();
    }
    if shape.element() == Element::BOOL {
        data = data.iter().map(|&byte| u8::from(byte != 0)).collect();
    }
    if header.fortran_order {
        let stride = |next: &mut u64, &dim: &u64| Some(std::mem::replace(next, next.saturating_mul(dim)));
        let strides: Vec<_> = shape.extents().iter().scan(1, stride).collect();
        shape = shape.with_strides(strides);
    }
    arrays::packed(&Array::new(shape, data))
}

/// Writes an array to a file, whole or not at all. `bf16`, which NumPy lacks, becomes `f32`.
pub fn write(array: &Array, path: &Path) -> Result<()> {
    let parts = encode(array)?;
    Ok(write_file(path, |out| Ok(parts.iter().try_for_each(|part| out.write_all(part))?))?)
}

/// A file's header, and its data.
pub(crate) fn encode(array: &Array) -> Result<[Bytes; 2]> {
    let array = arrays::packed(&arrays::widened(array))?;
    let (element, dims) = (array.shape.element(), array.shape.extents());
    let Some((_, code)) = TYPES.iter().find(|row| row.0 == element).filter(|_| dims.len() <= MAX_AXES) else {
        return Err(Error::Unsupported(format!("a .npy file cannot hold {}", array.shape)));
    };
    let order = if element.bytes() == 1 { '|' } else { '<' };
    let mut dims: Vec<_> = dims.iter().map(u64::to_string).collect();
    if let [only] = &mut dims[..] {
        only.push(',');
    }
    let dims = dims.join(", ");
    let text = format!("{{'descr': '{order}{code}', 'fortran_order': False, 'shape': ({dims}), }}");

    // The version and the header's length take four bytes, and the data starts at a multiple of 64.
    let prefix = MAGIC.len() + 4;
    let length = (prefix + text.len() + 1).next_multiple_of(64) - prefix;
    let text = format!("{text:width$}\n", width = length - 1);
    Ok([[MAGIC, &[1, 0], &(length as u16).to_le_bytes(), text.as_bytes()].concat().into(), array.data])
}

fn damaged(reason: impl std::fmt::Display) -> Error {
    Error::Data(format!("damaged .npy file: {reason}"))
}

/// The header's text and what follows it.
fn split(file: &[u8]) -> Result<(&[u8], &[u8])> {
    let Some(rest) = file.strip_prefix(MAGIC) else {
        return Err(Error::Data("not a .npy file; write one with numpy.save".into()));
    };
    let parts = match rest {
        [1, _, a, b, rest @ ..] => rest.split_at_checked(u16::from_le_bytes([*a, *b]).into()),
        [2 | 3, _, a, b, c, d, rest @ ..] => {
            rest.split_at_checked(u32::from_le_bytes([*a, *b, *c, *d]) as usize)
        }
        [major @ (0 | 4..), minor, ..] => {
            return Err(Error::Unsupported(format!(".npy version {major}.{minor} is not supported")));
        }
        _ => None,
    };
    parts.ok_or_else(|| damaged("it ends inside its header"))
}

struct Header {
    element: Element,
    big_endian: bool,
    fortran_order: bool,
    dims: Vec<u64>,
}

impl Header {
    /// Reads Python's spelling of a dictionary with the keys `descr`, `fortran_order` and `shape`.
    fn parse(text: &str) -> Result<Self> {
        let text: String = text.chars().filter(|c| !c.is_whitespace()).collect();
        let text = text.replace('"', "'");
        let after = |key: &str| match text.split_once(&format!("'{key}':")) {
            Some((_, value)) => Ok(value),
            None => Err(damaged(format_args!("its header has no '{key}'"))),
        };
        let enclosed = |key, open, close| {
            Ok::<_, Error>(after(key)?.strip_prefix(open).and_then(|rest: &str| rest.split_once(close)))
        };

        let descr = enclosed("descr", '\'', '\'')?.map_or("a record", |(descr, _)| descr);
        let code = descr.trim_start_matches(['<', '>', '|', '=']);
        let Some(&(element, _)) = TYPES.iter().find(|row| row.1 == code) else {
            return Err(Error::Unsupported(format!(
                "elements of type {descr:.20} are not supported; save floats, integers or bools (bf16 as float32)"
            )));
        };
        let fortran_order = match after("fortran_order")? {
            value if value.starts_with("True") => true,
            value if value.starts_with("False") => false,
            _ => return Err(damaged("its 'fortran_order' is neither True nor False")),
        };
        let dims = enclosed("shape", '(', ')')?.and_then(|(list, _)| dimensions(list));
        let dims = dims.ok_or_else(|| damaged("its 'shape' is not a tuple of up to 64 sizes"))?;
        Ok(Self { element, big_endian: descr.starts_with('>'), fortran_order, dims })
    }
}

fn dimensions(list: &str) -> Option<Vec<u64>> {
    // Python 2 ended a long integer with an L.
    let sizes = list.split_terminator(',').map(|size| size.trim_end_matches('L').parse().ok());
    sizes.take(MAX_AXES + 1).collect::<Option<Vec<_>>>().filter(|dims| dims.len() <= MAX_AXES)
}
