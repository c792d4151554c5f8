//! Takes a parsed text back into the compiler. The bodies of its dispatches are put back inline,
//! since code generation may rely only on what fusion itself has formed.

use super::graph::rank_of;
use super::infer::{check_limits, ensure, infer};
use super::{Graph, Instruction, IrError, Op, verify};
use crate::{Error, Result, eval};
use mxray_format::{
    self as format, Array, Draft, InstructionId, ModuleId, ModuleKind, Origin, Output, Role, Shape, Value, op,
};
use rustc_hash::{FxHashMap, FxHashSet};

impl Graph {
    pub fn lift(draft: &Draft) -> Result<Self> {
        let mut lifter =
            Lifter { draft, graph: Self::new(), values: FxHashMap::default(), seen: FxHashSet::default() };
        if let Some(main) = draft.modules.first() {
            lifter.graph.modules[0].name = main.name.clone();
            lifter.module(ModuleId(0), Self::MAIN, None)?;
        }
        verify(&lifter.graph).map_err(|error| Error::Invalid(error.to_string()))?;
        Ok(lifter.graph)
    }

    /// Says which value holds a source tensor.
    pub fn bind_tensors(&mut self, mut tensor_of: impl FnMut(&Output) -> Option<format::TensorId>) {
        for (at, instruction) in self.instructions.iter().enumerate() {
            for (result, output) in (0..).zip(&instruction.results) {
                self.tensors.extend(
                    tensor_of(output)
                        .map(|tensor| (tensor, Value { instruction: InstructionId::at(at), result })),
                );
            }
        }
    }
}

struct Lifter<'d> {
    draft: &'d Draft,
    graph: Graph,
    values: FxHashMap<Value, Value>,
    seen: FxHashSet<ModuleId>,
}

impl Lifter<'_> {
    /// Lifts `from` into `into`. Given `arguments` it is inlined, and gives what it returns.
    fn module(
        &mut self,
        from: ModuleId,
        into: ModuleId,
        arguments: Option<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let module = &self.draft.modules[from.index()];
        let invalid = |what: &str| Error::Invalid(format!("module {} {what}", module.name));
        if !self.seen.insert(from) {
            return Err(invalid("is run by two instructions; write it out for each"));
        }
        let mut arguments = arguments.map(Vec::into_iter);
        for id in module.instructions.clone().map(InstructionId) {
            let written = &self.draft.instructions[id.index()];
            let inputs: Option<Vec<_>> =
                written.inputs.iter().map(|input| self.values.get(input).copied()).collect();
            let inputs = inputs.ok_or_else(|| invalid("uses a value that it does not define"))?;
            let results = match (written.op.as_str(), &mut arguments, &written.submodules[..]) {
                (op::PARAMETER, Some(arguments), _) => Vec::from_iter(arguments.next()),
                (op::RETURN, Some(_), _) => return Ok(inputs),
                (op::DISPATCH, _, &[body]) => self.module(body, into, Some(inputs))?,
                _ => self.instruction(written, into, inputs)?,
            };
            if results.len() != written.results.len() {
                return Err(about(written, IrError::Invalid(format!("it has {} result(s)", results.len()))));
            }
            self.values
                .extend((0..).zip(results).map(|(result, value)| (Value { instruction: id, result }, value)));
            if written.op == op::RETURN && id.0 + 1 == module.instructions.end {
                return Ok(Vec::new());
            }
        }
        Err(invalid("must end with `return`"))
    }

    fn instruction(
        &mut self,
        written: &format::Instruction,
        module: ModuleId,
        inputs: Vec<Value>,
    ) -> Result<Vec<Value>> {
        let data = written.data.map(|blob| self.draft.blobs[blob.index()].bytes()).transpose()?;
        let op = match (data, &written.results[..]) {
            (Some(data), [result]) if written.op == op::CONSTANT => {
                eval::normalised(Array { shape: result.shape.clone(), data }).map(Op::Constant)
            }
            _ if written.op == op::CONSTANT => Err(IrError::Invalid("its data is missing".into())),
            _ => Op::from_spelling(&written.op, &written.attributes).map_err(IrError::Invalid),
        };
        let op = op.map_err(|error| about(written, error))?;
        let shapes = self.shapes(written, &op, &inputs).map_err(|error| about(written, error))?;
        let mut instruction = Instruction::new(module, op, inputs, shapes);
        for (result, named) in instruction.results.iter_mut().zip(&written.results) {
            result.name = named.name.clone();
        }
        let usual = if instruction.op.as_constant().is_some() { Role::Folded } else { Role::Computes };
        let origin = |origin: &Origin| Origin {
            role: if origin.role == Role::Unknown { usual } else { origin.role },
            ..*origin
        };
        instruction.add_origins(written.origins.iter().map(origin));
        for &inner in &written.submodules {
            let lifted =
                self.graph.add_module(self.draft.modules[inner.index()].name.clone(), ModuleKind::Graph);
            self.module(inner, lifted, None)?;
            instruction.submodules.push(lifted);
        }
        instruction.life.rank = rank_of(&instruction.op, self.graph.instructions.len());
        let count = instruction.results.len() as u32;
        let instruction = self.graph.push(instruction);
        Ok((0..count).map(|result| Value { instruction, result }).collect())
    }

    fn shapes(
        &self,
        written: &format::Instruction,
        op: &Op,
        inputs: &[Value],
    ) -> Result<Vec<Shape>, IrError> {
        let stated: Vec<_> = written.results.iter().map(|result| result.shape.clone()).collect();
        if !op.is_pure() {
            ensure!(*op != Op::Dispatch, "it needs one body");
            ensure!(
                stated.iter().all(|shape| *shape != Shape::default() && shape.strides.is_empty()),
                "each result needs a packed shape"
            );
            return stated.iter().try_for_each(check_limits).map(|()| stated);
        }
        ensure!(written.submodules.is_empty(), "it takes no submodule");
        let shape = infer(op, &inputs.iter().map(|&input| self.graph.shape(input)).collect::<Vec<_>>())?;
        let agrees = |stated: &Shape| {
            *stated == Shape::default() || (stated.dtype, &stated.dims) == (shape.dtype, &shape.dims)
        };
        ensure!(stated.iter().all(agrees), "its result is {shape}");
        Ok(vec![shape])
    }
}

fn about(written: &format::Instruction, error: IrError) -> Error {
    match written.results.first().filter(|result| !result.name.is_empty()) {
        Some(result) => Error::Invalid(format!("%{} = {}: {error}", result.name, written.op)),
        None => Error::Invalid(format!("{}: {error}", written.op)),
    }
}
