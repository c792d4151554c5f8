//! Settings as Python's keywords.

use mxray::{CompilerWording, Context, Setting, Wording};

pub fn worded(context: Context) -> Context {
    context
        .with_wording(Wording::new(keyword))
        .with_compiler_wording(CompilerWording::new(|setting, value| keyword(setting.into(), value)))
}

fn keyword(setting: Setting, value: Option<&str>) -> String {
    let name = match setting {
        Setting::Dim => "dims",
        Setting::Shape => "shapes",
        Setting::Constant => "constants",
        Setting::Sample => return value.map_or("the feed", |_| "its name in the feed").into(),
        Setting::AllowUnsupported => return "allow_unsupported=True".into(),
        Setting::NoFuse => return "fuse=False".into(),
        Setting::Target | Setting::Targets => "arch",
        Setting::Device => "device",
        Setting::Model => "onnx",
        Setting::Weights => "weights",
        Setting::Partition => "partition",
        Setting::Kernel => "kernel",
        Setting::SymbolList => return "instructions()".into(),
        Setting::Story => return "trace()".into(),
        Setting::FolderList => return "os.listdir()".into(),
        _ => return "the mxray command".into(),
    };
    let Some(value) = value else { return format!("`{name}`") };
    match (setting, value.rsplit_once('=')) {
        (Setting::Dim, Some((dim, range))) => format!("dims={{{dim:?}: {}}}", length(range)),
        (Setting::Shape, Some((input, axes))) => {
            format!("shapes={{{input:?}: [{}]}}", Vec::from_iter(axes.split('x').map(length)).join(", "))
        }
        (Setting::Constant, _) => format!("constants={{{value:?}: VALUE}}"),
        _ => format!("{name}={value:?}"),
    }
}

fn length(range: &str) -> String {
    match range.split_once("..") {
        Some((least, "")) => format!("({least}, None)"),
        Some((least, greatest)) => format!("({least}, {greatest})"),
        None => range.into(),
    }
}
