//! Writes a program that came from MIGraphX back, in version 8 or in the version that it had.

use super::caveats::Caveats;
use super::document::{self, Document};
use super::encode::{self, Pieces};
use super::node::{follow, miscounts, payload_path};
use super::value::Value;
use super::{Encoding, NEWEST_VERSION, op, registry, skeleton, upgrade};
use crate::model::{AttachmentKind, Blob, Dialect, InstructionId};
use crate::{Bytes, Error, Program, Result};
use std::collections::HashSet;
use std::io::{self, Write};
use std::ops::Range;

/// A program that is ready to be written as a MIGraphX file.
///
/// A file that keeps its version and encoding comes back byte for byte, but for repairs.
#[derive(Debug)]
pub struct Export {
    skeleton: Bytes,
    /// The version and encoding of the skeleton.
    source: (u32, Encoding),
    /// Those that are written.
    target: (u32, Encoding),
    /// One for each instruction.
    records: Vec<Record>,
    caveats: Vec<String>,
    /// How many instructions version 8 would refuse.
    refused: usize,
    repairs: usize,
}

#[derive(Debug)]
struct Record {
    /// Distinct in the file.
    label: String,
    inputs: Vec<InstructionId>,
    hole: Option<Hole>,
}

/// Where the skeleton has a length in place of a payload.
#[derive(Debug)]
struct Hole {
    span: Range<usize>,
    is_code: bool,
    contents: Blob,
}

impl Export {
    /// Prepares a program from [`read`](super::read), or one that was converted from such a program, for
    /// version 8 in msgpack.
    pub fn of(program: &Program) -> Result<Self> {
        let export = Self::prepare(program)?;
        let version = export.source.0;
        if version > NEWEST_VERSION {
            return Err(Error::Unsupported(format!(
                "this program came from a MIGraphX file of version {version}, and cannot be taken back to \
                 version {NEWEST_VERSION}"
            )));
        }
        Ok(export)
    }

    /// Prepares such a program for the version and encoding of the file that it came from, so that the
    /// MIGraphX which wrote that file loads it.
    pub fn in_own_version(program: &Program) -> Result<Self> {
        let export = Self::prepare(program)?;
        Ok(Self { target: export.source, caveats: Vec::new(), refused: 0, ..export })
    }

    fn prepare(program: &Program) -> Result<Self> {
        let (skeleton, mut wrong_counts) = (skeleton_of(program)?, Vec::new());
        let document = document::parse(&skeleton, |node, _| {
            wrong_counts.extend(miscounts(node));
            Ok((lengths_in(node), registry::missing_from(node)))
        })?;
        let (version, encoding) = (document.version, document.encoding);
        let nodes: Vec<_> = document.modules.into_iter().flat_map(|module| module.nodes).collect();
        if nodes.len() != program.instruction_count() as usize {
            return Err(misfit());
        }

        let (mut records, mut caveats, mut labels) = (Vec::new(), Caveats::new(version), HashSet::new());
        for (at, (lengths, missing)) in nodes.into_iter().enumerate() {
            let instruction = program.get(InstructionId::at(at))?;
            let mut label = instruction.results.first().ok_or_else(misfit)?.name.clone();
            caveats.check(&instruction, &label, missing);
            while !labels.insert(label.clone()) {
                label = format!("{}:{label}:{at}", program.get(instruction.module)?.name);
            }
            let blob = match &instruction.launch {
                Some(launch) => program.get(launch.kernel)?.code.first().map(|code| code.blob),
                None => instruction.data,
            };
            let hole = match (lengths, blob.map(|blob| program.blob(blob)).transpose()?) {
                (Some((span, size)), Some(contents)) if contents.size() == size => {
                    Some(Hole { span, is_code: instruction.op == op::CODE_OBJECT, contents })
                }
                (Some(_), _) => return Err(misfit()),
                (None, _) => None,
            };
            records.push(Record {
                label,
                inputs: instruction.inputs.iter().map(|it| it.instruction).collect(),
                hole,
            });
        }
        let mut skeleton = Vec::from(skeleton);
        // Three chunks become one, in an array's header of any width.
        wrong_counts.iter().for_each(|&offset| skeleton[offset] -= 2);
        Ok(Self {
            skeleton: skeleton.into(),
            source: (version, encoding),
            target: (NEWEST_VERSION, Encoding::Msgpack),
            records,
            refused: caveats.refused,
            caveats: caveats.into_lines(),
            repairs: wrong_counts.len(),
        })
    }

    /// The version that is written.
    pub fn version(&self) -> u32 {
        self.target.0
    }

    /// The encoding that is written.
    pub fn encoding(&self) -> Encoding {
        self.target.1
    }

    /// How many miswritten empty blobs are written correctly.
    pub fn repairs(&self) -> usize {
        self.repairs
    }

    /// Which MIGraphX loads the file, in a sentence. Each refuses every version but its own.
    pub fn loaded_by(&self) -> String {
        let version = self.version();
        let releases = match version {
            5 => "only in the MIGraphX of ROCm 4.5 to 5.6",
            6 => "only in the MIGraphX of ROCm 5.7",
            7 => "only in the MIGraphX of ROCm 6.0 to 7.2.4",
            8 => "in no MIGraphX release up to ROCm 7.2.4, only in builds since April 2026",
            _ => "in no MIGraphX that is known here",
        };
        let refusal = match self.refused {
            0 => String::new(),
            count => format!("; those refuse this file too, for {count} of its instructions"),
        };
        format!("version {version} loads {releases}{refusal}")
    }

    /// What cannot be promised of the upgraded file, one plain sentence each.
    pub fn caveats(&self) -> &[String] {
        &self.caveats
    }

    /// Streams the file. Weights go from their mapping to `out` without a copy.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        if self.source == self.target {
            self.write_unchanged(&mut out)?;
        } else {
            let document =
                document::parse(&self.skeleton, |_, offset| Ok(offset)).map_err(io::Error::other)?;
            self.write_upgraded(document, &mut out)?;
        }
        out.flush()
    }

    fn write_unchanged(&self, out: &mut impl Write) -> io::Result<()> {
        let mut holes: Vec<_> = self.records.iter().filter_map(|record| record.hole.as_ref()).collect();
        holes.sort_by_key(|hole| hole.span.start);
        let mut written = 0;
        for Hole { span, is_code, contents } in holes {
            out.write_all(&self.skeleton[written..span.start])?;
            match self.encoding() {
                Encoding::Msgpack => {
                    skeleton::restore(&self.skeleton[span.clone()], *is_code, Pieces::of(contents)?, out)?
                }
                Encoding::Json => skeleton::restore_json(contents, *is_code, out)?,
            }
            written = span.end;
        }
        out.write_all(&self.skeleton[written..])
    }

    fn write_upgraded(&self, mut document: Document<usize>, out: &mut impl Write) -> io::Result<()> {
        upgrade::header(&mut document.header);
        let header = document.header.fields().unwrap_or_default();
        encode::map_header(header.len() + 1, out)?;
        encode::entries(header, out)?;
        encode::text(b"modules", out)?;
        encode::map_header(document.modules.len(), out)?;
        let mut records = self.records.iter();
        for module in &document.modules {
            encode::text(module.name.as_bytes(), out)?;
            encode::map_header(module.fields.len() + 1, out)?;
            encode::entries(&module.fields, out)?;
            encode::text(b"nodes", out)?;
            match module.nodes.len() {
                0 => encode::value(&Value::Nil, out)?,
                count => encode::list_header(count, out)?,
            }
            for (&offset, record) in module.nodes.iter().zip(&mut records) {
                encode::value(
                    &self.upgraded_node(offset, record).ok_or_else(|| io::Error::other(misfit()))?,
                    out,
                )?;
            }
        }
        Ok(())
    }

    fn upgraded_node(&self, offset: usize, record: &Record) -> Option<Value<'_>> {
        let mut node = document::node_at(&self.skeleton, self.source.1, offset).ok()?;
        let label = |id: &InstructionId| Some(self.records.get(id.index())?.label.as_str().into());
        node.set("output", record.label.as_str().into());
        node.set("inputs", Value::List(record.inputs.iter().map(label).collect::<Option<_>>()?));
        if let Some(hole) = &record.hole {
            let path = payload_path(&node.get("name")?.text()?)?;
            *path.iter().try_fold(&mut node, |value, key| value.get_mut(key))? =
                Value::Stored(hole.contents.clone());
        }
        upgrade::node(&mut node);
        Some(node)
    }
}

fn skeleton_of(program: &Program) -> Result<Bytes> {
    if program.facts().dialect != Dialect::Migraphx {
        return Err(Error::Unsupported(
            "this program was compiled by mxray, and MIGraphX has neither its operators nor its way of calling \
             kernels; only a program that came from an .mxr file can be written as one"
                .into(),
        ));
    }
    let attachments = program.attachments()?;
    let kept = attachments.iter().find(|it| it.kind == AttachmentKind::Foreign && it.name == skeleton::NAME);
    let gone =
        "this program no longer holds MIGraphX's own records, which stripping removes; use the original";
    program.blob(kept.ok_or_else(|| Error::Unsupported(gone.into()))?.blob)?.bytes()
}

/// Where a skeleton's node has lengths in place of its payload, and their sum.
fn lengths_in(node: &Value) -> Option<(Range<usize>, u64)> {
    let name = node.get("name")?.text()?;
    let field = follow(node, &payload_path(&name)?)?;
    let size = match &field.value {
        Value::List(chunks) if name != op::CODE_OBJECT => {
            chunks.iter().try_fold(0u64, |size, chunk| size.checked_add(chunk.integer()?))?
        }
        other => other.integer()?,
    };
    Some((field.span.clone(), size))
}

fn misfit() -> Error {
    Error::Invalid("the MIGraphX records inside it do not fit its instructions".into())
}
