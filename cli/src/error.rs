//! One error for all the crates: what kind it is, which file it is about, and why.

use mxray_format::{Category, Setting, Wording};
use std::{
    fmt::{self, Display},
    io,
    path::{Path, PathBuf},
};

/// A failure, with a message for the user.
#[derive(Debug)]
pub struct Error {
    category: Category,
    reason: String,
    /// The file that the message starts with.
    subject: Option<PathBuf>,
    /// The file that the reason itself names, as one that could not be read or written.
    inaccessible: Option<PathBuf>,
    cause: Option<Box<dyn std::error::Error + Send + Sync>>,
}

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// A failure of this kind.
    pub fn new(category: Category, reason: impl Display) -> Self {
        Self { category, reason: reason.to_string(), subject: None, inaccessible: None, cause: None }
    }

    /// What kind of failure it is.
    pub fn category(&self) -> Category {
        self.category
    }

    /// The file that it is about.
    pub fn path(&self) -> Option<&Path> {
        self.subject.as_deref().or(self.inaccessible.as_deref())
    }

    /// The message, without the [`path`](Self::path) that it may start with.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// The error of the crate that failed, to downcast for its details. The message includes its words.
    pub fn origin(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.cause.as_deref()
    }

    /// Whether that is an input which does not exist.
    pub fn is_missing_file(&self) -> bool {
        let origin = self.origin().and_then(|origin| origin.downcast_ref());
        matches!(origin, Some(mxray_format::Error::Read { source, .. }) if source.kind() == io::ErrorKind::NotFound)
    }

    /// Says which file the failure is about, unless it already does.
    pub fn about(self, path: &Path) -> Self {
        if self.path().is_some_and(|known| known.as_os_str() == path.as_os_str()) {
            return self;
        }
        Self { reason: self.to_string(), subject: Some(path.into()), ..self }
    }

    /// Names the file in a failure that its contents caused.
    pub fn blame(self, path: &Path) -> Self {
        if self.category == Category::Invalid { self.about(path) } else { self }
    }

    /// A failure to run, with what can be done about it.
    pub(crate) fn of_run(error: mxray_runtime::Error, wording: Wording) -> Self {
        match error {
            mxray_runtime::Error::Format(error @ mxray_format::Error::WithoutWeights) => Self::from(error)
                .advised(Some(format!("{} names a file that holds them", wording.name(Setting::Weights)))),
            mxray_runtime::Error::Format(error) => error.into(),
            error => {
                let advice = error.advice(wording);
                Self::caused(error.category(), error).advised(advice)
            }
        }
    }

    fn caused(category: Category, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        let error = Self::new(category, &cause);
        Self { cause: Some(Box::new(cause)), ..error }
    }

    fn advised(self, advice: Option<impl Display>) -> Self {
        match advice {
            Some(advice) => Self { reason: format!("{}; {advice}", self.reason), ..self },
            None => self,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Some(path) => write!(f, "{}: {}", path.display(), self.reason),
            None => f.write_str(&self.reason),
        }
    }
}

impl std::error::Error for Error {}

/// For writing results. A failure to read an input is [`Category::Invalid`] and names the file.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        mxray_format::Error::Output(error).into()
    }
}

impl From<mxray_format::Error> for Error {
    fn from(error: mxray_format::Error) -> Self {
        let advice =
            matches!(error, mxray_format::Error::ReplacesInput { .. }).then_some("name another output");
        Self { inaccessible: error.path().map(Path::to_owned), ..Self::caused(error.category(), error) }
            .advised(advice)
    }
}

impl From<mxray_compiler::Error> for Error {
    fn from(error: mxray_compiler::Error) -> Self {
        match error {
            mxray_compiler::Error::Format(error) => error.into(),
            error => Self::caused(error.category(), error),
        }
    }
}

impl From<mxray_runtime::Error> for Error {
    fn from(error: mxray_runtime::Error) -> Self {
        Self::of_run(error, Wording::default())
    }
}

impl From<mxray_inspector::Error> for Error {
    fn from(error: mxray_inspector::Error) -> Self {
        match error {
            mxray_inspector::Error::Format(error) => error.into(),
            mxray_inspector::Error::Run(error) => error.into(),
            mxray_inspector::Error::Write(error) => error.into(),
            error => Self::caused(error.category(), error),
        }
    }
}
