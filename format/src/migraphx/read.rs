//! Fills a builder from a file.

use super::bulk::Layout;
use super::code_object::CodeObject;
use super::document::{self, Document};
use super::node::{self, Node, Payload};
use super::skeleton::{self, Skeleton};
use super::spelling::spell_value;
use super::value::Value;
use super::{NEWEST_VERSION, Opened, describe, link, op};
use crate::model::{
    Attachment, AttachmentKind, Blob, BlobId, Builder, Code, Dialect, Facts, Instruction, Kernel, KernelId,
    Launch, ModuleId,
};
use crate::{Bytes, Result};
use std::collections::{BTreeSet, HashMap};

/// Reads a MIGraphX program. Weights and code objects stay in `file`, unread.
pub fn read(file: &Bytes) -> Result<Opened> {
    let document = document::parse(file, node::decode)?;
    let links = link::link(&document)?;
    let mut reader = Reader {
        builder: Builder { facts: header(&document), modules: links.modules, ..Builder::default() },
        skeleton: Skeleton::new(file.clone()),
        kernel_ids: HashMap::new(),
        notices: notices(&document),
    };
    let nodes = document.modules.into_iter().enumerate();
    let nodes =
        nodes.flat_map(|(at, module)| module.nodes.into_iter().map(move |node| (ModuleId::at(at), node)));
    let mut symbols = Vec::new();
    for ((module, node), (inputs, submodules)) in nodes.zip(links.operands) {
        symbols.push(node.symbols);
        reader.add(Instruction { module, inputs, submodules, ..node.instruction }, node.payload, node.code);
    }
    reader.settle_targets(&document.header);
    describe::name_origins(&mut reader.builder, symbols.iter().map(|own| own.iter().map(String::as_str)));
    describe::interface(&mut reader.builder, document.version == 5);

    let Reader { mut builder, skeleton, notices, .. } = reader;
    let blob = add_blob(&mut builder, Blob::new(skeleton));
    builder.attachments.push(Attachment { kind: AttachmentKind::Foreign, name: skeleton::NAME.into(), blob });
    Ok(Opened { builder, version: document.version, encoding: document.encoding, notices })
}

fn notices(document: &Document<Node>) -> Vec<String> {
    let mut notices = Vec::new();
    if document.version > NEWEST_VERSION {
        notices.push(format!(
            "this MIGraphX file has version {}; it is read as version {NEWEST_VERSION}, the newest that is known",
            document.version
        ));
    }
    let mut miscounted =
        document.modules.iter().flat_map(|module| &module.nodes).filter(|node| node.miscounted);
    if let Some(first) = miscounted.next() {
        let others = match miscounted.count() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        notices.push(format!(
            "instruction {} at byte {}{others}: read through an empty blob that ROCm 6.0 to 7.2.0 miswrote; \
             MIGraphX cannot load this file",
            first.label(),
            first.offset
        ));
    }
    notices
}

fn header(document: &Document<Node>) -> Facts {
    let mut facts = Facts { producer: "MIGraphX".into(), dialect: Dialect::Migraphx, ..Facts::default() };
    let shown = |key: &str, value| (key.to_owned(), spell_value(&node::attribute(value)));
    for field in document.header.fields().unwrap_or_default() {
        match &*field.key {
            "migraphx_version" => facts.producer = format!("MIGraphX {}", shown("", &field.value).1),
            "version" | "target" | "targets" | "context" | "contexts" => {}
            unknown => facts.options.push(shown(unknown, &field.value)),
        }
    }
    let contexts = one_or_list(&document.header, "context").filter_map(Value::fields).flatten();
    facts.options.extend(contexts.map(|field| shown(&field.key, &field.value)));
    facts
}

/// Version 5 has one `target` and `context`; later ones have `targets` and `contexts`.
fn one_or_list<'v, 'a>(
    header: &'v Value<'a>,
    key: &str,
) -> impl Iterator<Item = &'v Value<'a>> + use<'v, 'a> {
    let list = header.get(&format!("{key}s")).and_then(Value::items).unwrap_or_default();
    header.get(key).into_iter().chain(list)
}

fn add_blob(builder: &mut Builder, blob: Blob) -> BlobId {
    builder.blobs.push(blob);
    BlobId::at(builder.blobs.len() - 1)
}

struct Reader {
    builder: Builder,
    skeleton: Skeleton,
    /// By symbol and a hash of the code object.
    kernel_ids: HashMap<(String, u128), KernelId>,
    notices: Vec<String>,
}

impl Reader {
    fn add(&mut self, mut instruction: Instruction, payload: Option<Payload>, code: Option<CodeObject>) {
        if let Some(code) = code {
            // The tables do not hold a bundle whole, and a length does not tell a blob from a list.
            if let Some(payload) = payload.filter(|payload| !code.is_bundle && payload.bulk.is_list()) {
                self.skeleton.cut(&payload.edits);
            }
            let geometry = describe::geometry(&instruction);
            instruction.launch = Some(Launch::new(self.kernel(&instruction, code), geometry));
        } else if let Some(payload) =
            payload.filter(|payload| !matches!(payload.bulk.layout, Layout::Miscounted(_)))
        {
            self.skeleton.cut(&payload.edits);
            instruction.data = Some(add_blob(&mut self.builder, Blob::new(payload.bulk)));
        }
        self.builder.instructions.push(instruction);
    }

    fn kernel(&mut self, instruction: &Instruction, code: CodeObject) -> KernelId {
        let symbol = op::text(&instruction.attributes, "symbol_name").unwrap_or_default().to_owned();
        *self.kernel_ids.entry((symbol.clone(), code.hash)).or_insert_with(|| {
            if code.files.iter().any(|(target, _)| target.is_empty()) {
                let label = &instruction.results[0].name;
                self.notices
                    .push(format!("the code object of instruction {label} is damaged: it names no GPU"));
            }
            let stored = |(target, blob)| Code { target, blob: add_blob(&mut self.builder, blob) };
            let code = code.files.into_iter().map(stored).collect();
            self.builder.kernels.push(Kernel { symbol, code, ..Kernel::default() });
            KernelId::at(self.builder.kernels.len() - 1)
        })
    }

    /// The GPUs of the code objects; without any, what the header says. Damaged code gets the first.
    fn settle_targets(&mut self, header: &Value) {
        let Builder { facts, kernels, .. } = &mut self.builder;
        let mut seen = BTreeSet::from([""]);
        let of_code = kernels.iter().flat_map(|kernel| &kernel.code).map(|code| &code.target);
        facts.targets = of_code.filter(|target| seen.insert(target)).cloned().collect();
        if facts.targets.is_empty() {
            let gpu = |context: &Value| Some(context.get("gfx_name")?.text()?.split(':').next()?.to_owned());
            facts.targets.extend(one_or_list(header, "context").filter_map(gpu));
        }
        if facts.targets.is_empty() {
            let name = |target: &Value| target.get("name").unwrap_or(target).text();
            facts
                .targets
                .extend(one_or_list(header, "target").filter_map(name).filter(|name| !name.is_empty()));
        }
        for code in
            kernels.iter_mut().flat_map(|kernel| &mut kernel.code).filter(|code| code.target.is_empty())
        {
            if facts.targets.is_empty() {
                facts.targets.push("gpu".into());
            }
            code.target = facts.targets[0].clone();
        }
    }
}
