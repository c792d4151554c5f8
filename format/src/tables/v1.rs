//! The records of version 1. Frozen: a change here is a new version of the format.
//!
//! Text, shapes, attributes and short lists of numbers are offsets into the string table. A field
//! that ends in `_end` closes a list in another table, which starts where the previous record's ends.

use super::table::records;

/// Stands for an id that is not there.
pub const NONE: u32 = u32::MAX;

/// Stands for a result without a place in scratch.
pub const NO_SCRATCH: u64 = u64::MAX;

records! {
    Module, 20 bytes {
        name: u32,
        start: u32,
        end: u32,
        owner: u32,
        kind: u16,
        /// Greater than that of any module that runs it, so a cycle shows in a single record.
        depth: u16,
    }

    Instruction, 36 bytes {
        module: u32,
        op: u32,
        attributes: u32,
        submodules: u32,
        launch: u32,
        data: u32,
        operands_end: u32,
        results_end: u32,
        origins_end: u32,
    }

    Value, 8 bytes {
        instruction: u32,
        result: u32,
    }

    Output, 24 bytes {
        scratch: u64,
        name: u32,
        shape: u32,
        /// How many earlier results of its module have the same name.
        namesakes: u32,
    }

    Origin, 4 bytes {
        entity: u32,
    }

    Launch, 16 bytes {
        grid: u64,
        workgroup: u32,
        kernel: u32,
    }

    Kernel, 16 bytes {
        symbol: u32,
        lines: u32,
        argument_offsets: u32,
        code_end: u32,
    }

    Code, 8 bytes {
        target: u32,
        blob: u32,
    }

    Blob, 56 bytes {
        offset: u64,
        stored_size: u64,
        size: u64,
        hash_low: u64,
        hash_high: u64,
        /// Of the stored bytes, if they are compressed.
        checksum: u64,
        /// The width of the elements if it is compressed, else 0.
        planes: u64,
    }

    Attachment, 12 bytes {
        kind: u32,
        name: u32,
        blob: u32,
    }

    Entity, 48 bytes {
        name: u32,
        op_type: u32,
        domain: u32,
        attributes: u32,
        doc: u32,
        metadata: u32,
        parent: u32,
        parent_graph: u32,
        /// Its ports are this many inputs, then the outputs.
        input_count: u32,
        ports_end: u32,
        uses_end: u32,
        kind: u16,
        fate: u16,
    }

    Tensor, 20 bytes {
        name: u32,
        shape: u32,
        producer: u32,
        instruction: u32,
        result: u32,
    }
}
