//! Writes ONNX. What comes from a model is copied as bytes, so that fields which we do not read survive.

mod copy;
mod values;
mod wire;

pub use copy::{Copier, Kind};
pub use values::{ValueType, cast, declaration, tensor, value_info};
pub use wire::{Field, Message, contents_of, fields, last_of};

/// The numbers of the fields in `onnx.proto`.
pub mod tag {
    pub mod model {
        pub const IR_VERSION: u32 = 1;
        pub const DOC: u32 = 6;
        pub const GRAPH: u32 = 7;
        pub const OPSET: u32 = 8;
        pub const METADATA: u32 = 14;
        pub const TRAINING: u32 = 20;
        pub const FUNCTION: u32 = 25;
    }

    pub mod graph {
        pub const NODE: u32 = 1;
        pub const NAME: u32 = 2;
        pub const INITIALIZER: u32 = 5;
        pub const INPUT: u32 = 11;
        pub const OUTPUT: u32 = 12;
        pub const VALUE_INFO: u32 = 13;
        pub const SPARSE_INITIALIZER: u32 = 15;
    }

    pub mod function {
        pub const NAME: u32 = 1;
        pub const NODE: u32 = 7;
        pub const DOMAIN: u32 = 10;
        pub const DEFAULT: u32 = 11;
        pub const OVERLOAD: u32 = 13;
    }

    pub mod node {
        pub const INPUT: u32 = 1;
        pub const OUTPUT: u32 = 2;
        pub const OP_TYPE: u32 = 4;
        pub const ATTRIBUTE: u32 = 5;
        pub const DOMAIN: u32 = 7;
        pub const OVERLOAD: u32 = 8;
    }

    pub mod attribute {
        pub const NAME: u32 = 1;
        pub const INT: u32 = 3;
        pub const TENSOR: u32 = 5;
        pub const GRAPH: u32 = 6;
        pub const TENSORS: u32 = 10;
        pub const GRAPHS: u32 = 11;
        pub const TYPE: u32 = 20;
        pub const SPARSE_TENSOR: u32 = 22;
        pub const SPARSE_TENSORS: u32 = 23;
    }

    pub mod tensor {
        pub const DIM: u32 = 1;
        pub const ELEMENT: u32 = 2;
        pub const NAME: u32 = 8;
        pub const RAW_DATA: u32 = 9;
        pub const EXTERNAL_DATA: u32 = 13;
        pub const LOCATION: u32 = 14;
    }

    pub mod sparse {
        pub const VALUES: u32 = 1;
        pub const INDICES: u32 = 2;
    }

    pub mod value_info {
        pub const NAME: u32 = 1;
        pub const TYPE: u32 = 2;
    }
}
