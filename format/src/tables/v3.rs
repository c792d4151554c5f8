//! The records that version 3 added. It changed none.

use super::table::records;

/// In a blob's `planes`: the file does not hold its bytes.
pub const ABSENT: u64 = u64::MAX;

records! {
    Absence, 4 bytes {
        statistics: u32,
    }

    LaunchDetail, 8 bytes {
        scalars: u32,
        sizings_end: u32,
    }

    Sizing, 24 bytes {
        greatest_grid: u64,
        workgroup: u32,
        target: u32,
        grid: u32,
    }

    KernelDetail, 4 bytes {
        schedules_end: u32,
    }

    Schedule, 20 bytes {
        target: u32,
        name: u32,
        tile: u32,
        details: u32,
        reason: u32,
    }
}
