//! The version of the format.

/// The newest version of the format, which is the one that is written.
pub const VERSION: u32 = 3;
