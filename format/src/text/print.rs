//! The printer of the text form.

use super::origins::{OriginPrinter, usual_role};
use super::{attribute::Entry, counts::Bounded, elements, label::Label, parse::KEYWORDS};
use crate::model::{
    BlobId, Builder, Dialect, Dim, Element, Geometry, Instruction, InstructionId, Launch, ModuleId, Output,
    Role, Sizing, TensorType, Value, Variable,
};
use crate::words::{Quoted, Word};
use crate::{Error, Program, Result};
use std::collections::HashSet;
use std::io::Write;

/// Constants of up to this many elements are always written out.
const SMALL: u64 = Builder::SMALL_CONSTANT;

/// How to print.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether values get plain numbers in place of their names.
    pub numbered: bool,
    /// Whether to leave the origins out.
    pub without_origins: bool,
    /// The `.mxray` or `.mxr` file that the program was read from, for large constants to point into.
    pub file: Option<String>,
    /// Whether a large constant that no file holds is written out. Otherwise it is `elided`.
    pub complete: bool,
}

/// Each printed instruction with its line, counted from 1, in the order of the text.
pub type Lines = Vec<(InstructionId, u32)>;

/// Prints a program or any part of it. Making one costs nothing.
#[derive(Clone, Debug)]
pub struct Printer {
    program: Program,
    options: Options,
}

impl Printer {
    /// A printer of this program.
    pub fn new(program: &Program, options: Options) -> Self {
        Self { program: program.clone(), options }
    }

    /// Streams the whole program, each submodule under the instruction that runs it.
    pub fn print(&self, out: &mut dyn Write) -> Result<Lines> {
        let mut page = Page::new(self, out)?;
        if self.program.facts().dialect != Dialect::Mxray {
            page.line(0, format_args!("dialect {}", self.program.facts().dialect.name()))?;
        }
        if let Some(role) = page.roles {
            page.line(0, format_args!("roles {}", role.name()))?;
        }
        for Variable { name, least, greatest } in &self.program.facts().variables {
            page.line(0, format_args!("variable {} min={least} max={greatest}", Dim::variable(name)))?;
        }
        for id in (0..self.program.module_count()).map(ModuleId) {
            if !page.printed.contains(&id) && self.program.get(id)?.owner.is_none() {
                page.module(id, 0)?;
            }
        }
        match page.weights.take() {
            Some((file, build)) if build.is_empty() => {
                page.line(0, format_args!("weights {}", Quoted(&file)))?
            }
            Some((file, build)) => {
                page.line(0, format_args!("weights {} build={}", Quoted(&file), Word(&build, true)))?
            }
            None => {}
        }
        Ok(page.lines)
    }

    /// Streams one module with its submodules.
    pub fn print_module(&self, id: ModuleId, out: &mut dyn Write) -> Result<Lines> {
        let mut page = Page::new(self, out)?;
        page.module(id, 0)?;
        Ok(page.lines)
    }

    /// The whole program.
    pub fn to_text(&self) -> Result<String> {
        capture(|out| self.print(out).map(drop))
    }

    /// An instruction's line, final or retired, without its submodules.
    pub fn instruction(&self, id: InstructionId) -> Result<String> {
        capture(|out| Page::new(self, out)?.instruction(id, &self.program.get(id)?))
    }

    /// A value's label, such as `%hidden_states` or `@13`, which no other value of its module has.
    pub fn label(&self, value: Value) -> Result<String> {
        Ok(Label::of(&self.program, value, self.options.numbered)?.to_string())
    }
}

fn capture(print: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<String> {
    let mut text = Vec::new();
    print(&mut text)?;
    Ok(String::from_utf8(text).expect("only text was written"))
}

/// One text in the making.
struct Page<'a> {
    program: &'a Program,
    options: &'a Options,
    out: &'a mut dyn Write,
    line: u32,
    lines: Lines,
    printed: HashSet<ModuleId>,
    origins: OriginPrinter,
    /// The role of every origin that does not say otherwise, in a program that knows no roles.
    roles: Option<Role>,
    /// The name and build id of the file that constants have pointed into.
    weights: Option<(String, String)>,
}

impl<'a> Page<'a> {
    fn new(Printer { program, options }: &'a Printer, out: &'a mut dyn Write) -> Result<Self> {
        let origins = &program.tables().origins;
        let knows_no_roles = origins.count() > 0 && origins.get(0)?.role == Role::Unknown as u16;
        let roles = (knows_no_roles && !options.without_origins).then_some(Role::Unknown);
        let (lines, printed, origins) = Default::default();
        Ok(Self { program, options, out, line: 0, lines, printed, origins, roles, weights: None })
    }

    fn line(&mut self, indent: usize, text: impl std::fmt::Display) -> Result<()> {
        self.line += 1;
        Ok(writeln!(self.out, "{:indent$}{text}", "")?)
    }

    fn module(&mut self, id: ModuleId, indent: usize) -> Result<()> {
        let module = self.program.get(id)?;
        let heading = format!("{} {}", module.kind.name(), Word(&module.name, true));
        if !self.printed.insert(id) {
            return self.line(indent, heading);
        }
        self.line(indent, format_args!("{heading} {{"))?;
        for at in module.instructions.map(InstructionId) {
            let instruction = self.program.get(at)?;
            if instruction.module != id {
                return Err(Error::Invalid(format!("module {id} overlaps another")));
            }
            write!(self.out, "{:indent$}  ", "")?;
            self.instruction(at, &instruction)?;
            self.line(0, "")?;
            self.lines.push((at, self.line));
            instruction.submodules.iter().try_for_each(|&inner| self.module(inner, indent + 4))?;
        }
        self.line(indent, "}")
    }

    fn instruction(&mut self, id: InstructionId, instruction: &Instruction) -> Result<()> {
        let Instruction { op, results, .. } = instruction;
        self.results(id, results.len() as u32)?;
        write!(self.out, "{}", Word(op, !results.is_empty() || !KEYWORDS.contains(&op.as_str())))?;
        self.list(" ", &instruction.inputs, |page, &input| Ok(write!(page.out, "{}", page.label(input)?)?))?;
        for entry in &instruction.attributes {
            write!(self.out, " {}", Entry(entry))?;
        }
        if let Some(blob) = instruction.data {
            self.data(blob, &results[0].shape)?;
        }
        if instruction.data.is_some()
            || results.iter().any(|result| result.shape != TensorType::default() || result.scratch.is_some())
        {
            self.list(" : ", results, Self::place)?;
        }
        if let Some(launch) = &instruction.launch {
            self.launch(launch)?;
        }
        if self.options.without_origins {
            return Ok(());
        }
        let usual = usual_role(self.roles, op);
        self.list("  from ", &instruction.origins, |page, origin| {
            page.origins.print(page.program, origin, usual, page.out)
        })
    }

    fn results(&mut self, instruction: InstructionId, count: u32) -> Result<()> {
        let labels =
            (0..count).map(|result| self.label(Value { instruction, result })).collect::<Result<Vec<_>>>()?;
        if count > 1 && labels.iter().all(|label| label.member.is_some() && label.stem == labels[0].stem) {
            write!(self.out, "{}:{count}", labels[0].stem)?;
        } else {
            self.list("", &labels, |page, label| Ok(write!(page.out, "{label}")?))?;
        }
        Ok(self.out.write_all(if count == 0 { b"" } else { b" = " })?)
    }

    fn launch(&mut self, Launch { kernel, geometry, sizings, scalars }: &Launch) -> Result<()> {
        let (symbol, sizes) = (self.program.get(*kernel)?.symbol, self.program.sizes());
        let size = |grid: &Dim, geometry: &Geometry| {
            format!("grid={} workgroup={}", Bounded(grid.clone(), geometry.grid, sizes), geometry.workgroup)
        };
        // A free grid for all targets stands in the place of its greatest value.
        let (grid, others) = match &sizings[..] {
            [all, others @ ..]
                if all.target.is_empty() && all.grid.fixed().is_none() && all.geometry == *geometry =>
            {
                (all.grid.clone(), others)
            }
            others => (geometry.grid.into(), others),
        };
        write!(self.out, "  launch {} {}", Word(&symbol, true), size(&grid, geometry))?;
        for Sizing { target, grid, geometry } in others {
            let target = if target.is_empty() { "*".into() } else { Word(target, true).to_string() };
            write!(self.out, " on {target} {}", size(grid, geometry))?;
        }
        if !scalars.is_empty() {
            let scalars: Vec<_> = scalars.iter().map(Dim::to_string).collect();
            write!(self.out, " scalars=[{}]", scalars.join(","))?;
        }
        Ok(())
    }

    fn place(&mut self, result: &Output) -> Result<()> {
        let shape = &result.shape;
        match &shape.spelling {
            Some(spelling) => write!(self.out, "{}", Quoted(spelling))?,
            None => {
                let lengths = shape
                    .dims()
                    .zip(&shape.extents)
                    .map(|(dim, &greatest)| Bounded(dim, greatest, self.program.sizes()));
                write!(self.out, "{}", shape.text_with(lengths))?
            }
        }
        Ok(result.scratch.map_or(Ok(()), |offset| write!(self.out, " at {offset}"))?)
    }

    fn data(&mut self, id: BlobId, shape: &TensorType) -> Result<()> {
        let blob = self.program.blob(id)?;
        let is_plain =
            shape.spelling.is_none() && shape.element != Element::OTHER && blob.size() == shape.bytes();
        let home = match (&self.options.file, blob.reference()) {
            (Some(file), _) => Some((file, &self.program.facts().build_id, id)),
            (None, reference) => reference.map(|to| (&to.file.name, &to.file.build_id, to.id)),
        };
        let is_wanted = shape.span() <= SMALL || home.is_none() && self.options.complete;
        if is_plain && is_wanted && !blob.is_elided() && blob.absence().is_none() {
            let (open, close) = if shape.span() == 1 { ("", "") } else { ("[", "]") };
            write!(self.out, " {open}")?;
            let data = blob.bytes()?;
            self.list(
                "",
                elements::split(shape.element, &data).take(shape.span() as usize),
                |page, bits| Ok(write!(page.out, "{}", elements::print(shape.element, bits))?),
            )?;
            write!(self.out, "{close}")?;
        } else if let Some((file, build, id)) = home {
            self.weights.get_or_insert_with(|| (file.clone(), build.clone()));
            write!(self.out, " weights#{id}")?;
        } else {
            write!(self.out, " elided")?;
        }
        Ok(())
    }

    fn label(&self, value: Value) -> Result<Label> {
        Label::of(self.program, value, self.options.numbered)
    }

    /// Prints `opening` and the items with commas, or nothing if there are none.
    fn list<T>(
        &mut self,
        opening: &str,
        items: impl IntoIterator<Item = T>,
        print: impl Fn(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        for (at, item) in items.into_iter().enumerate() {
            self.out.write_all(if at == 0 { opening } else { ", " }.as_bytes())?;
            print(self, item)?;
        }
        Ok(())
    }
}
