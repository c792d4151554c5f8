//! The details of a node, which are its story, and of a scope.

use super::{Details, Sources, Subject, cause, fact, label_cell, link_row};
use crate::{
    Result,
    query::{Account, Child, Holding, Step},
    text,
    tui::{
        row::{Row, cell, path},
        selection::Place,
        theme::Tone,
    },
};
use mxray_format::model::{EntityId, EntityKind, InstructionId};

impl Details {
    pub(super) fn add_node(&mut self, id: EntityId, subject: &Subject, sources: &Sources) -> Result<()> {
        let inspector = &sources.whole;
        let story = inspector.account(id)?;
        let entity = &story.node.entity;
        self.title.clone_from(&story.node.symbol);

        let kind = if entity.kind == EntityKind::Node { &entity.op_type } else { entity.kind.name() };
        let decided = story.decided_by.as_ref().map(|(pass, rule)| format!(", by {}", cause(pass, rule)));
        self.rows.push(
            Row::new([
                label_cell(entity.kind.name()),
                cell(format!("{kind}#{id}"), Tone::Strong),
                cell(format!("fate: {}{}", entity.fate.name(), decided.unwrap_or_default()), Tone::Plain),
            ])
            .named(&story.node.symbol),
        );
        let mut places = Vec::new();
        for (place, _) in &story.places {
            let mut row = link_row(inspector, place.id)?;
            let is_inferred = place.symbol(id).is_some_and(|symbol| symbol.inferred);
            row.cells.extend(is_inferred.then(|| cell("(inferred)", Tone::Warning)));
            places.push(row);
        }
        self.list("ends in", places);
        (self.lead, self.shows_constant) = (self.rows.len(), true);
        if let Some(profile) = &sources.session.profile
            && let Some(&time) = profile.nodes.get(id.index()).filter(|&&time| time > 0)
        {
            self.fact(
                "time",
                format!("{}, {} of the trace", text::duration(time), text::percent(time, profile.total.time)),
            );
        }

        let passes = &inspector.program().facts().passes;
        let shown_pass = subject.pass.and_then(|pass| passes.get(pass));
        self.list("history", story.steps.iter().map(|step| step_row(step, shown_pass == Some(&step.pass))));
        self.list("reads", story.inputs.iter().map(input_row));
        self.list("makes", story.outputs.iter().map(output_row));
        self.attributes(&entity.attributes);
        self.add_source(&story);
        Ok(())
    }

    fn add_source(&mut self, story: &Account) {
        let plain = |line: String| Row::new([cell(line, Tone::Plain)]);
        self.list(
            "inside",
            story.callers.iter().map(|(caller, graph)| plain(format!("{graph} of {caller}"))),
        );
        self.rows.extend(story.source.module.iter().map(|module| fact("module", module)));
        let frames = story.source.stack.iter().rev().map(|frame| {
            let place = format!("{}:{}", frame.file, frame.line);
            Row::new([
                path(&place, Tone::Plain),
                cell(&frame.function, Tone::Faint),
                cell(&frame.code, Tone::Plain),
            ])
            .named(place)
        });
        self.list("python", frames);
        if story.source.stack.is_empty() {
            self.list("doc", story.node.entity.doc.lines().map(|line| plain(line.to_owned())));
        }
    }

    pub(super) fn add_scope(&mut self, scope: usize, sources: &Sources) {
        let Some((tree, sums)) = &sources.scopes else { return };
        self.title = tree.path(scope);
        let nodes = tree.sums(&vec![1; tree.scope_of.len()])[scope];
        self.fact("scope", text::counted(nodes as usize, "node"));
        let Some(&kernels) = sums.kernels.get(scope) else { return };
        self.fact("kernels", format!("{kernels} of {}", sums.kernels[0]));
        let measures = [
            ("bytes", Some(&sums.bytes), text::bytes as fn(u64) -> String),
            ("time", sums.time.as_ref(), text::duration),
        ];
        for (label, measure, spell) in measures {
            let Some(measure) = measure else { continue };
            let (own, all) = (measure.of(Child::Scope(scope)), measure.of(Child::Scope(0)));
            self.fact(label, format!("{}, {} of all nodes'", spell(own), text::percent(own, all)));
        }
    }
}

fn step_row(step: &Step, is_shown: bool) -> Row {
    let list = |instructions: &[(InstructionId, String)]| {
        instructions.iter().map(|(_, operator)| operator.as_str()).collect::<Vec<_>>().join(" ")
    };
    let change = match (list(&step.took), list(&step.made)) {
        (took, made) if took.is_empty() => made,
        (took, made) if made.is_empty() => format!("{took} → nothing"),
        (took, made) => format!("{took} → {made}"),
    };
    let tone = if is_shown { Tone::Accent } else { Tone::Plain };
    Row::new([cell(cause(&step.pass, &step.rule), tone), cell(change, Tone::Faint)])
}

fn tensor_row(row: &Holding) -> Row {
    let shape = row.tensor.shape.as_ref().map(ToString::to_string).unwrap_or_default();
    Row::new([path(&row.tensor.name, Tone::Plain), cell(shape, Tone::Faint)]).named(&row.tensor.name)
}

fn input_row(row: &Holding) -> Row {
    tensor_row(row).at(row.tensor.producer.map(Place::Node))
}

fn output_row(row: &Holding) -> Row {
    let mut link = tensor_row(row).at(row.holder.map(Place::Instruction));
    link.cells.extend(row.fused_into.iter().map(|_| cell("never stored", Tone::Faint)));
    link
}
