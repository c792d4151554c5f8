//! A MIGraphX program in our own text form, which leaves out what follows from its instructions.

use super::{describe, print::parse_shape, symbol_entity};
use crate::model::{Blob, Builder, Role};
use crate::{Bytes, Error, Recovered, Result};

/// Gives a program that [`text::read`](crate::text::read) has parsed the records that its file would give.
pub fn complete_dump(mut builder: Builder) -> Result<Builder> {
    if builder.instructions.iter().any(|instruction| instruction.results.len() != 1) {
        return Err(Error::Invalid("each instruction of a MIGraphX program has one result".into()));
    }
    for shape in builder.instructions.iter_mut().map(|instruction| &mut instruction.results[0].shape) {
        if let Some(sized) = shape.spelling().filter(|_| shape.strides.is_empty()).and_then(parse_shape) {
            *shape = sized;
        }
    }
    // With a model attached, the entities are the model's.
    let origins = || builder.instructions.iter().flat_map(|instruction| &instruction.origins);
    if origins().all(|origin| origin.role == Role::Unknown && !origin.inferred)
        && builder.entities.iter().all(|entity| entity.kind == symbol_entity(&entity.name).kind)
    {
        let entities = std::mem::take(&mut builder.entities);
        let named: Vec<_> =
            builder.instructions.iter_mut().map(|it| std::mem::take(&mut it.origins)).collect();
        let symbols = named.iter().map(|own| own.iter().map(|origin| &*entities[origin.entity.index()].name));
        describe::name_origins(&mut builder, symbols);
    }
    describe::without_file(&mut builder);
    Ok(builder)
}

/// Makes it like a print where it does not lead to a constant's values, so that all else can be asked.
pub fn without_lost_data(mut builder: Builder) -> Recovered {
    let mut problem = None;
    for instruction in &mut builder.instructions {
        let Some(blob) = instruction.data.map(|id| &mut builder.blobs[id.index()]) else { continue };
        // Once the file has failed, each try would read it again.
        let is_lost = blob.is_elided()
            || blob.reference().is_some()
                && (problem.is_some() || blob.batches().map_err(|error| problem = Some(error)).is_err());
        if is_lost {
            (*blob, instruction.data) = (Blob::new(Bytes::new()), None);
        }
    }
    let explain = |error| match error {
        Error::Invalid(reason) => format!("{reason}, so their values are not known"),
        other => format!("the values of its large constants are not known: {other}"),
    };
    Recovered { builder, notices: Vec::from_iter(problem.map(explain)) }
}
