//! What heat stands for, and how much of it each node, scope and instruction has.

use super::measure::Measure;
use crate::{
    query::{Child, Deviation, ErrorKind, ScopeTree},
    tui::{list::Reading, session::Session},
};
use mxray_format::model::InstructionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// With that of the slowest instruction.
    Time {
        longest: u64,
    },
    Error(ErrorKind),
}

impl Quantity {
    /// Those that a session has, with the one to start with first.
    pub fn all_of(session: &Session) -> Vec<Self> {
        let errors = session.inspector.compared().map(|_| [ErrorKind::Local, ErrorKind::Accumulated]);
        let time = session.profile.as_ref().map(|profile| Self::Time {
            longest: profile.instructions.values().map(|timing| timing.time).max().unwrap_or(0),
        });
        errors.into_iter().flatten().map(Self::Error).chain(time).collect()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Time { .. } => "time",
            Self::Error(ErrorKind::Local) => "local error",
            Self::Error(ErrorKind::Accumulated) => "accumulated error",
        }
    }

    /// For an instruction of the final program.
    pub fn of_instruction(self, session: &Session, id: InstructionId) -> Option<Reading> {
        Some(match self {
            Self::Time { longest } => {
                let timing = session.profile.as_ref()?.instructions.get(&id);
                Reading::Time { own: timing.map_or(0, |timing| timing.time), longest }
            }
            Self::Error(kind) => {
                let holdings = session.inspector.compared()?.of_instruction(id);
                Reading::Error(holdings.and_then(|holdings| holdings.deviation(kind)))
            }
        })
    }
}

/// Each quantity over the tree of nodes, if the session has it. Times add up, and of errors the greatest counts.
#[derive(Debug, Default)]
pub struct TreeHeat {
    /// In nanoseconds.
    pub time: Option<Measure>,
    local: Option<Measure<Option<Deviation>>>,
    accumulated: Option<Measure<Option<Deviation>>>,
}

impl TreeHeat {
    pub fn of(session: &Session, tree: &ScopeTree) -> Self {
        let errors = |kind| {
            let compared = session.inspector.compared()?;
            let nodes = session.inspector.node_ids().map(|node| compared.of_node(node)?.deviation(kind));
            let greater = |a: Option<Deviation>, b| a.into_iter().chain(b).reduce(Deviation::joined);
            Some(Measure::gathered(tree, nodes.collect(), greater))
        };
        Self {
            time: session.profile.as_ref().map(|profile| Measure::new(tree, profile.nodes.clone())),
            local: errors(ErrorKind::Local),
            accumulated: errors(ErrorKind::Accumulated),
        }
    }

    pub fn reading(&self, quantity: Quantity, child: Child) -> Option<Reading> {
        let errors = match quantity {
            Quantity::Time { .. } => {
                let time = self.time.as_ref()?;
                return Some(Reading::Time { own: time.of(child), longest: time.scale(child) });
            }
            Quantity::Error(ErrorKind::Local) => &self.local,
            Quantity::Error(ErrorKind::Accumulated) => &self.accumulated,
        };
        Some(Reading::Error(errors.as_ref()?.of(child)))
    }
}
