//! DequantizePacked: the block formats of GGUF files that need no large codebook.

use crate::ir::{DType, dims};
use crate::onnx::lower::{Cx, Result, Val, ensure, invalid, unsupported};

type Decoder = for<'a> fn(Blocks<'a>) -> Result<Val<'a>>;

/// Each format's name, the elements and bytes of its block, and how that is decoded.
const FORMATS: &[(&str, u64, u64, Decoder)] = &[
    ("gguf:q4_0", 32, 18, |b| Ok(b.half(0)? * real(b.nibbles(2)? - 8))),
    ("gguf:q4_1", 32, 20, |b| Ok(b.half(0)? * real(b.nibbles(4)?) + b.half(2)?)),
    ("gguf:q5_0", 32, 22, |b| Ok(b.half(0)? * real(b.five_bits(2)? - 16))),
    ("gguf:q5_1", 32, 24, |b| Ok(b.half(0)? * real(b.five_bits(4)?) + b.half(2)?)),
    ("gguf:q8_0", 32, 34, |b| Ok(b.half(0)? * real(b.signed(2, 32)?))),
    ("gguf:q8_1", 32, 36, |b| Ok(b.half(0)? * real(b.signed(4, 32)?))),
    ("gguf:q2_k", 256, 84, q2_k),
    ("gguf:q3_k", 256, 110, q3_k),
    ("gguf:q4_k", 256, 144, |b| with_six_bit_scales(b, b.fields(16, 128, 4, 32)?)),
    ("gguf:q5_k", 256, 176, |b| {
        with_six_bit_scales(b, b.fields(48, 128, 4, 32)? | (b.fields(16, 32, 1, 32)? << 4))
    }),
    ("gguf:q6_k", 256, 210, q6_k),
    ("gguf:iq4_nl", 32, 18, |b| Ok(b.half(0)? * look_up(IQ4_LEVELS, b.nibbles(2)?)?)),
    ("gguf:mxfp4", 32, 17, mxfp4),
];

const IQ4_LEVELS: [i32; 16] = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
/// Twice the values of the four-bit floats.
const FP4_LEVELS: [i32; 16] = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];

pub fn dequantize_packed(cx: &Cx) -> Result<Val<'_>> {
    let (x, name) = (cx.input(0)?, cx.attr::<String>("format")?);
    let format = FORMATS.iter().find(|format| format.0 == name);
    let &(_, elements, bytes, decode) =
        format.ok_or_else(|| unsupported!("the format {name:?} is not supported"))?;
    ensure!(x.dtype() == DType::U8, "packed data must be u8, not {}", x.dtype());
    let extent = |dim| u64::try_from(dim).map_err(|_| invalid!("the extent {dim} is negative"));
    let dims: Vec<_> = cx.attr::<Vec<i64>>("shape")?.into_iter().map(extent).collect::<Result<_>>()?;
    ensure!(
        dims.last().is_some_and(|dim| dim % elements == 0),
        "{dims:?} is not made of blocks of {elements}"
    );
    let blocks = dims.iter().fold(1u64, |count, &dim| count.saturating_mul(dim)) / elements;
    let x = x.fitting(&dims![blocks.saturating_mul(bytes)], "the packed data")?;
    let values = decode(Blocks(x.reshape([blocks, bytes])?))?;
    Ok(values.reshape(dims)?.cast(cx.attr_or("output_dtype", DType::F32)?))
}

/// `u8 [blocks, bytes]`. Its fields are `[blocks, n]`, and `i32` if they are integers.
#[derive(Clone, Copy)]
struct Blocks<'a>(Val<'a>);

impl<'a> Blocks<'a> {
    fn bytes(self, at: u64, len: u64) -> Result<Val<'a>> {
        Ok(self.0.narrow(1, at, len)?.cast(DType::I32))
    }

    fn signed(self, at: u64, len: u64) -> Result<Val<'a>> {
        Ok(self.0.narrow(1, at, len)?.bitcast(DType::I8).cast(DType::I32))
    }

    fn half(self, at: u64) -> Result<Val<'a>> {
        let bits = self.bytes(at, 1)? | (self.bytes(at + 1, 1)? << 8);
        Ok(bits.cast(DType::U16).bitcast(DType::F16).wide())
    }

    /// The fields of `width` bits in `len` bytes. Each `run` of bytes gives all its lowest fields first.
    fn fields(self, at: u64, len: u64, width: u64, run: u64) -> Result<Val<'a>> {
        let blocks = self.0.dim(0)?;
        let shifts = (self.0.cx.iota_on(8 / width, 2, 4)? * width).cast(DType::I32);
        let runs = self.bytes(at, len)?.reshape(dims![blocks, len / run, 1, run])?;
        ((runs >> shifts) & ((1 << width) - 1)).reshape(dims![blocks, len * 8 / width])
    }

    fn nibbles(self, at: u64) -> Result<Val<'a>> {
        self.fields(at, 16, 4, 16)
    }

    fn five_bits(self, at: u64) -> Result<Val<'a>> {
        Ok(self.nibbles(at + 4)? | (self.fields(at, 4, 1, 1)? << 4))
    }
}

fn real(x: Val<'_>) -> Val<'_> {
    x.cast(DType::F32)
}

fn look_up(levels: [i32; 16], codes: Val<'_>) -> Result<Val<'_>> {
    codes.cx.array(DType::F32, [16], levels)?.gather(0, codes)
}

/// `scales × codes − offsets`, where each scale and offset serves an equal run of the codes.
fn in_runs<'a>(codes: Val<'a>, scales: Val<'a>, offsets: Option<Val<'a>>) -> Result<Val<'a>> {
    let [blocks, runs] = scales.shaped()?;
    let values = scales.unsqueeze(2)? * real(codes).reshape([blocks, runs, codes.dim(1)? / runs])?;
    offsets.map_or(Ok(values), |offsets| Ok(values - offsets.unsqueeze(2)?))
}

fn q2_k(b: Blocks<'_>) -> Result<Val<'_>> {
    let pairs = b.bytes(0, 16)?;
    in_runs(b.fields(16, 64, 2, 32)?, b.half(80)? * real(pairs & 15), Some(b.half(82)? * real(pairs >> 4)))
}

fn q3_k(b: Blocks<'_>) -> Result<Val<'_>> {
    let codes = (b.fields(32, 64, 2, 32)? | (b.fields(0, 32, 1, 32)? << 2)) - 4;
    let scales = (b.fields(96, 8, 4, 8)? | (b.fields(104, 4, 2, 4)? << 4)) - 32;
    in_runs(codes, b.half(108)? * real(scales), None)
}

/// Twelve bytes hold eight scales and eight offsets. The last four of each are split in two.
fn with_six_bit_scales<'a>(b: Blocks<'a>, codes: Val<'a>) -> Result<Val<'a>> {
    let nibbles = b.bytes(12, 4)?;
    let eight = |at, low: Val<'a>| -> Result<Val<'a>> {
        let first = b.bytes(at, 4)?;
        Ok(real(codes.cx.concat(&[first & 63, low | (first >> 6 << 4)], 1)?))
    };
    in_runs(codes, b.half(0)? * eight(4, nibbles & 15)?, Some(b.half(2)? * eight(8, nibbles >> 4)?))
}

fn q6_k(b: Blocks<'_>) -> Result<Val<'_>> {
    let codes = (b.fields(0, 128, 4, 64)? | (b.fields(128, 64, 2, 32)? << 4)) - 32;
    in_runs(codes, b.half(208)? * real(b.signed(192, 16)?), None)
}

fn mxfp4(b: Blocks<'_>) -> Result<Val<'_>> {
    // The scale is 2^(exponent − 128), which is subnormal for the first two exponents.
    let exponent = b.bytes(0, 1)?;
    let bits = ((exponent - 1) << 23).when(exponent.ge(2), (exponent + 1) << 21);
    Ok(bits.bitcast(DType::F32) * look_up(FP4_LEVELS, b.nibbles(1)?)?)
}
