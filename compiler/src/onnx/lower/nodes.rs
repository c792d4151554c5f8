//! Lowers one node: by its row, by its function's body or, failing that, as an opaque instruction.

use super::context::{Cx, Graphs};
use super::failures::{Failures, no_row, row_of};
use super::importer::{Importer, Item};
use super::table::{Lowering, Table};
use crate::ir::Value;
use crate::onnx::fault::{Fault, Result, ensure, unsupported};
use mxray_format::model::{EntityId, TensorId};
use rustc_hash::FxHashMap;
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

/// What was learnt by trying nodes and failing. That leaves stray instructions behind, so the model
/// is then lowered once more, without the attempts.
#[derive(Default)]
pub struct Lessons {
    /// The nodes whose subgraphs cannot be submodules, and why.
    inlined: FxHashMap<EntityId, String>,
    abandoned: FxHashMap<EntityId, Fault>,
}

impl Lessons {
    pub fn count(&self) -> usize {
        self.inlined.len() + self.abandoned.len()
    }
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
        lessons.abandoned.extend(failures.since(0).iter().cloned());
        lessons
    }

    pub fn lower_node(self: &Rc<Self>, id: EntityId) {
        let abandoned = self.lessons.borrow().abandoned.get(&id).cloned();
        if let Err(fault) = abandoned.map_or_else(|| self.try_both_ways(id), Err) {
            self.give_up(id, fault);
        }
    }

    /// Subgraphs are tried as submodules, which need every shape to be fixed, and then inlined.
    fn try_both_ways(self: &Rc<Self>, id: EntityId) -> Result<()> {
        let known = self.lessons.borrow().inlined.get(&id).cloned();
        if let Some(reason) = known {
            return self.try_node(id, true).map_err(|fault| fault.after(&reason));
        }
        let before = self.failures.borrow().count();
        let result = self.try_node(id, false);
        let Some(reason) = self.reason_to_inline(id, &result, before) else { return result };
        self.failures.borrow_mut().truncate(before);
        self.lessons.borrow_mut().inlined.insert(id, reason);
        self.try_both_ways(id)
    }

    /// `before` is how many failures there were before the node was tried.
    fn reason_to_inline(&self, id: EntityId, result: &Result<()>, before: usize) -> Option<String> {
        row_of(self.table, &self.importer.source, id)
            .filter(|row| matches!(row.lowering, Lowering::Inlinable(_)))?;
        if let Err(Fault::Varies(reason)) = result {
            return Some(reason.clone());
        }
        let failures = self.failures.borrow();
        let (inner, _) =
            failures.since(before).iter().find(|(_, fault)| matches!(fault, Fault::NotConstant { .. }))?;
        Some(format!("{} inside it needs a constant", self.importer.source.describe(*inner)))
    }

    fn try_node(self: &Rc<Self>, id: EntityId, inline: bool) -> Result<()> {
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
                Cx::lower(self.clone(), id, inputs, inline, |cx| row.lower(cx))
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

    /// Records a node's fault. If it is only unsupported, an opaque instruction gives those of its
    /// outputs whose shapes the model declares.
    fn give_up(&self, id: EntityId, fault: Fault) {
        let entity = &self.importer.source.entities[id.index()];
        let outputs = || entity.outputs.iter().flatten().copied();
        outputs().for_each(|tensor| self.importer.forget(tensor));
        let is_unsupported = fault.is_unsupported();
        self.failures.borrow_mut().add(id, fault);
        if !is_unsupported {
            return;
        }
        let declared = |tensor: TensorId| {
            Some((Some(tensor), self.importer.inputs.declared_shape(&self.importer.source, tensor)?))
        };
        let (known, shapes): (Vec<_>, Vec<_>) = outputs().filter_map(declared).unzip();
        // An initializer of a type that we lack is left out. Any other missing operand stops it.
        let items = entity.inputs.iter().flatten().map(|&tensor| self.importer.item(tensor));
        let items: Result<Vec<_>> =
            items.filter(|item| !item.as_ref().is_err_and(Fault::is_unsupported)).collect();
        let inserted = self.importer.bind(id, &known, || {
            let operands: Vec<_> = items?.into_iter().flat_map(Item::into_parts).collect();
            let results = self.importer.builder.borrow_mut().opaque(&entity.op_type, &operands, shapes)?;
            Ok(results.into_iter().map(Item::Tensor).collect())
        });
        if inserted.is_err() || known.len() < outputs().count() {
            self.failures.borrow_mut().shapeless.get_or_insert(id);
        }
    }
}
