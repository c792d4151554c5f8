//! What can go wrong.

use mxray_format::{Category, code::Damage};

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

/// Why LLVM could not be used, or a code object not read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No usable LLVM library. Holds what was wrong with each that was tried.
    #[error(
        "no usable LLVM was found{}; compiling and disassembly need one. In Python, pip install 'mxray[llvm]'. \
         Or install Rust with rustup, or LLVM 19 or later with its linker (apt install llvm-22 lld-22), or set \
         MXRAY_LLVM to LLVM's folder",
        parenthesized(.0)
    )]
    NoLlvm(Vec<String>),
    /// No linker, or one that cannot be started.
    #[error("{0}; install LLVM's linker (apt install lld-22), or set MXRAY_LLD to an ld.lld")]
    NoLinker(String),
    /// A name that cannot be a target's.
    #[error(
        "unknown target {0:?}: expected `host` or a GPU such as gfx90a, gfx1100 or gfx942:sramecc+:xnack-"
    )]
    UnknownTarget(String),
    /// A target that the LLVM in use does not know.
    #[error(
        "LLVM {version} has no target {target}: check the name (gfx90a, gfx942, gfx1100, ...), \
         or set MXRAY_LLVM to a newer LLVM"
    )]
    UnavailableTarget {
        /// The target's name.
        target: String,
        /// LLVM's version.
        version: String,
    },
    /// Code for a GPU that the LLVM in use cannot disassemble.
    #[error("LLVM {version} cannot disassemble code for {target}: {}", why_not_disassembled(target))]
    NoDisassembler {
        /// The GPU's name.
        target: String,
        /// LLVM's version.
        version: String,
    },
    /// LLVM refused the work, with this message.
    #[error("LLVM: {0}")]
    Refused(String),
    /// A worker died, or could not be started.
    #[error("LLVM's process failed: {0}")]
    Crashed(String),
    /// The linker refused the object, with this message.
    #[error("linking failed: {0}")]
    Link(String),
    /// A code object that cannot be read.
    #[error("damaged code object: {0}")]
    Damaged(String),
}

impl Error {
    /// What kind of failure it is.
    pub fn category(&self) -> Category {
        match self {
            Self::NoLlvm(_)
            | Self::NoLinker(_)
            | Self::UnknownTarget(_)
            | Self::UnavailableTarget { .. }
            | Self::NoDisassembler { .. } => Category::Unsupported,
            Self::Refused(_) | Self::Crashed(_) | Self::Link(_) => Category::Failed,
            Self::Damaged(_) => Category::Invalid,
        }
    }

    /// Whether the request is valid, but needs a tool or a target that this machine lacks.
    pub fn is_unsupported(&self) -> bool {
        self.category() == Category::Unsupported
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage.problem().to_owned())
    }
}

/// Whether LLVM compiles for this GPU, but has no decoder of its instructions.
pub(crate) fn is_before_gfx8(target: &str) -> bool {
    target.starts_with("gfx6") || target.starts_with("gfx7")
}

fn why_not_disassembled(target: &str) -> &'static str {
    match target {
        _ if is_before_gfx8(target) => "its disassembler starts with gfx8",
        "gfx940" | "gfx941" => "LLVM 21 dropped that GPU; set MXRAY_LLVM to LLVM 19 or 20",
        _ => "it does not know that GPU; set MXRAY_LLVM to a newer LLVM",
    }
}

fn parenthesized(reasons: &[String]) -> String {
    if reasons.is_empty() { String::new() } else { format!(" ({})", reasons.join("; ")) }
}
