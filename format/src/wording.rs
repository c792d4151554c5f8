//! How messages name what the user can change.
//!
//! A library cannot know whether its user types a flag, a keyword or Rust. So a message that gives advice asks a
//! [`Wording`], which the caller supplies, for the name of each [`Setting`].

/// Something that a message may tell the user to give, change or ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// The value of a symbolic dimension. A value reads `batch=4`.
    Dim,
    /// The shape of an input. A value reads `pixels=1x3x224x224`.
    Shape,
    /// An input bound as a constant. A value is the input's name.
    Constant,
    /// An input to run on. A value is the input's name.
    Sample,
    /// Keeping unsupported nodes as opaque instructions.
    AllowUnsupported,
    /// Compiling each node to kernels of its own.
    NoFuse,
    /// A target. A value is its name.
    Target,
    /// The targets to compile for, named to someone who is not compiling.
    Targets,
    /// Where to run. A value is `host` or `hip`.
    Device,
    /// The model that a MIGraphX program was compiled from. A value stands for its file.
    Model,
    /// Printing a program as MIGraphX does.
    MigraphxPrint,
    /// The list of instructions with their nodes.
    SymbolList,
    /// The list of the files in a folder. A value is the folder.
    FolderList,
    /// Browsing with another build to compare with.
    Comparison,
    /// Browsing with a profiler's trace.
    Trace,
    /// The format to write. A value is `mxr` or `mxray`.
    Format,
    /// Compressing weights.
    Compress,
    /// Writing a MIGraphX file in the version that it came in.
    KeepVersion,
    /// Writing a MIGraphX file in the newest version.
    Upgrade,
    /// Showing the program after a pass.
    History,
    /// Telling what happened to a node.
    Story,
    /// A file that holds the weights which a program lacks. A value stands for it.
    Weights,
    /// Which of the EPContext nodes of a model to open. A value is its name.
    Partition,
    /// The kernel whose code object an absolute address is in.
    Kernel,
}

/// How the caller's users give a [`Setting`]. The default suits those who write Rust.
#[derive(Clone, Copy, Debug)]
pub struct Wording(fn(Setting, Option<&str>) -> String);

impl Wording {
    /// `spell` gives a setting's name or, with a value, what sets it to that.
    pub const fn new(spell: fn(Setting, Option<&str>) -> String) -> Self {
        Self(spell)
    }

    /// The setting's name.
    pub fn name(self, setting: Setting) -> String {
        self.0(setting, None)
    }

    /// What sets it to `value`.
    pub fn of(self, setting: Setting, value: &str) -> String {
        self.0(setting, Some(value))
    }
}

impl Default for Wording {
    fn default() -> Self {
        Self(|setting, value| {
            let name = match setting {
                Setting::Dim => "`dims`",
                Setting::Shape => "`shapes`",
                Setting::Constant => "`bind`",
                Setting::Sample => "`offer`",
                Setting::AllowUnsupported => "`allow_unsupported`",
                Setting::NoFuse => "`no_fuse`",
                Setting::Target | Setting::Targets => "`targets`",
                Setting::Device => "another `Device`",
                Setting::Model => "`model`",
                Setting::MigraphxPrint => "MIGraphX's print",
                Setting::SymbolList => "the report of symbols",
                Setting::FolderList => "read_dir",
                Setting::Comparison => "another build",
                Setting::Trace => "a profiler's trace",
                Setting::Format => "format",
                Setting::Compress => "`compress`",
                Setting::KeepVersion => "keep_version",
                Setting::Upgrade => "`upgrade`",
                Setting::History => "`after_pass`",
                Setting::Story => "a node's story",
                Setting::Weights => "`weights`",
                Setting::Partition => "`partition`",
                Setting::Kernel => "`kernel`",
            };
            value.map_or_else(|| name.into(), |value| format!("{name} ({value})"))
        })
    }
}
