//! Removing what a program does not need to run, or to be read.

use crate::{context::Context, error::Result, open::Opened, save::is_compressed};
use mxray_format::{
    Bytes,
    code::Object,
    model::{Blob, Builder},
};
use std::{collections::BTreeMap, path::Path};

/// What to remove. The default is the symbols alone.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct StripOptions {
    /// Symbols, source graph, history and DWARF.
    pub symbols: bool,
    /// The values of every constant but the [small](Builder::SMALL_CONSTANT) ones. Hashes and statistics stay.
    pub weights: bool,
}

impl Default for StripOptions {
    fn default() -> Self {
        Self { symbols: true, weights: false }
    }
}

impl Context {
    /// Writes a program without some of its parts, and gives the file's length. The machine code and the
    /// build id stay.
    pub fn strip(&self, opened: &Opened, options: StripOptions, path: impl AsRef<Path>) -> Result<u64> {
        let (mut builder, compress) = (opened.program().to_builder()?, is_compressed(opened.program())?);
        if options.weights {
            self.remove_weights(opened, &mut builder, compress)?;
        }
        if options.symbols {
            builder.strip();
            self.strip_code_objects(&mut builder)?;
        }
        self.save(&builder, path, compress)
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
