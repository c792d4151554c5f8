//! A node's way from the model through each rewrite to kernels and machine code.

use super::{
    Story, Teller,
    entry::{Entry, Voice},
    mention::{self, rewrite},
    topic::Topic,
};
use crate::{
    Error, Inspector, Result,
    document::Link,
    query::{Account, Holding, NamedRow, SourceLocation},
    text::{self, some_of},
};
use mxray_format::model::{Class, Dialect, EntityId, EntityKind, Fate, InstructionId};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

/// What the story of each of an instruction's many nodes would repeat is cut to so many items.
const MOST_REPEATED: usize = 32;

impl Teller<'_> {
    pub fn node(&self, account: &Account) -> Result<Story> {
        let (inspector, id, entity) = (self.inspector, account.node.id, &account.node.entity);
        let kind = match (entity.kind, &*entity.domain, &*entity.op_type) {
            (EntityKind::Node, _, "") => "a symbol of the file".into(),
            (EntityKind::Node, "", op_type) => format!("{op_type}, node {id}"),
            (EntityKind::Node, domain, op_type) => format!("{domain}.{op_type}, node {id}"),
            (kind, ..) => kind.name().into(),
        };

        let mut story = Story { kind: Some(kind), ..Story::titled(account.node.symbol.clone()) };
        story.tell(
            Topic::Fate,
            Some(fate(inspector, account)?).filter(|fate| !fate.is_empty()).map(Entry::plain),
        );
        let callers = account.callers.iter().map(|(caller, graph)| format!("{graph} of {caller}"));
        story.tell(Topic::Callers, callers.map(Entry::plain));
        story.tell(Topic::Attributes, mention::attributes(&entity.attributes));
        story.tell(
            Topic::Reads,
            account.inputs.iter().map(|input| tensor(input).to(input.tensor.producer.map(Link::Node))),
        );
        let outputs = account.outputs.iter().map(|output| whereabouts(inspector, output));
        story.tell(Topic::Makes, outputs.collect::<Result<Vec<_>>>()?);
        story.tell(
            Topic::Doc,
            entity.doc.lines().filter(|_| account.source.stack.is_empty()).map(Entry::plain),
        );
        if inspector.program().rewrite_count() == 0 && inspector.program().facts().dialect == Dialect::Mxray {
            story.tell(
                Topic::NoHistory,
                [Entry::plain("this file records none; compile the model again to have it")],
            );
        }
        story.tell(Topic::Time, self.time_of_node(id));
        story.tell(Topic::History, history(account, self.pass));
        if self.is_browsed {
            let destinations = account.places.iter().map(|(row, _)| destination(inspector, id, row));
            story.tell(Topic::Destinations, destinations.collect::<Result<Vec<_>>>()?);
        }
        let places =
            account.places.iter().map(|(row, lines)| place(inspector, id, row, lines, &mut story.damage));
        let places = Vec::from_iter(places);
        story.tell(Topic::Places, places);
        self.tell_users(account, &mut story)?;
        story.tell(Topic::Source, source(&account.source));
        Ok(story)
    }

    fn time_of_node(&self, id: EntityId) -> Option<Entry> {
        let (time, all) = (*self.profile?.nodes.get(id.index())?, self.profile?.total.time);
        (time > 0).then(|| {
            Entry::plain(format!("{}, {} of the trace", text::duration(time), text::percent(time, all)))
        })
    }

    fn tell_users(&self, account: &Account, story: &mut Story) -> Result<()> {
        let mut rows = account.places.iter().map(|(row, _)| row);
        let crowded = rows.find(|row| row.class == Class::Constant && row.symbols.len() > MOST_REPEATED);
        let shown =
            account.users.get(..MOST_REPEATED).filter(|_| crowded.is_some()).unwrap_or(&account.users);
        story.tell(Topic::Users, self.instructions(shown)?);
        if let (more @ 1.., Some(row), Some(users)) =
            (account.users.len() - shown.len(), crowded, story.passages.last_mut())
        {
            users.omission = Some(format!("and {more} more, which the trace of {} lists", row.label));
        }
        Ok(())
    }
}

fn fate(inspector: &Inspector, story: &Account) -> Result<String> {
    let entity = &story.node.entity;
    let meaning = match entity.fate {
        Fate::Unknown | Fate::Kernel if entity.kind != EntityKind::Node => return Ok(String::new()),
        Fate::Folded if entity.kind != EntityKind::Node => "a constant holds it",
        Fate::Kernel => "it does work at run time",
        Fate::View => "it became indexing",
        Fate::Folded if let Some(extents) = entity.extents() => {
            &format!("it only decides a shape, and is {extents}")
        }
        Fate::Folded => "it was evaluated while compiling",
        Fate::Merged => "it is a duplicate of another node",
        Fate::Removed => "it does nothing, or nothing uses it",
        Fate::Opaque => entity.obstacle().unwrap_or("it is not supported"),
        Fate::Unknown if entity.is_outside() => {
            "the program is a part of the model, and this node is not in it"
        }
        Fate::Unknown => "the file does not say",
    };
    let how = match &story.decided_by {
        _ if inspector.is_inferred(&story.node)? => " (inferred)".into(),
        Some((pass, rule)) => format!(" (decided by {})", rewrite(pass, rule)),
        None => String::new(),
    };
    Ok(format!("{}: {meaning}{how}", entity.fate_name()))
}

fn tensor(Holding { tensor, .. }: &Holding) -> Entry {
    let shape = tensor.shape.as_ref().map(ToString::to_string).unwrap_or_default();
    Entry::new(&tensor.name, Voice::Name).and_any(shape, Voice::Faint).named(&tensor.name)
}

/// A tensor, and where it went.
fn whereabouts(inspector: &Inspector, holding: &Holding) -> Result<Entry> {
    let row = |id: Option<InstructionId>| id.map(|id| inspector.shared_row(id)).transpose();
    let place = match (row(holding.holder)?, row(holding.fused_into)?) {
        (Some(line), Some(dispatch)) => {
            format!("never stored: it is {} inside {}", line.label, dispatch.label)
        }
        (Some(holder), None) => format!("held by {}", holder.heading()),
        (None, _) => String::new(),
    };
    Ok(tensor(holding).and_any(place, Voice::Faint).to(holding.holder.map(Link::Instruction)))
}

/// An entry for each run of rewrites by one rule, with what they took and made on balance.
fn history(story: &Account, shown_pass: Option<&str>) -> Vec<Entry> {
    // The lines of a body are listed with their dispatch; here it is enough to say where they went.
    let mut names = HashMap::new();
    for (row, lines) in story.places.iter().filter(|(row, _)| row.kernel.is_some()) {
        let place = row.heading();
        let is_named = row.names(story.node.id);
        for line in lines {
            names.insert(line.id, (!is_named).then(|| format!("{} inside {place}", line.title())));
        }
        names.insert(row.id, Some(place));
    }
    let only_in = |own: &[&(InstructionId, String)], other: &[&(InstructionId, String)]| {
        let other: HashSet<_> = other.iter().map(|(id, _)| id).collect();
        let own = own.iter().filter(|(id, _)| !other.contains(id));
        some_of(own.filter_map(|(id, op)| names.get(id).map_or(Some(op), Option::as_ref)), 12)
    };

    let mut entries = Vec::new();
    for run in story.steps.chunk_by(|a, b| (&a.pass, &a.rule) == (&b.pass, &b.rule)) {
        let took: Vec<_> = run.iter().flat_map(|step| &step.took).collect();
        let made: Vec<_> = run.iter().flat_map(|step| &step.made).collect();
        let change = match (only_in(&took, &made), only_in(&made, &took)) {
            (took, made) if took.is_empty() && made.is_empty() => continue,
            (took, made) if took.is_empty() => format!("+ {made}"),
            (took, made) if made.is_empty() => format!("- {took}"),
            (took, made) => format!("{took} → {made}"),
        };
        let voice = if shown_pass == Some(&run[0].pass) { Voice::Accent } else { Voice::Plain };
        entries.push(Entry::new(rewrite(&run[0].pass, &run[0].rule), voice).and(change, Voice::Faint));
    }
    entries
}

fn destination(inspector: &Inspector, node: EntityId, row: &NamedRow) -> Result<Entry> {
    let is_inferred = row.symbol(node).is_some_and(|symbol| symbol.inferred);
    Ok(mention::instruction(inspector, row.id)?
        .and_any(if is_inferred { "(inferred)" } else { "" }, Voice::Warning))
}

/// An instruction that stands for a node, with the lines and the machine code that do.
fn place(
    inspector: &Inspector,
    node: EntityId,
    row: &NamedRow,
    lines: &[Arc<NamedRow>],
    damage: &mut Option<Error>,
) -> Entry {
    let code = match inspector.ranges_of_lines(row, lines.iter().map(|line| line.id)) {
        Ok(None) => None,
        Ok(Some(ranges)) if ranges.is_empty() => {
            let works = lines.iter().any(|line| line.class == Class::Kernel);
            let reason = if works { ": LLVM merged it into others" } else { "" };
            Some(Entry::plain(format!("no machine instruction of its own{reason}")))
        }
        Ok(Some(ranges)) => {
            let bytes = ranges.iter().map(|range| range.end - range.start).sum();
            let spans = ranges.iter().map(|range| format!("{:#x}..{:#x}", range.start, range.end));
            Some(Entry::plain(format!("{} at {}", text::bytes(bytes), some_of(spans, 6))))
        }
        Err(error) => {
            let entry = Entry::new(&error, Voice::Bad);
            *damage = damage.take().or(Some(error).filter(|error| !matches!(error, Error::Code(_))));
            Some(entry)
        }
    };
    let companions = Some(row.companions(node)).filter(|names| !names.is_empty()).map(Entry::plain);
    let facts = vec![
        ("with".into(), Vec::from_iter(companions)),
        ("body".into(), lines.iter().map(|line| standing(line, node)).collect()),
        (inspector.target().into(), Vec::from_iter(code)),
    ];
    Entry { facts, ..standing(row, node) }
}

/// An instruction, and how it stands for a node.
fn standing(row: &NamedRow, node: EntityId) -> Entry {
    let entry =
        Entry::new(row.heading(), Voice::Plain).and_any(mention::shapes(row, MOST_REPEATED), Voice::Faint);
    let entry = entry.to(Link::Instruction(row.id)).named(&row.label);
    match row.symbol(node) {
        Some(symbol) => entry.and_any(mention::role(symbol), mention::role_voice(symbol)),
        None => entry,
    }
}

/// The module, and then the calls from the outermost in.
fn source(source: &SourceLocation) -> impl Iterator<Item = Entry> {
    let module = source.module.iter().map(|module| Entry::plain(format!("module {module}")).named(module));
    module.chain(source.stack.iter().map(|frame| {
        let place = format!("{}:{}", frame.file, frame.line);
        Entry::new(format!("{place} in {}", frame.function), Voice::Name)
            .and_any(&frame.code, Voice::Faint)
            .named(place)
    }))
}
