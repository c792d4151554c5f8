//! Lowers one node: by its row, by its function's body or, failing that, as an opaque instruction.

use super::{Importer, Item};
use crate::onnx::failures::no_row;
use crate::onnx::lowering::Cx;
use crate::onnx::node::{Fault, Result, ensure, unsupported};
use mxray_format::{EntityId, TensorId, Value};
use std::rc::Rc;

/// How many nodes unrolling may add to a model.
const MAX_UNROLLED_NODES: usize = 200_000;

impl Importer {
    /// Lowers a graph whose inputs are bound, and gives its outputs.
    pub fn lower_graph(self: &Rc<Self>, graph: usize) -> Result<Vec<Item<Value>>> {
        let graph = &self.source.graphs[graph];
        self.work.update(|work| work + 1 + graph.nodes.len());
        if self.work.get() > 4 * self.source.nodes.len() + MAX_UNROLLED_NODES {
            return Err(unsupported!("unrolling it makes more than {MAX_UNROLLED_NODES} nodes"));
        }
        graph.nodes.iter().for_each(|&node| self.lower_node(node));
        graph.outputs.iter().map(|&tensor| self.item(tensor)).collect()
    }

    pub(super) fn lower_node(self: &Rc<Self>, id: EntityId) {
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
        self.source.nodes[id.index()].row.filter(|row| row.can_inline())?;
        if let Err(Fault::Varies(reason)) = result {
            return Some(reason.clone());
        }
        let failures = self.failures.borrow();
        let (inner, _) =
            failures.since(before).iter().find(|(_, fault)| matches!(fault, Fault::NotConstant { .. }))?;
        Some(format!("{} inside it needs a constant", self.source.describe(*inner)))
    }

    fn try_node(self: &Rc<Self>, id: EntityId, inline: bool) -> Result<()> {
        let (entity, node) = (&self.source.entities[id.index()], &self.source.nodes[id.index()]);
        if node.row.is_none() && node.body.is_none() {
            return Err(no_row(&self.source, id));
        }
        let inputs = entity.inputs.iter().map(|input| input.map(|tensor| self.item(tensor)).transpose());
        let inputs = inputs.collect::<Result<Vec<_>>>();
        let inputs = inputs.inspect_err(|_| self.failures.borrow_mut().add_operators(&self.source, id))?;
        match (node.row, node.body) {
            (Some(row), _) => self.bind(id, &entity.outputs, || Cx::lower(self, id, inputs, inline, row)),
            (None, body) => self.call(id, body.unwrap_or_default()),
        }
    }

    /// The body's nodes define the call's outputs, but for one that is an input or is repeated.
    fn call(self: &Rc<Self>, id: EntityId, body: usize) -> Result<()> {
        let (outputs, items) = (&self.source.entities[id.index()].outputs, self.lower_graph(body)?);
        ensure!(outputs.len() <= items.len(), "its function has only {} output(s)", items.len());
        let pairs = outputs.iter().zip(&self.source.graphs[body].outputs);
        let rest: Vec<_> = pairs.map(|(&output, &inner)| output.filter(|&output| output != inner)).collect();
        self.bind(id, &rest, || Ok(items))
    }

    /// Records a node's fault. If it is only unsupported, an opaque instruction gives those of its
    /// outputs whose shapes the model declares.
    fn give_up(&self, id: EntityId, fault: Fault) {
        let entity = &self.source.entities[id.index()];
        let outputs = || entity.outputs.iter().flatten().copied();
        outputs().for_each(|tensor| self.bindings.borrow_mut().forget(tensor));
        let is_unsupported = fault.is_unsupported();
        self.failures.borrow_mut().add(id, fault);
        if !is_unsupported {
            return;
        }
        let declared =
            |tensor: TensorId| Some((Some(tensor), self.inputs.declared_shape(&self.source, tensor)?));
        let (known, shapes): (Vec<_>, Vec<_>) = outputs().filter_map(declared).unzip();
        // An initializer of a type that we lack is left out. Any other missing operand stops it.
        let items = entity.inputs.iter().flatten().map(|&tensor| self.item(tensor));
        let items: Result<Vec<_>> =
            items.filter(|item| !item.as_ref().is_err_and(Fault::is_unsupported)).collect();
        let inserted = self.bind(id, &known, || {
            let operands: Vec<_> = items?.into_iter().flat_map(Item::into_parts).collect();
            let results = self.builder.borrow_mut().opaque(&entity.op_type, &operands, shapes)?;
            Ok(results.into_iter().map(Item::Tensor).collect())
        });
        if inserted.is_err() || known.len() < outputs().count() {
            self.failures.borrow_mut().shapeless.get_or_insert(id);
        }
    }
}
