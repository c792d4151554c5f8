//! Turns the names in a file into ids.

use super::document::{Document, damage, place};
use super::node::Node;
use super::value::Fault;
use crate::model::{InstructionId, Module, ModuleId, Value};
use crate::{Error, Result};
use std::collections::HashMap;

/// The modules, and for each instruction its inputs and submodules.
pub struct Links {
    pub modules: Vec<Module>,
    pub operands: Vec<(Vec<Value>, Vec<ModuleId>)>,
}

/// Resolves names as MIGraphX's loader reads them: a submodule on reaching the node that runs it, so
/// that it sees the earlier values of the modules around it.
pub fn link(document: &Document<Node>) -> Result<Links> {
    let mut modules = Vec::new();
    let mut count = 0;
    for module in &document.modules {
        let instructions = InstructionId::at(count).0..InstructionId::at(count + module.nodes.len()).0;
        modules.push(Module { name: module.name.clone(), instructions, ..Module::default() });
        count += module.nodes.len();
    }
    let mut linker = Linker {
        document,
        module_ids: document.modules.iter().enumerate().map(|(at, module)| (&*module.name, at)).collect(),
        progress: vec![Progress::Unread; modules.len()],
        scope: HashMap::new(),
        links: Links { modules, operands: vec![Default::default(); count] },
    };
    linker.read(0)?;
    // Modules that nothing runs come last, and may name any value.
    for (module, record) in document.modules.iter().zip(&linker.links.modules) {
        for (node, id) in module.nodes.iter().zip(record.instructions.clone()) {
            linker.scope.entry(node.label()).or_insert(InstructionId(id));
        }
    }
    (1..document.modules.len()).try_for_each(|module| linker.read(module))?;
    Ok(linker.links)
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unread,
    Open,
    Done,
}

struct Linker<'d, 'a> {
    document: &'d Document<'a, Node>,
    module_ids: HashMap<&'d str, usize>,
    progress: Vec<Progress>,
    scope: HashMap<&'d str, InstructionId>,
    links: Links,
}

/// A module that is being read.
struct Frame<'d> {
    module: usize,
    next_node: usize,
    next_submodule: usize,
    /// Version 5 lets a parameter take a name of the module around it, which gets it back afterwards.
    shadowed: Vec<(&'d str, InstructionId)>,
}

impl<'d> Linker<'d, '_> {
    fn read(&mut self, root: usize) -> Result<()> {
        let mut stack = Vec::from_iter(self.enter(root));
        while let Some(frame) = stack.last_mut() {
            let module = frame.module;
            let Some(node) = self.document.modules[module].nodes.get(frame.next_node) else {
                self.scope.extend(frame.shadowed.drain(..).rev());
                self.progress[module] = Progress::Done;
                stack.pop();
                continue;
            };
            let id = InstructionId(self.links.modules[module].instructions.start + frame.next_node as u32);
            if let Some(name) = node.modules.get(frame.next_submodule) {
                frame.next_submodule += 1;
                let submodule = match self.module_ids.get(name.as_str()) {
                    Some(&submodule) if self.progress[submodule] != Progress::Open => submodule,
                    Some(_) => {
                        return Err(self.fault(module, node, format!("the module `{name}` runs itself")));
                    }
                    None => return Err(self.fault(module, node, format!("there is no module `{name}`"))),
                };
                self.links.operands[id.index()].1.push(ModuleId::at(submodule));
                self.links.modules[submodule].owner.get_or_insert(id);
                stack.extend(self.enter(submodule));
                continue;
            }
            let input = |name: &String| match self.scope.get(name.as_str()) {
                Some(&instruction) => Ok(Value { instruction, result: 0 }),
                None => Err(self.fault(module, node, format!("its input `{name}` is not defined before it"))),
            };
            self.links.operands[id.index()].0 = node.inputs.iter().map(input).collect::<Result<_>>()?;
            frame.shadowed.extend(self.scope.insert(node.label(), id).map(|earlier| (node.label(), earlier)));
            (frame.next_node, frame.next_submodule) = (frame.next_node + 1, 0);
        }
        Ok(())
    }

    fn enter(&mut self, module: usize) -> Option<Frame<'d>> {
        (self.progress[module] == Progress::Unread).then(|| {
            self.progress[module] = Progress::Open;
            Frame { module, next_node: 0, next_submodule: 0, shadowed: Vec::new() }
        })
    }

    fn fault(&self, module: usize, node: &Node, reason: String) -> Error {
        let place = place(node.label(), Some(&node.instruction.op), &self.document.modules[module].name);
        damage(Some(self.document.version), &place, Fault::new(node.offset, reason))
    }
}
