//! What version 3 of the format added.

mod forged;
mod round_trip;
mod sample;
mod text;
mod weights;
