//! TfIdfVectorizer on integers: every n-gram of the input is compared with every one of the pool.

use super::scatter::{Merge, scatter_rows};
use super::{LATEST, Row, row};
use crate::ir::{DType, Reduction, dims, volume};
use crate::onnx::lower::{Cx, Result, Val, ensure, invalid};

pub const ROWS: &[Row] = &[row("TfIdfVectorizer", 9..=LATEST, vectorize)];

fn vectorize(cx: &Cx) -> Result<Val<'_>> {
    let x = cx.input(0)?;
    let mut dims = x.at_least(1)?;
    let len = dims.pop().unwrap_or_default();
    let rows = volume(&dims);
    let tokens = x.cast(DType::I64).reshape([rows, len])?;
    let (pool, starts): (Vec<i64>, Vec<u64>) = (cx.attr("pool_int64s")?, cx.attr("ngram_counts")?);
    let columns: Vec<u64> = cx.attr("ngram_indexes")?;
    let sizes = cx.attr::<u64>("min_gram_length")?..=cx.attr::<u64>("max_gram_length")?.min(len.most());
    let width = columns.iter().max().map_or(0, |last| last + 1);

    let modes = [("TF", [true, false]), ("IDF", [false, true]), ("TFIDF", [true, true])];
    let [counted, weighted] = cx.choice("mode", &modes)?;

    // The pool holds its 1-grams, then its 2-grams, and so on.
    let mut parts = Vec::new();
    let ends = starts.iter().skip(1).copied().chain([pool.len() as u64]);
    for (size, (&start, end)) in (1u64..).zip(starts.iter().zip(ends)) {
        let grams = pool.get(start as usize..end as usize);
        let grams = grams.ok_or_else(|| invalid!("`ngram_counts` does not fit the pool"))?;
        let number = grams.len() as u64 / size;
        parts.push(match number > 0 && sizes.contains(&size) {
            true => occurrences(tokens, cx.array(DType::I64, [number, size], grams.iter().copied())?)?,
            false => cx.full(DType::F32, &dims![rows, number, 1], 0)?,
        });
    }
    let counts = cx.concat(&parts, 1)?;
    let number = cx.fixed(counts.dim(1)?)?;
    ensure!(columns.len() as u64 == number, "there are {} indexes for {number} n-grams", columns.len());

    let mut scores = if counted { counts } else { counts.min(1) };
    if let Some(weights) = cx.maybe::<Vec<f64>>("weights")?.filter(|_| weighted) {
        ensure!(weights.len() as u64 == number, "there are {} weights for {number} n-grams", weights.len());
        scores = scores * cx.array(DType::F32, [number, 1], weights)?;
    }
    let targets = cx.array(DType::I64, [number, 1], columns)?.broadcast(scores.dims())?;
    let zeros = cx.full(DType::F32, &dims![rows, width, 1], 0)?;
    scatter_rows(zeros, targets, scores, Merge::Reduce(Reduction::Sum))?.reshape(dims![dims, width])
}

/// How often each of `grams [G, n]` is in each row of `tokens`, at any allowed skip: `[rows, G, 1]`.
fn occurrences<'a>(tokens: Val<'a>, grams: Val<'a>) -> Result<Val<'a>> {
    let (cx, [rows, len], [number, size]) = (tokens.cx, tokens.shaped()?, grams.shaped()?);
    let skips = if size == 1 { 0 } else { cx.attr::<u64>("max_skip_count")?.min(len.most()) };
    let places = cx.iota_on(len, 0, 3)? + (cx.iota_on(skips + 1, 1, 3)? + 1) * cx.iota(size)?;
    let agrees = tokens.unsqueeze(1)?.gather(2, places)?.eq(grams.reshape(dims![number, 1, 1, size])?)
        & places.lt(len);
    agrees.reduce(Reduction::Min, &[4])?.cast(DType::F32).sum(&[2, 3])?.reshape(dims![rows, number, 1])
}
