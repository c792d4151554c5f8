//! What the container and the tables agree on: the kinds of section, and their checksummed pages.

pub mod pages;

pub use pages::Pages;

crate::model::named::named_enum! {
    /// What a section is for.
    SectionKind {
        /// The header or the section table.
        Container = "container",
        /// Modules, instructions, kernels and facts about the whole.
        Program = "program",
        /// Names, shapes and attributes, which all tables share.
        Strings = "strings",
        /// The links between instructions and the source graph.
        Symbols = "symbols",
        /// The source graph.
        Source = "source",
        /// Rewrites, and what they did to each instruction.
        History = "history",
        /// The constants' data.
        Weights = "weights",
        /// Code objects.
        Code = "code",
        /// Files kept inside.
        Attachments = "attachments",
        /// An optional section that this version does not know.
        #[default]
        Unknown = "unknown",
    }
}

/// The sections that hold blobs, in the order in which they are written.
pub const BLOB_SECTIONS: [SectionKind; 3] =
    [SectionKind::Code, SectionKind::Attachments, SectionKind::Weights];
