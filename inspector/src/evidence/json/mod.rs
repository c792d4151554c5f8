//! Profiles in JSON. They can be gigabytes on one line, so each record is taken as it comes.

mod chrome;
mod rocprofv3;
mod walk;

use super::records::Trace;
use super::refusal::refusal;
use crate::Result;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use std::fmt;
use walk::Each;

/// Whether a text starts as an object or a list of objects does. A log's `[ 12.5]` does not.
pub(super) fn is_json(text: &str) -> bool {
    let text = text.trim_start();
    let object = text.strip_prefix('[').map_or(text, str::trim_start);
    object.starts_with(['{', ']'])
}

pub(super) fn read(text: &str, trace: &mut Trace) -> Result<()> {
    let mut file = File::default();
    let outcome = serde_json::Deserializer::from_str(text).deserialize_any(&mut file);
    if let Err(error) = &outcome {
        let problem = if error.is_eof() { "it is cut short".into() } else { error.to_string() };
        trace.notes.push(format!("the rest of the JSON could not be read: {problem}"));
    }
    match file {
        File { tool: Some(tool), .. } => tool.finish(outcome.is_ok(), trace),
        File { events: Some(events), .. } => events.finish(outcome.is_ok(), trace),
        _ if outcome.is_err() => Ok(()),
        _ => refusal("this JSON is neither rocprofv3's nor a Chrome trace"),
    }
}

#[derive(Default)]
struct File {
    tool: Option<rocprofv3::Tool>,
    events: Option<chrome::Events>,
}

impl<'de> Visitor<'de> for &mut File {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a profile")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<(), A::Error> {
        let events = self.events.get_or_insert_default();
        Each::new(|event| events.add(event)).visit_seq(list)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match &*key {
                "rocprofiler-sdk-tool" => {
                    map.next_value_seed(self.tool.get_or_insert_default().processes())?
                }
                "traceEvents" => {
                    let events = self.events.get_or_insert_default();
                    map.next_value_seed(Each::new(|event| events.add(event)))?;
                }
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}
