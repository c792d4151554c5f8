//! The details of an instruction, a machine instruction and a constant.

use super::{Details, Sources, cause, entity_row, fact, label_cell, link_row};
use crate::{
    Inspector, Result,
    query::{NamedRow, Symbol},
    text,
    tui::{
        choices::module_row,
        row::{Row, cell, path},
        selection::Place,
        theme::Tone,
    },
};
use mxray_format::model::{Class, InstructionId, Role};

impl Details {
    pub(super) fn add_instruction(
        &mut self,
        id: InstructionId,
        inspector: &Inspector,
        sources: &Sources,
    ) -> Result<()> {
        let row = inspector.row(id)?;
        self.title = format!("{} {}", row.label, row.title());

        let results = row.instruction.results.iter().map(|result| {
            let name = if result.name == row.label { "" } else { &result.name };
            Row::new([cell(result.shape.to_string(), Tone::Strong), path(name, Tone::Plain)]).named(name)
        });
        self.list("result", results);
        (self.lead, self.shows_constant) = (self.rows.len(), row.class == Class::Constant);
        self.add_launch(&row, sources)?;
        self.add_symbols(&row.symbols, sources)?;
        if row.instruction.launch.is_none() {
            self.attributes(&row.instruction.attributes);
        } else {
            self.add_arguments(&row, inspector)?;
        }
        for range in inspector.scratch_of(&row)? {
            self.fact(
                "scratch",
                format!("{:#x}..{:#x}, {}", range.start, range.end, text::bytes(range.end - range.start)),
            );
        }
        let modules = row.instruction.submodules.iter().map(|&module| module_row(inspector, module));
        self.list("runs", modules.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        for (label, ids) in [("inputs", inspector.inputs(id)?), ("users", inspector.users(id)?)] {
            self.list(label, ids.into_iter().map(|id| link_row(inspector, id)).collect::<Result<Vec<_>>>()?);
        }
        if row.instruction.launch.is_some() {
            self.attributes(&row.instruction.attributes);
        }
        let maker = inspector.pass_and_rule(row.instruction.life.made_by)?;
        self.rows.extend(maker.map(|(pass, rule)| fact("made by", cause(&pass, &rule))));
        Ok(())
    }

    pub(super) fn add_machine(
        &mut self,
        dispatch: InstructionId,
        offset: u64,
        sources: &Sources,
    ) -> Result<()> {
        let inspector = &sources.inspector;
        let row = inspector.row(dispatch)?;
        self.title = format!("{}+{offset:#x} in {}", row.title(), row.label);
        let Some(assembly) = inspector.assembly_of(&row)? else { return Ok(()) };
        match assembly.position_of(offset).map(|position| &assembly.rows[position]) {
            None => self.fact("machine", "padding after the kernel's end"),
            Some(machine) => {
                let purpose = assembly.purpose(machine);
                self.fact("machine", &machine.text);
                if purpose.symbols.is_empty() && !row.symbols.is_empty() {
                    self.fact("node", "none: this is the kernel's own set-up, indexing or control");
                }
                self.add_symbols(&purpose.symbols, sources)?;
                let lines = purpose.lines.iter().map(|&line| link_row(inspector, line));
                self.list("body line", lines.collect::<Result<Vec<_>>>()?);
                self.rows
                    .extend(machine.line.iter().map(|(file, line)| fact("source", format!("{file}:{line}"))));
                self.fact(
                    "bytes",
                    machine.bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" "),
                );
            }
        }
        self.add_launch(&row, sources)?;
        self.add_arguments(&row, inspector)
    }

    fn add_launch(&mut self, row: &NamedRow, sources: &Sources) -> Result<()> {
        let inspector = &sources.inspector;
        if let Some(profile) = &sources.session.profile
            && sources.stage.is_none()
            && let Some(timing) = profile.instructions.get(&row.id)
        {
            let (time, share) = (text::duration(timing.time), text::percent(timing.time, profile.total.time));
            let calls = text::counted(timing.calls as usize, "call");
            self.fact(
                "time",
                format!("{time}, {share} of the trace; {calls} of {}", text::duration(timing.mean())),
            );
        }
        let Some(launch) = &row.instruction.launch else { return Ok(()) };
        let workgroups = text::counted(
            launch
                .on(inspector.target())
                .grid()
                .div_ceil(launch.on(inspector.target()).workgroup().max(1).into()) as usize,
            "workgroup",
        );
        let sharing = match inspector.dispatches(launch.kernel())?.len() {
            0 | 1 => String::new(),
            count => format!("; 1 of {count} dispatches"),
        };
        self.fact(
            "launch",
            format!(
                "grid {}, {workgroups} of {}{sharing}",
                launch.on(inspector.target()).grid(),
                launch.on(inspector.target()).workgroup()
            ),
        );
        match inspector.kernel_code(launch.kernel()) {
            Ok(code) => code.iter().for_each(|code| self.phrases("kernel", &code.summary())),
            // A damaged code object costs only its own facts.
            Err(error) => self.list("kernel", [Row::new([cell(error.to_string(), Tone::Bad)])]),
        }
        Ok(())
    }

    fn add_symbols(&mut self, symbols: &[Symbol], sources: &Sources) -> Result<()> {
        let link = |symbol: &Symbol| {
            let mut row = entity_row(&sources.inspector, symbol.entity, &sources.legend)?;
            if matches!(symbol.role, Role::Inserted | Role::Merged) {
                row.cells.push(cell(format!("({})", symbol.role.name()), Tone::Faint));
            }
            row.cells.extend(symbol.inferred.then(|| cell("(inferred)", Tone::Warning)));
            Ok(row)
        };
        let label = if symbols.len() == 1 { "node" } else { "nodes" };
        self.list(label, symbols.iter().map(link).collect::<Result<Vec<_>>>()?);
        Ok(())
    }

    fn add_arguments(&mut self, row: &NamedRow, inspector: &Inspector) -> Result<()> {
        let rows = inspector.arguments_of(row)?.into_iter().map(|argument| {
            let offset = argument.kernarg_offset.map(|offset| format!("+{offset:#04x}"));
            let mut cells: Vec<_> =
                offset.map(|offset| cell(offset, Tone::Faint).left(5)).into_iter().collect();
            cells.extend([
                cell(if argument.is_result { "out" } else { "in" }, Tone::Faint).left(3),
                path(&argument.name, Tone::Plain),
                cell(argument.shape.to_string(), Tone::Faint),
            ]);
            Row::new(cells).at(Place::Instruction(argument.source.instruction)).named(argument.name)
        });
        self.list("arguments", rows);
        Ok(())
    }
}

/// A constant's range and histogram; no rows for any other instruction. Reads all its data.
pub fn statistics(inspector: &Inspector, id: InstructionId) -> Result<Vec<Row>> {
    let Some(blob) = inspector.record(id)?.data else { return Ok(Vec::new()) };
    let size = text::bytes(inspector.program().blob(blob)?.size());
    let found = match inspector.statistics(id) {
        Ok(Some(found)) => found,
        Ok(None) => return Ok(vec![fact("size", size)]),
        Err(error) => return Ok(vec![Row::new([label_cell("values"), cell(error.to_string(), Tone::Bad)])]),
    };
    let tone = if found.nans > 0 || found.infinities > 0 { Tone::Bad } else { Tone::Plain };
    let mut rows = vec![Row::new([label_cell("values"), cell(found.to_string(), tone)])];
    if let Some((least, greatest)) = found.range.filter(|(least, greatest)| least < greatest) {
        rows.push(Row::new([
            label_cell("histogram"),
            cell(text::number(least), Tone::Faint),
            cell(text::sparkline(&found.histogram), Tone::Accent),
            cell(text::number(greatest), Tone::Faint),
        ]));
    }
    let elements = text::counted(found.count as usize, "element");
    rows.push(fact(
        "size",
        format!("{size} for {elements}, {} of them zero", text::percent(found.zeros, found.count)),
    ));
    Ok(rows)
}
