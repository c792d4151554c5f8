//! What an upgrade cannot promise. MIGraphX's operators changed without its file version: it refuses an
//! operator or a field that it no longer knows, and gives a missing field today's default.

use super::{NEWEST_VERSION, op};
use crate::model::{Attribute, Instruction};
use std::collections::BTreeMap;

/// Which instructions of an operator a change concerns.
enum When {
    Always,
    Has(&'static str),
    Lacks(&'static str),
    IsText(&'static str),
    /// In version 5, the field is not 0.
    SetInVersion5(&'static str),
    UpToVersion(u32),
}

use When::*;

const CONVOLUTIONS: &[&str] = &["gpu::convolution", "gpu::quant_convolution", "gpu::convolution_backwards"];
const GEMMS: &[&str] = &["gpu::gemm", "gpu::quant_gemm", "gpu::hip_gemm", "gpu::hip_quant_gemm"];

/// Operators, by their full name or without their target, and what changed.
type Change = (&'static [&'static str], When, &'static str);

/// Changes for which a file is refused.
#[rustfmt::skip]
const REFUSALS: &[Change] = &[
    (&["transpose"], Has("dims"), "the field `dims` is now `permutation`"),
    (&["broadcast"], Has("dims"), "the field `dims` is now `out_lens`"),
    (&["multibroadcast"], Has("output_lens"), "the field `output_lens` is now `out_lens`"),
    (&["dot", "quant_dot"], Has("alpha"), "the fields `alpha` and `beta` no longer exist"),
    (&["hip::allocate", "hip::sync_stream"], Has("tag"), "the field `tag` no longer exists"),
    (&["convolution", "quant_convolution"], Has("use_dynamic_same_auto_pad"), "the field `use_dynamic_same_auto_pad` no longer exists"),
    (&["gemm", "quant_gemm", "convolution", "quant_convolution", "convolution_backwards"], Has("int8_x4_format"),
        "the field `int8_x4_format` no longer exists"),
    (&["pooling"], IsText("mode"), "the field `mode` is now a number"),
    (CONVOLUTIONS, Lacks("op"), "its fields now stand inside a field `op`"),
];

/// Changes with which it loads, but may compute something else.
#[rustfmt::skip]
const DOUBTS: &[Change] = &[
    (&["pooling"], Lacks("dyn_global"), "the missing field `dyn_global` takes today's default"),
    (&["pooling"], Lacks("padding_mode"), "the missing field `padding_mode` takes today's default"),
    (&["pooling"], Lacks("dilations"), "the missing field `dilations` takes today's default"),
    (&["pooling"], Lacks("count_include_pad"), "the missing field `count_include_pad` takes today's default"),
    (&["argmax", "argmin"], Lacks("select_last_index"), "the missing field `select_last_index` takes today's default"),
    (&["convolution", "quant_convolution"], SetInVersion5("padding_mode"),
        "before ROCm 5.4, `padding_mode` 1 and 2 meant same and valid; now they mean same_lower and same_upper"),
    (&["reshape"], UpToVersion(6), "it was a view; since ROCm 6.0 it copies, on the host"),
    (&[op::CODE_OBJECT], Always, "the machine code stays tied to its GPU and to the ROCm that built it"),
    (CONVOLUTIONS, Always, "the solution stays tied to its GPU and to the MIOpen that chose it"),
    (GEMMS, Has("solution_idx"), "`solution_idx` stays tied to its GPU and to the BLAS library that chose it"),
];

/// The caveats of one file, with the instructions that each concerns.
pub struct Caveats {
    version: u32,
    /// By operator and text: the first instruction's label, and the count.
    found: BTreeMap<(String, &'static str), (String, usize)>,
    /// How many instructions MIGraphX would refuse.
    pub refused: usize,
}

impl Caveats {
    pub fn new(version: u32) -> Self {
        Self { version, found: BTreeMap::new(), refused: 0 }
    }

    /// `missing` are the operators in it that version 8 lacks.
    pub fn check(&mut self, instruction: &Instruction, label: &str, missing: Vec<String>) {
        let applying = |changes: &'static [Change]| {
            let changes = changes.iter().filter(|change| self.applies(change, instruction));
            changes.map(|change| (instruction.op.clone(), change.2))
        };
        // `ref::dot` is rewritten.
        let missing = missing.into_iter().filter(|name| name != "ref::dot");
        let mut found: Vec<_> = missing.map(gone).chain(applying(REFUSALS)).collect();
        let is_refused = !found.is_empty();
        if self.version < NEWEST_VERSION {
            found.extend(applying(DOUBTS));
        }
        self.refused += usize::from(is_refused);
        for key in found {
            self.found.entry(key).or_insert((label.into(), 0)).1 += 1;
        }
    }

    fn applies(&self, (operators, when, _): &Change, instruction: &Instruction) -> bool {
        let name = instruction.op.as_str();
        let field = |key| op::attribute(&instruction.attributes, key);
        (operators.contains(&name) || operators.contains(&op::bare_name(name)))
            && match *when {
                Always => true,
                Has(key) => field(key).is_some(),
                Lacks(key) => field(key).is_none(),
                IsText(key) => matches!(field(key), Some(Attribute::Text(_))),
                SetInVersion5(key) => self.version == 5 && op::integer(instruction, key).unwrap_or(0) != 0,
                UpToVersion(version) => self.version <= version,
            }
    }

    pub fn into_lines(self) -> Vec<String> {
        let line = |((op, text), (first, count))| match count {
            1 => format!("{op} ({first}): {text}"),
            _ => format!("{op} ({first} and {} more): {text}", count - 1),
        };
        let general = format!(
            "operators are written as version {} had them, and MIGraphX recomputes their shapes by today's rules",
            self.version
        );
        self.found.into_iter().map(line).chain((self.version < NEWEST_VERSION).then_some(general)).collect()
    }
}

fn gone(op: String) -> (String, &'static str) {
    let text = match op.as_str() {
        op::GPU_LITERAL => "only some branches of MIGraphX have this operator",
        _ => "the operator no longer exists",
    };
    (op, text)
}
