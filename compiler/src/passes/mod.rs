//! The passes, and the order in which they run.

mod batchnorm;
mod cse;
mod dce;
mod fold;
mod fuse;
mod memory;
mod simplify;

pub use fuse::{Fusion, Runs};

use crate::ir::{Graph, IrError, Rewriter, verify};
use crate::{Error, Result};

pub struct Pass {
    pub name: &'static str,
    /// Whether it leaves every tensor that is computed at run time in place.
    keeps_tensors: bool,
    run: fn(&mut Rewriter, Fusion) -> Result<(), IrError>,
}

const PASSES: &[Pass] = &[
    Pass { name: "dce", keeps_tensors: true, run: |rewriter, _| dce::run(rewriter) },
    Pass { name: "fold", keeps_tensors: true, run: |rewriter, _| fold::run(rewriter) },
    Pass { name: "simplify", keeps_tensors: false, run: |rewriter, _| simplify::run(rewriter) },
    Pass { name: "batchnorm", keeps_tensors: false, run: |rewriter, _| batchnorm::run(rewriter) },
    Pass { name: "cse", keeps_tensors: false, run: |rewriter, _| cse::run(rewriter) },
    Pass { name: "fuse", keeps_tensors: true, run: fuse::run },
    Pass { name: "memory", keeps_tensors: true, run: |rewriter, _| memory::run(rewriter) },
];

/// The passes that a program cannot run without, in the order in which they must end a pipeline.
pub const LOWERING: [&str; 2] = ["fuse", "memory"];

/// The usual passes.
pub fn pipeline(fusion: Fusion) -> Vec<&'static Pass> {
    PASSES.iter().filter(|pass| pass.keeps_tensors || !fusion.store_all).collect()
}

pub fn named(name: &str) -> Result<&'static Pass> {
    PASSES.iter().find(|pass| pass.name == name).ok_or_else(|| {
        let names: Vec<_> = PASSES.iter().map(|pass| pass.name).collect();
        Error::Usage(format!("there is no pass {name:?}; the passes are {}", names.join(", ")))
    })
}

impl Pass {
    /// Runs the pass, and verifies what it leaves.
    pub fn apply(&self, graph: &mut Graph, fusion: Fusion) -> Result<()> {
        let outcome = (self.run)(&mut Rewriter::new(graph, self.name), fusion).and_then(|()| verify(graph));
        outcome.map_err(|error| match error {
            IrError::TooLarge(message) => Error::Invalid(message),
            error => Error::Internal(format!("the pass {} broke the program: {error}", self.name)),
        })
    }
}
