//! Decodes a model's file, or says what the file is instead.

use super::census;
use super::proto::{ModelProto, pairs, text};
use crate::options::{Setting, Wording};
use crate::{Error, Result};
use mxray_format::{Bytes, FileKind};
use prost::Message;

pub fn decode(bytes: &Bytes, wording: Wording) -> Result<ModelProto> {
    let is_onnx = FileKind::of(bytes) == FileKind::Onnx;
    if is_onnx {
        census::check(bytes)?;
    }
    let message = match is_onnx.then(|| ModelProto::decode(bytes.clone())) {
        Some(Ok(model)) if model.graph.is_some() => return Ok(model),
        _ if let Some(description) = recognize(bytes) => description.into(),
        _ if let Some(array) = recognize_array(bytes) => {
            format!("this is {array}, not a model; give it with {}", wording.name(Setting::Sample))
        }
        Some(Ok(_)) => "this ONNX model has no graph: it is cut short, or is no model".into(),
        Some(Err(error)) => {
            format!("this ONNX model is cut short or damaged; download or export it again ({error})")
        }
        None => {
            "this is not an ONNX model, a .mxray program, a MIGraphX file or print, or a code object".into()
        }
    };
    Err(Error::Invalid(message))
}

/// The files that people are handed in place of a model, each with what to do.
fn recognize(bytes: &[u8]) -> Option<&'static str> {
    let opening = String::from_utf8_lossy(&bytes[..bytes.len().min(256)]).to_lowercase();
    let opening = opening.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '\u{feff}');
    Some(match bytes {
        [] => "the file is empty; download or export the model again",
        _ if opening.starts_with("version https://git-lfs") => {
            "this is a Git LFS pointer, not the model; fetch the model with `git lfs pull`"
        }
        _ if ["<!doctype html", "<html", "<head"].iter().any(|tag| opening.starts_with(tag)) => {
            "this is an HTML page, not a model; download the raw file instead of the page that shows it"
        }
        [b'P', b'K', 3, 4, ..] if opening.contains(".pkl") || opening.contains("/data") => {
            "this is a PyTorch checkpoint, not an ONNX model; export the model with torch.onnx.export"
        }
        [b'P', b'K', 3, 4, ..] => {
            "this is a zip archive, not an ONNX model; unpack it or, if it is a PyTorch checkpoint, \
             export the model with torch.onnx.export"
        }
        [0x80, 2..=5, ..] => {
            "this is a PyTorch checkpoint or another pickle, not an ONNX model; export the model with \
             torch.onnx.export"
        }
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => {
            "this is a safetensors file, which has weights but no graph; export the model to ONNX, with \
             torch.onnx.export or optimum-cli"
        }
        [b'G', b'G', b'U', b'F', ..] => "this is a GGUF file, not an ONNX model; export the model to ONNX",
        [_, _, _, _, b'O', b'R', b'T', b'M', ..] => {
            "this is an ONNX Runtime .ort file; use the ONNX model that it was converted from"
        }
        [0x1f, 0x8b, ..] => "this is a gzip archive; unpack it first",
        _ => return None,
    })
}

fn recognize_array(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Some("a .npy array"),
        // A tensor's extents and type are where a model has its version and producer.
        [0x08, _, 0x08 | 0x10, ..] | [0x10, _, 0x42 | 0x4a, ..] => Some("an ONNX tensor"),
        _ => None,
    }
}

/// The model's producer, opsets, doc string and metadata.
pub fn facts(model: &ModelProto) -> Vec<(String, String)> {
    let producer = format!("{} {}", text(&model.producer_name), text(&model.producer_version));
    let opsets = model.opset_import.iter().map(|opset| match &opset.domain[..] {
        b"" => format!("ai.onnx {}", opset.version),
        domain => format!("{} {}", text(domain), opset.version),
    });
    let own = [
        ("producer", producer.trim().into()),
        ("ir_version", model.ir_version.to_string()),
        ("opsets", opsets.collect::<Vec<_>>().join(", ")),
        ("doc", text(&model.doc_string)),
    ];
    let own = own.into_iter().filter(|fact| !fact.1.is_empty()).map(|(key, value)| (key.into(), value));
    own.chain(pairs(&model.metadata_props)).collect()
}
