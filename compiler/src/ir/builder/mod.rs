//! Builds the first form of a program. It stamps origins on whatever it inserts, and adds the checks that
//! each primitive demands.

mod control;
mod stages;

pub use control::Submodule;
pub use stages::Stage;

use super::error::IrError;
use super::extent::{Check, Checks, Extent, Variables, dims};
use super::graph::{FIRST_RANK, Graph, Instruction, rank_of};
use super::ids::{InstructionId, Value, result_of};
use super::infer::{check_limits, infer};
use super::op::{Op, View};
use super::tensor::{Array, DType, Shape};
use mxray_format::model::{EntityId, ModuleId, Origin, RewriteId, Role, TensorId, Variable};
use rustc_hash::{FxHashMap, FxHashSet};

/// Gives the result of a pure primitive, which has this shape.
type Evaluate = fn(&Op, &[&Array], &Shape) -> Result<Array, IrError>;

pub struct Builder {
    evaluate: Evaluate,
    graph: Graph,
    /// How many of the variables, the first ones, are lengths of inputs.
    input_variables: usize,
    /// The instruction that sets each of the others.
    setters: FxHashMap<Extent, InstructionId>,
    /// The modules under construction, the main one first.
    open: Vec<Submodule>,
    /// The entities being lowered, the innermost last.
    scopes: Vec<Scope>,
    /// For each instruction, when its value can be had.
    stages: Vec<Stage>,
    /// Values that the user supplied for graph inputs, in case one decides a shape.
    offers: FxHashMap<InstructionId, Array>,
    values: FxHashMap<InstructionId, Array>,
    /// Instructions whose origins are already marked as evaluated.
    used_up: FxHashSet<InstructionId>,
}

struct Scope {
    origins: Vec<Origin>,
    made: Vec<InstructionId>,
}

/// A source tensor that a value holds.
pub struct Named<'a> {
    pub tensor: TensorId,
    pub name: &'a str,
}

impl Builder {
    /// `evaluate` is for the values that decide shapes.
    pub fn new(evaluate: Evaluate, variables: Variables) -> Self {
        Self {
            evaluate,
            input_variables: variables.list().len(),
            graph: Graph::new(variables),
            open: vec![Submodule::default()],
            scopes: Vec::new(),
            stages: Vec::new(),
            offers: FxHashMap::default(),
            values: FxHashMap::default(),
            setters: FxHashMap::default(),
            used_up: FxHashSet::default(),
        }
    }

    /// Says which nodes no output depends on.
    pub fn with_unneeded(mut self, nodes: FxHashSet<EntityId>) -> Self {
        self.graph.unneeded = nodes;
        self
    }

    /// Whatever is inserted from here to the matching [`end`](Self::end) stands for `path`: one
    /// entity or, for a node of a function, its calling nodes from the outermost and then itself.
    pub fn begin(&mut self, path: &[EntityId]) {
        let origin = |(depth, &entity): (usize, &EntityId)| Origin {
            entity,
            role: Role::Computes,
            call_site: depth.checked_sub(1).map(|caller| path[caller]),
            ..Origin::default()
        };
        self.scopes.push(Scope { origins: path.iter().enumerate().map(origin).collect(), made: Vec::new() });
    }

    /// Names the entity's results, and gives the values to use for them from now on. One that was
    /// only passed through gets an instruction of its own, so that history can tell its removal.
    pub fn end(&mut self, results: &[(Named, Value)]) -> Result<Vec<Value>, IrError> {
        let mut values = Vec::new();
        for (named, value) in results {
            let is_new =
                self.scopes.last().is_some_and(|scope| scope.made.binary_search(&value.instruction).is_ok());
            let value = if is_new && self.graph[*value].name.is_empty() {
                *value
            } else {
                self.op(Op::View(View::Reshape { dims: self.shape(*value).dims.clone() }), &[*value])?
            };
            self.graph.edit_result(value).name = named.name.into();
            self.graph.tensors.push((named.tensor, value));
            values.push(value);
        }
        if let Some(scope) = self.scopes.pop() {
            self.assign_roles(&scope.made, &values);
        }
        Ok(values)
    }

    /// Views, casts and constants only assist a node that has other work to do.
    fn assign_roles(&mut self, made: &[InstructionId], results: &[Value]) {
        let assists =
            |op: &Op| op.is_view() || matches!(op, Op::Convert { .. } | Op::Constant(_) | Op::Measure { .. });
        let has_work = made.iter().any(|&id| !assists(&self.graph[id].op));
        for &id in made {
            let instruction = self.graph.edit(id);
            let role = match &instruction.op {
                Op::Constant(_) if !has_work || results.contains(&result_of(id)) => Role::Folded,
                op if has_work && assists(op) => Role::Inserted,
                _ => continue,
            };
            instruction.origins.iter_mut().for_each(|origin| origin.role = role);
        }
    }

    /// The program so far.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    pub fn shape(&self, value: Value) -> &Shape {
        self.graph.shape(value)
    }

    /// Inserts a pure primitive. Its operands may belong to any module that is still open.
    pub fn op(&mut self, op: Op, inputs: &[Value]) -> Result<Value, IrError> {
        let mut checks = Checks::default();
        let shape =
            infer(&op, &inputs.iter().map(|&input| self.shape(input)).collect::<Vec<_>>(), &mut checks)?;
        self.check(checks);
        Ok(result_of(self.insert(op, inputs, vec![shape])?))
    }

    /// Has each run of the open module make these checks for the entity being lowered.
    pub fn check(&mut self, Checks(checks): Checks) {
        checks.into_iter().for_each(|check| self.check_for(check, self.origins()));
    }

    /// A check comes as early as its variables allow, so that no pass can move work that relies on it ahead of it.
    fn check_for(&mut self, check: Check, origins: Vec<Origin>) {
        if self.open.iter().any(|module| module.checked.contains(&check.demand)) {
            return;
        }
        let stays = !self.graph.is_unneeded(&origins);
        let module = self.innermost();
        module.checked.extend(stays.then_some(check.demand));
        let (module, rank) = (module.id, module.settled.max(FIRST_RANK));
        let origins = origins.into_iter().map(|origin| Origin { role: Role::Inserted, ..origin });
        let id = self.push(
            Instruction::new(module, Op::Check(check.into()), Vec::new(), Vec::new()),
            origins.collect(),
        );
        self.graph.edit(id).life.rank = rank;
    }

    /// A new variable, for an instruction to set.
    pub fn variable(&mut self, variable: Variable) -> Extent {
        self.graph.variables.declare(variable)
    }

    /// Sets new variables to the elements of an `i64` vector.
    pub fn measure(&mut self, values: Value, variables: Vec<Extent>) -> Result<(), IrError> {
        debug_assert_eq!(self.shape(values).packed(), Shape::new(DType::I64, dims![variables.len()]));
        let id = self.insert(Op::Measure { variables: variables.clone() }, &[values], Vec::new())?;
        self.settle(id, variables);
        Ok(())
    }

    fn settle(&mut self, id: InstructionId, variables: Vec<Extent>) {
        if !variables.is_empty() {
            self.innermost().settled = self.graph[id].life.rank;
            self.setters.extend(variables.iter().map(|&variable| (variable, id)));
            self.graph.edit(id).sets = variables;
        }
    }

    /// The open module's next parameter. The `offer` for a graph input is bound in its place only
    /// if [`require`](Self::require) comes to need it.
    pub fn parameter(&mut self, shape: Shape, offer: Option<Array>) -> Result<Value, IrError> {
        check_limits(&shape)?;
        self.innermost().parameters.push(shape.clone());
        let id = self.insert(Op::Parameter, &[], vec![shape])?;
        if let Some(array) = offer {
            self.offers.insert(id, array);
            self.stages[id.index()] = Stage::Offered;
        }
        Ok(result_of(id))
    }

    /// Whether a graph input is still a parameter, not bound to its offer.
    pub fn is_parameter(&self, value: Value) -> bool {
        self.graph[value.instruction].op == Op::Parameter
    }

    pub fn draw(&mut self, stream: u64) -> Result<Value, IrError> {
        Ok(self.insert_control(Op::Draw { stream }, &[], vec![Shape::new(DType::U64, [])], Vec::new())?[0])
    }

    /// Names a part of a sequence, which is no tensor of the source graph.
    pub fn name(&mut self, value: Value, name: &str) {
        self.graph.edit_result(value).name = name.into();
    }

    /// Inserts an instruction that stands for an unsupported node.
    pub fn opaque(
        &mut self,
        op_type: &str,
        inputs: &[Value],
        shapes: Vec<Shape>,
    ) -> Result<Vec<Value>, IrError> {
        self.insert_control(Op::Opaque { op_type: op_type.into() }, inputs, shapes, Vec::new())
    }

    /// Records that a node was decided on import, as an If with a constant condition is.
    pub fn mark_evaluated(&mut self, entity: EntityId) {
        self.graph.evaluated.insert(entity, RewriteId(0));
    }

    /// Records what a node's result is in terms of the variables, in case that is all that becomes of it.
    pub fn mark_worked_out(&mut self, entity: EntityId, extents: Vec<Extent>) {
        self.graph.worked_out.insert(entity, extents);
    }

    /// Ends the main module with the graph's outputs.
    pub fn finish(mut self, outputs: &[(EntityId, Value)]) -> Result<Graph, IrError> {
        let id = self.insert_return(&outputs.iter().map(|output| output.1).collect::<Vec<_>>())?;
        let origins =
            outputs.iter().map(|&(entity, _)| Origin { entity, role: Role::Computes, ..Origin::default() });
        self.graph.edit(id).add_origins(origins);
        Ok(self.graph)
    }

    fn insert_return(&mut self, values: &[Value]) -> Result<InstructionId, IrError> {
        let inputs = values.iter().map(|&value| self.localise(value)).collect::<Result<_, _>>()?;
        let module = self.innermost();
        let (id, origins) = (module.id, module.owner.clone());
        Ok(self.push(Instruction::new(id, Op::Return, inputs, Vec::new()), origins))
    }

    fn insert_control(
        &mut self,
        op: Op,
        inputs: &[Value],
        shapes: Vec<Shape>,
        submodules: Vec<ModuleId>,
    ) -> Result<Vec<Value>, IrError> {
        shapes.iter().try_for_each(check_limits)?;
        let count = shapes.len() as u32;
        let instruction = self.insert(op, inputs, shapes)?;
        self.graph.edit(instruction).submodules = submodules;
        Ok((0..count).map(|result| Value { instruction, result }).collect())
    }

    fn insert(&mut self, op: Op, inputs: &[Value], shapes: Vec<Shape>) -> Result<InstructionId, IrError> {
        let local = inputs.iter().map(|&input| self.localise(input)).collect::<Result<_, _>>()?;
        let module = self.innermost().id;
        let id = self.push(Instruction::new(module, op, local, shapes), self.origins());
        if let Some(scope) = self.scopes.last_mut() {
            scope.made.push(id);
        }
        Ok(id)
    }

    fn push(&mut self, mut instruction: Instruction, origins: Vec<Origin>) -> InstructionId {
        instruction.add_origins(origins);
        instruction.life.rank = rank_of(&instruction.op, self.graph.instructions.len());
        self.stages.push(self.stage_of(&instruction));
        self.graph.push(instruction)
    }

    fn origins(&self) -> Vec<Origin> {
        self.scopes.last().map(|scope| scope.origins.clone()).unwrap_or_default()
    }

    fn innermost(&mut self) -> &mut Submodule {
        let last = self.open.len() - 1;
        &mut self.open[last]
    }
}
