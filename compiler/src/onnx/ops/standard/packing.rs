//! Small codes packed into words, least significant bit first.

use crate::ir::{DType, Extent, dims};
use crate::onnx::lower::{Cx, Result, Val, demand, ensure, invalid};

/// `size` codes are the digits of one number in base `radix`, which takes `bits` bits.
struct Groups {
    radix: u64,
    size: u64,
    bits: u64,
}

impl Groups {
    fn of(cx: &Cx) -> Result<Self> {
        let (radix, size): (u64, u64) = match cx.maybe::<u64>("bits")? {
            Some(bits @ 1..=8) => (1 << bits, 1),
            Some(bits) => return Err(invalid!("attribute `bits` is {bits}, not from 1 to 8")),
            None => (cx.attr("radix")?, cx.attr("group_size")?),
        };
        let numbers =
            (radix as i64).checked_pow(size as u32).filter(|_| (2..=256).contains(&radix) && size > 0);
        let numbers = numbers.ok_or_else(|| invalid!("{size} codes of radix {radix} do not make a group"))?;
        Ok(Self { radix, size, bits: u64::from((numbers - 1).ilog2() + 1) })
    }

    fn place_values<'a>(&self, cx: &'a Cx) -> Result<Val<'a>> {
        cx.array(DType::U64, [self.size], (0..self.size as u32).map(|place| self.radix.pow(place)))
    }

    fn words(&self, codes: Extent, word: DType) -> Result<Extent> {
        ensure!(matches!(word, DType::U8 | DType::U32), "packed words must be u8 or u32, not {word}");
        Ok((codes.div_ceil(self.size) * self.bits).div_ceil(word.size() * 8))
    }
}

pub fn pack(cx: &Cx) -> Result<Val<'_>> {
    let (x, groups) = (cx.input(0)?, Groups::of(cx)?);
    let (axis, last) = (x.axis(cx.attr_or("axis", -1)?)?, x.axis(-1)?);
    let (count, word) = (x.dim(axis)?, cx.attr_or("output_type", DType::U8)?);
    let digits = chunks(x.move_axis(axis, last)?.cast(DType::U64), count.div_ceil(groups.size), groups.size)?;
    let numbers = (digits * groups.place_values(cx)?).sum(&[last + 1])?.squeeze(&[last + 1])?;
    let words = recut(numbers, groups.bits, word.size() * 8, groups.words(count, word)?)?;
    words.cast(word).move_axis(last, axis)
}

pub fn unpack(cx: &Cx) -> Result<Val<'_>> {
    let (x, count, groups) = (cx.input(0)?, cx.input(1)?.length("count")?, Groups::of(cx)?);
    let (axis, last) = (x.axis(cx.attr_or("axis", -1)?)?, x.axis(-1)?);
    let needed = groups.words(count, x.dtype())?;
    let given = x.dim(axis)?;
    demand!(cx, given.equals(needed), "{count} codes take {needed} words, not {given}");
    let words = x.move_axis(axis, last)?.cast(DType::U64);
    let numbers = recut(words, x.dtype().size() * 8, groups.bits, count.div_ceil(groups.size))?;
    let digits = numbers.unsqueeze(last + 1)? / groups.place_values(cx)? % groups.radix;
    joined(digits)?.narrow(last, 0, count)?.cast(DType::U8).move_axis(last, axis)
}

/// The stream of `from`-bit numbers on the last axis, as `count` numbers of `to` bits.
fn recut(numbers: Val<'_>, from: u64, to: u64, count: Extent) -> Result<Val<'_>> {
    let (cx, rank) = (numbers.cx, numbers.rank());
    let bits = joined((numbers.unsqueeze(rank)? >> cx.iota(from)?.cast(DType::U64)) & 1)?;
    (chunks(bits, count, to)? << cx.iota(to)?.cast(DType::U64)).sum(&[rank])?.squeeze(&[rank])
}

/// The last axis as `[count, size]`, cut short or padded with zeros.
fn chunks(x: Val<'_>, count: Extent, size: u64) -> Result<Val<'_>> {
    let last = x.axis(-1)?;
    let padded = x.pad_last(0, (count * size).saturating_sub(x.dim(last)?), 0)?;
    padded.narrow(last, 0, count * size)?.reshape(dims![&x.dims()[..last], count, size])
}

/// The last two axes as one.
fn joined(x: Val<'_>) -> Result<Val<'_>> {
    let (dims, first) = (x.dims(), x.axis(-2)?);
    x.reshape([&dims[..first], &[dims[first] * dims[first + 1]]].concat())
}
