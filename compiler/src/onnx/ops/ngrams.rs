//! TfIdfVectorizer on integers: every n-gram of the input is compared with every one of the pool.

use super::scatter::{Merge, scatter_rows};
use super::{LATEST, Row, row};
use crate::ir::Reduction;
use crate::onnx::lowering::{Cx, Result, Val, ensure, invalid};
use mxray_format::DType;

pub const ROWS: &[Row] = &[row("TfIdfVectorizer", 9..=LATEST, vectorize)];

fn vectorize(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let mut dims = x.at_least(1)?;
    let len = dims.pop().unwrap_or(0);
    let rows = dims.iter().product();
    let tokens = x.cast(DType::I64).reshape([rows, len])?;
    let (pool, starts): (Vec<i64>, Vec<u64>) = (cx.attr("pool_int64s")?, cx.attr("ngram_counts")?);
    let all_columns: Vec<u64> = cx.attr("ngram_indexes")?;
    let sizes = cx.attr::<u64>("min_gram_length")?..=cx.attr::<u64>("max_gram_length")?.min(len);
    let width = all_columns.iter().max().map_or(0, |last| last + 1);

    // The pool holds its 1-grams, then its 2-grams, and so on.
    let mut counts = cx.full(DType::F32, &[rows, width, 1], 0)?;
    let mut unused = &all_columns[..];
    let ends = starts.iter().skip(1).copied().chain([pool.len() as u64]);
    for (size, (&start, end)) in (1u64..).zip(starts.iter().zip(ends)) {
        let misfit = || invalid!("`ngram_counts` and `ngram_indexes` do not fit the pool");
        let grams = pool.get(start as usize..end as usize).ok_or_else(misfit)?;
        let number = grams.len() as u64 / size;
        let columns = unused.split_off(..number as usize).ok_or_else(misfit)?;
        if number > 0 && sizes.contains(&size) {
            let found = occurrences(tokens, cx.array(DType::I64, [number, size], grams.iter().copied())?)?;
            let targets =
                cx.array(DType::I64, [number, 1], columns.iter().copied())?.broadcast(found.dims())?;
            counts = scatter_rows(counts, targets, found, Merge::Reduce(Reduction::Sum))?;
        }
    }

    let counts = counts.reshape([dims, vec![width]].concat())?;
    let [counted, weighted] =
        cx.choice("mode", &[("TF", [true, false]), ("IDF", [false, true]), ("TFIDF", [true; 2])])?;
    let y = if counted { counts } else { counts.min(1) };
    let Some(weights) = cx.maybe::<Vec<f64>>("weights")?.filter(|_| weighted) else { return Ok(y) };
    ensure!(weights.len() as u64 == width, "there are {} weights for {width} outputs", weights.len());
    Ok(y * cx.array(DType::F32, [width], weights)?)
}

/// How often each of `grams [G, n]` is in each row of `tokens`, at any allowed skip: `[rows, G, 1]`.
fn occurrences<'a>(tokens: Val<'a>, grams: Val<'a>) -> Result<Val<'a>> {
    let (cx, [rows, len], [number, size]) = (tokens.cx, tokens.shaped()?, grams.shaped()?);
    let skips = if size == 1 { 0 } else { cx.attr::<u64>("max_skip_count")?.min(len) };
    let places = cx.iota_on(len, 0, 3)? + (cx.iota_on(skips + 1, 1, 3)? + 1) * cx.iota(size)?;
    let agrees =
        tokens.unsqueeze(1)?.gather(2, places)?.eq(grams.reshape([number, 1, 1, size])?) & places.lt(len);
    agrees.reduce(Reduction::Min, &[4])?.cast(DType::F32).sum(&[2, 3])?.reshape([rows, number, 1])
}
