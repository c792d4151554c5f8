//! The library as the command uses it: notices and progress go to standard error, and settings are flags.

use crate::command::{output, progress::Progress};
use mxray::{CompilerWording, Context, Observer, Setting, Wording};

pub const WORDING: Wording = Wording::new(flag);

/// For work that goes on beside other work, and so shows no progress of its own.
pub fn side_context() -> Context {
    context().with_observer(|message: &str| output::notice(message))
}

pub fn context() -> Context {
    let context = Context::new().with_observer(StandardError).with_wording(WORDING);
    context.with_compiler_wording(CompilerWording::new(|setting, value| flag(setting.into(), value)))
}

struct StandardError;

impl Observer for StandardError {
    fn notice(&self, message: &str) {
        output::notice(message);
    }

    fn status(&self, message: &str) {
        output::notice(message);
    }

    fn begin(&self, stage: &str) -> mxray::Progress {
        let progress = Progress::begin(stage);
        Box::new(move |done, total| progress.advance(done, total))
    }
}

/// The flag or the command that gives a setting.
fn flag(setting: Setting, value: Option<&str>) -> String {
    let name = match setting {
        Setting::Dim => "--dim",
        Setting::Shape => "--shape",
        Setting::Constant => "--const",
        Setting::Sample => "--input",
        Setting::AllowUnsupported => "--allow-unsupported",
        Setting::NoFuse => "--no-fuse",
        Setting::Target => "--arch",
        Setting::Targets => "`compile --arch`",
        Setting::Device => "--device",
        Setting::Model => "--onnx",
        Setting::MigraphxPrint => "--migraphx",
        Setting::SymbolList => "`dump --symbols`",
        Setting::FolderList => return format!("`mxray info {}`", value.unwrap_or("DIR")),
        Setting::Comparison => "mxray inspect FILE --diff OTHER",
        Setting::Trace => "mxray inspect FILE --profile TRACE",
        Setting::Format => "--to",
        Setting::Compress => "--compress",
        Setting::KeepVersion => "--keep-version",
        Setting::Upgrade => "--upgrade",
        Setting::History => "`dump --after`",
        Setting::Story => "`trace`",
        Setting::Weights => "--weights",
        Setting::Partition => "--partition",
        Setting::Kernel => "--kernel",
        _ => "an option",
    };
    let rest = match setting {
        Setting::Constant => "=VALUE",
        Setting::Sample => "=FILE.npy",
        _ => "",
    };
    match value.map(|value| format!("{value}{rest}")) {
        // Exporters name dimensions by formulas, such as `length / 2`.
        Some(word) if setting == Setting::Dim && word.contains([' ', '(']) => format!("{name} '{word}'"),
        Some(word) => format!("{name} {word}"),
        None => name.into(),
    }
}
