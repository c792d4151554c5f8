//! What the interface is opened on.

use super::watch::Watched;
use crate::{Inspector, query::Profile};

/// What the interface shows.
pub struct Session {
    /// The program. Its [comparison](Inspector::with_comparison), if it has one, is shown as heat.
    pub inspector: Inspector,
    /// What to call it.
    pub title: String,
    /// The length of its file, if it has one.
    pub length: Option<u64>,
    /// What the user should know about it.
    pub notices: Vec<String>,
    /// Its times, shown as heat.
    pub profile: Option<Profile>,
    /// Another build to compare it with, and what to call that.
    pub other: Option<(String, Inspector)>,
    /// The files that those programs map.
    pub files: Vec<Watched>,
}
