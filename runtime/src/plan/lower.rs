//! Makes a plan from a program, checking each instruction on the way.

use super::{Constant, Dispatch, Memory, Place, Plan, Step, Stored, Work, check_type};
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
    };
    let mut inputs = Vec::new();
    for (_, shape) in &facts.inputs {
        let place = Place { memory: Memory::Arena(lowering.allocate(shape.bytes())?), bytes: shape.bytes() };
        inputs.push(Stored { place, shape: shape.clone(), written_by: None });
    }
    let outputs = lowering.module(ModuleId(0), &inputs)?;
    let declared = facts.outputs.iter().map(|(_, shape)| shape);
    if !declared.eq(outputs.iter().map(|output| &output.shape)) {
        return Err(Error::Invalid("the main module does not return the program's outputs".into()));
    }
    let pairs = feeds.iter().map(|&(output, input)| (&outputs[output], &inputs[input]));
    let feeds = lowering.copies(pairs, "a feed")?;
    Ok(Plan { inputs, outputs, feeds, ..lowering.plan })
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

    /// The instruction's result in memory that already holds another value.
    fn view_of(&self, stored: &Stored) -> Result<Stored> {
        let shape = self.only_result()?.shape.clone();
        if !fits(&shape, &stored.shape) {
            return Err(self.invalid(format_args!("reads {shape} from {}", stored.shape)));
        }
        Ok(Stored { place: Place { bytes: shape.bytes(), ..stored.place }, shape, ..*stored })
    }
}

impl Display for Site {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "instruction {} ({})", self.id, self.instruction.op)
    }
}

/// Whether memory laid out for `held` can be used as `wanted`.
fn fits(wanted: &TensorType, held: &TensorType) -> bool {
    wanted.element() == held.element() && wanted.bytes() <= held.bytes()
}

impl Lowering<'_> {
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
                    vec![site.view_of(arguments.next().ok_or_else(|| site.invalid("has no argument"))?)?]
                }
                op::RESHAPE => {
                    vec![site.view_of(site.operands.first().ok_or_else(|| site.invalid("has no operand"))?)?]
                }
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
        if instruction.launch.as_ref().is_some_and(|launch| !launch.is_plain()) {
            return Err(Error::Unsupported(format!(
                "this mxray launches a kernel only with one size and no scalars, unlike instruction {id}"
            )));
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
        let Instruction { op, attributes, origins, .. } = &site.instruction;
        if op != op::OPAQUE {
            return Ok(Error::Unsupported(format!(
                "the program cannot run: {site} is not compiled to a kernel"
            )));
        }
        let node = match origins.first() {
            Some(origin) => format!("node {}", self.program.symbol(origin.entity)?),
            None => site.to_string(),
        };
        let operator = match attributes.iter().find(|(name, _)| name == "op_type") {
            Some((_, Attribute::Text(op_type))) => op_type,
            _ => "its operator",
        };
        Ok(Error::Unsupported(format!(
            "the program cannot run: {node} is opaque, because {operator} is not supported"
        )))
    }

    fn constant(&mut self, site: &Site) -> Result<Stored> {
        let shape = site.only_result()?.shape.clone();
        let blob = site.instruction.data.ok_or_else(|| site.invalid("has no data"))?;
        let size = self.program.blob(blob)?.size();
        if size < shape.bytes() {
            return Err(site.invalid(format_args!("has only {size} bytes for {shape}")));
        }
        let constants = &mut self.plan.constants;
        let at = *self.constants.entry(blob).or_insert_with(|| {
            constants.push(Constant { blob, alignment: 1 });
            constants.len() - 1
        });
        constants[at].alignment = constants[at].alignment.max(shape.element().bytes());
        let place = Place { memory: Memory::Constant(at), bytes: shape.bytes() };
        Ok(Stored { place, shape, written_by: None })
    }

    fn dispatch(&mut self, site: &Site) -> Result<Vec<Stored>> {
        let launch = site.instruction.launch.as_ref().map(|launch| (launch.kernel(), launch.on(self.target)));
        let (kernel, geometry) = launch
            .filter(|(_, geometry)| geometry.workgroup() > 0)
            .ok_or_else(|| site.invalid("has no launch size"))?;
        let workgroups = u32::try_from(geometry.grid().div_ceil(geometry.workgroup().into()))
            .map_err(|_| site.invalid("has too many workgroups"))?;
        let sizes = self.sizes_in_body(site)?;
        let results = self.results(site, self.plan.steps.len())?;
        let kernels = &mut self.plan.kernels;
        let kernel = *self.kernels.entry(kernel).or_insert_with(|| {
            kernels.push(kernel);
            kernels.len() - 1
        });
        let arguments = site.operands.iter().chain(&results).zip(sizes);
        let arguments = arguments.map(|(stored, bytes)| Place { bytes, ..stored.place }).collect();
        let operands = site.operands.len();
        let dispatch = Dispatch { instruction: site.id, geometry, kernel, workgroups, arguments, operands };
        self.plan.steps.push(Step::Work(Work::Dispatch(dispatch)));
        Ok(results)
    }

    /// A kernel reads and writes as much as its body says, so each argument must hold that much.
    fn sizes_in_body(&self, site: &Site) -> Result<Vec<u64>> {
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
        let operands = site.operands.iter().map(|operand| &operand.shape);
        let given: Vec<_> =
            operands.chain(site.instruction.results.iter().map(|result| &result.shape)).collect();
        if given.len() != used.len() {
            return Err(site.invalid(format_args!("has {} arguments for {}", given.len(), used.len())));
        }
        let size = |(at, (value, held))| match shapes.get(value) {
            Some(shape) if fits(shape, held) => Ok(shape.bytes()),
            _ => Err(site.invalid(format_args!("disagrees with its body about argument {at}"))),
        };
        used.iter().zip(given).enumerate().map(size).collect()
    }

    /// The memory of an instruction's results, which are complete after the step `written_by`.
    pub fn results(&mut self, site: &Site, written_by: usize) -> Result<Vec<Stored>> {
        site.instruction.results.iter().map(|result| self.scratch(site, result, written_by)).collect()
    }

    /// The memory of a value that has a place in scratch.
    pub fn scratch(&mut self, site: &Site, output: &Output, written_by: usize) -> Result<Stored> {
        let (shape, bytes) = (output.shape.clone(), output.shape.bytes());
        let in_range = |&offset: &u64| {
            offset.is_multiple_of(shape.element().bytes())
                && offset.checked_add(bytes).is_some_and(|end| end <= self.program.facts().scratch_bytes)
        };
        let planned = if bytes == 0 { Some(0) } else { output.scratch.filter(in_range) };
        let planned =
            planned.ok_or_else(|| site.invalid(format_args!("has no place in scratch for {shape}")))?;
        let offset = if self.keep_values { self.allocate(bytes)? } else { planned };
        Ok(Stored {
            place: Place { memory: Memory::Arena(offset), bytes },
            shape,
            written_by: Some(written_by),
        })
    }

    /// Makes the arena longer, and gives the offset of the new part.
    fn allocate(&mut self, bytes: u64) -> Result<u64> {
        let offset = self.plan.arena_bytes.checked_next_multiple_of(ALIGNMENT);
        let end = offset.and_then(|offset| offset.checked_add(bytes));
        self.plan.arena_bytes =
            end.ok_or_else(|| Error::Invalid("its tensors exceed the address space".into()))?;
        Ok(self.plan.arena_bytes - bytes)
    }

    /// Steps that copy each pair's first value to its second as if all at once: a source that some
    /// copy overwrites, as when a loop swaps two values, is set aside first.
    pub fn copies<'s>(
        &mut self,
        pairs: impl Iterator<Item = (&'s Stored, &'s Stored)>,
        owner: impl Display,
    ) -> Result<Vec<Step>> {
        let mut moves = Vec::new();
        for (from, to) in pairs {
            let offset = copy_target(from, to, 1)
                .ok_or_else(|| Error::Invalid(format!("{owner} copies {} to {}", from.shape, to.shape)))?;
            if from.place != to.place && to.place.bytes > 0 {
                moves.push((from.place, offset));
            }
        }
        let overwritten: BTreeMap<_, _> = moves.iter().map(|&(from, to)| (to, to + from.bytes)).collect();
        let mut staging = Vec::new();
        for (from, _) in &mut moves {
            let Memory::Arena(start) = from.memory else { continue };
            if overwritten.range(..start + from.bytes).next_back().is_some_and(|(_, &end)| end > start) {
                let aside = self.allocate(from.bytes)?;
                staging.push((*from, aside));
                from.memory = Memory::Arena(aside);
            }
        }
        Ok(staging.into_iter().chain(moves).map(|(from, to)| Step::Work(Work::Copy { from, to })).collect())
    }
}

/// The arena offset of `to`, if it holds exactly `count` copies of `from`.
pub(super) fn copy_target(from: &Stored, to: &Stored, count: u64) -> Option<u64> {
    let Memory::Arena(offset) = to.place.memory else { return None };
    let agree = from.shape.element() == to.shape.element()
        && from.place.bytes.checked_mul(count) == Some(to.place.bytes);
    agree.then_some(offset)
}
