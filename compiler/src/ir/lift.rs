//! Takes a parsed text back into the compiler. The bodies of its dispatches are put back inline,
//! since code generation may rely only on what fusion itself has formed.

use super::error::{IrError, ensure};
use super::extent::{Checks, Demand, Extent, Variables};
use super::graph::{FIRST_RANK, Graph, Instruction, Output, rank_of};
use super::ids::{InstructionId, Value};
use super::infer::{check_limits, infer};
use super::op::Op;
use super::tensor::{Array, Layout, Shape};
use super::verify::verify;
use crate::{Error, Result};
use mxray_format::model::{
    self, Builder, ModuleId, ModuleKind, Origin, Role, TensorId, TensorType, Variable, op,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// Lays a constant out as [`Op::Constant`] needs it.
type Normalise = fn(Array) -> Result<Array, IrError>;

impl Graph {
    pub fn lift(file: &Builder, normalise: Normalise) -> Result<Self> {
        let mut variables = Variables::default();
        for variable in &file.facts().variables {
            if variable.least == variable.greatest || variable.least >= Variable::LIMIT {
                let (name, limit) = (&variable.name, Variable::LIMIT);
                return Err(Error::Invalid(format!(
                    "variable {name} must have more than one value up to {limit}"
                )));
            }
            variables.declare(variable.clone());
        }
        let mut lifter = Lifter {
            file,
            normalise,
            graph: Self::new(variables),
            scope: Scope::default(),
            values: FxHashMap::default(),
            seen: FxHashSet::default(),
        };
        if let Some(main) = file.modules().first() {
            lifter.graph.modules[0].name = main.name.clone();
            let lengths = file.facts().inputs.iter().flat_map(|(_, shape)| shape.dims());
            lifter.scope.known.extend(lengths.filter_map(|dim| lifter.graph.variables.extent(&dim)));
            lifter.module(ModuleId(0), Self::MAIN, None)?;
        }
        verify(&lifter.graph).map_err(|error| Error::Invalid(error.to_string()))?;
        Ok(lifter.graph)
    }

    /// Says which value holds a source tensor.
    pub fn bind_tensors(&mut self, mut tensor_of: impl FnMut(&Output) -> Option<TensorId>) {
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
    file: &'d Builder,
    normalise: Normalise,
    graph: Graph,
    values: FxHashMap<model::Value, Value>,
    seen: FxHashSet<ModuleId>,
    scope: Scope,
}

/// What holds at a point of a module.
#[derive(Clone, Default)]
struct Scope {
    /// The variables that have values.
    known: FxHashSet<Extent>,
    checked: FxHashSet<Demand>,
    /// The rank of the module's last instruction that set a variable.
    settled: u32,
}

impl Lifter<'_> {
    /// Lifts `from` into `into`. Given `arguments` it is inlined, and gives what it returns.
    fn module(
        &mut self,
        from: ModuleId,
        into: ModuleId,
        arguments: Option<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        let module = &self.file[from];
        let invalid = |what: &str| Error::Invalid(format!("module {} {what}", module.name));
        if !self.seen.insert(from) {
            return Err(invalid("is run by two instructions; write it out for each"));
        }
        let mut arguments = arguments.map(Vec::into_iter);
        for id in module.instructions.clone().map(model::InstructionId) {
            let written = &self.file[id];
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
            self.values.extend(
                (0..).zip(results).map(|(result, value)| (model::Value { instruction: id, result }, value)),
            );
            if written.op == op::RETURN && id.0 + 1 == module.instructions.end {
                return Ok(Vec::new());
            }
        }
        Err(invalid("must end with `return`"))
    }

    fn instruction(
        &mut self,
        written: &model::Instruction,
        module: ModuleId,
        inputs: Vec<Value>,
    ) -> Result<Vec<Value>> {
        let data = written.data.map(|blob| self.file[blob].bytes()).transpose()?;
        let op = match (data, &written.results[..]) {
            (Some(data), [result]) if written.op == op::CONSTANT => self
                .layout(&result.shape)
                .and_then(|shape| (self.normalise)(Array { shape, data }))
                .map(Op::Constant),
            _ if written.op == op::CONSTANT => Err(IrError::Invalid("its data is missing".into())),
            _ => Op::from_spelling(&written.op, &written.attributes, &self.graph.variables)
                .map_err(IrError::Invalid),
        };
        let op = op.map_err(|error| about(written, error))?;
        let mut checks = Checks::default();
        let shapes =
            self.shapes(written, &op, &inputs, &mut checks).map_err(|error| about(written, error))?;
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
        instruction.sets = self.sets(&instruction).map_err(|error| about(written, error))?;
        for check in checks.0 {
            let mut missing = Instruction::new(module, Op::Check(check.into()), Vec::new(), Vec::new());
            missing.add_origins(
                instruction.origins.iter().map(|&origin| Origin { role: Role::Inserted, ..origin }),
            );
            if missing.op.demand().is_some_and(|demand| !self.scope.checked.contains(&demand)) {
                self.push(missing);
            }
        }
        for &inner in &written.submodules {
            let lifted = self.graph.add_module(self.file[inner].name.clone(), ModuleKind::Graph);
            let outer = self.scope.clone();
            if let Op::Loop { carried } = instruction.op {
                self.scope
                    .known
                    .extend(instruction.results.iter().take(carried).flat_map(|it| &it.shape.dims));
            }
            self.scope.settled = 0;
            self.module(inner, lifted, None)?;
            self.scope = outer;
            instruction.submodules.push(lifted);
        }
        let count = instruction.results.len() as u32;
        let instruction = self.push(instruction);
        Ok((0..count).map(|result| Value { instruction, result }).collect())
    }

    /// A check comes as early as its variables allow, as when a model is imported.
    fn push(&mut self, mut instruction: Instruction) -> InstructionId {
        instruction.life.rank = rank_of(&instruction.op, self.graph.instructions.len());
        if let Some(demand) = instruction.op.demand() {
            instruction.life.rank = self.scope.settled.max(FIRST_RANK);
            self.scope.checked.insert(demand);
        } else if !instruction.sets.is_empty() {
            self.scope.settled = instruction.life.rank;
            self.scope.known.extend(&instruction.sets);
        }
        self.graph.push(instruction)
    }

    /// The variables that get their values from an instruction. All its others must have theirs.
    fn sets(&self, instruction: &Instruction) -> Result<Vec<Extent>, IrError> {
        let is_new = |extent: &Extent| !self.scope.known.contains(extent);
        let sets: Vec<_> = match &instruction.op {
            Op::Measure { variables } => {
                ensure!(variables.iter().all(is_new), "a variable of {variables:?} has a value already");
                variables.clone()
            }
            Op::If | Op::Loop { .. } => {
                instruction.extents().filter(|it| it.is_variable() && is_new(it)).collect()
            }
            _ => Vec::new(),
        };
        match Extent::variables_of(instruction.extents()).iter().find(|it| is_new(it) && !sets.contains(it)) {
            Some(unset) => Err(IrError::Invalid(format!("nothing before it gives {unset} a value"))),
            None => Ok(sets),
        }
    }

    fn shapes(
        &self,
        written: &model::Instruction,
        op: &Op,
        inputs: &[Value],
        checks: &mut Checks,
    ) -> Result<Vec<Shape>, IrError> {
        let mut stated = written.results.iter().map(|result| &result.shape);
        if !op.is_pure() {
            ensure!(*op != Op::Dispatch, "it needs one body");
            ensure!(
                stated.clone().all(|shape| *shape != TensorType::default() && shape.strides().is_none()),
                "each result needs a packed shape"
            );
            return stated.map(|shape| self.shape(shape)).collect();
        }
        ensure!(written.submodules.is_empty(), "it takes no submodule");
        let shape =
            infer(op, &inputs.iter().map(|&input| self.graph.shape(input)).collect::<Vec<_>>(), checks)?;
        // A formula that is read back may be simplified further than the one that was printed.
        let read_back = |dim: &Extent| self.graph.variables.extent(&dim.stored()).unwrap_or(*dim);
        let is_same = |(stated, own): (&Extent, &Extent)| stated == own || *stated == read_back(own);
        let agrees = |stated: &TensorType| {
            *stated == TensorType::default()
                || Shape::read(stated, &self.graph.variables).is_some_and(|Shape { dtype, dims, .. }| {
                    (dtype, dims.len()) == (shape.dtype, shape.dims.len())
                        && dims.iter().zip(&shape.dims).all(is_same)
                })
        };
        ensure!(stated.all(agrees), "its result is {shape}");
        Ok(vec![shape])
    }

    fn shape(&self, stated: &TensorType) -> Result<Shape, IrError> {
        let shape = Shape::read(stated, &self.graph.variables)
            .ok_or_else(|| IrError::Invalid(format!("{stated} is not a tensor of a known type")))?;
        check_limits(&shape).map(|()| shape)
    }

    fn layout(&self, stated: &TensorType) -> Result<Layout, IrError> {
        self.shape(stated)?.fixed().ok_or_else(|| IrError::Invalid("a constant's shape must be fixed".into()))
    }
}

fn about(written: &model::Instruction, error: IrError) -> Error {
    match written.results.first().filter(|result| !result.name.is_empty()) {
        Some(result) => Error::Invalid(format!("%{} = {}: {error}", result.name, written.op)),
        None => Error::Invalid(format!("{}: {error}", written.op)),
    }
}
