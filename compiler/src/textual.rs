//! The text form as a front end.

use crate::imported::Imported;
use crate::ir::{Graph, Op, result_of};
use crate::{Error, Result, eval};
use mxray_format::model::{Blob, Builder, Dialect, InstructionId, Output, Tensor, TensorId, op};
use mxray_format::{Bytes, decode_text, text};
use rustc_hash::FxHashSet;
use std::path::Path;

/// The program that the text at `path` spells, as it is written. Its operators and shapes are checked as
/// compiling would, but no constant is read.
pub fn read_text(path: &Path, bytes: &[u8]) -> Result<Builder> {
    let program = parse(path, bytes)?;
    if program.facts().dialect == Dialect::Mxray {
        Graph::lift(&with_zeros_for_data(program.clone()), eval::normalised)?;
    }
    Ok(program)
}

fn with_zeros_for_data(mut program: Builder) -> Builder {
    for id in (0..program.instructions().len()).map(InstructionId::at) {
        if program[id].op == op::CONSTANT
            && let [Output { shape, .. }] = &mut program[id].results[..]
        {
            *shape = shape.clone().with_strides(vec![0; shape.rank()]);
            let zero = Blob::new(Bytes::from(vec![0; shape.bytes() as usize]));
            program[id].data = Some(program.add_blob(zero));
        }
    }
    program
}

pub fn parse(path: &Path, bytes: &[u8]) -> Result<Builder> {
    let source = decode_text(bytes);
    if let Some(offset) = source.flaw {
        return Err(Error::Invalid(format!("the text is not UTF-8: no character starts at byte {offset}")));
    }
    let mut program = text::read(&source.text, path.parent().unwrap_or(Path::new(".")))?;
    program.facts_mut().model_name = path.file_stem().unwrap_or_default().to_string_lossy().into();
    program.facts_mut().model_hash = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(bytes));
    Ok(program)
}

pub fn import(program: Builder) -> Result<Imported> {
    if program.facts().dialect != Dialect::Mxray {
        return Err(Error::Unsupported(
            "this text has MIGraphX's operators, which only MIGraphX compiles".into(),
        ));
    }
    let mut graph = Graph::lift(&program, eval::normalised)?;
    let (mut tensors, mut named, sizes) = (Vec::new(), FxHashSet::default(), graph.sizes());
    graph.bind_tensors(|output| {
        (!output.name.is_empty() && named.insert(output.name.clone())).then(|| {
            let mut tensor = Tensor::new(&output.name);
            tensor.shape = Some(output.shape.packed().stored(&sizes));
            tensors.push(tensor);
            TensorId::at(tensors.len() - 1)
        })
    });
    let returned = graph.order(Graph::MAIN).last().map(|&id| graph[id].inputs.clone()).unwrap_or_default();
    let outputs = returned
        .into_iter()
        .map(|value| (graph[value].name.clone(), graph.shape(value).packed().stored(&sizes)));
    let mut facts = program.facts().clone();
    facts.outputs = outputs.collect();
    let parameters = graph.order(Graph::MAIN).into_iter().filter(|&id| graph[id].op == Op::Parameter);
    for ((_, shape), id) in facts.inputs.iter_mut().zip(parameters) {
        *shape = graph.shape(result_of(id)).stored(&sizes);
    }
    Ok(Imported { graph, entities: program.entities().into(), tensors, facts, notices: Vec::new() })
}
