//! Weights of a few bits, with a scale for each block. They stay packed: whatever reads one decodes it.

use super::{plus_optional, row, without};
use crate::ir::{DType, Extent, dims};
use crate::onnx::lower::{Cx, Result, Row, Val, ensure, invalid, unsupported};
use crate::onnx::ops::standard::matrix::matmul;
use crate::onnx::ops::standard::quantize::repeated;

pub const ROWS: &[Row] =
    &[row("GatherBlockQuantized", gather), row("MatMulBnb4", matmul_bnb4), row("MatMulNBits", matmul_nbits)];

/// How codes lie in the bytes of the last axis.
#[derive(Clone, Copy)]
pub struct Packing {
    bits: u64,
}

impl Packing {
    pub fn new(bits: u64) -> Result<Self> {
        if [2, 4, 8].contains(&bits) {
            Ok(Self { bits })
        } else {
            Err(unsupported!("codes of {bits} bits are not supported"))
        }
    }

    pub fn per_byte(self) -> u64 {
        8 / self.bits
    }

    /// The zero point of codes that name none.
    pub fn middle(self) -> u64 {
        1 << (self.bits - 1)
    }

    /// The first `count` codes of each row, the low bits of a byte first.
    pub fn codes(self, bytes: Val<'_>, count: Extent) -> Result<Val<'_>> {
        ensure!(bytes.dtype() == DType::U8, "packed codes must be u8, not {}", bytes.dtype());
        let last = bytes.axis(-1)?;
        if self.bits == 8 {
            return bytes.narrow(last, 0, count);
        }
        let shifts = (bytes.cx.iota(count)? & (self.per_byte() - 1)).cast(DType::U8) * self.bits;
        Ok((repeated(bytes, last, self.per_byte(), count)? >> shifts) & ((1u64 << self.bits) - 1))
    }
}

fn block_size(cx: &Cx) -> Result<u64> {
    let size = cx.attr("block_size")?;
    ensure!(size > 0, "attribute `block_size` must be positive");
    Ok(size)
}

/// The product is exact at every `accuracy_level`, which only allows less.
fn matmul_nbits(cx: &Cx) -> Result<Val<'_>> {
    without(cx, &["weight_prepacked"], &[])?;
    let [a, bytes, scales] = cx.inputs()?;
    let (inner, columns, block): (u64, u64, _) = (cx.attr("K")?, cx.attr("N")?, block_size(cx)?);
    let (packing, blocks) = (Packing::new(cx.attr_or("bits", 4)?)?, inner.div_ceil(block));
    let spread = |per_block| -> Result<_> {
        let per_block = Val::reshape(per_block, [columns, blocks])?;
        match cx.optional(4) {
            Some(groups) => per_block.gather(1, groups.narrow(0, 0, inner)?),
            None => repeated(per_block, 1, block, inner.into()),
        }
    };
    let packed_rows = bytes.reshape([columns, (blocks * block).div_ceil(packing.per_byte())])?;
    let codes = packing.codes(packed_rows, inner.into())?.cast(DType::F32);
    let centred = match cx.optional(3) {
        None => codes - packing.middle(),
        Some(given) if given.dtype().is_float() => codes - spread(given)?.cast(DType::F32),
        Some(given) => {
            let rows = given.reshape([columns, blocks.div_ceil(packing.per_byte())])?;
            codes - spread(packing.codes(rows, blocks.into())?)?.cast(DType::F32)
        }
    };
    let weights = centred * spread(scales)?.cast(DType::F32);
    Ok(plus_optional(matmul(a.cast(DType::F32), weights.transposed()?, Val::dot)?, 5).cast(a.dtype()))
}

/// The positive half of bitsandbytes' 4-bit float.
const FP4: [f64; 8] = [0.0, 1.0 / 192.0, 2.0 / 3.0, 1.0, 1.0 / 3.0, 0.5, 1.0 / 6.0, 0.25];

/// Quantiles of the normal distribution.
const NF4: [f32; 16] = [
    -1.0,
    -0.696_192_8,
    -0.525_073_05,
    -0.394_917_5,
    -0.284_441_38,
    -0.184_773_43,
    -0.091_050_036,
    0.0,
    0.079_580_3,
    0.160_930_2,
    0.246_112_3,
    0.337_915_24,
    0.440_709_83,
    0.562_617,
    0.722_956_84,
    1.0,
];

fn matmul_bnb4(cx: &Cx) -> Result<Val<'_>> {
    let [a, bytes, scales] = cx.inputs()?;
    let (inner, columns): (u64, u64) = (cx.attr("K")?, cx.attr("N")?);
    let levels: Vec<f64> = match cx.attr::<i64>("quant_type")? {
        0 => FP4.into_iter().chain(FP4.map(|level| -level)).collect(),
        1 => NF4.map(f64::from).into(),
        other => return Err(invalid!("attribute `quant_type` is {other}, not 0 or 1")),
    };
    let count = Extent::from(inner * columns);
    // Here the high bits of a byte come first.
    let bytes = repeated(bytes.reshape([bytes.elements()])?, 0, 2, count)?;
    let codes = (bytes >> ((!cx.iota(count)? & 1) * 4).cast(bytes.dtype())) & 15;
    let scales = repeated(scales.reshape([scales.elements()])?, 0, block_size(cx)?, count)?;
    let weights =
        cx.array(DType::F32, [16], levels)?.gather(0, codes.cast(DType::I32))? * scales.cast(DType::F32);
    let weights = weights.reshape([columns, inner])?;
    let weights = if cx.attr_or("transB", true)? { weights.transposed()? } else { weights };
    Ok(matmul(a.cast(DType::F32), weights, Val::dot)?.cast(a.dtype()))
}

fn gather(cx: &Cx) -> Result<Val<'_>> {
    let [data, indices, scales] = cx.inputs()?;
    let (axis, blocked) =
        (data.axis(cx.attr_or("gather_axis", 0)?)?, data.axis(cx.attr_or("quantize_axis", 1)?)?);
    let last = data.axis(-1)?;
    let (codes, zero_points) = if data.dtype() == DType::U8 {
        let packing = Packing::new(cx.attr_or("bits", 4)?)?;
        let zero_points = match cx.optional(3) {
            Some(given) => packing.codes(given, scales.dim(last)?)?,
            None => cx.full(DType::U8, &scales.dims(), packing.middle())?,
        };
        (packing.codes(data, data.dim(last)? * packing.per_byte())?, Some(zero_points))
    } else {
        (data, cx.optional(3))
    };
    let length = codes.dim(blocked)?;
    let block = match cx.attr_or("block_size", 128)? {
        0 => cx.fixed(length)?,
        block => block,
    };
    let spread = |per_block| repeated(per_block, blocked, block, length).map(|all| all.cast(DType::F32));
    let real = codes.cast(DType::F32);
    let centred = zero_points.map(spread).transpose()?.map_or(real, |zero_points| real - zero_points);
    let rows =
        (centred * spread(scales)?).fitting(&codes.dims(), "the scaled codes")?.gather(axis, indices)?;
    // Unlike ONNX's Gather, it gives zeros for an index that is out of range.
    let (indices, count) = (indices.cast(DType::I64), codes.dim(axis)?);
    let is_inside = indices.lt(count) & (indices + count).ge(0);
    let is_inside = is_inside.reshape(dims![indices.dims(), vec![1u64; last - axis]])?;
    Ok(rows.when(is_inside, 0).cast(scales.dtype()))
}
