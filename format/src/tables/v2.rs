//! The records that version 2 changed or added. Frozen: a change here is a new version of the format.

use super::table::records;
use super::v1::{self, NONE};
use crate::model::Role;

records! {
    Output, 24 bytes {
        scratch: u64,
        name: u32,
        shape: u32,
        namesakes: u32,
        named_by: u32,
    }

    Origin, 16 bytes {
        entity: u32,
        added_by: u32,
        call_site: u32,
        role: u16,
        inferred: u16,
    }

    Life, 16 bytes {
        made_by: u32,
        ended_by: u32,
        rank: u32,
        past_operands_end: u32,
    }

    PastOperand, 16 bytes {
        slot: u32,
        instruction: u32,
        result: u32,
        ended_by: u32,
    }

    Rewrite, 16 bytes {
        pass: u32,
        rule: u32,
        took: u32,
        made: u32,
    }
}

impl From<v1::Output> for Output {
    fn from(v1::Output { scratch, name, shape, namesakes }: v1::Output) -> Self {
        Self { scratch, name, shape, namesakes, named_by: 0 }
    }
}

impl From<v1::Origin> for Origin {
    fn from(v1::Origin { entity }: v1::Origin) -> Self {
        Self { entity, added_by: 0, call_site: NONE, role: Role::Unknown as u16, inferred: 0 }
    }
}

impl From<Output> for v1::Output {
    fn from(Output { scratch, name, shape, namesakes, .. }: Output) -> Self {
        Self { scratch, name, shape, namesakes }
    }
}

impl From<Origin> for v1::Origin {
    fn from(Origin { entity, .. }: Origin) -> Self {
        Self { entity }
    }
}
