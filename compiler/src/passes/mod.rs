//! The passes, and the order in which they run.

mod attention;
mod batchnorm;
mod cse;
mod dce;
mod fold;
mod fuse;
mod memory;
mod simplify;
mod split;

pub use fuse::Fusion;

use crate::ir::{Graph, IrError, Rewriter, verify};
use crate::{Error, Result};

/// A value with more origins than this is not copied into each of its users, by folding or by
/// inlining, so that origins stay linear in the size of the model.
const MAX_COPIED_ORIGINS: usize = 256;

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
    Pass { name: "split", keeps_tensors: false, run: split::run },
    Pass { name: "cse", keeps_tensors: false, run: |rewriter, _| cse::run(rewriter) },
    Pass { name: "fuse", keeps_tensors: true, run: fuse::run },
    Pass { name: "memory", keeps_tensors: true, run: |rewriter, _| memory::run(rewriter) },
];

/// The usual passes.
pub fn pipeline(fusion: Fusion) -> Vec<&'static Pass> {
    PASSES.iter().filter(|pass| pass.keeps_tensors || !fusion.store_all).collect()
}

/// These passes, followed by those that a program needs in order to run.
pub fn completed(names: &[String]) -> Result<Vec<&'static Pass>> {
    let mut names: Vec<_> = names.iter().map(String::as_str).collect();
    names.pop_if(|last| *last == "memory");
    names.pop_if(|last| *last == "fuse");
    if names.contains(&"memory") {
        return Err(Error::Usage("the pass memory must come last".into()));
    }
    names.into_iter().chain(["fuse", "memory"]).map(named).collect()
}

pub fn named(name: &str) -> Result<&'static Pass> {
    PASSES.iter().find(|pass| pass.name == name).ok_or_else(|| {
        let names: Vec<_> = PASSES.iter().map(|pass| pass.name).collect();
        Error::Usage(format!("there is no pass {name:?}; the passes are {}", names.join(", ")))
    })
}

impl Pass {
    /// Runs the pass, and verifies what it changed.
    pub fn apply(&self, graph: &mut Graph, fusion: Fusion) -> Result<()> {
        let outcome = (self.run)(&mut Rewriter::new(graph, self.name), fusion)
            .and_then(|()| if graph.needs_verifying() { verify(graph) } else { Ok(()) });
        outcome.map_err(|error| match error {
            IrError::TooLarge(message) => Error::Invalid(message),
            error => Error::Internal(format!("the pass {} broke the program: {error}", self.name)),
        })
    }
}
