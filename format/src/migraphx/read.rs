//! Fills a builder from a file.

use super::bulk::Layout;
use super::code_object::CodeObject;
use super::document::{self, Document};
use super::node::{self, Node, Payload};
use super::skeleton::{self, Skeleton};
use super::spelling::spell_value;
use super::value::Value;
use super::{NEWEST_VERSION, Opened, link, op, output_symbol, symbol_entity};
use crate::model::{
    Attachment, AttachmentKind, Blob, BlobId, Builder, Code, Dialect, Entity, EntityId, Facts, Geometry,
    Instruction, Kernel, KernelId, Launch, ModuleId, Origin,
};
use crate::{Bytes, Result};
use std::collections::{BTreeSet, HashMap};

/// Reads a MIGraphX program. Weights and code objects stay in `file`, unread.
pub fn read(file: &Bytes) -> Result<Opened> {
    let document = document::parse(file, node::decode)?;
    let links = link::link(&document)?;
    let (entities, entity_ids) = entities(&document);
    let mut reader = Reader {
        builder: Builder { facts: header(&document), modules: links.modules, entities, ..Builder::default() },
        skeleton: Skeleton::new(file.clone()),
        kernel_ids: HashMap::new(),
        notices: notices(&document),
    };
    let nodes = document.modules.into_iter().enumerate();
    let nodes =
        nodes.flat_map(|(at, module)| module.nodes.into_iter().map(move |node| (ModuleId::at(at), node)));
    for ((module, node), (inputs, submodules)) in nodes.zip(links.operands) {
        let named: BTreeSet<_> = node.symbols.iter().map(|symbol| entity_ids[symbol]).collect();
        let origins = named.into_iter().map(|entity| Origin { entity, ..Origin::default() }).collect();
        reader.add(
            Instruction { module, inputs, submodules, origins, ..node.instruction },
            node.payload,
            node.code,
        );
    }
    reader.settle_targets(&document.header);
    describe_interface(&mut reader.builder, document.version);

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

/// An entity for each distinct symbol: nodes, then outputs, each in MIGraphX's order.
fn entities(document: &Document<Node>) -> (Vec<Entity>, HashMap<String, EntityId>) {
    let symbols = document.modules.iter().flat_map(|module| &module.nodes).flat_map(|node| &node.symbols);
    let symbols: BTreeSet<_> = symbols.collect();
    let mut entities: Vec<_> = symbols.into_iter().map(|symbol| symbol_entity(symbol)).collect();
    entities.sort_by_key(|entity| entity.kind);
    let ids =
        entities.iter().enumerate().map(|(at, entity)| (entity.name.clone(), EntityId::at(at))).collect();
    (entities, ids)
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
            let number = |key| op::integer(&instruction, key).unwrap_or(0);
            let geometry = Geometry::new(
                number("global").try_into().unwrap_or(0),
                number("local").try_into().unwrap_or(0),
            );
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

/// Fills in the inputs, the outputs and the size of the scratch arenas.
fn describe_interface(builder: &mut Builder, version: u32) {
    let Builder { facts, instructions, entities, modules, .. } = builder;
    // Each module may have an arena of its own, and loading the program allocates them all.
    let arenas = instructions.iter().filter(|instruction| instruction.op == op::ARENA);
    facts.scratch_bytes = arenas.map(|arena| arena.results[0].shape.bytes()).fold(0, u64::saturating_add);
    let main = &instructions[..modules[0].instructions.end as usize];
    let on_gpu = main.iter().any(|instruction| instruction.op.starts_with("check_context"));
    for instruction in main {
        let shape = &instruction.results[0].shape;
        match op::parameter_name(instruction) {
            Some(_) if op::is_output_parameter(instruction) => {}
            Some("output") if version == 5 && on_gpu => {}
            Some(name) => facts.inputs.push((name.into(), shape.clone())),
            None => {}
        }
    }
    let Some(last) = main.last() else { return };
    let symbols = last.origins.iter().map(|origin| &entities[origin.entity.index()].name);
    let names: HashMap<_, _> = symbols.filter_map(|symbol| output_symbol(symbol)).collect();
    let results = match last.op.as_str() {
        op::RETURN => last.inputs.iter().map(|input| &instructions[input.instruction.index()]).collect(),
        _ => vec![last],
    };
    for (at, instruction) in results.into_iter().enumerate() {
        let name = names.get(&at).map_or_else(|| format!("main:#output_{at}"), |&name| name.into());
        facts.outputs.push((name, instruction.results[0].shape.clone()));
    }
}
