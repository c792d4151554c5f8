//! The source graph's nodes, and where the exporter says that they came from.

use super::{Inspector, origins_for};
use crate::Result;
use mxray_format::model::{Entity, EntityId, InstructionId, Role};

/// A node, initializer, input or output of the source graph, as every view shows it.
#[derive(Clone, Debug)]
pub struct NodeRow {
    /// Its id.
    pub id: EntityId,
    /// Its record, with its fate.
    pub entity: Entity,
    /// Its name, or `OpType#id`.
    pub symbol: String,
    /// The instructions of the final program that name it, body lines included, by index.
    pub instructions: Vec<InstructionId>,
}

/// Where a node was in the program that the model was exported from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceLocation {
    /// The path of its PyTorch module, such as `transformer.h.0.attn`.
    pub module: Option<String>,
    /// The Python stack, innermost call last.
    pub stack: Vec<Frame>,
}

/// A call on a Python stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The source file.
    pub file: String,
    /// The line in it.
    pub line: u32,
    /// The function.
    pub function: String,
    /// The line's text; empty if the exporter did not keep it.
    pub code: String,
}

impl Inspector {
    /// Every node's id, in file order.
    pub fn node_ids(&self) -> impl Iterator<Item = EntityId> + use<> {
        (0..self.program.node_count()).map(EntityId)
    }

    /// A node, or any other source entity.
    pub fn node(&self, id: EntityId) -> Result<NodeRow> {
        let entity = self.program.get(id)?;
        Ok(NodeRow { id, symbol: entity.symbol(id).into_owned(), entity, instructions: self.naming(id)? })
    }

    /// The instructions of the final program that name an entity, by index.
    pub(crate) fn naming(&self, id: EntityId) -> Result<Vec<InstructionId>> {
        let mut instructions = self.program.instructions_of(id)?;
        instructions.retain(|instruction| instruction.0 < self.program.instruction_count());
        Ok(instructions)
    }

    /// Whether the links between a node and its instructions were worked out afterwards.
    pub fn is_inferred(&self, node: &NodeRow) -> Result<bool> {
        // Our own compiler records every origin.
        for &id in node.instructions.iter().filter(|_| self.is_migraphx()) {
            if origins_for(&*self.record(id)?, node.id).iter().any(|origin| origin.inferred) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Where the program's symbols are from: `recorded`, `inferred`, `stripped` or `none`. Of a
    /// MIGraphX program it may read every instruction.
    pub fn symbol_state(&self) -> Result<&'static str> {
        if self.program.facts().stripped {
            return Ok("stripped");
        }
        if self.is_migraphx() {
            for id in self.instruction_ids() {
                if self.program.get(id)?.origins.iter().any(|origin| origin.inferred) {
                    return Ok("inferred");
                }
            }
        }
        Ok(if self.program.entity_count() == 0 { "none" } else { "recorded" })
    }

    /// What to say once wherever the program's symbols are shown; `None` unless MIGraphX recorded
    /// some that name nodes. Of a MIGraphX program it may read every instruction.
    pub fn symbol_caveat(&self) -> Result<Option<&'static str>> {
        let nodes = self.program.node_count();
        for id in self.instruction_ids().take_while(|_| self.is_migraphx() && nodes > 0) {
            // Only what MIGraphX recorded has no role.
            let origins = &self.record(id)?.origins;
            if origins.iter().any(|origin| origin.role == Role::Unknown && origin.entity.0 < nodes) {
                return Ok(Some("MIGraphX's symbols can name a neighbour of the right node"));
            }
        }
        Ok(None)
    }

    /// A node's symbol, marked if its instructions are inferred.
    pub fn node_title(&self, id: EntityId) -> Result<String> {
        let node = self.node(id)?;
        Ok(if self.is_inferred(&node)? { format!("{} (inferred)", node.symbol) } else { node.symbol })
    }
}

impl SourceLocation {
    /// What the exporter left in a node's metadata or doc string.
    pub fn of(node: &Entity) -> Self {
        let trace = metadata(node, "pkg.torch.onnx.stack_trace").unwrap_or(&node.doc);
        Self { module: module_path(node).map(str::to_owned), stack: stack(trace) }
    }
}

fn metadata<'a>(node: &'a Entity, key: &str) -> Option<&'a str> {
    node.metadata.iter().find(|entry| entry.0 == key).map(|entry| entry.1.as_str())
}

/// Both keys list the enclosing modules by their full paths, outermost first, and then the operator.
pub(super) fn module_path(node: &Entity) -> Option<&str> {
    // ['', 'h.0', 'h.0.attn', 'matmul']
    let from_scopes = || metadata(node, "pkg.torch.onnx.name_scopes")?.rsplit('\'').nth(3);
    // : Model/h.0: Block/h.0.attn: Attention/matmul: aten.matmul.default
    let from_namespace = || Some(metadata(node, "namespace")?.rsplit('/').nth(1)?.split_once(": ")?.0);
    from_scopes().or_else(from_namespace).filter(|path| !path.is_empty())
}

fn stack(trace: &str) -> Vec<Frame> {
    let mut frames: Vec<Frame> = Vec::new();
    let mut innermost_first = false;
    for line in trace.lines().map(str::trim) {
        if let Some(frame) = traceback_frame(line) {
            frames.push(frame);
        } else if let Some(frame) = torchscript_frame(line) {
            frames.push(frame);
            innermost_first = true;
        } else if let Some(frame) =
            frames.last_mut().filter(|frame| frame.code.is_empty() && !innermost_first)
        {
            frame.code = line.to_owned();
        }
    }
    if innermost_first {
        frames.reverse();
    }
    frames
}

/// `File "model.py", line 12, in forward`
fn traceback_frame(line: &str) -> Option<Frame> {
    let (file, rest) = line.strip_prefix("File \"")?.split_once("\", line ")?;
    let (number, function) = rest.split_once(", in ").unwrap_or((rest, ""));
    Some(Frame {
        file: file.into(),
        line: number.parse().ok()?,
        function: function.into(),
        code: String::new(),
    })
}

/// `model.py(12): forward`
fn torchscript_frame(line: &str) -> Option<Frame> {
    let (place, function) = line.rsplit_once("): ")?;
    let (file, number) = place.rsplit_once('(')?;
    Some(Frame {
        file: file.into(),
        line: number.parse().ok()?,
        function: function.into(),
        code: String::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn location(doc: &str, metadata: &[(&str, &str)]) -> (Option<String>, Vec<String>) {
        let metadata = metadata.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let found = SourceLocation::of(&Entity { doc: doc.into(), metadata, ..Entity::default() });
        let frame =
            |frame: &Frame| format!("{}:{} {} {}", frame.file, frame.line, frame.function, frame.code);
        (found.module, found.stack.iter().map(frame).collect())
    }

    #[test]
    fn the_newer_exporter_leaves_a_traceback_and_scopes() {
        let trace = "File \"gpt.py\", line 9, in forward\n    x = block(x)\n    ^^^\n  \
                     File \"gpt.py\", line 4, in forward\n    return a @ b";
        let scopes = ("pkg.torch.onnx.name_scopes", "['', 'h.0', 'h.0.attn', 'matmul']");
        let (module, stack) = location("", &[("pkg.torch.onnx.stack_trace", trace), scopes]);
        assert_eq!(module.as_deref(), Some("h.0.attn"));
        assert_eq!(stack, ["gpt.py:9 forward x = block(x)", "gpt.py:4 forward return a @ b"]);

        let namespace = ("namespace", ": Model/h.0: Block/matmul: aten.matmul.default");
        assert_eq!(location("", &[namespace]).0.as_deref(), Some("h.0"));
    }

    #[test]
    fn the_older_exporter_leaves_a_stack_innermost_first() {
        let (module, stack) = location("nn/linear.py(114): forward\nexport.py(7): <module>\n", &[]);
        assert_eq!(module, None);
        assert_eq!(stack, ["export.py:7 <module> ", "nn/linear.py:114 forward "]);
        assert_eq!(location("Adds a bias (see the paper): twice.", &[]).1, [""; 0]);
    }
}
