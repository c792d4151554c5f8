//! A program as it is shown for one target, and what the questions about it come to.

use crate::{
    context::Context,
    error::{Error, Result},
    open::Opened,
};
use mxray_format::{
    Category, Content, Program, Setting, WriteOptions,
    model::{EntityId, InstructionId},
};
use mxray_inspector::{
    Inspector,
    query::{Address, Analysis, Change, Diagnosis, Log, Size, Slowdown, Trace},
    text::bytes,
};
use std::{
    collections::BTreeSet,
    io::{BufWriter, Write},
    path::PathBuf,
};

/// An opened file, to ask questions of. Each answer is for a function of [`report`](crate::report) to print.
#[derive(Clone)]
pub struct View {
    context: Context,
    opened: Opened,
    inspector: Inspector,
    /// Those that the user chose. Without any, evidence says which it is of.
    targets: Vec<String>,
}

/// The part of a program that concerns some nodes and instructions. Without any, it is all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Each is a name, an `OpType#id`, a tensor's name or a glob.
    pub nodes: Vec<String>,
    /// Each is an index or a label.
    pub instructions: Vec<String>,
}

impl Selection {
    /// Whether it names nothing.
    pub fn is_all(&self) -> bool {
        self.nodes.is_empty() && self.instructions.is_empty()
    }
}

impl Context {
    /// Shows a file for the first of `targets`, or else for its own first GPU.
    pub fn view(&self, opened: Opened, targets: &[String]) -> Result<View> {
        let mut inspector = opened.inspector();
        if let Some(target) = targets.first() {
            inspector = inspector
                .with_target(target)
                .map_err(|error| Error::from(error).about(&opened.file().path))?;
        }
        Ok(View { context: self.clone(), opened, inspector, targets: targets.into() })
    }
}

impl View {
    /// The file and its program.
    pub fn opened(&self) -> &Opened {
        &self.opened
    }

    /// What answers all other questions.
    pub fn inspector(&self) -> &Inspector {
        &self.inspector
    }

    /// The same with the program as it stood after a pass.
    pub fn after_pass(&self, pass: &str) -> Result<Self> {
        Ok(Self { inspector: self.inspector.after_pass_named(pass)?, ..self.clone() })
    }

    /// The file's length, unless it is compiled on the spot or keeps its weights in another file.
    pub fn length(&self) -> Option<u64> {
        let content = self.opened.content();
        (content.holds_program() && content != Content::MigraphxDump).then_some(self.opened.file().bytes)
    }

    /// The entities that are named themselves.
    pub fn named_nodes(&self, selection: &Selection) -> Result<BTreeSet<EntityId>> {
        let found = selection.nodes.iter().map(|query| self.inspector.find_nodes(query));
        Ok(found.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
    }

    /// The nodes that are named, and those of the instructions that are.
    pub fn nodes(&self, selection: &Selection) -> Result<Vec<EntityId>> {
        let (inspector, mut ids) = (&self.inspector, self.named_nodes(selection)?);
        self.note_no_nodes();
        for query in &selection.instructions {
            let row = inspector.row(inspector.find_instruction(query)?)?;
            ids.extend(row.symbols.iter().map(|symbol| symbol.entity));
        }
        Ok(inspector.node_ids().filter(|id| selection.is_all() || ids.contains(id)).collect())
    }

    /// The instructions of the nodes that are named, and those that are named themselves with their bodies.
    pub fn instructions(&self, selection: &Selection) -> Result<Vec<InstructionId>> {
        let (inspector, mut ids) = (&self.inspector, BTreeSet::new());
        if selection.is_all() {
            return Ok(inspector.instruction_ids().collect());
        }
        for node in self.named_nodes(selection)? {
            ids.extend(inspector.node(node)?.instructions);
        }
        for query in &selection.instructions {
            let id = inspector.find_instruction(query)?;
            ids.insert(id);
            ids.extend(inspector.body_of(&inspector.program().get(id)?)?);
        }
        Ok(ids.into_iter().collect())
    }

    /// The dispatches that hold those.
    pub fn dispatches(&self, selection: &Selection) -> Result<Vec<InstructionId>> {
        let outermost = self.instructions(selection)?.into_iter().map(|id| self.inspector.outermost(id));
        let (mut dispatches, mut no_code) = (Vec::new(), BTreeSet::new());
        for id in outermost.collect::<Result<BTreeSet<_>, _>>()? {
            let Some(launch) = self.inspector.program().get(id)?.launch else { continue };
            no_code.extend(self.inspector.explain_no_code(launch.kernel())?);
            dispatches.push(id);
        }
        no_code.into_iter().for_each(|reason| self.context.notice(format_args!("no machine code: {reason}")));
        if dispatches.is_empty() && !selection.is_all() {
            let story = self.context.wording.name(Setting::Story);
            let reason = format!("no dispatch works for that; {story} tells what became of it");
            return Err(Error::new(Category::NoMatch, reason));
        } else if dispatches.is_empty() {
            self.context.notice("the program holds no machine code");
        }
        Ok(dispatches)
    }

    /// What is at an absolute address, in a code object that was loaded at `base`. `kernel` is a symbol or a dispatch.
    pub fn loaded_at(&self, address: u64, base: u64, kernel: Option<&str>) -> Result<Vec<Address>> {
        let found = self.inspector.find_loaded(address, base, kernel)?;
        let count: usize = found.iter().map(|address| address.dispatches.len()).sum();
        if count > 1 && kernel.is_none() {
            let setting = self.context.wording.name(Setting::Kernel);
            self.context.notice(format_args!(
                "{count} dispatches have code at that address; {setting} chooses among them"
            ));
        }
        Ok(found)
    }

    /// The instructions that a log points at, with the inspector of the target that it is from.
    pub fn diagnose(&self, log: &Log) -> Result<(Inspector, Diagnosis)> {
        let inspector = if self.targets.is_empty() {
            self.inspector.with_target_of(log)?
        } else {
            self.inspector.clone()
        };
        let diagnosis = self.context.during("placing the log", |_| inspector.diagnose(log))?;
        diagnosis.notes().for_each(|note| self.context.notice(note));
        self.note_no_nodes();
        Ok((inspector, diagnosis))
    }

    /// Where the file's bytes go, with the inspector of that file. For a model it is the one that would be written.
    pub fn size(&self) -> Result<(Inspector, Size)> {
        let (content, program) = (self.opened.content(), self.inspector.program());
        if content.is_printed() {
            self.context
                .notice("a print holds no weights and no code, so all its bytes count as the program");
        }
        if let Some(lack) = program.facts().without_weights {
            self.context
                .notice(format_args!("its weights are absent, and would take {} more", bytes(lack.bytes)));
        }
        let inspector = match content.holds_program() {
            true => self.inspector.clone(),
            false => Inspector::new(as_file(program)?).with_wording(self.context.wording),
        };
        let size = inspector.size(self.length())?;
        Ok((inspector, size))
    }

    /// What is different in another build.
    pub fn diff(&self, other: &Self) -> Result<Vec<Change>> {
        let [a, b] = [&self.inspector, &other.inspector];
        if (a.program().node_count() == 0) != (b.program().node_count() == 0) {
            self.context.notice("only one file has symbols, so kernels are matched by name, shape and order");
        }
        Ok(self.context.during("comparing", |_| a.diff(b, &self.targets))?)
    }

    /// The trace in these files or, without any, the times that the program's own file brings.
    pub fn trace(&self, paths: &[PathBuf]) -> Result<Option<Trace>> {
        match paths {
            [] => self.opened.own_times(),
            _ => Ok(Some(self.context.during("reading the trace", |_| Trace::read(paths))?)),
        }
    }

    /// Joins a trace to the program, with the inspector of the target that it is from. `gpu` names the one whose peaks count.
    pub fn analyse(&self, trace: &Trace, gpu: Option<&str>) -> Result<(Inspector, Analysis)> {
        let inspector = self.inspector.clone();
        let inspector =
            if self.targets.is_empty() { inspector.with_target_of_trace(trace)? } else { inspector };
        let mut analysis = self.context.during("placing the trace", |_| inspector.analyse(trace))?;
        gpu.into_iter().try_for_each(|name| analysis.assume_gpu(name))?;
        analysis.times().notes.iter().for_each(|note| self.context.notice(note));
        Ok((inspector, analysis))
    }

    /// Each node's time in a trace of this build, and in one of another.
    pub fn slowdowns(&self, trace: &Trace, other: &Self, theirs: &Trace) -> Result<Vec<Slowdown>> {
        let (before, after) = (self.analyse(trace, None)?.1, other.analyse(theirs, None)?.1);
        Ok(self.inspector.slowdowns(&before, &other.inspector, &after)?)
    }

    /// Says why the program names no nodes, if it does not.
    pub fn note_no_nodes(&self) {
        self.inspector.explain_no_nodes().into_iter().for_each(|reason| self.context.notice(reason));
    }
}

/// The program in a temporary file, since its weights need not fit in memory.
fn as_file(program: &Program) -> Result<Program> {
    let mut out = BufWriter::new(tempfile::NamedTempFile::new()?);
    program.to_builder()?.write(&mut out, &WriteOptions::default())?;
    out.flush()?;
    Ok(Program::open(out.get_ref())?)
}
