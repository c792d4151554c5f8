//! A code object or a bundle as a program, whose instructions are its kernels.

use super::{bundle, elf::Damage, object::Object, processor::is_for_a_gpu};
use crate::model::{
    Blob, Builder, Code, Geometry, Instruction, Kernel, KernelId, Launch, Module, ModuleId, op,
};
use crate::{Bytes, Error, Recovered, Result};
use std::collections::HashMap;

/// The operator for a function that kernels call. A kernel's is [`op::DISPATCH`].
pub const FUNCTION: &str = "function";

/// Reads a code object for an AMD GPU, or a bundle of them.
///
/// Each function is an instruction without operands or a body. Its launch has a workgroup of 0, since the size is
/// for the caller to choose. Those of one symbol for several GPUs are one kernel.
pub fn read(file: &Bytes) -> Result<Recovered> {
    let (mut reader, mut problems) = (Reader::default(), Vec::new());
    if bundle::is_bundle(file) {
        let contents = bundle::read(&Blob::new(file.clone()));
        problems
            .extend(contents.damage.map(|damage| Error::DamagedCode(format!("offload bundle: {damage}"))));
        for (target, blob) in contents.objects {
            let about = |error: Error| match error {
                Error::DamagedCode(problem) => {
                    Error::DamagedCode(format!("{problem}, in the entry for {target}"))
                }
                other => Error::Unsupported(format!("the entry for {target}: {other}")),
            };
            problems.extend(reader.add(blob).err().map(about));
        }
    } else {
        reader.add(Blob::new(file.clone()))?;
    }
    let mut builder = reader.builder;
    if builder.facts.targets.is_empty() {
        let none = || Error::Unsupported("the offload bundle has no code for an AMD GPU".into());
        return Err(problems.into_iter().next().unwrap_or_else(none));
    }
    let instructions = 0..builder.instructions.len() as u32;
    builder.add_module(Module { name: "main".into(), instructions, ..Module::default() });
    Ok(Recovered { builder, notices: problems.iter().map(Error::to_string).collect() })
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    /// The kernels of each symbol. There are several if it recurs in objects for one GPU.
    kernels: HashMap<String, Vec<KernelId>>,
    /// How often each symbol has been met for each GPU.
    met: HashMap<(String, String), usize>,
}

impl Reader {
    fn add(&mut self, blob: Blob) -> Result<()> {
        let bytes = blob.bytes()?;
        if !is_for_a_gpu(&bytes) {
            return Err(Error::Unsupported(
                "it is no code object; it may be bitcode that is not linked yet".into(),
            ));
        }
        let damaged = |damage: Damage| Error::DamagedCode(format!("code object: {}", damage.problem()));
        let object = Object::parse(&bytes).map_err(damaged)?;
        let target = object.gpu().ok_or_else(|| {
            Error::Unsupported(match object.gpu_number() {
                0 => "the code object does not say which GPU it is for".into(),
                number => {
                    format!("the code object is for a GPU that this mxray does not know, number {number:#x}")
                }
            })
        })?;
        let (builder, functions) = (&mut self.builder, object.functions());
        let blob = builder.add_blob(blob);
        if !builder.facts.targets.contains(&target) {
            builder.facts.targets.push(target.clone());
        }
        if builder.facts.producer.is_empty() {
            builder.facts.producer = object.producer().unwrap_or_default();
        }
        for entry in functions.entries {
            let met = self.met.entry((entry.symbol.clone(), target.clone())).or_default();
            let namesakes = self.kernels.entry(entry.symbol.clone()).or_default();
            if *met == namesakes.len() {
                let kernel = builder.add_kernel(Kernel::new(entry.symbol));
                let op = if entry.is_kernel { op::DISPATCH } else { FUNCTION };
                let launch = Some(Launch::new(kernel, Geometry::new(0, 0)));
                builder.add_instruction(Instruction { launch, ..Instruction::new(ModuleId(0), op) });
                namesakes.push(kernel);
            }
            builder[namesakes[*met]].code.push(Code { target: target.clone(), blob });
            *met += 1;
        }
        Ok(())
    }
}
