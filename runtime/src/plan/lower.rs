//! Makes a plan from a program, checking each instruction on the way.

use super::{Constant, Count, Dispatch, Memory, Place, Plan, Step, Stored, Work, buffers, check_type};
use crate::{Error, Result};
use mxray_format::{Program, model::*};
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt::Display,
};

/// Suits every element type, and the widest loads of every device.
const ALIGNMENT: u64 = 256;

/// Far above any real model, and far below what the stack holds.
const MAX_NESTING: usize = 128;

/// Plans a run on a target. Each feed is the position of an output and of the input that it becomes. With
/// `keep_values` no two values share memory, whatever the program's own scratch offsets say.
pub(crate) fn lower(
    program: &Program,
    target: &str,
    feeds: &[(usize, usize)],
    keep_values: bool,
) -> Result<Plan> {
    let facts = program.facts();
    let mut lowering = Lowering {
        program,
        target,
        keep_values,
        plan: Plan { arena_bytes: if keep_values { 0 } else { facts.scratch_bytes }, ..Plan::default() },
        constants: HashMap::new(),
        kernels: HashMap::new(),
        lowered: HashSet::new(),
        depth: 0,
        known: facts
            .inputs
            .iter()
            .flat_map(|input| input.1.dims())
            .filter_map(|dim| dim.name().map(String::from))
            .collect(),
        buffers: Vec::new(),
    };
    let inputs =
        facts.inputs.iter().map(|(_, shape)| lowering.own_memory(shape)).collect::<Result<Vec<_>>>()?;
    let outputs = lowering.module(ModuleId(0), &inputs)?;
    let declared = facts.outputs.iter().map(|(_, shape)| shape);
    if !declared.eq(outputs.iter().map(|output| &output.shape)) {
        return Err(Error::Invalid("the main module does not return the program's outputs".into()));
    }
    let pairs = feeds.iter().map(|&(output, input)| (&outputs[output], &inputs[input]));
    let copies = lowering.copies(pairs, "a feed")?;
    let mut plan = Plan { inputs, outputs, feeds: copies, fed: feeds.into(), ..lowering.plan };
    plan.homes = match keep_values || lowering.buffers.is_empty() {
        true => (0..lowering.buffers.len()).collect(),
        false => buffers::share(&plan, &lowering.buffers, &facts.variables),
    };
    Ok(plan)
}

pub(super) struct Lowering<'a> {
    pub program: &'a Program,
    pub plan: Plan,
    target: &'a str,
    keep_values: bool,
    constants: HashMap<BlobId, usize>,
    kernels: HashMap<KernelId, usize>,
    lowered: HashSet<ModuleId>,
    depth: usize,
    /// The variables that something so far sets.
    pub known: HashSet<String>,
    /// The size of each value that lies in a buffer.
    buffers: Vec<Count>,
}

/// An instruction with the memory of its operands.
pub(super) struct Site {
    pub id: InstructionId,
    pub instruction: Instruction,
    pub operands: Vec<Stored>,
}

impl Site {
    pub fn invalid(&self, fault: impl Display) -> Error {
        Error::Invalid(format!("{self} {fault}"))
    }

    fn only_result(&self) -> Result<&Output> {
        match &self.instruction.results[..] {
            [result] => Ok(result),
            _ => Err(self.invalid("must have one result")),
        }
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.instruction.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }
}

impl Display for Site {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "instruction {} ({})", self.id, self.instruction.op)
    }
}

impl Lowering<'_> {
    /// Memory that holds one value, used as another if it can be. Whether a free shape fits is left to each run.
    fn used_as(&mut self, held: &Stored, wanted: &TensorType) -> Option<Stored> {
        let room = if held.shape.is_fixed() { held.shape.bytes() } else { held.room };
        let fits = wanted.element() == held.shape.element() && (!wanted.is_fixed() || wanted.bytes() <= room);
        let place = Place { memory: held.place.memory, bytes: self.plan.counts.bytes(wanted, room) };
        fits.then(|| Stored { place, room, shape: wanted.clone(), written_by: held.written_by })
    }

    /// An instruction's result, in memory that already holds another value.
    fn view(&mut self, site: &Site, held: Option<&Stored>) -> Result<Vec<Stored>> {
        let (held, shape) = (held.ok_or_else(|| site.invalid("has no operand"))?, &site.only_result()?.shape);
        let view = self
            .used_as(held, shape)
            .ok_or_else(|| site.invalid(format_args!("reads {shape} from {}", held.shape)));
        Ok(vec![view?])
    }

    /// Appends a graph module's steps, and gives what it returns.
    pub fn module(&mut self, id: ModuleId, arguments: &[Stored]) -> Result<Vec<Stored>> {
        if !self.lowered.insert(id) || self.depth == MAX_NESTING {
            return Err(Error::Invalid(format!("module {id} is run from two places, or nested too deeply")));
        }
        self.depth += 1;
        let mut arguments = arguments.iter();
        for at in self.program.get(id)?.instructions {
            let site = self.site(InstructionId(at))?;
            let results = match site.instruction.op.as_str() {
                op::PARAMETER => {
                    self.view(&site, Some(arguments.next().ok_or_else(|| site.invalid("has no argument"))?))?
                }
                op::RESHAPE => self.view(&site, site.operands.first())?,
                op::CHECK => self.check(&site)?,
                op::MEASURE => self.measure(&site)?,
                op::DRAW => vec![self.draw(&site)?],
                op::CONSTANT => vec![self.constant(&site)?],
                op::DISPATCH => self.dispatch(&site)?,
                op::IF => self.branch(&site)?,
                op::LOOP => self.repeat(&site)?,
                op::RETURN => {
                    self.depth -= 1;
                    return Ok(site.operands);
                }
                _ => return Err(self.unsupported(&site)?),
            };
            let values = (0..).map(|result| Value { instruction: site.id, result });
            self.plan.values.extend(values.zip(results));
        }
        Err(Error::Invalid(format!("module {id} does not return")))
    }

    /// An instruction, unless it asks for what the format has room for but no device here does.
    fn instruction(&self, id: InstructionId) -> Result<Instruction> {
        let instruction = self.program.get(id)?;
        for result in &instruction.results {
            check_type(format_args!("a result of instruction {id}"), &result.shape)?;
        }
        Ok(instruction)
    }

    fn site(&self, id: InstructionId) -> Result<Site> {
        let mut site = Site { id, instruction: self.instruction(id)?, operands: Vec::new() };
        let operands = site.instruction.inputs.iter().map(|value| self.plan.values.get(value).cloned());
        site.operands = operands
            .collect::<Option<_>>()
            .ok_or_else(|| site.invalid("uses a value that is not made yet"))?;
        Ok(site)
    }

    fn unsupported(&self, site: &Site) -> Result<Error> {
        let Instruction { op, origins, .. } = &site.instruction;
        if op != op::OPAQUE {
            return Ok(Error::Unsupported(format!(
                "the program cannot run: {site} is not compiled to a kernel"
            )));
        }
        let node = match origins.first() {
            Some(origin) => format!("node {}", self.program.symbol(origin.entity)?),
            None => site.to_string(),
        };
        let operator = match site.attribute("op_type") {
            Some(Attribute::Text(op_type)) => op_type,
            _ => "its operator",
        };
        Ok(Error::Unsupported(format!(
            "the program cannot run: {node} is opaque, because {operator} is not supported"
        )))
    }

    fn draw(&mut self, site: &Site) -> Result<Stored> {
        let key = self.scratch(site, site.only_result()?, self.plan.steps.len())?;
        match site.attribute("stream") {
            Some(&Attribute::Int(stream)) if key.place.bytes == Count::Fixed(8) => {
                self.plan.steps.push(Step::Draw { stream: stream as u64, key: key.place.memory });
                Ok(key)
            }
            _ => Err(site.invalid("needs a stream, and makes one u64")),
        }
    }

    fn constant(&mut self, site: &Site) -> Result<Stored> {
        let shape = site.only_result()?.shape.clone();
        let blob = site.instruction.data.ok_or_else(|| site.invalid("has no data"))?;
        let size = self.program.blob(blob)?.size();
        if size < shape.bytes() || !shape.is_fixed() {
            return Err(site.invalid(format_args!("has only {size} bytes for {shape}")));
        }
        let constants = &mut self.plan.constants;
        let at = *self.constants.entry(blob).or_insert_with(|| {
            constants.push(Constant { blob, alignment: 1 });
            constants.len() - 1
        });
        constants[at].alignment = constants[at].alignment.max(shape.element().bytes());
        let place = Place { memory: Memory::Constant(at), bytes: Count::Fixed(shape.bytes()) };
        Ok(Stored { place, room: shape.bytes(), shape, written_by: None })
    }

    fn dispatch(&mut self, site: &Site) -> Result<Vec<Stored>> {
        let launch = site.instruction.launch.as_ref().filter(|launch| launch.on(self.target).workgroup() > 0);
        let launch = launch.ok_or_else(|| site.invalid("has no launch size"))?;
        let geometry = launch.on(self.target);
        let (workgroup, most) = (geometry.workgroup(), u64::from(u32::MAX) * u64::from(geometry.workgroup()));
        let grid = self.plan.counts.number(launch.grid_on(self.target), geometry.grid().min(most));
        if matches!(grid, Count::Fixed(grid) if grid > most) {
            return Err(site.invalid("has too many workgroups"));
        }
        let scalars =
            launch.scalars().iter().map(|scalar| self.plan.counts.number(scalar.clone(), u64::MAX)).collect();
        let shapes = self.shapes_in_body(site)?;
        let results = self.results(site, self.plan.steps.len())?;
        let kernels = &mut self.plan.kernels;
        let kernel = *self.kernels.entry(launch.kernel()).or_insert_with_key(|&kernel| {
            kernels.push(kernel);
            kernels.len() - 1
        });
        let mut arguments = Vec::new();
        for (at, (held, shape)) in site.operands.iter().chain(&results).zip(shapes).enumerate() {
            let used = shape.and_then(|shape| self.used_as(held, &shape));
            arguments.push(
                used.ok_or_else(|| {
                    site.invalid(format_args!("disagrees with its body about argument {at}"))
                })?
                .place,
            );
        }
        let operands = site.operands.len();
        let dispatch =
            Dispatch { instruction: site.id, kernel, grid, workgroup, arguments, operands, scalars };
        self.plan.steps.push(Step::Work(Work::Dispatch(dispatch)));
        Ok(results)
    }

    /// A kernel reads and writes as much as its body says, so each argument must hold that much.
    fn shapes_in_body(&self, site: &Site) -> Result<Vec<Option<TensorType>>> {
        let [body] = site.instruction.submodules[..] else { return Err(site.invalid("must have one body")) };
        let mut shapes = HashMap::new();
        let mut used = Vec::new();
        for at in self.program.get(body)?.instructions {
            let Instruction { op, inputs, results, .. } = self.instruction(InstructionId(at))?;
            let made = (0..).map(|result| Value { instruction: InstructionId(at), result });
            match op.as_str() {
                op::PARAMETER => used.extend(made.clone().take(1)),
                op::RETURN => used.extend(inputs),
                _ => {}
            }
            shapes.extend(made.zip(results.into_iter().map(|result| result.shape)));
        }
        let given = site.operands.len() + site.instruction.results.len();
        if given != used.len() {
            return Err(site.invalid(format_args!("has {given} arguments for {}", used.len())));
        }
        Ok(used.iter().map(|value| shapes.get(value).cloned()).collect())
    }

    /// The memory of an instruction's results, which are complete after the step `written_by`.
    pub fn results(&mut self, site: &Site, written_by: usize) -> Result<Vec<Stored>> {
        site.instruction.results.iter().map(|result| self.scratch(site, result, written_by)).collect()
    }

    /// The memory of a value that has a place in scratch, or a free shape.
    pub fn scratch(&mut self, site: &Site, output: &Output, written_by: usize) -> Result<Stored> {
        if !output.shape.is_fixed() {
            return Ok(Stored { written_by: Some(written_by), ..self.own_memory(&output.shape)? });
        }
        let (shape, bytes) = (output.shape.clone(), output.shape.bytes());
        let in_range = |&offset: &u64| {
            offset.is_multiple_of(shape.element().bytes())
                && offset.checked_add(bytes).is_some_and(|end| end <= self.program.facts().scratch_bytes)
        };
        let planned = if bytes == 0 { Some(0) } else { output.scratch.filter(in_range) };
        let planned =
            planned.ok_or_else(|| site.invalid(format_args!("has no place in scratch for {shape}")))?;
        let stored = if self.keep_values { self.own_memory(&shape)? } else { in_arena(planned, shape) };
        Ok(Stored { written_by: Some(written_by), ..stored })
    }

    /// Memory for one value, outside the program's own plan for scratch.
    fn own_memory(&mut self, shape: &TensorType) -> Result<Stored> {
        if shape.is_fixed() {
            return Ok(in_arena(self.allocate(shape.bytes())?, shape.clone()));
        }
        let place = Place {
            memory: Memory::Buffer(self.buffers.len(), 0),
            bytes: self.plan.counts.bytes(shape, u64::MAX),
        };
        self.buffers.push(place.bytes);
        Ok(Stored { place, room: u64::MAX, shape: shape.clone(), written_by: None })
    }

    /// Makes the arena longer, and gives the offset of the new part.
    fn allocate(&mut self, bytes: u64) -> Result<u64> {
        let offset = self.plan.arena_bytes.checked_next_multiple_of(ALIGNMENT);
        let end = offset.and_then(|offset| offset.checked_add(bytes));
        self.plan.arena_bytes =
            end.ok_or_else(|| Error::Invalid("its tensors exceed the address space".into()))?;
        Ok(self.plan.arena_bytes - bytes)
    }

    /// Work that copies each pair's first value to its second as if all at once: a source that some
    /// copy overwrites, as when a loop swaps two values, is set aside first.
    pub fn copies<'s>(
        &mut self,
        pairs: impl Iterator<Item = (&'s Stored, &'s Stored)>,
        owner: impl Display,
    ) -> Result<Vec<Work<Count>>> {
        let mut moves = Vec::new();
        for (from, to) in pairs {
            let agree = match from.shape.is_fixed() && to.shape.is_fixed() {
                true => from.place.bytes == to.place.bytes,
                false => from.shape.rank() == to.shape.rank() && from.shape.strides().is_none(),
            };
            // The source's own lengths may have been set anew by the time of the copy.
            let source = self.used_as(from, &to.shape).filter(|_| agree);
            let source = source
                .ok_or_else(|| Error::Invalid(format!("{owner} copies {} to {}", from.shape, to.shape)))?;
            if from.place.memory != to.place.memory && to.place.bytes != Count::Fixed(0) {
                moves.push((source, to));
            }
        }
        let overwritten: BTreeMap<_, _> = moves.iter().filter_map(|(_, to)| span(to)).collect();
        let mut copies = Vec::new();
        for (from, _) in &mut moves {
            let Some((start, end)) = span(from) else { continue };
            if overwritten.range(..end).next_back().is_some_and(|(_, &other)| other > start) {
                let aside = self.own_memory(&from.shape)?;
                copies.push(Work::Copy { from: from.place, to: aside.place });
                *from = aside;
            }
        }
        copies.extend(moves.into_iter().map(|(from, to)| Work::Copy { from: from.place, to: to.place }));
        Ok(copies)
    }
}

fn in_arena(offset: u64, shape: TensorType) -> Stored {
    let place = Place { memory: Memory::Arena(offset), bytes: Count::Fixed(shape.bytes()) };
    Stored { place, room: shape.bytes(), shape, written_by: None }
}

/// Where writable memory starts and ends, with the buffers counted as lying after the arena.
fn span(stored: &Stored) -> Option<(u128, u128)> {
    match stored.place.memory {
        Memory::Arena(offset) => Some((offset.into(), u128::from(offset) + u128::from(stored.room))),
        Memory::Buffer(at, _) => Some(((at as u128 + 1) << 64, (at as u128 + 2) << 64)),
        Memory::Constant(_) => None,
    }
}
