//! What a program file carries beside the program.

use super::ids::BlobId;
use super::named::named_enum;

/// A file kept inside a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// What it is for.
    pub kind: AttachmentKind,
    /// Its file name, without a folder.
    pub name: String,
    /// Its contents.
    pub blob: BlobId,
}

named_enum! {
    /// What an attachment is for.
    AttachmentKind {
        /// The text that the code objects' DWARF names.
        #[default]
        Listing = "listing",
        /// What a converted file held beyond these tables, so that it can be written back.
        Foreign = "foreign",
    }
}

/// An optional section of a program file, which readers that do not know it skip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extension {
    /// Up to 16 printable ASCII characters.
    pub name: String,
    /// Its contents.
    pub data: bytes::Bytes,
}
