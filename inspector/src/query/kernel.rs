//! Kernels as their code objects describe them, and what a dispatch hands to one. None of it needs LLVM.

use super::{Inspector, NamedRow};
use crate::{Error, Result, text};
use mxray_format::{
    code::{Catalog, Function, Occupancy},
    migraphx,
    model::{
        BlobId, Dim, EntityId, Instruction, InstructionId, KernelId, Output, Schedule, TensorId, TensorType,
        Value, op,
    },
};
use mxray_llvm::KernelMetadata;
use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

/// A kernel, compiled for one target.
#[derive(Clone, Debug)]
pub struct KernelCode {
    /// The kernel.
    pub kernel: KernelId,
    /// Its symbol.
    pub symbol: String,
    /// The bytes of its machine code.
    pub size: u64,
    /// Its registers, LDS, scratch and spills. Host code has none.
    pub metadata: Option<KernelMetadata>,
    /// Equal for kernels with the same machine code, however their code objects differ otherwise.
    pub(crate) fingerprint: u64,
    /// That of its entry, in the object.
    pub(crate) address: u64,
    pub(super) object: Arc<Catalog>,
}

impl KernelCode {
    /// Its needs in a line: `412 B of code, 12 VGPRs, 18 SGPRs, 4.10 kB LDS, no scratch, no spills`.
    pub fn summary(&self) -> String {
        let mut parts = vec![format!("{} of code", text::bytes(self.size))];
        if let Some(needs) = &self.metadata {
            parts.push(text::counted(needs.vgprs as usize, "VGPR"));
            parts.extend((needs.agprs > 0).then(|| text::counted(needs.agprs as usize, "AGPR")));
            parts.push(text::counted(needs.sgprs as usize, "SGPR"));
            let memory = |bytes, kind| match bytes {
                0 => format!("no {kind}"),
                _ => format!("{} {kind}", text::bytes(bytes)),
            };
            parts.extend([memory(needs.lds_bytes, "LDS"), memory(needs.scratch_bytes, "scratch")]);
            parts.push(match (needs.vgpr_spills, needs.sgpr_spills) {
                (0, 0) => "no spills".into(),
                (vector, scalar) => format!("{vector} VGPR and {scalar} SGPR spills"),
            });
        }
        parts.join(", ")
    }
}

/// A pointer that a kernel is launched with.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelArgument {
    /// The name of the tensor that it points at or, if that has none, its instruction's label.
    pub name: String,
    /// The tensor's type and layout.
    pub shape: TensorType,
    /// Whether the kernel writes it.
    pub is_result: bool,
    /// The value whose memory it is, through any views.
    pub source: Value,
    /// Its offset in the kernarg segment, if the file says.
    pub kernarg_offset: Option<u64>,
}

impl Inspector {
    /// A kernel's code for the target, if it has any. An error concerns this kernel alone.
    pub fn kernel_code(&self, kernel: KernelId) -> Result<Option<KernelCode>> {
        Ok(self.shared_code(kernel)?.map(Arc::unwrap_or_clone))
    }

    pub(super) fn shared_code(&self, kernel: KernelId) -> Result<Option<Arc<KernelCode>>> {
        self.indexes.code.get(kernel, &self.target, || Ok(self.read_code(kernel)?.map(Arc::new)))
    }

    fn read_code(&self, kernel: KernelId) -> Result<Option<KernelCode>> {
        let record = self.program.get(kernel)?;
        let Some(code) = record.code.iter().find(|code| code.target == self.target) else { return Ok(None) };
        let object = self.catalog(code.blob)?;
        let Function { bytes, address, .. } = object.function(&record.symbol)?;
        let metadata = object.metadata(&record.symbol)?.map(Into::into);
        let mut hasher = DefaultHasher::new();
        bytes.hash(&mut hasher);
        let (size, fingerprint) = (bytes.len() as u64, hasher.finish());
        Ok(Some(KernelCode { kernel, symbol: record.symbol, size, metadata, fingerprint, address, object }))
    }

    fn catalog(&self, blob: BlobId) -> Result<Arc<Catalog>> {
        self.indexes.catalogs.get(blob, "", || Ok(Arc::new(Catalog::new(self.program.blob(blob)?.bytes()?)?)))
    }

    /// How a dispatch's work is divided on the target, if its compiler recorded that.
    pub fn schedule_of(&self, dispatch: &Instruction) -> Result<Option<Schedule>> {
        let kernel = dispatch.launch.as_ref().map(|launch| self.kernel(launch.kernel())).transpose()?;
        Ok(kernel.and_then(|kernel| kernel.schedule_on(&self.target).cloned()))
    }

    /// The occupancy of a dispatch's `code` with the workgroups that it has on the target or, if the file has no launch
    /// sizes, with the largest that the code allows.
    pub fn occupancy(&self, dispatch: &Instruction, code: &KernelCode) -> Option<Occupancy> {
        code.object.occupancy(&code.symbol, self.geometry(dispatch).map(|size| size.workgroup().into()))
    }

    /// Why a kernel has no machine code for the target; `None` if it has.
    pub fn explain_no_code(&self, kernel: KernelId) -> Result<Option<String>> {
        let kernel = self.kernel(kernel)?;
        let targets: Vec<_> = kernel.code.iter().map(|code| code.target.as_str()).collect();
        Ok(match targets[..] {
            [] if self.is_migraphx() => {
                Some("a text only names its kernels; their code is in the .mxr".into())
            }
            [] => Some("the program is not compiled".into()),
            _ if targets.contains(&self.target.as_str()) => None,
            _ => Some(format!("the kernel is compiled only for {}", targets.join(", "))),
        })
    }

    /// The length of a kernel's code object for each target, as the runtime was given it.
    pub(super) fn code_lengths(&self, kernel: KernelId) -> Result<Vec<u64>> {
        let code = &self.kernel(kernel)?.code;
        if code.is_empty()
            && let Some(&dispatch) = self.dispatches(kernel)?.first()
        {
            return Ok(Vec::from_iter(migraphx::op::code_length(&*self.record(dispatch)?)));
        }
        code.iter().map(|code| Ok(self.program.blob(code.blob)?.size())).collect()
    }

    /// For each kernel, the first one with the same machine code for the target: itself, if there
    /// is no earlier one or its code cannot be read. Reads every code object.
    pub fn first_with_same_code(&self) -> Result<Vec<KernelId>> {
        let mut firsts = HashMap::new();
        let first = |kernel| match self.shared_code(kernel) {
            Ok(Some(code)) => Ok(*firsts.entry(code.fingerprint).or_insert(kernel)),
            Ok(None) | Err(Error::Code(_)) => Ok(kernel),
            Err(error) => Err(error),
        };
        (0..self.program.kernel_count()).map(KernelId).map(first).collect()
    }

    /// The dispatches of a kernel and of all others with the same machine code, by index. The first
    /// call reads every launch and, in a MIGraphX program, each call reads every code object.
    pub fn dispatches_of_same_code(&self, kernel: KernelId) -> Result<Vec<InstructionId>> {
        // Our own compiler stores equal kernels once.
        if !self.is_migraphx() {
            return self.dispatches(kernel);
        }
        let (firsts, mut dispatches) = (self.first_with_same_code()?, Vec::new());
        for other in (0..firsts.len()).filter(|&other| firsts.get(kernel.index()) == Some(&firsts[other])) {
            dispatches.extend(self.dispatches(KernelId::at(other))?);
        }
        dispatches.sort();
        Ok(dispatches)
    }

    /// The arguments of a dispatch, or of a library call, in the kernel's order.
    pub fn arguments_of(&self, row: &NamedRow) -> Result<Vec<KernelArgument>> {
        let offsets = self.argument_offsets(row)?;
        let body = self.body_of(&row.instruction)?.into_iter().map(|line| self.program.get(line));
        let body = body.collect::<Result<Vec<_>, _>>()?;
        let mut parameters = body.iter().filter(|line| line.op == op::PARAMETER);
        let written = self.output_operand(&row.instruction);
        let own = |result: usize| Value { instruction: row.id, result: result as u32 };

        let mut arguments = Vec::new();
        let mut push = |names: [&str; 2], shape: TensorType, source: Value| -> Result<()> {
            let name = match names.into_iter().find(|name| !name.is_empty()) {
                Some(name) => name.to_owned(),
                None => self.value_name(source)?,
            };
            let kernarg_offset = offsets.get(arguments.len()).copied();
            arguments.push(KernelArgument {
                name,
                shape,
                is_result: source.instruction == row.id,
                source,
                kernarg_offset,
            });
            Ok(())
        };
        for (slot, &operand) in row.instruction.inputs.iter().enumerate() {
            let Output { name, shape, .. } = self.output_of(operand)?;
            let inside =
                parameters.next().and_then(|line| line.results.first()).map_or("", |result| &result.name);
            // The label of a MIGraphX view says less than the label of what it shows.
            let outside = if self.is_migraphx() { "" } else { &name };
            push(
                [inside, outside],
                shape,
                if written == Some(slot) { own(0) } else { self.source(operand)? },
            )?;
        }
        if written.is_none() {
            for (index, result) in row.instruction.results.iter().enumerate() {
                push([&result.name, ""], result.shape.clone(), own(index))?;
            }
        }
        Ok(arguments)
    }

    /// The counts that a dispatch passes by value after its tensors, each with its offset in the kernarg segment.
    pub(crate) fn scalars_of(&self, row: &NamedRow) -> Result<Vec<(Dim, Option<u64>)>> {
        let Some(launch) = row.instruction.launch.as_ref().filter(|it| !it.scalars().is_empty()) else {
            return Ok(Vec::new());
        };
        let (offsets, first) =
            (self.argument_offsets(row)?, row.instruction.inputs.len() + row.instruction.results.len());
        Ok((first..)
            .zip(launch.scalars())
            .map(|(at, count)| (count.clone(), offsets.get(at).copied()))
            .collect())
    }

    /// A value's name, shape and place.
    pub fn output_of(&self, value: Value) -> Result<Output> {
        Ok(self.record(value.instruction)?.results.get(value.result as usize).cloned().unwrap_or_default())
    }

    /// The node that makes a tensor, and its symbol; without one, the tensor's name.
    pub fn maker(&self, tensor: TensorId) -> Result<(String, Option<EntityId>)> {
        let tensor = self.program.get(tensor)?;
        // A text says only which nodes an instruction stands for.
        let line = tensor
            .value
            .filter(|_| tensor.producer.is_none())
            .map(|value| self.line_of(value))
            .transpose()?;
        let origins =
            line.map(|line| self.record(line.instruction)).transpose()?.map(|line| line.origins.clone());
        let node = tensor.producer.or(origins.and_then(|origins| Some(origins.last()?.entity)));
        let node = node.filter(|node| node.0 < self.program.node_count());
        Ok((node.map_or(Ok(tensor.name), |node| self.program.symbol(node))?, node))
    }

    /// For a dispatch's result, the line of its body that makes it; else the same value.
    pub(crate) fn line_of(&self, value: Value) -> Result<Value> {
        let instruction = self.record(value.instruction)?;
        let body = instruction.submodules.first().filter(|_| instruction.launch.is_some());
        let returned = body.map(|&body| self.interface(body)).transpose()?.unwrap_or_default().1;
        Ok(returned.get(value.result as usize).copied().unwrap_or(value))
    }

    /// The name of the tensor that a value holds or, if it has none, its instruction's label.
    pub fn value_name(&self, value: Value) -> Result<String> {
        Ok(match (self.output_of(value)?.name, value.result) {
            (name, _) if !name.is_empty() => name,
            (_, 0) => format!("@{}", value.instruction),
            (_, result) => format!("@{}#{result}", value.instruction),
        })
    }

    fn argument_offsets(&self, row: &NamedRow) -> Result<Vec<u64>> {
        let Some(launch) = &row.instruction.launch else { return Ok(Vec::new()) };
        let stated = self.program.get(launch.kernel())?.argument_offsets;
        if !stated.is_empty() {
            return Ok(stated.into_iter().map(u64::from).collect());
        }
        let metadata = match self.kernel_code(launch.kernel()) {
            // The arguments are worth showing even if the code object makes no sense.
            Err(Error::Code(_)) => None,
            code => code?.and_then(|code| code.metadata),
        };
        Ok(metadata.iter().flat_map(|metadata| &metadata.arguments).map(|argument| argument.offset).collect())
    }
}
