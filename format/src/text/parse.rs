//! The parser of the text form. `docs/text-form.md` has the grammar.

use super::origins::{OriginParser, usual_role};
use super::weights::WeightsFile;
use super::{attribute, counts, cursor::Cursor, elements, label::Key};
use crate::model::{
    Blob, BlobId, Builder, Dialect, Element, Geometry, Instruction, InstructionId, Kernel, KernelId, Launch,
    Module, ModuleId, ModuleKind, Output, Role, Sizes, Sizing, TensorType, Value, Variable, op,
};
use crate::{Bytes, Result, limits};
use std::collections::HashMap;
use std::{path::Path, sync::Arc};

/// The words that start a line which is not an instruction.
pub const KEYWORDS: [&str; 6] = ["module", "body", "dialect", "roles", "variable", "weights"];

/// The program that a text describes, with an entity for each name among its origins.
///
/// A result written without a shape gets `TensorType::default()`. The file that holds the large
/// constants is looked for from `folder`, and not opened before one of them is read.
pub fn read(text: &str, folder: &Path) -> Result<Builder> {
    let unified = text.contains('\r').then(|| text.replace("\r\n", "\n").replace('\r', "\n"));
    let cursor = &mut Cursor::new(unified.as_deref().unwrap_or(text));
    let mut parser = Parser { group_budget: 16 * text.len() as u64 + (1 << 20), ..Parser::default() };
    if cursor.eat_word("dialect") {
        parser.builder.facts.dialect = cursor.word("`mxray` or `migraphx`", Dialect::from_name)?;
        cursor.end_line()?;
    }
    if cursor.eat_word("roles") {
        parser.roles = Some(cursor.word("a role", Role::from_name)?);
        cursor.end_line()?;
    }
    while cursor.eat_word("variable") {
        parser.builder.facts.variables.push(variable(cursor)?);
    }
    parser.sizes = Sizes::new(&parser.builder.facts.variables);
    if ModuleKind::from_name(cursor.peek_word()).is_none() {
        parser.contents(cursor, Module { name: "main".into(), ..Module::default() }, 0)?;
    }
    while ModuleKind::from_name(cursor.peek_word()).is_some() {
        parser.module(cursor, None, 0)?;
    }
    parser.weights(cursor, folder)?;
    if cursor.at_end() { Ok(parser.finish()) } else { cursor.expected("a module or the end of the text") }
}

type Scope = HashMap<Key, Value>;

/// Until [`finish`](Self::finish), instructions have their ids in the order of the text.
#[derive(Default)]
struct Parser<'a> {
    builder: Builder,
    roles: Option<Role>,
    sizes: Sizes,
    origins: OriginParser,
    modules: HashMap<String, ModuleId>,
    kernels: HashMap<String, KernelId>,
    /// The values of all modules, in a dialect whose modules see each other's.
    everywhere: Scope,
    /// Each `weights#N`: where it stands, its blob in the builder, and N.
    references: Vec<(Cursor<'a>, BlobId, BlobId)>,
    /// The bytes that groups may still expand to, so that `%a:4000000000` is refused.
    group_budget: u64,
}

/// A constant's data, before its shape is known.
enum Data<'a> {
    Elements(Vec<Cursor<'a>>),
    Splat(Cursor<'a>),
    Reference(BlobId),
    Elided,
}

impl<'a> Parser<'a> {
    fn module(
        &mut self,
        cursor: &mut Cursor<'a>,
        owner: Option<InstructionId>,
        depth: u32,
    ) -> Result<ModuleId> {
        let start = *cursor;
        let kind = cursor.word("`module`", ModuleKind::from_name)?;
        let name = if cursor.at("{") { String::new() } else { cursor.name("the module's name")? };
        if depth > limits::NESTING {
            return start.fail(format!("modules nest more than {} levels deep", limits::NESTING));
        } else if let Some(&earlier) = self.modules.get(&name).filter(|_| cursor.at_line_end()) {
            return cursor.end_line().map(|()| earlier);
        }
        cursor.expect("{")?;
        cursor.end_line()?;
        let id =
            self.contents(cursor, Module { name: name.clone(), kind, owner, instructions: 0..0 }, depth)?;
        cursor.expect("}")?;
        cursor.end_line()?;
        self.modules.insert(name, id);
        Ok(id)
    }

    fn contents(&mut self, cursor: &mut Cursor<'a>, module: Module, depth: u32) -> Result<ModuleId> {
        let module_id = ModuleId::at(self.builder.modules.len());
        self.builder.modules.push(module);
        let mut scope = Scope::new();
        while !cursor.at_end() && !cursor.at("}") && !KEYWORDS.contains(&cursor.peek_word()) {
            let id = InstructionId::at(self.builder.instructions.len());
            let instruction = self.instruction(cursor, id, &mut scope)?;
            self.builder.instructions.push(Instruction { module: module_id, ..instruction });
            while ModuleKind::from_name(cursor.peek_word()).is_some() {
                let inner = self.module(cursor, Some(id), depth + 1)?;
                self.builder.instructions[id.index()].submodules.push(inner);
            }
        }
        Ok(module_id)
    }

    fn instruction(
        &mut self,
        cursor: &mut Cursor<'a>,
        id: InstructionId,
        scope: &mut Scope,
    ) -> Result<Instruction> {
        let (start, dialect) = (*cursor, self.builder.facts.dialect);
        let keys = self.results(cursor)?;
        let mut instruction = Instruction { op: cursor.name("an operator")?, ..Instruction::default() };
        if Key::starts(cursor, dialect) {
            instruction.inputs = cursor.commas(|cursor| self.operand(cursor, scope))?;
        }
        while cursor.at("\"") || !cursor.peek_word().is_empty() && cursor.after_word().at("=") {
            instruction.attributes.push(attribute::parse_entry(cursor, 0)?);
        }
        let (data_start, data) = (*cursor, data(cursor)?);
        let places_start = *cursor;
        instruction.results = if cursor.eat(":") {
            cursor.commas(|cursor| place(cursor, &self.sizes))?
        } else {
            vec![Output::default(); keys.len()]
        };
        if instruction.results.len() != keys.len() {
            return places_start.fail(format!(
                "{} results need as many shapes, not {}",
                keys.len(),
                instruction.results.len()
            ));
        }
        if let Some(data) = data {
            let ([result], true) = (instruction.results.as_mut_slice(), places_start.at(":")) else {
                return data_start.fail("data needs one result with a shape, such as `: f32[2]`");
            };
            instruction.data = Some(self.blob(data, data_start, &mut result.shape)?);
        }
        if cursor.eat_word("launch") {
            instruction.launch = Some(self.launch(cursor)?);
        }
        if cursor.eat_word("from") {
            let usual = usual_role(self.roles, &instruction.op);
            instruction.origins = cursor.commas(|cursor| self.origins.parse(cursor, usual))?;
        }
        cursor.end_line()?;

        for ((key, output), result) in keys.into_iter().zip(&mut instruction.results).zip(0..) {
            let value = Value { instruction: id, result };
            output.name = key.name().to_owned();
            if scope.insert(key.clone(), value).is_some() {
                return start.fail(format!("{key} is already defined; add `~2` to use its name again"));
            } else if dialect == Dialect::Migraphx {
                self.everywhere.entry(key).or_insert(value);
            }
        }
        Ok(instruction)
    }

    /// What stands before the `=`, if there is one.
    fn results(&mut self, cursor: &mut Cursor<'a>) -> Result<Vec<Key>> {
        let dialect = self.builder.facts.dialect;
        // One of MIGraphX's labels looks like its operator `@return` until the next mark.
        let is_defined = ["=", ",", ":", "~", "#"].into_iter().any(|mark| cursor.after_word().at(mark));
        if !(cursor.at("%") || Key::starts(cursor, dialect) && is_defined) {
            return Ok(Vec::new());
        }
        let groups = cursor.commas(|cursor| {
            let key = Key::parse(cursor, dialect)?;
            if !cursor.eat(":") {
                return Ok(vec![key]);
            }
            let (start, count) = (*cursor, cursor.number::<u32>()?);
            let cost = u64::from(count) * (key.size() as u64 + 8);
            let Some(left) = self.group_budget.checked_sub(cost).filter(|_| count > 0) else {
                return start.fail(format!("a group cannot have {count} results"));
            };
            self.group_budget = left;
            Ok((0..count).map(|member| key.member(member)).collect())
        })?;
        cursor.expect("=").map(|()| groups.concat())
    }

    fn operand(&self, cursor: &mut Cursor, scope: &Scope) -> Result<Value> {
        let (start, key) = (*cursor, Key::parse(cursor, self.builder.facts.dialect)?);
        match scope.get(&key).or_else(|| self.everywhere.get(&key)) {
            Some(&value) => Ok(value),
            None if scope.contains_key(&key.member(0)) => {
                start.fail(format!("{key} is a group; add `#0` for its first result"))
            }
            None => start.fail(format!("{key} is not defined earlier in this module")),
        }
    }

    fn blob(&mut self, data: Data<'a>, start: Cursor<'a>, shape: &mut TensorType) -> Result<BlobId> {
        let id = BlobId::at(self.builder.blobs.len());
        let blob = match data {
            Data::Elements(elements) => literal(&elements, start, shape)?,
            Data::Splat(element) => {
                if shape.strides.is_empty() && shape.elements() > 1 {
                    shape.strides = vec![0; shape.extents.len()];
                }
                literal(&[element][..usize::from(shape.elements() > 0)], start, shape)?
            }
            Data::Reference(target) => {
                self.references.push((start, id, target));
                Blob::elided(shape.bytes())
            }
            Data::Elided => Blob::elided(shape.bytes()),
        };
        self.builder.blobs.push(blob);
        Ok(id)
    }

    fn launch(&mut self, cursor: &mut Cursor) -> Result<Launch> {
        let kernel = *self.kernels.entry(cursor.name("a kernel's symbol")?).or_insert_with_key(|symbol| {
            self.builder.kernels.push(Kernel { symbol: symbol.clone(), ..Kernel::default() });
            KernelId::at(self.builder.kernels.len() - 1)
        });
        let sizing = |cursor: &mut Cursor, target| -> Result<_> {
            let (grid, greatest) = cursor.setting("grid", |cursor| counts::bounded(cursor, &self.sizes))?;
            let geometry = Geometry::new(greatest, cursor.setting("workgroup", Cursor::number)?);
            Ok(Sizing { target, grid, geometry })
        };
        let first = sizing(cursor, String::new())?;
        let mut launch = Launch::new(kernel, first.geometry);
        launch.sizings.extend(first.grid.fixed().is_none().then_some(first));
        while cursor.eat_word("on") {
            let target = if cursor.eat("*") { String::new() } else { cursor.name("a target or `*`")? };
            launch.sizings.push(sizing(cursor, target)?);
        }
        if cursor.peek_word() == "scalars" {
            launch.scalars = cursor.setting("scalars", |cursor| cursor.list(["[", "]"], counts::count))?;
        }
        Ok(launch)
    }

    /// The last line, which says what the references point into.
    fn weights(&mut self, cursor: &mut Cursor, folder: &Path) -> Result<()> {
        if !cursor.eat_word("weights") {
            return match self.references.first() {
                Some((start, ..)) if cursor.at_end() => {
                    start.fail("this needs a last line `weights \"FILE\"`")
                }
                _ => Ok(()),
            };
        }
        let name = cursor.name("a file's name")?;
        let build =
            cursor.eat_word("build").then(|| cursor.expect("=").and_then(|()| cursor.name("a build id")));
        let file = Arc::new(WeightsFile::new(name, build.transpose()?.unwrap_or_default(), folder));
        for &(_, blob, id) in &self.references {
            let blob = &mut self.builder.blobs[blob.index()];
            *blob = file.blob(id, blob.size());
        }
        cursor.end_line()
    }

    /// Puts the instructions module by module, and fills in what follows from them.
    fn finish(self) -> Builder {
        let Self { mut builder, origins, .. } = self;
        origins.finish(&mut builder);
        let Builder { facts, modules, instructions, .. } = &mut builder;
        let mut sizes = vec![0; modules.len()];
        instructions.iter().for_each(|instruction| sizes[instruction.module.index()] += 1);
        let mut start = 0;
        for (module, size) in modules.iter_mut().zip(sizes) {
            module.instructions = start..start;
            start += size;
        }
        let take_place = |instruction: &Instruction| {
            let end = &mut modules[instruction.module.index()].instructions.end;
            InstructionId(std::mem::replace(end, *end + 1))
        };
        let new_ids: Vec<_> = instructions.iter().map(take_place).collect();
        let operands = instructions.iter_mut().flat_map(|instruction| &mut instruction.inputs);
        let owners = modules.iter_mut().filter_map(|module| module.owner.as_mut());
        operands.map(|input| &mut input.instruction).chain(owners).for_each(|id| *id = new_ids[id.index()]);
        instructions.sort_by_key(|instruction| instruction.module);

        let signature = |result: &Output| (result.name.clone(), result.shape.clone());
        for instruction in instructions.iter().take_while(|instruction| instruction.module == ModuleId(0)) {
            let result =
                |value: &Value| &instructions[value.instruction.index()].results[value.result as usize];
            match instruction.op.as_str() {
                op::PARAMETER => facts.inputs.extend(instruction.results.iter().map(signature)),
                op::RETURN => facts.outputs = instruction.inputs.iter().map(result).map(signature).collect(),
                _ => {}
            }
        }
        let results = instructions.iter().flat_map(|instruction| &instruction.results);
        let ends = results.filter_map(|result| Some(result.scratch?.saturating_add(result.shape.bytes())));
        facts.scratch_bytes = ends.max().unwrap_or(0);
        builder
    }
}

/// The rest of a line that declares a variable.
fn variable(cursor: &mut Cursor) -> Result<Variable> {
    let (start, name) = (*cursor, counts::name(cursor)?);
    let (least, greatest) = (cursor.setting("min", Cursor::number)?, cursor.setting("max", Cursor::number)?);
    if least > greatest {
        return start.fail("its `min` is above its `max`");
    }
    cursor.end_line().map(|()| Variable { name, least, greatest })
}

/// A result's shape and scratch offset.
fn place(cursor: &mut Cursor, sizes: &Sizes) -> Result<Output> {
    let start = *cursor;
    let mut shape = TensorType::default();
    if cursor.at("\"") {
        shape.spelling = Some(cursor.name("a shape")?);
    } else {
        let element = cursor.word("a shape such as `f32[2,3]`", Element::from_name)?;
        shape =
            TensorType::with_dims(element, cursor.list(["[", "]"], |cursor| counts::bounded(cursor, sizes))?);
    }
    if cursor.at("{") {
        shape.strides = cursor.list(["{", "}"], Cursor::number)?;
        if shape.strides.len() != shape.extents.len() {
            return start.fail("a shape needs one stride for each axis");
        }
    }
    let scratch = cursor.eat_word("at").then(|| cursor.number()).transpose()?;
    Ok(Output { shape, scratch, ..Output::default() })
}

fn data<'a>(cursor: &mut Cursor<'a>) -> Result<Option<Data<'a>>> {
    let element = |cursor: &mut Cursor<'a>| {
        let start = *cursor;
        cursor.word("a number", |_| Some(start))
    };
    let is_number = |word| {
        [Element::F64, Element::U64, Element::BOOL]
            .into_iter()
            .any(|element| elements::parse(element, word).is_some())
    };
    Ok(if cursor.at("[") {
        Some(Data::Elements(cursor.list(["[", "]"], element)?))
    } else if cursor.eat_word("elided") {
        Some(Data::Elided)
    } else if cursor.eat("weights#") {
        Some(Data::Reference(BlobId(cursor.number()?)))
    } else {
        is_number(cursor.peek_word()).then(|| element(cursor).map(Data::Splat)).transpose()?
    })
}

fn literal(elements: &[Cursor], start: Cursor, shape: &TensorType) -> Result<Blob> {
    if elements.len() as u64 != shape.span() {
        return start.fail(format!("{shape} takes {} elements, not {}", shape.span(), elements.len()));
    }
    let (element, mut bytes) = (shape.element, Vec::new());
    let what = format!("a value of type {element}");
    for (at, mut written) in elements.iter().copied().enumerate() {
        elements::append(
            element,
            at,
            written.word(&what, |word| elements::parse(element, word))?,
            &mut bytes,
        );
    }
    Ok(Blob::new(Bytes::from(bytes)))
}
