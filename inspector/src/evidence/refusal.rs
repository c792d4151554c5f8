//! What readers say of evidence that they cannot use, or not all of it.

use crate::{Error, Result, text::counted};

pub(super) fn refusal<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::Trace(reason.into()))
}

/// The file is sound, but has nothing from a GPU.
pub(super) fn only_api_calls<T>() -> Result<T> {
    Err(Error::NoMatch(
        "this is a trace of API calls or markers, with no kernel in it; profile with `--kernel-trace`".into(),
    ))
}

/// Whether a name is that of a call to HIP, HSA or a library of markers, or of a group of those.
pub(super) fn is_api_call(name: &str) -> bool {
    let rest = ["hip", "__hip", "roctx", "nccl"].iter().find_map(|prefix| name.strip_prefix(prefix));
    let is_function = rest.is_some_and(|rest| rest.starts_with(char::is_uppercase)) && !name.contains('(');
    is_function || name.starts_with("hsa_") || name.ends_with("_API") || name == "KERNEL_DISPATCH"
}

/// Records that could not be read.
#[derive(Default)]
pub(super) struct Skipped {
    count: usize,
    /// What is wrong with the first.
    pub first: Option<String>,
}

impl Skipped {
    pub fn add(&mut self, problem: impl FnOnce() -> String) {
        self.count += 1;
        self.first.get_or_insert_with(problem);
    }

    pub fn note(self, noun: &str) -> Option<String> {
        self.first.map(|first| format!("{} could not be read; {first}", counted(self.count, noun)))
    }
}
