//! The names that ONNX Runtime's MIGraphX provider gives its cached programs.

use crate::{code::gpu_names, model::Facts};
use std::{collections::HashMap, path::Path, sync::LazyLock};

/// What `VERSION-GRAPH-GPU-SHAPES.mxr` says. No part of it covers the weights, or their precision.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CacheName {
    /// MIGraphX's version, such as `2.12.0`.
    pub version: String,
    /// The hash of the model's file name and of its tensors' names and shapes.
    pub graph: u64,
    /// The GPU as HIP names it, such as `gfx942:sramecc+:xnack-`; `None` if the hash is of none that is known.
    pub gpu: Option<String>,
    /// The hash of the inputs' shapes.
    pub shapes: u64,
}

static GPUS: LazyLock<HashMap<u64, String>> = LazyLock::new(|| {
    let settings = |feature: &str| [String::new(), format!(":{feature}+"), format!(":{feature}-")];
    let features =
        settings("sramecc").map(|first| settings("xnack").map(|second| format!("{first}{second}")));
    let names =
        gpu_names().flat_map(|gpu| features.as_flattened().iter().map(move |it| format!("{gpu}{it}")));
    names
        .filter_map(|name| Some((murmur3::murmur3_x86_128(&mut name.as_bytes(), 0).ok()? as u64, name)))
        .collect()
});

impl CacheName {
    /// `None` for a file that is named otherwise.
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?.to_ascii_lowercase();
        let stem = name.trim_end_matches(".gz").strip_suffix(".mxr")?;
        let parts: Option<Vec<_>> = stem.split('-').map(|part| u64::from_str_radix(part, 16).ok()).collect();
        // Dates and counters are hexadecimal too, but no hash is that small.
        let [version @ 0x1_0000..0x100_0000, graph, gpu @ 0x1_0000_0000..=u64::MAX, shapes] = parts?[..]
        else {
            return None;
        };
        let version = format!("{}.{}.{}", version >> 16, version >> 8 & 0xff, version & 0xff);
        Some(Self { version, graph, gpu: GPUS.get(&gpu).cloned(), shapes })
    }

    /// How it disagrees with what a program says of itself, if it does.
    pub fn against(&self, program: &Facts) -> Option<String> {
        let numbers =
            program.producer.strip_prefix("MIGraphX ").map(|it| it.split(|c: char| !c.is_ascii_digit()));
        let version =
            numbers.map(|it| it.take(3).collect::<Vec<_>>()).filter(|it| it.len() == 3 && !it.contains(&""));
        let version = version.map(|numbers| numbers.join(".")).filter(|version| *version != self.version);
        let gpus: Vec<_> =
            program.targets.iter().map(String::as_str).filter(|it| it.starts_with("gfx")).collect();
        let named = self.gpu.as_deref().and_then(|gpu| gpu.split(':').next());
        let faults = [
            version.map(|version| format!("MIGraphX {}, but it was written by {version}", self.version)),
            named
                .filter(|gpu| !gpus.is_empty() && !gpus.contains(gpu))
                .map(|gpu| format!("{gpu}, but its code is for {}", gpus.join(", "))),
        ];
        faults
            .into_iter()
            .flatten()
            .map(|fault| format!("its name says {fault}"))
            .reduce(|a, b| format!("{a}; {b}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn published_names_give_their_version_and_gpu() {
        let read = |name: &str| CacheName::of(name.as_ref()).map(|it| (it.version, it.gpu));
        let named = |version: &str, gpu: &str| Some((version.to_owned(), Some(gpu.to_owned())));
        assert_eq!(
            read("a/20c00-7b5fe8349483435c-bfda5b8c4aa930d4-3415bab9e424192.mxr"),
            named("2.12.0", "gfx1201")
        );
        assert_eq!(read("21000-1-560872BF9988F016-2.MXR"), named("2.16.0", "gfx1150"));
        assert_eq!(read("20f01-1-8e96240bd18e6f87-2.mxr"), named("2.15.1", "gfx942:sramecc+:xnack-"));
        assert_eq!(["model.mxr", "20260-01-02-1.mxr"].map(read), [None, None]);
    }
}
