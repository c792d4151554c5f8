//! Where a run stands: the active dispatch, what it stands for, and what is around it.

use super::{Debugger, State, findings::names, interrupt};
use crate::{
    Result,
    query::{NamedRow, SourceLocation, Symbol},
    report::moment,
    text::safe,
};
use mxray_format::{
    model::{Geometry, Instruction, InstructionId},
    text,
};

use std::io::Write;

/// How many dispatches `list` shows on either side.
const LISTED_AROUND: usize = 4;

impl Debugger {
    /// `@7 add_exp for /layer/{Add, Exp}`.
    pub(super) fn describe(&self, id: InstructionId) -> Result<String> {
        let row = self.inspector.row(id)?;
        let nodes = if row.symbols.is_empty() {
            String::new()
        } else {
            format!(" for {}", Symbol::summary(&row.symbols))
        };
        Ok(safe(&format!("{} {}{nodes}", row.label, row.title())).into_owned())
    }

    /// Says that the run has stopped before a dispatch.
    pub(super) fn announce(&mut self, dispatch: InstructionId, out: &mut dyn Write) -> Result<()> {
        let cause = match self.breakpoints.hit(dispatch) {
            Some(number) => format!("Breakpoint {number}"),
            // The terminal has echoed `^C` on this line.
            None if interrupt::is_interrupted() => "\nInterrupted".into(),
            None => "Stopped".into(),
        };
        Ok(writeln!(out, "{cause}{}: before {}", moment(&self.run), self.describe(dispatch)?)?)
    }

    /// Says why there is no active dispatch.
    pub(super) fn say_where(&self, out: &mut dyn Write) -> Result<()> {
        let situation = match self.state {
            State::NotStarted => "The program has not started; `run` or `step` starts it.",
            State::Finished => "The program has finished; `run` starts it again.",
            _ => "The first replay has ended; `continue` goes on.",
        };
        Ok(writeln!(out, "{situation}")?)
    }

    pub(super) fn active_id(&self) -> Option<InstructionId> {
        if let State::Before(dispatch) | State::After(dispatch) = self.state { Some(dispatch) } else { None }
    }

    /// The active dispatch or, having said why there is none, nothing.
    pub(super) fn active(&self, out: &mut dyn Write) -> Result<Option<NamedRow>> {
        match self.active_id() {
            Some(dispatch) => self.inspector.row(dispatch).map(Some),
            None => self.say_where(out).map(|()| None),
        }
    }

    pub(super) fn show_dispatch(&self, out: &mut dyn Write) -> Result<()> {
        let Some(row) = self.active(out)? else { return Ok(()) };
        let launch = self.inspector.geometry(&row.instruction).unwrap_or(Geometry::new(0, 0));
        let (replay, replays) = self.run.replay();
        let progress = if self.state == State::Before(row.id) { "about to run" } else { "has run" };
        writeln!(out, "dispatch   {}, {progress}", row.label)?;
        writeln!(out, "replay     {replay} of {replays}")?;
        for (id, iteration) in self.run.iterations() {
            writeln!(out, "iteration  {iteration} of {}", self.describe(id)?)?;
        }
        writeln!(out, "kernel     {}", safe(row.title()))?;
        let grid = self.inspector.varying_grid(&row.instruction).map(|grid| self.run.sizes().settle(&grid));
        writeln!(out, "grid       {}", grid.unwrap_or(launch.grid().into()))?;
        writeln!(out, "workgroup  {}", launch.workgroup())?;
        Ok(writeln!(out, "nodes      {}", safe(&names(&row.symbols)))?)
    }

    pub(super) fn show_sizes(&self, out: &mut dyn Write) -> Result<()> {
        let variables = &self.inspector.program().facts().variables;
        if variables.is_empty() {
            writeln!(out, "Every shape of this program is fixed.")?;
        }
        for variable in variables {
            let value = self
                .run
                .sizes()
                .get(&variable.name)
                .map_or("not known yet".into(), |value| value.end().to_string());
            writeln!(out, "{} = {value}  (of {})", safe(&variable.name), variable.spell_range())?;
        }
        Ok(())
    }

    pub(super) fn backtrace(&self, out: &mut dyn Write) -> Result<()> {
        let Some(dispatch) = self.active(out)? else { return Ok(()) };
        let mut frames = vec![format!("kernel {}", dispatch.title())];
        let iterations = self.run.iterations();
        let mut next = Some(dispatch.id);
        while let Some(id) = next {
            let row = self.inspector.row(id)?;
            let module = self.inspector.program().get(row.instruction.module)?;
            let iteration = iterations.iter().find(|entered| entered.0 == id);
            let iteration = iteration.map_or(String::new(), |(_, number)| format!(", iteration {number}"));
            frames.push(format!(
                "instruction {}, {} in {}{iteration}",
                row.label, row.instruction.op, module.name
            ));
            for symbol in &row.symbols {
                self.push_node_frames(symbol, &mut frames)?;
            }
            next = module.owner;
        }
        for (depth, frame) in frames.iter().enumerate() {
            writeln!(out, "#{depth:<3}{}", safe(frame))?;
        }
        Ok(())
    }

    /// A node, and then the line of Python that the exporter made it from.
    fn push_node_frames(&self, symbol: &Symbol, frames: &mut Vec<String>) -> Result<()> {
        let entity = self.inspector.program().get(symbol.entity)?;
        let SourceLocation { module, stack } = SourceLocation::of(&entity);
        let operator =
            if entity.op_type.is_empty() { String::new() } else { format!(" ({})", entity.op_type) };
        let module = module.map_or(String::new(), |path| format!(" in module {path}"));
        frames.push(format!("{} {}{operator}{module}", entity.kind.name(), symbol.name));
        frames.extend(stack.last().map(|frame| {
            let separator = if frame.code.is_empty() { "" } else { ": " };
            format!("  at {}:{} in {}{separator}{}", frame.file, frame.line, frame.function, frame.code)
        }));
        Ok(())
    }

    pub(super) fn list(&mut self, place: &str, out: &mut dyn Write) -> Result<()> {
        let program = self.inspector.program();
        let chosen =
            if place.is_empty() { self.active_id() } else { self.dispatches_at(place)?.first().copied() };
        let module = chosen.map(|id| program.get(id)).transpose()?.unwrap_or_default().module;
        let all = program.get(module)?.instructions;
        let middle = chosen.map_or(all.start, |id| id.0);
        let does_work = |id: &InstructionId| program.get(*id).is_ok_and(|found| !found.submodules.is_empty());
        let before: Vec<_> =
            (all.start..middle).rev().map(InstructionId).filter(does_work).take(LISTED_AROUND).collect();
        let after =
            (middle..all.end).map(InstructionId).filter(does_work).take(2 * LISTED_AROUND + 1 - before.len());
        for id in before.into_iter().rev().chain(after) {
            let marker = if Some(id) == self.active_id() { "=>" } else { "  " };
            writeln!(out, "{marker} {}", self.describe(id)?)?;
            if Some(id) == chosen {
                self.list_body(&program.get(id)?, out)?;
            }
        }
        Ok(())
    }

    fn list_body(&self, dispatch: &Instruction, out: &mut dyn Write) -> Result<()> {
        let printer = text::Printer::new(self.inspector.program(), text::Options::default());
        for line in self.inspector.body_of(dispatch)? {
            writeln!(out, "       {}", safe(&printer.instruction(line)?))?;
        }
        Ok(())
    }
}
