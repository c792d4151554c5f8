//! A file's outline: its header, its modules, and their nodes one at a time.

use super::json::Json;
use super::msgpack::Msgpack;
use super::syntax::{Parser, Syntax, Token};
use super::value::{Fault, Field, Parsed, Value};
use super::{Encoding, NEWEST_VERSION, OLDEST_VERSION};
use crate::{Bytes, Error, Result, files};

/// The pages that have been read are let go in steps of this many bytes, the size of a huge page.
const RELEASE_STEP: usize = 1 << 21;

/// A whole file, with whatever the caller makes of each node.
pub struct Document<'a, N> {
    pub version: u32,
    pub encoding: Encoding,
    /// The top-level map, less `modules`.
    pub header: Value<'a>,
    /// `main` first, then as the file has them.
    pub modules: Vec<Module<'a, N>>,
}

pub struct Module<'a, N> {
    pub name: String,
    /// Its map, less `nodes`.
    pub fields: Vec<Field<'a>>,
    pub nodes: Vec<N>,
}

/// Reads a file, handing each node's map and offset to `convert`. Only one node is held at a time.
pub fn parse<'a, N>(
    file: &'a Bytes,
    mut convert: impl FnMut(&Value<'a>, usize) -> Parsed<N>,
) -> Result<Document<'a, N>> {
    let encoding =
        Encoding::of(file).ok_or_else(|| Error::Invalid("this is not a MIGraphX program".into()))?;
    let mut released = 0;
    let convert = |node: &Value<'a>, offset: usize| {
        if offset - released >= RELEASE_STEP {
            files::release(&file[released..offset - offset % RELEASE_STEP]);
            released = offset - offset % RELEASE_STEP;
        }
        convert(node, offset)
    };
    match encoding {
        Encoding::Msgpack => Walk::new(Msgpack::new(file, 0), convert).document(encoding),
        Encoding::Json => Walk::new(Json::new(file, 0), convert).document(encoding),
    }
}

/// The file's version, if it stands before any damage.
pub fn stated_version(file: &Bytes) -> Option<u32> {
    let skip = |_: &Value, _| Ok(());
    match Encoding::of(file)? {
        Encoding::Msgpack => Walk::new(Msgpack::new(file, 0), skip).version(),
        Encoding::Json => Walk::new(Json::new(file, 0), skip).version(),
    }
}

/// Reads again the node that [`parse`] found at an offset.
pub fn node_at(file: &Bytes, encoding: Encoding, offset: usize) -> Parsed<Value<'_>> {
    let field = match encoding {
        Encoding::Msgpack => Parser::new(Msgpack::new(file, offset)).field("node".into()),
        Encoding::Json => Parser::new(Json::new(file, offset)).field("node".into()),
    };
    field.map(|field| field.value)
}

/// The error for a fault at a place in the program. In a later version it may be no damage at all.
pub fn damage(version: Option<u32>, place: &str, Fault { offset, reason }: Fault) -> Error {
    match version {
        Some(version) if version > NEWEST_VERSION => Error::Unsupported(format!(
            "this MIGraphX file has version {version}, later than version {NEWEST_VERSION}, and could not be \
             read like one: at byte {offset}, {place}: {reason}"
        )),
        _ => Error::DamagedMxr { offset: offset as u64, place: place.into(), reason },
    }
}

/// Names an instruction in a message.
pub fn place(label: &str, op: Option<&str>, module: &str) -> String {
    let op = op.map(|op| format!(" ({op})")).unwrap_or_default();
    format!("in instruction {label}{op} of module {module}")
}

/// What has been read so far, which also tells where a fault is.
struct Walk<'a, S, N, F> {
    parser: Parser<S>,
    convert: F,
    header: Vec<Field<'a>>,
    modules: Vec<Module<'a, N>>,
    in_module: bool,
    node: Option<Vec<Field<'a>>>,
}

impl<'a, S: Syntax<'a>, N, F: FnMut(&Value<'a>, usize) -> Parsed<N>> Walk<'a, S, N, F> {
    fn new(syntax: S, convert: F) -> Self {
        let parser = Parser::new(syntax);
        Self { parser, convert, header: Vec::new(), modules: Vec::new(), in_module: false, node: None }
    }

    fn document(mut self, encoding: Encoding) -> Result<Document<'a, N>> {
        let walked = self.top_level();
        let place = self.place();
        let header = Value::Map(self.header);
        let version = header.get("version").and_then(Value::integer::<u32>);
        if let Some(version @ ..OLDEST_VERSION) = version {
            return Err(Error::Unsupported(format!(
                "this MIGraphX file has version {version}; versions from {OLDEST_VERSION} (ROCm 4.5) can be read"
            )));
        }
        walked.map_err(|fault| damage(version, &place, fault))?;
        let missing = |what: &str| damage(version, &place, Fault::new(0, format!("there is no {what}")));
        let main = self.modules.iter().position(|module| module.name == "main");
        self.modules[..=main.ok_or_else(|| missing("module `main`"))?].rotate_right(1);
        let version = version.ok_or_else(|| missing("version number"))?;
        Ok(Document { version, encoding, header, modules: self.modules })
    }

    fn version(mut self) -> Option<u32> {
        self.top_level().ok();
        Value::Map(self.header).get("version")?.integer()
    }

    fn place(&mut self) -> String {
        let Some(module) = self.modules.last().filter(|_| self.in_module) else {
            return "outside the modules".into();
        };
        let Some(node) = self.node.take().map(Value::Map) else {
            return format!("in module {}, after {} instructions", module.name, module.nodes.len());
        };
        let label = node.get("output").and_then(Value::text);
        let label = label.unwrap_or_else(|| format!("number {}", module.nodes.len()));
        place(&label, node.get("name").and_then(Value::text).as_deref(), &module.name)
    }

    fn top_level(&mut self) -> Parsed<()> {
        let mut open = self.parser.map("the program")?;
        while let Some(key) = self.parser.next_key(&mut open)? {
            if key != "modules" {
                self.header.push(self.parser.field(key)?);
                continue;
            }
            let mut modules = self.parser.map("`modules`")?;
            while let Some(name) = self.parser.next_key(&mut modules)? {
                self.module(name.into_owned())?;
            }
        }
        if !self.parser.syntax.at_end() {
            return Err(Fault::new(self.parser.syntax.offset(), "more bytes follow the end of the program"));
        }
        Ok(())
    }

    fn module(&mut self, name: String) -> Parsed<()> {
        let (index, start) = (self.modules.len(), self.parser.syntax.offset());
        self.modules.push(Module { name, fields: Vec::new(), nodes: Vec::new() });
        self.in_module = true;
        let mut has_nodes = false;
        let mut open = self.parser.map("the module")?;
        while let Some(key) = self.parser.next_key(&mut open)? {
            if key != "nodes" {
                self.modules[index].fields.push(self.parser.field(key)?);
                continue;
            }
            has_nodes = true;
            let offset = self.parser.syntax.offset();
            match self.parser.syntax.token()? {
                Token::Whole(Value::Nil) => {}
                Token::List(mut nodes) => {
                    while self.parser.syntax.more(&mut nodes)? {
                        let node = self.node()?;
                        self.modules[index].nodes.push(node);
                    }
                }
                _ => return Err(Fault::new(offset, "`nodes` is not a list")),
            }
        }
        if !has_nodes {
            return Err(Fault::new(start, "the module has no `nodes`"));
        }
        self.in_module = false;
        Ok(())
    }

    fn node(&mut self) -> Parsed<N> {
        let offset = self.parser.syntax.offset();
        let fields = self.node.insert(Vec::new());
        self.parser.start_record();
        let mut open = self.parser.map("the instruction")?;
        while let Some(key) = self.parser.next_key(&mut open)? {
            fields.push(self.parser.field(key)?);
        }
        let node = Value::Map(std::mem::take(fields));
        let converted = (self.convert)(&node, offset);
        self.node = match node {
            Value::Map(fields) if converted.is_err() => Some(fields),
            _ => None,
        };
        converted
    }
}
