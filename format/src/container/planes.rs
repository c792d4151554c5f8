//! The compressed form of a blob: independent chunks, each split into byte planes for zstd.
//!
//! A float's exponent is predictable and its mantissa is noise. Rotating the sign bit to the bottom
//! gives the exponent a byte of its own, and planes keep the noise from hiding it.

use crate::{Error, Result, files::room_for};
use bytes::BufMut;
use rayon::prelude::*;
use zstd::zstd_safe::{CParameter, DCtx, compress_bound};

const CHUNK_SIZE: usize = 1 << 20;

/// The stored form of a batch of whole elements, `width` bytes each.
pub fn encode(batch: &[u8], width: usize) -> Result<Vec<u8>> {
    let chunks = batch.par_chunks(CHUNK_SIZE).map(|chunk| encode_chunk(chunk, width));
    let chunks = chunks.collect::<Result<Vec<_>>>()?;
    let mut stored = room_for(chunks.iter().map(|chunk| chunk.len() as u64).sum())?;
    chunks.into_iter().for_each(|chunk| stored.extend(chunk));
    Ok(stored)
}

fn encode_chunk(chunk: &[u8], width: usize) -> Result<Vec<u8>> {
    let size = chunk.len() / width;
    let mut stored = room_for((chunk.len() + 4 * width) as u64)?;
    let (mut plane, mut frame) = (room_for(size as u64)?, room_for(compress_bound(size) as u64)?);
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    if width > 1 {
        // In a plane, short matches are accidents that cost more than they save.
        compressor.set_parameter(CParameter::MinMatch(7))?;
        compressor.set_parameter(CParameter::HashLog(6))?;
    }
    for index in 0..width {
        let below = (index + width - 1) % width;
        plane.clear();
        match width {
            1 => plane.extend_from_slice(chunk),
            _ => plane
                .extend(chunk.chunks_exact(width).map(|element| element[index] << 1 | element[below] >> 7)),
        }
        compressor.compress_to_buffer(&plane, &mut frame)?;
        let piece = if frame.len() < plane.len() { &frame } else { &plane };
        stored.put_u32_le(piece.len() as u32);
        stored.extend_from_slice(piece);
    }
    Ok(stored)
}

/// Fills `batch` from the start of `stored`, and moves `stored` on. Tells whether the two agree.
pub fn decode(stored: &mut &[u8], width: usize, batch: &mut [u8]) -> Result<bool> {
    let mut next_piece = || {
        let length = u32::from_le_bytes(*stored.split_off(..4)?.first_chunk()?);
        stored.split_off(..length as usize)
    };
    let count = batch.len().div_ceil(CHUNK_SIZE) * width;
    let Some(pieces) = (0..count).map(|_| next_piece()).collect::<Option<Vec<_>>>() else { return Ok(false) };
    let chunks = batch.par_chunks_mut(CHUNK_SIZE).zip(pieces.par_chunks(width));
    chunks
        .map(|(chunk, pieces)| decode_chunk(pieces, chunk))
        .try_reduce(|| true, |one, other| Ok(one && other))
}

fn decode_chunk(pieces: &[&[u8]], chunk: &mut [u8]) -> Result<bool> {
    let size = chunk.len() / pieces.len();
    let mut planes = room_for(chunk.len() as u64)?;
    planes.resize(chunk.len(), 0);
    let mut decoder = DCtx::try_create().ok_or(Error::OutOfMemory { bytes: chunk.len() as u64 })?;
    for (&piece, plane) in pieces.iter().zip(planes.chunks_exact_mut(size)) {
        if piece.len() == size {
            plane.copy_from_slice(piece);
        } else if decoder.decompress(plane, piece) != Ok(size) {
            return Ok(false);
        }
    }
    match pieces.len() {
        1 => chunk.copy_from_slice(&planes),
        2 => interleave::<2>(&planes, chunk),
        4 => interleave::<4>(&planes, chunk),
        8 => interleave::<8>(&planes, chunk),
        _ => return Ok(false),
    }
    Ok(true)
}

/// The width is a constant so that the loop is vectorised.
fn interleave<const WIDTH: usize>(planes: &[u8], chunk: &mut [u8]) {
    let elements = chunk.as_chunks_mut::<WIDTH>().0;
    let size = elements.len();
    let planes: [&[u8]; WIDTH] = std::array::from_fn(|index| &planes[index * size..][..size]);
    for (at, element) in elements.iter_mut().enumerate() {
        *element = std::array::from_fn(|index| planes[index][at] >> 1 | planes[(index + 1) % WIDTH][at] << 7);
    }
}
