//! Who is told of notices and progress, and in which words.

use mxray_format::Wording;
use mxray_runtime::run::Interrupt;
use std::{fmt::Display, sync::Arc};

/// Is told that so many of so many steps are done, from any thread. It is dropped when its stage ends.
pub type Progress = Box<dyn Fn(u64, u64) + Sync>;

/// Hears what is not a result. A closure that takes a notice is one.
pub trait Observer: Send + Sync {
    /// Something that the user should know, such as a dimension that was left unset.
    fn notice(&self, message: &str);

    /// Something that is worth saying though nothing is amiss, such as where a program runs.
    fn status(&self, _message: &str) {}

    /// A stage of the work begins, such as `compiling`. Not every stage counts its steps.
    fn begin(&self, _stage: &str) -> Progress {
        Box::new(|_, _| {})
    }
}

impl<F: Fn(&str) + Send + Sync> Observer for F {
    fn notice(&self, message: &str) {
        self(message);
    }
}

/// The way into the library. It holds no file, and can be shared between threads.
#[derive(Clone, Default)]
pub struct Context {
    observer: Option<Arc<dyn Observer>>,
    pub(crate) interrupt: Option<Arc<dyn Interrupt>>,
    pub(crate) wording: Wording,
    pub(crate) compiler_wording: mxray_compiler::Wording,
}

impl Context {
    /// A context that drops notices, and whose messages name Rust's items.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same, with someone to hear of notices and progress.
    pub fn with_observer(self, observer: impl Observer + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// The same, with something that can stop its runs and comparisons.
    pub fn with_interrupt(self, interrupt: impl Interrupt + 'static) -> Self {
        Self { interrupt: Some(Arc::new(interrupt)), ..self }
    }

    /// The same, with messages that name settings as the caller's users know them.
    pub fn with_wording(self, wording: Wording) -> Self {
        Self { wording, ..self }
    }

    /// The same for the compiler's messages.
    pub fn with_compiler_wording(self, compiler_wording: mxray_compiler::Wording) -> Self {
        Self { compiler_wording, ..self }
    }

    pub(crate) fn notice(&self, message: impl Display) {
        if let Some(observer) = &self.observer {
            observer.notice(&message.to_string());
        }
    }

    pub(crate) fn status(&self, message: impl Display) {
        self.observer.iter().for_each(|observer| observer.status(&message.to_string()));
    }

    pub(crate) fn during<T>(&self, stage: &str, work: impl FnOnce(&(dyn Fn(u64, u64) + Sync)) -> T) -> T {
        match &self.observer {
            Some(observer) => work(&*observer.begin(stage)),
            None => work(&|_, _| {}),
        }
    }
}
