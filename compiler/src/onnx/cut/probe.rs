//! The model as far as some tensors, which it returns in place of its own outputs.

use super::selection::Selection;
use crate::imported::Imported;
use crate::onnx::lower::{self, Held, Lowered, Purpose};
use crate::onnx::ops::TABLE;
use crate::onnx::read::{Inputs, Source};
use crate::onnx::write::declaration;
use crate::{Error, ImportOptions, Result};
use mxray_format::model::{Array, Entity, EntityId, EntityKind, TensorId, TensorType};
use std::rc::Rc;

/// Compiles a program, runs it and gives its outputs.
pub type Evaluate<'a, E> = &'a mut dyn FnMut(Imported) -> Result<Vec<Array>, E>;

/// What a tensor held in the run.
pub struct Captured {
    pub item: Held<Array>,
    /// Whether it follows from constants and shapes alone.
    pub is_constant: bool,
}

/// Its nodes keep their ids, and so draw the random numbers of the whole model.
pub struct Probe {
    source: Rc<Source>,
    inputs: Rc<Inputs>,
}

impl Probe {
    pub fn new(
        whole: &Source,
        selection: &Selection,
        tensors: &[TensorId],
        options: &ImportOptions,
    ) -> Result<Self> {
        let (mut source, mut inputs) = (whole.clone(), Inputs::bind(whole, options)?);
        let (nodes, needed) = selection.upstream(tensors);
        // Any input may be the one that sets a free dimension.
        if inputs.variables().list().is_empty() {
            inputs
                .bound
                .retain(|(it, _)| whole.tensors[it.index()].producer.is_some_and(|it| needed.contains(&it)));
        }
        (source.graphs[0].nodes, source.graphs[0].outputs) = (nodes, tensors.into());
        source.entities.truncate(source.entities.len() - source.outputs.len());
        source.outputs = (0..tensors.len()).map(|at| EntityId::at(source.entities.len() + at)).collect();
        source.entities.extend(tensors.iter().map(|&tensor| Entity {
            kind: EntityKind::Output,
            name: whole.name(tensor).into(),
            inputs: vec![Some(tensor)],
            ..Entity::default()
        }));
        Ok(Self { source: source.into(), inputs: inputs.into() })
    }

    /// As much of it as can be, for the types of its tensors.
    pub fn lower_leniently(&self) -> Result<Lowered> {
        lower::lower(&self.source, &self.inputs, &TABLE, Purpose::Showing)
    }

    /// Has lowering go on past the unsupported node that makes a tensor, as if the model declared this shape.
    pub fn assume(&mut self, tensor: TensorId, shape: &TensorType) {
        Rc::make_mut(&mut self.source).declared.insert(tensor, declaration(shape));
    }

    pub fn run<E: From<Error>>(self, evaluate: Evaluate<E>) -> Result<Vec<Captured>, E> {
        let Self { source, inputs } = self;
        if source.outputs.is_empty() {
            return Ok(Vec::new());
        }
        let Lowered { graph, shapes, facts, failures, outputs, .. } =
            lower::lower(&source, &inputs, &TABLE, Purpose::Compiling)?;
        let graph = graph.ok_or_else(|| {
            let blocked = || {
                let listed = failures.listed(&source);
                Error::Unsupported(format!(
                    "the cut's inputs come from nodes that cannot run; start the cut at the first of them:{listed}"
                ))
            };
            let guessed = |damage: Error| Error::Invalid([&[damage.to_string()], inputs.notices()].concat().join("\n"));
            failures.damage(&source).map(guessed).or_else(|| source.check_data().err()).unwrap_or_else(blocked)
        })?;
        let (entities, tensors) = source.into_tables(shapes);
        let mut arrays =
            evaluate(Imported { graph, entities, tensors, facts, notices: Vec::new() })?.into_iter();
        let captured = outputs.into_iter().map(|output| {
            Some(match output? {
                Held::Tensor(it) => {
                    Captured { item: Held::Tensor(arrays.next()?), is_constant: it.is_constant }
                }
                Held::Sequence(parts) => Captured {
                    item: Held::Sequence(arrays.by_ref().take(parts.len()).collect()),
                    is_constant: false,
                },
                Held::Nothing => Captured { item: Held::Nothing, is_constant: false },
            })
        });
        let lacking = || Error::Internal("a run gave too few outputs".into());
        Ok(captured.collect::<Option<_>>().ok_or_else(lacking)?)
    }
}
