//! A trace's timeline as Chrome's trace events, which Perfetto opens.

use crate::{
    Inspector, Result,
    evidence::Stream,
    query::{ScopeTree, Span, Trace},
    report::json,
};
use mxray_format::model::InstructionId;
use serde_json::{Value, json};
use std::collections::{HashMap, hash_map::Entry};
use std::io::Write;

/// Each stream has two tracks: its kernels, and above those the scopes and the nodes that they work for.
pub fn chrome(out: &mut dyn Write, inspector: &Inspector, trace: &Trace) -> Result<()> {
    let (tree, mut known) = (inspector.scope_tree()?, HashMap::new());
    out.write_all(br#"{"displayTimeUnit":"ns","traceEvents":["#)?;
    let mut writer = Writer { out, separator: "\n", stream: None, track: 0, open: Vec::new(), clock: 0 };
    inspector.timeline(trace, |span| {
        let description = match span.instruction.map(|id| (id, known.entry(id))) {
            None => None,
            Some((_, Entry::Occupied(known))) => Some(&*known.into_mut()),
            Some((id, Entry::Vacant(place))) => Some(&*place.insert(Description::of(inspector, &tree, id)?)),
        };
        writer.add(&span, description)
    })?;
    writer.close(0)?;
    Ok(writer.out.write_all(b"\n]}\n")?)
}

/// What the timeline says of an instruction.
struct Description {
    /// The scopes of the node that has most of its time, then that node, each as JSON.
    frames: Vec<String>,
    arguments: String,
}

impl Description {
    fn of(inspector: &Inspector, tree: &ScopeTree, id: InstructionId) -> Result<Self> {
        let main = inspector.time_by_node(id, 1 << 40)?.into_iter().rev().max_by_key(|share| share.1);
        let mut frames = Vec::new();
        if let Some((node, _)) = main {
            frames.extend(tree.names(tree.scope_of[node.index()]).into_iter().map(quoted));
            frames.push(quoted(&inspector.node_title(node)?));
        }
        Ok(Self { frames, arguments: json::instruction(&inspector.row(id)?, Value::Null).to_string() })
    }
}

fn quoted(name: &str) -> String {
    Value::from(name).to_string()
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    separator: &'static str,
    stream: Option<(usize, Stream)>,
    /// That of the stream's kernels. Its scopes have the one before.
    track: usize,
    /// The scopes that have begun, each with its start.
    open: Vec<(String, u64)>,
    /// Where the stream's last placed launch ended.
    clock: u64,
}

impl Writer<'_> {
    fn add(&mut self, span: &Span, description: Option<&Description>) -> Result<()> {
        if self.stream != Some((span.process, span.stream)) {
            self.begin_stream(span)?;
        }
        let arguments = description.map_or("{}", |known| &known.arguments);
        self.slice("kernel", &quoted(span.name), span.start, span.time, arguments)?;
        let Some(Description { frames, .. }) = description else { return Ok(()) };
        let shared = self
            .open
            .iter()
            .zip(frames)
            .take_while(|(open, frame)| !span.starts_run && open.0 == **frame)
            .count();
        self.close(shared)?;
        // Scopes must nest, even where kernels overlap.
        let start = span.start.max(self.clock);
        self.open.extend(frames[shared..].iter().map(|frame| (frame.clone(), start)));
        self.clock = start.max(span.start.saturating_add(span.time));
        Ok(())
    }

    fn begin_stream(&mut self, &Span { process, stream, .. }: &Span) -> Result<()> {
        self.close(0)?;
        (self.stream, self.track, self.clock) = (Some((process, stream)), self.track + 2, 0);
        let name = format!("GPU {}, stream {}, thread {}", stream.gpu, stream.queue, stream.thread);
        for (track, what) in [(self.track - 1, "nodes"), (self.track, "kernels")] {
            let arguments = json!({ "name": format!("{name}: {what}") });
            let event = json!({ "ph": "M", "name": "thread_name", "pid": process + 1, "tid": track, "args": arguments });
            self.event(format_args!("{event}"))?;
        }
        Ok(())
    }

    /// Ends all but the `kept` outermost scopes.
    fn close(&mut self, kept: usize) -> Result<()> {
        let ended = self.open.split_off(kept);
        ended
            .into_iter()
            .try_for_each(|(name, start)| self.slice("scope", &name, start, self.clock - start, "{}"))
    }

    fn slice(&mut self, category: &str, name: &str, start: u64, time: u64, arguments: &str) -> Result<()> {
        let (process, track) =
            (self.stream.map_or(0, |stream| stream.0) + 1, self.track - usize::from(category == "scope"));
        let [start, time] = [start, time].map(|time| format!("{}.{:03}", time / 1000, time % 1000));
        self.event(format_args!(
            r#"{{"ph":"X","cat":"{category}","name":{name},"pid":{process},"tid":{track},"ts":{start},"dur":{time},"args":{arguments}}}"#
        ))
    }

    fn event(&mut self, event: std::fmt::Arguments) -> Result<()> {
        Ok(write!(self.out, "{}{event}", std::mem::replace(&mut self.separator, ",\n"))?)
    }
}
