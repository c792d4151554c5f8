//! Bounds on what a file may hold, far above any real model's needs. `SPEC.md` lists them.

/// Sections in a file.
pub const SECTIONS: usize = 256;

/// Bytes in a table, well inside what rkyv's 32-bit offsets reach.
pub const TABLE_BYTES: usize = 1 << 30;

/// Levels of modules inside modules, and of attributes inside attributes or counts inside counts.
pub const NESTING: u32 = 128;

/// How many times larger than its stored form a compressed blob may be.
pub const COMPRESSION_RATIO: u64 = 256;

/// Bytes in an absent weight, and in all of them. No length of a file bounds these, and sums must not overflow.
pub const ABSENT_BYTES: u64 = i64::MAX as u64;

/// The most that all references into a string table of this size may add up to. Without a bound,
/// a small file could name one long string so often that decoding it exhausts memory.
pub fn referenced_bytes(table_bytes: usize) -> u64 {
    (4 << 20) + 16 * table_bytes as u64
}
