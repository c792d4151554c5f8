//! Removing what a program does not need to run.

use crate::{context::Context, error::Result, save::is_compressed};
use mxray_format::{
    Bytes, Program,
    code::Object,
    model::{Blob, Builder},
};
use std::{collections::BTreeMap, path::Path};

impl Context {
    /// Writes a program without its symbols, source graph, history and DWARF, and gives the file's length.
    /// The machine code and the build id stay.
    pub fn strip(&self, program: &Program, path: impl AsRef<Path>) -> Result<u64> {
        let mut builder = program.to_builder()?;
        builder.strip();
        self.strip_code_objects(&mut builder)?;
        self.save(&builder, path, is_compressed(program)?)
    }

    fn strip_code_objects(&self, builder: &mut Builder) -> Result<()> {
        let kernels = builder.kernels().iter();
        let objects =
            kernels.flat_map(|kernel| kernel.code.iter().map(|code| (code.blob, kernel.symbol.clone())));
        for (id, symbol) in objects.collect::<BTreeMap<_, _>>() {
            match Object::parse(&builder[id].bytes()?).and_then(|object| object.without_dwarf()) {
                Ok(stripped) => builder[id] = Blob::new(Bytes::from(stripped)),
                Err(error) => self.notice(format_args!("kernel {symbol} is kept as it is: {error}")),
            }
        }
        Ok(())
    }
}
