//! The tables of time.

use crate::{
    Inspector, Result,
    document::{Document, Link, Table, story::mention},
    query::{Analysis, Layers, Symbol, Timing, Unplaced},
    report::ranking::{largest, remainder, scope_rows},
    text::{self, duration, percent},
};
use mxray_format::model::{EntityId, InstructionId};

/// A library's kernel can have a name of thousands of characters.
const NAME_WIDTH: usize = 96;

pub(super) struct Times<'a> {
    pub inspector: &'a Inspector,
    pub analysis: &'a Analysis,
    pub top: usize,
}

impl Times<'_> {
    fn share(&self, time: u64) -> [String; 2] {
        // Counters may come without times.
        match self.analysis.times.total.time {
            0 => Default::default(),
            total => [duration(time), percent(time, total)],
        }
    }

    fn timed(&self, timing: Timing) -> impl Iterator<Item = String> + use<> {
        let mean = if timing.time == 0 { String::new() } else { duration(timing.mean()) };
        self.share(timing.time).into_iter().chain([timing.calls.to_string(), mean])
    }

    pub fn summary(&self, document: &mut Document) {
        let Analysis { times, sources, tuning, providers, .. } = self.analysis;
        let sum = |list: &[Unplaced]| Timing::sum(list.iter().map(|unplaced| unplaced.timing));
        let (placed, unmatched) = (Timing::sum(times.instructions.values().copied()), sum(&times.unmatched));
        let others = Timing {
            time: unmatched.time.saturating_sub(tuning.time),
            calls: unmatched.calls.saturating_sub(tuning.calls),
        };
        let on_nodes = providers.iter().filter(|time| time.node.is_some() && placed.calls == 0);
        let mut parts = Table::new(&[">", ">", ""]);
        for (timing, what) in [
            (placed, format!("placed on {}", text::counted(times.instructions.len(), "instruction"))),
            (Timing::sum(on_nodes.map(|time| time.timing)), "placed on nodes".into()),
            (sum(&times.ambiguous), "ambiguous".into()),
            (*tuning, "tuning, before the first run".into()),
            (others, "not in this program".into()),
        ] {
            if timing.calls > 0 {
                parts.row(self.share(timing.time).into_iter().chain([what]));
            }
        }
        let time =
            if times.total.time > 0 { format!("{} in ", duration(times.total.time)) } else { String::new() };
        let calls = text::counted(times.total.calls as usize, "call");
        document.section(format_args!("{time}{calls} ({})", sources.join(", ")), parts);
    }

    pub fn by_shape(&self, document: &mut Document) {
        let shapes = &self.analysis.shapes;
        let mut table = Table::new(&[">time", ">share", ">runs", ">each", "sizes"]);
        for shape in shapes.iter().take(self.top) {
            table.row(self.timed(shape.timing).chain([shape.spell()]));
            table.about(None, shape.timing.time);
        }
        let times: Vec<_> = shapes.iter().map(|shape| shape.timing.time).collect();
        self.rest(&mut table, &times, &Vec::from_iter(0..self.top.min(times.len())), 2);
        document.section("By shape, as the grids tell", table);
    }

    pub fn by_part(&self, document: &mut Document) -> Result<()> {
        let (tree, nodes) = (self.inspector.scope_tree()?, &self.analysis.times.nodes);
        let (mut scopes, sums) = (Table::new(&[">time", ">share", "scope"]), tree.sums(nodes));
        scope_rows(&mut scopes, &tree, &sums, self.top, |scope| self.share(sums[scope]).into());
        document.section("By scope", scopes);

        if let Some(Layers { tree, counts }) = Layers::of(&tree) {
            let (mut layers, sums) = (Table::new(&[">time", ">share", ">layers", "scope"]), tree.sums(nodes));
            let cells = |scope: usize| {
                self.share(sums[scope]).into_iter().chain([counts[scope].to_string()]).collect()
            };
            scope_rows(&mut layers, &tree, &sums, self.top, cells);
            document.section("Across repeated layers", layers.without_links());
        }
        document.section(if nodes.is_empty() { "By kernel" } else { "By operator" }, self.operators()?);
        document.section("By instruction", self.instructions()?);
        document.section("By node (within a fused kernel, an estimate)", self.nodes()?);
        Ok(())
    }

    fn operators(&self) -> Result<Table> {
        let operators = self.inspector.time_by_operator(&self.analysis.times)?;
        let times: Vec<_> = operators.iter().map(|operator| operator.time).collect();
        let (mut table, shown) =
            (Table::new(&[">time", ">share", ">count", "~name"]), largest(&times, self.top));
        for operator in shown.iter().map(|&at| &operators[at]) {
            table.row(
                self.share(operator.time)
                    .into_iter()
                    .chain([operator.count.to_string(), operator.name.clone()]),
            );
            table.about(None, operator.time);
        }
        self.rest(&mut table, &times, &shown, 1);
        Ok(table)
    }

    fn instructions(&self) -> Result<Table> {
        let timings = &self.analysis.times.instructions;
        let (ids, times): (Vec<InstructionId>, Vec<u64>) =
            timings.iter().map(|(id, timing)| (id, timing.time)).unzip();
        let mut table = Table::new(&[">time", ">share", ">calls", ">each", "~instruction", "~nodes"]);
        let shown = largest(&times, self.top);
        for id in shown.iter().map(|&at| ids[at]) {
            let row = self.inspector.row(id)?;
            table.row(self.timed(timings[&id]).chain([row.heading(), Symbol::summary(&row.symbols)]));
            table.about(Link::Instruction(id), timings[&id].time);
        }
        self.rest(&mut table, &times, &shown, 2);
        Ok(table)
    }

    fn nodes(&self) -> Result<Table> {
        let times = &self.analysis.times.nodes;
        let (mut table, shown) = (Table::new(&[">time", ">share", "node"]), largest(times, self.top));
        for &node in &shown {
            table.row(
                self.share(times[node]).into_iter().chain([self.inspector.node_title(EntityId::at(node))?]),
            );
            table.about(Link::Node(EntityId::at(node)), times[node]);
        }
        self.rest(&mut table, times, &shown, 0);
        Ok(table)
    }

    /// A row for what a table leaves out, with so many `blanks` before its words.
    fn rest(&self, table: &mut Table, times: &[u64], shown: &[usize], blanks: usize) {
        if let Some((count, time)) = remainder(times, shown) {
            table.row(
                self.share(time)
                    .into_iter()
                    .chain(vec![String::new(); blanks])
                    .chain([format!("({count} more)")]),
            );
        }
    }

    pub fn unplaced(&self, document: &mut Document) -> Result<()> {
        let times = &self.analysis.times;
        for (title, list) in [
            ("Ambiguous, and so given to no node", &times.ambiguous),
            ("Not in this program", &times.unmatched),
        ] {
            let mut table = Table::new(&[">time", ">share", ">calls", ">each", "~kernel", "may be"]);
            for unplaced in list.iter().take(self.top) {
                let candidates = mention::labels(self.inspector, &unplaced.candidates, 8)?;
                table.row(
                    self.timed(unplaced.timing)
                        .chain([text::shorten(&unplaced.name, NAME_WIDTH).into(), candidates]),
                );
                table
                    .about(unplaced.candidates.first().copied().map(Link::Instruction), unplaced.timing.time);
            }
            document.section(title, table);
        }
        Ok(())
    }
}
