//! Builds the first form of a program. It stamps origins on whatever it inserts, and passes the
//! values that a submodule takes from outside as parameters.

use super::error::{IrError, ensure};
use super::graph::{Graph, Instruction, rank_of};
use super::ids::{InstructionId, Value, result_of};
use super::infer::{check_limits, infer};
use super::op::{Op, View};
use super::tensor::{Array, DType, Shape};
use super::verify::{check_control, expect_one, list};
use mxray_format::model::{EntityId, ModuleId, ModuleKind, Origin, RewriteId, Role, TensorId};
use rustc_hash::{FxHashMap, FxHashSet};

/// Gives the result of a pure primitive, which has this shape.
type Evaluate = fn(&Op, &[&Array], &Shape) -> Result<Array, IrError>;

pub struct Builder {
    evaluate: Evaluate,
    graph: Graph,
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

/// A branch or a loop's body.
#[derive(Default)]
pub struct Submodule {
    id: ModuleId,
    /// Values of the enclosing module, each with the parameter that stands for it.
    captures: Vec<(Value, Value)>,
    stand_ins: FxHashMap<Value, Value>,
    returns: Vec<Shape>,
    /// The node that will own it.
    owner: Vec<Origin>,
}

struct Scope {
    origins: Vec<Origin>,
    made: Vec<InstructionId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Constant,
    Offered,
    RunTime,
}

/// A source tensor that a value holds.
pub struct Named<'a> {
    pub tensor: TensorId,
    pub name: &'a str,
}

impl Builder {
    /// `evaluate` is for the values that decide shapes.
    pub fn new(evaluate: Evaluate) -> Self {
        Self {
            evaluate,
            graph: Graph::new(),
            open: vec![Submodule::default()],
            scopes: Vec::new(),
            stages: Vec::new(),
            offers: FxHashMap::default(),
            values: FxHashMap::default(),
            used_up: FxHashSet::default(),
        }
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
        let assists = |op: &Op| op.is_view() || matches!(op, Op::Convert { .. } | Op::Constant(_));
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

    pub fn shape(&self, value: Value) -> &Shape {
        self.graph.shape(value)
    }

    /// Inserts a pure primitive. Its operands may belong to any module that is still open.
    pub fn op(&mut self, op: Op, inputs: &[Value]) -> Result<Value, IrError> {
        let shape = infer(&op, &inputs.iter().map(|&input| self.shape(input)).collect::<Vec<_>>())?;
        Ok(result_of(self.insert(op, inputs, vec![shape])?))
    }

    /// The open module's next parameter. The `offer` for a graph input is bound in its place only
    /// if [`require`](Self::require) comes to need it.
    pub fn parameter(&mut self, shape: Shape, offer: Option<Array>) -> Result<Value, IrError> {
        check_limits(&shape)?;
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

    /// Inserts an instruction that stands for an unsupported node.
    pub fn opaque(
        &mut self,
        op_type: &str,
        inputs: &[Value],
        shapes: Vec<Shape>,
    ) -> Result<Vec<Value>, IrError> {
        self.insert_control(Op::Opaque { op_type: op_type.into() }, inputs, shapes, Vec::new())
    }

    /// Whether a value depends on constants alone.
    pub fn is_constant(&self, value: Value) -> bool {
        self.stages[value.instruction.index()] == Stage::Constant
    }

    /// The value, if it is constant and of a size to evaluate.
    pub fn known(&mut self, value: Value) -> Option<Array> {
        self.is_constant(value).then(|| self.require(value).ok())?
    }

    /// The value of something that decides a shape, an axis or the like. It binds the offered
    /// inputs that the value depends on.
    pub fn require(&mut self, value: Value) -> Result<Array, IrError> {
        let root = value.instruction;
        if self.stages[root.index()] == Stage::RunTime {
            let cone = self.graph.operands_first([root], |_| true);
            let is_input = |id: &InstructionId| {
                self.graph[*id].module == Graph::MAIN && self.is_parameter(result_of(*id))
            };
            let inputs = cone.into_iter().filter(is_input).map(|id| self.graph[result_of(id)].name.clone());
            return Err(IrError::NotConstant { inputs: inputs.collect() });
        }
        for id in self.graph.operands_first([root], |id| !self.values.contains_key(&id)) {
            if let Some(array) = self.offers.remove(&id) {
                let input = self.graph.edit(id);
                input.op = Op::Constant(array);
                input.origins.iter_mut().for_each(|origin| origin.role = Role::Folded);
            }
            let instruction = &self.graph[id];
            let operands: Vec<_> =
                instruction.inputs.iter().map(|input| &self.values[&input.instruction]).collect();
            let array = (self.evaluate)(&instruction.op, &operands, &instruction.results[0].shape)?;
            self.values.insert(id, array);
        }
        for id in self.graph.operands_first([root], |id| self.used_up.insert(id)) {
            self.graph.record_evaluated(&self.graph[id].origins.clone());
        }
        Ok(self.values[&root].clone())
    }

    /// Records that a node was decided on import, as an If with a constant condition is.
    pub fn mark_evaluated(&mut self, entity: EntityId) {
        self.graph.evaluated.insert(entity, RewriteId(0));
    }

    /// Opens a submodule of the entity being lowered. Declare its parameters before anything else.
    pub fn begin_submodule(&mut self, name: &str) {
        let id = self.graph.add_module(name.into(), ModuleKind::Graph);
        let owner = self.origins().into_iter().map(|origin| Origin { role: Role::Inserted, ..origin });
        self.open.push(Submodule { id, owner: owner.collect(), ..Submodule::default() });
    }

    pub fn end_submodule(&mut self, returns: &[Value]) -> Result<Submodule, IrError> {
        self.insert_return(returns)?;
        let returns = returns.iter().map(|&value| self.shape(value).packed()).collect();
        Ok(Submodule { returns, ..self.open.pop().unwrap_or_default() })
    }

    /// Inserts an `if` over two submodules without declared parameters.
    pub fn conditional(&mut self, condition: Value, branches: [Submodule; 2]) -> Result<Vec<Value>, IrError> {
        let [then, otherwise] = &branches;
        expect_one(self.shape(condition), DType::Bool, "a condition")?;
        ensure!(
            then.returns == otherwise.returns,
            "the branches return {} and {}",
            list(&then.returns),
            list(&otherwise.returns)
        );
        // Both take all captures, in the same order.
        let mut inputs = vec![condition];
        let mut seen = FxHashSet::default();
        inputs.extend(
            branches
                .iter()
                .flat_map(|branch| &branch.captures)
                .map(|pair| pair.0)
                .filter(|&outer| seen.insert(outer)),
        );
        for branch in &branches {
            for (rank, &outer) in (0..).zip(&inputs[1..]) {
                let taken = branch.stand_ins.get(&outer).copied();
                let parameter =
                    taken.unwrap_or_else(|| self.add_capture(branch.id, branch.owner.clone(), outer));
                self.graph.edit(parameter.instruction).life.rank = rank;
            }
        }
        self.insert_control(Op::If, &inputs, then.returns.clone(), vec![then.id, otherwise.id])
    }

    /// Inserts a `loop`. The body declares `(iteration, condition, carried…)` and returns
    /// `(condition, carried…, slices…)`; the slices of `length` iterations are stacked.
    pub fn repeat(
        &mut self,
        [trips, condition]: [Value; 2],
        carried: &[Value],
        body: Submodule,
        length: u64,
    ) -> Result<Vec<Value>, IrError> {
        let mut shapes: Vec<_> = carried.iter().map(|&value| self.shape(value).packed()).collect();
        let stacked = |slice: &Shape| Shape::new(slice.dtype, [&[length], &slice.dims[..]].concat());
        shapes.extend(body.returns.iter().skip(1 + carried.len()).map(stacked));
        let captures = body.captures.iter().map(|pair| pair.0);
        let inputs: Vec<_> =
            [trips, condition].into_iter().chain(carried.iter().copied()).chain(captures).collect();
        let results =
            self.insert_control(Op::Loop { carried: carried.len() }, &inputs, shapes, vec![body.id])?;
        let id = InstructionId::at(self.graph.instructions.len() - 1);
        check_control(&self.graph, id).map(|()| results)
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
        let latest = instruction.inputs.iter().map(|input| self.stages[input.instruction.index()]).max();
        self.stages.push(if instruction.op.is_pure() {
            latest.unwrap_or(Stage::Constant)
        } else {
            Stage::RunTime
        });
        self.graph.push(instruction)
    }

    /// The value as the innermost module sees it.
    fn localise(&mut self, value: Value) -> Result<Value, IrError> {
        let home = self.graph[value.instruction].module;
        let depth = self.open.iter().rposition(|module| module.id == home);
        let depth = depth.ok_or_else(|| IrError::Invalid("a tensor is used outside its subgraph".into()))?;
        if depth + 1 < self.open.len() && self.stages[value.instruction.index()] == Stage::Constant {
            return Ok(self.copy_inwards(value));
        }
        let mut value = value;
        for inner in depth + 1..self.open.len() {
            value = match self.open[inner].stand_ins.get(&value) {
                Some(&parameter) => parameter,
                None => {
                    let parameter =
                        self.add_capture(self.open[inner].id, self.open[inner].owner.clone(), value);
                    self.open[inner].captures.push((value, parameter));
                    self.open[inner].stand_ins.insert(value, parameter);
                    parameter
                }
            };
        }
        Ok(value)
    }

    /// Repeats a constant expression inside the innermost module, where it can still be folded.
    fn copy_inwards(&mut self, value: Value) -> Value {
        let module = self.innermost().id;
        let mut copies = std::mem::take(&mut self.innermost().stand_ins);
        for id in self.graph.operands_first([value.instruction], |id| !copies.contains_key(&result_of(id))) {
            let original = self.graph[id].clone();
            let inputs = original.inputs.iter().map(|input| copies[input]).collect();
            let copy = Instruction {
                results: original.results,
                ..Instruction::new(module, original.op, inputs, Vec::new())
            };
            copies.insert(result_of(id), result_of(self.push(copy, original.origins)));
        }
        let copy = copies[&value];
        self.innermost().stand_ins = copies;
        copy
    }

    fn add_capture(&mut self, module: ModuleId, owner: Vec<Origin>, outer: Value) -> Value {
        let mut parameter =
            Instruction::new(module, Op::Parameter, Vec::new(), vec![self.shape(outer).packed()]);
        parameter.results[0].name = self.graph[outer].name.clone();
        result_of(self.push(parameter, owner))
    }

    fn origins(&self) -> Vec<Origin> {
        self.scopes.last().map(|scope| scope.origins.clone()).unwrap_or_default()
    }

    fn innermost(&mut self) -> &mut Submodule {
        let last = self.open.len() - 1;
        &mut self.open[last]
    }
}
