//! What the search for one log's suspects keeps from one process to the next.

use super::Diagnosis;
use crate::Inspector;
use crate::query::{locator::Locator, profile::join::Join};
use indexmap::IndexSet;
use mxray_format::model::InstructionId;
use std::collections::HashMap;

pub(super) struct Inquiry<'a> {
    pub inspector: &'a Inspector,
    pub join: Join,
    /// For sequences of launches alone, so that its doubts are about them.
    pub launch_join: Option<Join>,
    pub locators: HashMap<InstructionId, Locator>,
    pub diagnosis: Diagnosis,
    /// Why some evidence leads to no instruction.
    pub dead_ends: IndexSet<String>,
    pub has_seen_crash: bool,
}

impl<'a> Inquiry<'a> {
    pub fn new(inspector: &'a Inspector, join: Join) -> Self {
        let (locators, diagnosis, dead_ends) = Default::default();
        Self { inspector, join, launch_join: None, locators, diagnosis, dead_ends, has_seen_crash: false }
    }

    pub fn note(&mut self, note: String) {
        self.diagnosis.notes.insert(note);
    }
}
