//! Lowers one node: by its row, by its function's body or, failing that, as an opaque instruction.

use super::context::{Attempt, Branch, Broken, Cx, Graphs};
use super::failures::{Failures, no_row, row_of};
use super::importer::{Importer, Item};
use super::lessons::Lessons;
use super::table::{Lowering, Table};
use crate::ir::{Submodule, Value};
use crate::onnx::fault::{Fault, Result, ensure, unsupported};
use mxray_format::model::{EntityId, TensorId};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// How many nodes unrolling may add to a model.
const MAX_UNROLLED_NODES: usize = 200_000;

pub struct Nodes {
    pub importer: Importer,
    pub failures: RefCell<Failures>,
    table: &'static Table,
    lessons: RefCell<Lessons>,
    /// Nodes and inlined graphs so far.
    work: Cell<usize>,
}

impl Graphs for Nodes {
    fn importer(&self) -> &Importer {
        &self.importer
    }

    fn lower_graph(self: Rc<Self>, graph: usize) -> Result<Vec<Item<Value>>> {
        let graph = &self.importer.source.graphs[graph];
        self.work.update(|work| work + 1 + graph.nodes.len());
        if self.work.get() > 4 * self.importer.source.nodes.len() + MAX_UNROLLED_NODES {
            return Err(unsupported!("unrolling it makes more than {MAX_UNROLLED_NODES} nodes"));
        }
        graph.nodes.iter().for_each(|&node| self.lower_node(node));
        graph.outputs.iter().map(|&tensor| self.importer.item(tensor)).collect()
    }

    fn try_branch(&self, graph: usize, lower: &dyn Fn() -> Result<Submodule>) -> Result<Branch> {
        if let Some(broken) = self.lessons.borrow().broken().get(&graph) {
            return Ok(Err(broken.clone()));
        }
        let before = self.failures.borrow().count();
        let result = lower();
        let mut failures = self.failures.borrow_mut();
        let invalid = failures.since(before).iter().find(|(_, fault)| matches!(fault, Fault::Invalid(_)));
        let Some(broken) = invalid.map(|(node, fault)| Broken { node: *node, message: fault.to_string() })
        else {
            return result.map(Ok);
        };
        failures.truncate(before);
        self.lessons.borrow_mut().add_broken(graph, broken.clone());
        Ok(Err(broken))
    }

    fn blame(&self, Broken { node, message }: Broken) {
        self.failures.borrow_mut().add(node, Fault::Invalid(message));
    }
}

impl Nodes {
    pub fn new(importer: Importer, table: &'static Table, lessons: Lessons) -> Rc<Self> {
        Rc::new(Self {
            importer,
            failures: RefCell::default(),
            table,
            lessons: lessons.into(),
            work: Cell::new(0),
        })
    }

    /// What to know in the next attempt, after one with these failures.
    pub fn lessons_from(&self, failures: &Failures) -> Lessons {
        let mut lessons = self.lessons.take();
        lessons.abandon(failures.since(0));
        lessons
    }

    pub fn notices(&self) -> Vec<String> {
        let notice = |Broken { node, message }: &Broken| {
            format!(
                "a run fails if it takes the branch with {}: {message}",
                self.importer.source.describe(*node)
            )
        };
        self.lessons.borrow().broken().values().map(notice).collect()
    }

    pub fn lower_node(self: &Rc<Self>, id: EntityId) {
        let abandoned = self.lessons.borrow().abandoned(id);
        // The nodes inside it are not tried again, and may be what is at fault.
        for inner in abandoned.iter().flat_map(|_| self.importer.source.nodes_inside(id)) {
            if let Some(fault) = self.lessons.borrow().abandoned(inner) {
                self.failures.borrow_mut().add(inner, fault);
            }
        }
        if let Err(fault) = abandoned.map_or_else(|| self.try_each_way(id), Err) {
            self.give_up(id, fault);
        }
    }

    /// Goes through the [`Attempt`]s at a node with subgraphs, until one works or none is left.
    fn try_each_way(self: &Rc<Self>, id: EntityId) -> Result<()> {
        let row = row_of(self.table, &self.importer.source, id);
        if !row.is_some_and(|row| matches!(row.lowering, Lowering::Inlinable(_))) {
            return self.try_node(id, Attempt::Fixed);
        }
        loop {
            let (attempt, reason) = self.lessons.borrow().attempt(id);
            let (before, work, was_strict) =
                (self.failures.borrow().count(), self.work.get(), self.importer.is_strict.get());
            self.importer.is_strict.set(was_strict || matches!(attempt, Attempt::Fixed | Attempt::Inlined));
            let result = self.try_node(id, attempt.clone());
            self.importer.is_strict.set(was_strict);
            let next = self
                .next_attempt(&attempt, &result, before)
                .filter(|_| !was_strict || attempt == Attempt::Fixed);
            let Some((next, reason)) = next else {
                return result.map_err(|fault| if attempt.inlines() { fault.after(&reason) } else { fault });
            };
            self.failures.borrow_mut().truncate(before);
            if attempt == Attempt::Inlined {
                self.work.set(work);
            }
            let ancestors = |node| {
                std::iter::successors(Some(node), |it: &EntityId| {
                    self.importer.source.entities[it.index()].parent
                })
            };
            self.lessons.borrow_mut().try_again(id, next, reason, |node| ancestors(node).any(|it| it == id));
        }
    }

    /// What to try after a failed attempt, and why. There were `before` failures when that began.
    fn next_attempt(
        &self,
        attempt: &Attempt,
        result: &Result<()>,
        before: usize,
    ) -> Option<(Attempt, String)> {
        let failures = self.failures.borrow();
        let inner = |holds: fn(&Fault) -> bool| {
            let (node, _) = failures.since(before).iter().find(|(_, fault)| holds(fault))?;
            Some(format!("{} inside it needs a constant", self.importer.source.describe(*node)))
        };
        let needs_constant = || inner(|fault| matches!(fault, Fault::NotConstant { .. }));
        match (attempt, result) {
            (Attempt::Fixed, Err(fault @ (Fault::Varies(_) | Fault::NotConstant { .. }))) => {
                Some((Attempt::Inlined, fault.to_string()))
            }
            (Attempt::Fixed, _) => Some((
                Attempt::Inlined,
                needs_constant().or_else(|| inner(|fault| matches!(fault, Fault::Invalid(_))))?,
            )),
            (Attempt::Inlined, Err(fault)) if fault.is_unsupported() => {
                Some((Attempt::Free(Vec::new()), String::new()))
            }
            (Attempt::Inlined, _) => Some((Attempt::Free(Vec::new()), needs_constant()?)),
            (Attempt::Free(known), Err(Fault::Grows(more))) => {
                Some((Attempt::Free([&known[..], more].concat()), String::new()))
            }
            (Attempt::Free(_), Err(Fault::Varies(reason))) => Some((Attempt::Forced, reason.clone())),
            (Attempt::Free(_), _) => Some((Attempt::Forced, needs_constant()?)),
            (Attempt::Forced, _) => None,
        }
    }

    fn try_node(self: &Rc<Self>, id: EntityId, attempt: Attempt) -> Result<()> {
        let (entity, node) =
            (&self.importer.source.entities[id.index()], &self.importer.source.nodes[id.index()]);
        let row = row_of(self.table, &self.importer.source, id);
        if row.is_none() && node.body.is_none() {
            return Err(no_row(self.table, &self.importer.source, id));
        }
        let inputs =
            entity.inputs.iter().map(|input| input.map(|tensor| self.importer.item(tensor)).transpose());
        let inputs = inputs.collect::<Result<Vec<_>>>();
        let inputs = inputs.inspect_err(|_| {
            self.failures.borrow_mut().add_operators(self.table, &self.importer.source, id)
        })?;
        match (row, node.body) {
            (Some(row), _) => self.importer.bind(id, &entity.outputs, || {
                Cx::lower(self.clone(), id, inputs, attempt, |cx| row.lower(cx))
            }),
            (None, body) => self.call(id, body.unwrap_or_default()),
        }
    }

    /// The body's nodes define the call's outputs, but for one that is an input or is repeated.
    fn call(self: &Rc<Self>, id: EntityId, body: usize) -> Result<()> {
        let (outputs, items) =
            (&self.importer.source.entities[id.index()].outputs, self.clone().lower_graph(body)?);
        ensure!(outputs.len() <= items.len(), "its function has only {} output(s)", items.len());
        let pairs = outputs.iter().zip(&self.importer.source.graphs[body].outputs);
        let rest: Vec<_> = pairs.map(|(&output, &inner)| output.filter(|&output| output != inner)).collect();
        self.importer.bind(id, &rest, || Ok(items))
    }

    /// Records a node's fault, and puts an opaque instruction in its place, which reads all that is there of what it
    /// would read. If the node itself is unsupported, that gives those of its outputs whose shapes the model declares.
    fn give_up(&self, id: EntityId, fault: Fault) {
        let (importer, source) = (&self.importer, &self.importer.source);
        let entity = &source.entities[id.index()];
        let outputs = || entity.outputs.iter().flatten().copied();
        outputs().for_each(|tensor| importer.forget(tensor));
        let (is_unsupported, is_invalid) = (fault.is_unsupported(), matches!(fault, Fault::Invalid(_)));
        self.failures.borrow_mut().add(id, fault);
        if is_invalid {
            return;
        }
        let declared =
            |tensor: TensorId| Some((Some(tensor), importer.inputs.declared_shape(source, tensor)?));
        let (known, shapes): (Vec<_>, Vec<_>) =
            outputs().filter(|_| is_unsupported).filter_map(declared).unzip();
        let captured =
            source.nodes_inside(id).flat_map(|inner| source.entities[inner.index()].inputs.iter().flatten());
        let captured = captured.filter_map(|&tensor| importer.value(tensor));
        let captured: Vec<_> = captured.filter(|&value| importer.builder.borrow().is_local(value)).collect();
        let items = entity.inputs.iter().flatten().flat_map(|&tensor| importer.item(tensor));
        let operands: Vec<_> = items.flat_map(Item::into_parts).chain(captured).collect();
        // Should even this fail, the node's outputs stay unknown.
        let _ = importer.bind(id, &known, || {
            let results = importer.builder.borrow_mut().opaque(&entity.op_type, &operands, shapes)?;
            Ok(results.into_iter().map(Item::Tensor).collect())
        });
    }
}
