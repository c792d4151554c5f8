//! The AMDGPU metadata note: a msgpack map that describes each kernel to the runtime.

use super::elf::{Damage, Elf, Result, note};
use rmpv::Value;

const NOTE_OWNER: &[u8] = b"AMDGPU";
const NOTE_TYPE: u32 = 32;
/// The real depth is five; rmpv counts each level twice.
const DEEPEST_NESTING: usize = 64;

/// What a kernel needs of the GPU, and how it takes its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelMetadata {
    /// Vector registers for each work-item. Where they share a file with accumulation registers, both.
    pub vgprs: u64,
    /// Accumulation registers for each work-item.
    pub agprs: u64,
    /// Scalar registers for each wave.
    pub sgprs: u64,
    /// Vector registers spilled.
    pub vgpr_spills: u64,
    /// Scalar registers spilled.
    pub sgpr_spills: u64,
    /// Bytes of LDS for each workgroup.
    pub lds_bytes: u64,
    /// Bytes of private (scratch) memory for each work-item.
    pub scratch_bytes: u64,
    /// Work-items in a wave.
    pub wave_size: u64,
    /// The largest workgroup that it may be launched with.
    pub max_workgroup_size: u64,
    /// The size of the kernarg segment, hidden arguments included.
    pub kernarg_bytes: u64,
    /// Its arguments, without the hidden ones that the runtime fills in.
    pub arguments: Vec<KernelArgument>,
}

/// An argument's place in the kernarg segment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelArgument {
    /// Its name, or empty.
    pub name: String,
    /// `global_buffer`, `by_value` and the like.
    pub kind: String,
    /// Its offset in bytes.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
}

pub(super) struct Metadata(Value);

impl Metadata {
    pub fn read(elf: &Elf<'_>) -> Result<Option<Self>> {
        let Some(mut note) = note(elf, NOTE_OWNER, NOTE_TYPE)? else { return Ok(None) };
        let map = rmpv::decode::read_value_with_max_depth(&mut note, DEEPEST_NESTING);
        Ok(Some(Self(map.map_err(|error| Damage::new(format!("metadata: {error}")))?)))
    }

    /// Such as `amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub fn target_id(&self) -> Option<&str> {
        self.0["amdhsa.target"].as_str()
    }

    /// Each kernel under its name, and under its descriptor's where a hand-written one has another.
    pub fn kernels(&self) -> impl Iterator<Item = (&str, KernelMetadata)> {
        list(&self.0["amdhsa.kernels"]).flat_map(|kernel| {
            let name = kernel[".name"].as_str();
            let symbol = kernel[".symbol"].as_str().and_then(|symbol| symbol.strip_suffix(".kd"));
            [name, symbol.filter(|_| symbol != name)].into_iter().flatten().map(|name| (name, needs(kernel)))
        })
    }
}

fn needs(kernel: &Value) -> KernelMetadata {
    let arguments = list(&kernel[".args"]).map(|argument| KernelArgument {
        name: text(&argument[".name"]),
        kind: text(&argument[".value_kind"]),
        offset: number(&argument[".offset"]),
        size: number(&argument[".size"]),
    });
    KernelMetadata {
        vgprs: number(&kernel[".vgpr_count"]),
        agprs: number(&kernel[".agpr_count"]),
        sgprs: number(&kernel[".sgpr_count"]),
        vgpr_spills: number(&kernel[".vgpr_spill_count"]),
        sgpr_spills: number(&kernel[".sgpr_spill_count"]),
        lds_bytes: number(&kernel[".group_segment_fixed_size"]),
        scratch_bytes: number(&kernel[".private_segment_fixed_size"]),
        wave_size: number(&kernel[".wavefront_size"]),
        max_workgroup_size: number(&kernel[".max_flat_workgroup_size"]),
        kernarg_bytes: number(&kernel[".kernarg_segment_size"]),
        arguments: arguments.filter(|argument| !argument.kind.starts_with("hidden_")).collect(),
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
