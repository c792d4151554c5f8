//! The file system: every read is a mapping, and every write replaces a file whole or not at all.

mod atomic;
mod batches;
mod gzip;
pub mod inputs;
mod lost_page;
mod mapping;
mod reading;
mod register;
mod stamp;
mod watch;

pub use atomic::{STANDARD_OUTPUT, write_file};
pub(crate) use batches::{BATCH_SIZE, Batches, room_for};
pub use batches::{read_through, scan};
pub use gzip::{Unpacked, gunzip, map_unpacked};
pub(crate) use mapping::release;
pub use reading::map_file;
