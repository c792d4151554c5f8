//! From what a user types to what it means. Every command, the debugger and the interface ask here.

mod code;
mod loaded;
mod nodes;
mod suggest;
mod values;

pub use code::Address;

use super::Inspector;
use crate::{Error, Result};
use mxray_format::model::{EntityId, InstructionId, TensorId, Value};

/// What a name is asked to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Asking {
    Node,
    Instruction,
    Kernel,
    Address,
    /// Something that has elements.
    Data,
    /// Something that is done at run time: a node, an index or a kernel.
    Work,
    /// Anywhere that one can go.
    Place,
}

/// What a name means. No list is empty.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Found {
    Nodes(Vec<EntityId>),
    Instruction(InstructionId),
    /// Those of some kernels.
    Dispatches(Vec<InstructionId>),
    Address(Address),
    Tensors(Vec<TensorId>),
    Value(Value),
}

/// A way to read a name. `Error::NoMatch` says why one that has the right form leads nowhere.
type Reading = fn(&Inspector, &str) -> Result<Option<Found>>;

/// The readings in the one order of preference, each with the questions that it answers: a name as the model
/// has it, then what has the form of an address or an index, then globs, and last what needs a search.
const READINGS: &[(&[Asking], Reading)] = {
    use Asking::*;
    &[
        (&[Data], |inspector, name| Ok(all(Found::Tensors, inspector.program.tensors_named(name)?))),
        (&[Data], |inspector, name| Ok(inspector.value_called(name)?.map(Found::Value))),
        (&[Data], |inspector, name| Ok(all(Found::Tensors, inspector.tensors_made_by(name)?))),
        (&[Work, Place], |inspector, name| match inspector.program.entities_named(name)?[..] {
            [] => Ok(None),
            _ => Ok(nodes(inspector.nodes_called(name)?)),
        }),
        (&[Address, Place], |inspector, name| Ok(inspector.address_written(name)?.map(Found::Address))),
        (&[Instruction, Work, Place], |inspector, name| {
            Ok(inspector.instruction_numbered(name)?.map(Found::Instruction))
        }),
        (&[Node, Work, Place], |inspector, name| Ok(nodes(inspector.nodes_called(name)?))),
        (&[Node, Work, Place], |inspector, glob| Ok(nodes(inspector.nodes_matching(glob)?))),
        (&[Kernel, Work, Place], |inspector, glob| {
            Ok(all(Found::Dispatches, inspector.dispatches_matching(glob)?))
        }),
        (&[Instruction, Place], |inspector, name| {
            Ok(inspector.instruction_labelled(name)?.map(Found::Instruction))
        }),
    ]
};

impl Inspector {
    /// The source entities that `query` means, by id; never none.
    ///
    /// It is tried as a name, an `OpType#id` and a tensor's name, all through stored indexes. Failing
    /// those it is a glob of `*` and `?`, which reads every name, as does suggesting near misses.
    pub fn find_nodes(&self, query: &str) -> Result<Vec<EntityId>> {
        match self.try_resolve(query, Asking::Node)? {
            Some(Found::Nodes(nodes)) => Ok(nodes),
            _ => Err(self.unresolved(query, Asking::Node)),
        }
    }

    /// The instruction of the final program that `query` means: `13`, `@13` or a MIGraphX label.
    pub fn find_instruction(&self, query: &str) -> Result<InstructionId> {
        match self.try_resolve(query, Asking::Instruction)? {
            Some(Found::Instruction(id)) => Ok(id),
            _ => Err(self.unresolved(query, Asking::Instruction)),
        }
    }

    /// The address that `query` means: `KERNEL+0x40` in every kernel with that symbol that is long
    /// enough, or `@13+0x40` in that dispatch alone.
    pub fn find_address(&self, query: &str) -> Result<Address> {
        match self.try_resolve(query, Asking::Address)? {
            Some(Found::Address(address)) => Ok(address),
            _ => Err(self.unresolved(query, Asking::Address)),
        }
    }

    /// What a name means.
    pub(crate) fn resolve(&self, name: &str, asking: Asking) -> Result<Found> {
        self.try_resolve(name, asking)?.ok_or_else(|| self.unresolved(name, asking))
    }

    /// What the first reading finds that finds anything. Failing that, the first reason that one gave.
    pub(crate) fn try_resolve(&self, name: &str, asking: Asking) -> Result<Option<Found>> {
        let mut outcome = Ok(None);
        for (_, read) in READINGS.iter().filter(|(answers, _)| answers.contains(&asking)) {
            match read(self, name) {
                Ok(None) => {}
                miss @ Err(Error::NoMatch(_)) => outcome = outcome.and(miss),
                found => return found,
            }
        }
        outcome
    }

    /// The error for a name that no reading takes, with the names that are near it.
    pub(crate) fn unresolved(&self, name: &str, asking: Asking) -> Error {
        let reason = match asking {
            Asking::Address => {
                let forms = "KERNEL+0xOFFSET or @INDEX+0xOFFSET";
                return Error::Malformed(format!("`{name}` is not an address: write {forms}"));
            }
            Asking::Instruction => Ok(self.explain_no_instruction(name)),
            Asking::Place if name.starts_with(['@', '%']) => Ok(self.explain_no_instruction(name)),
            Asking::Node | Asking::Work | Asking::Place => self.explain_no_node(name),
            Asking::Kernel => Ok(format!("no kernel matches `{name}`")),
            Asking::Data => self.explain_no_tensor(name),
        };
        reason.map_or_else(|error| error, Error::NoMatch)
    }
}

fn all<T>(found: fn(Vec<T>) -> Found, list: Vec<T>) -> Option<Found> {
    (!list.is_empty()).then(|| found(list))
}

fn nodes(mut ids: Vec<EntityId>) -> Option<Found> {
    ids.sort();
    ids.dedup();
    all(Found::Nodes, ids)
}

#[cfg(test)]
mod tests {
    use super::*;
    use mxray_format::Program;

    /// A frozen program of one kernel, whose first node has this name.
    fn with_node_called(name: &str) -> Inspector {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/frozen/v2/add_exp.mxray");
        let mut builder = Program::open(path).unwrap().to_builder().unwrap();
        builder[EntityId(0)].name = name.into();
        Inspector::new(Program::build(builder).unwrap())
    }

    #[test]
    fn a_nodes_own_name_wins_where_a_node_will_do() {
        let inspector = with_node_called("1");
        for asking in [Asking::Node, Asking::Work, Asking::Place] {
            assert_eq!(inspector.resolve("1", asking).unwrap(), Found::Nodes(vec![EntityId(0)]));
        }
        for (name, asking) in [("1", Asking::Instruction), ("@1", Asking::Work), ("@1", Asking::Place)] {
            assert_eq!(inspector.resolve(name, asking).unwrap(), Found::Instruction(InstructionId(1)));
        }
    }

    #[test]
    fn a_glob_means_kernels_only_if_it_means_no_nodes() {
        let inspector = with_node_called("add");
        assert_eq!(inspector.resolve("add*", Asking::Work).unwrap(), Found::Nodes(vec![EntityId(0)]));
        for (glob, asking) in
            [("add_exp*", Asking::Work), ("add_exp*", Asking::Place), ("add*", Asking::Kernel)]
        {
            assert!(matches!(inspector.resolve(glob, asking), Ok(Found::Dispatches(_))), "{glob}");
        }
    }

    #[test]
    fn a_name_of_the_right_form_is_told_why_it_leads_nowhere() {
        let inspector = with_node_called("add");
        for (name, reason) in [
            ("999", "there is no instruction 999"),
            ("@0+4", "@0 has no machine code"),
            ("adx", "did you mean"),
        ] {
            let error = inspector.resolve(name, Asking::Place).unwrap_err().to_string();
            assert!(error.contains(reason), "{error}");
        }
    }
}
