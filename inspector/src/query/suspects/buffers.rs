//! The memory that a fault's address lies in or near, and the launches that were given it.

use super::limits::InFlight;
use crate::evidence::{Allocation, Launches, Pointer};
use crate::query::KernelArgument;
use crate::{Inspector, Result};
use mxray_format::model::InstructionId;
use std::{collections::HashMap, ops::Range};

/// The runtime maps memory in blocks of this size, so an overrun may get this far before it faults.
const NEAR: u64 = 2 << 20;
const PAGE: u64 = 4096;

#[derive(Default)]
pub(super) struct Neighbourhood {
    /// Where the address lies, in words; `None` if the log tells of no memory.
    pub place: Option<String>,
    pub handles: HashMap<InstructionId, Handle>,
}

/// An instruction's argument that points into the allocation at the fault.
pub(super) struct Handle {
    pub position: usize,
    pub words: String,
    /// Whether the address is in its tensor.
    holds: bool,
}

impl Neighbourhood {
    pub fn of(inspector: &Inspector, address: u64, log: &Launches, in_flight: &InFlight) -> Result<Self> {
        let Some(allocation) = nearest(address, log) else {
            let place = match address {
                0..NEAR => Some("at or just past a null pointer"),
                _ if log.pointers.is_empty() && log.allocations.is_empty() => None,
                _ => Some("not within 2 MiB of any buffer in the log"),
            };
            return Ok(Self { place: place.map(String::from), ..Self::default() });
        };
        let into_it = || log.pointers.iter().filter(|pointer| pointer.allocation.start == allocation.start);
        // Of each launch: the last that is not past the address or, failing that, the first.
        let mut closest = HashMap::<usize, &Pointer>::new();
        for pointer in into_it() {
            let distance = |pointer: &Pointer| (pointer.address > address, pointer.address.abs_diff(address));
            let best = closest.entry(pointer.launch).or_insert(pointer);
            *best = std::cmp::min_by_key(*best, pointer, |pointer| distance(pointer));
        }

        let mut handles = HashMap::new();
        for (&id, latest) in &in_flight.launches {
            let Some(pointer) = closest.get(&latest.at) else { continue };
            let position = pointer.position;
            let (extent, name) = match argument(inspector, id, position)? {
                Some(it) if !it.shape.is_fixed() => (
                    allocation.start..allocation.end,
                    format!("the allocation of its argument {position}, `{}`", it.name),
                ),
                Some(it) => {
                    let end = pointer.address.saturating_add(it.shape.bytes());
                    (pointer.address..end, format!("its argument {position}, `{}`", it.name))
                }
                None => {
                    (allocation.start..allocation.end, format!("the allocation of its argument {position}"))
                }
            };
            let words = format!("the address is {} {name}", relation(address, &extent));
            handles.insert(id, Handle { position, words, holds: extent.contains(&address) });
        }

        let mut owned =
            into_it().rev().filter_map(|it| Some((in_flight.owners.get(&it.launch)?, it.position)));
        let names = match owned.clone().find(|(ids, _)| ids.len() == 1).or_else(|| owned.next()) {
            Some((ids, position)) => {
                ids.iter().map(|&id| contents(inspector, id, position)).collect::<Result<_>>()?
            }
            None => Vec::new(),
        };
        let name = names.first().filter(|first| names.iter().all(|name| name == *first)).cloned().flatten();
        let Allocation { start, end, is_freed } = allocation;
        let is_like_arena = end - start == inspector.program().facts().scratch_bytes;
        let name = name.unwrap_or_else(|| {
            if is_like_arena { "an allocation of the scratch arena's size" } else { "an allocation" }.into()
        });
        let freed = if is_freed { ", which had been freed" } else { "" };
        let place = format!("{} {name} ({start:#x}..{end:#x}){freed}", relation(address, &(start..end)));
        Ok(Self { place: Some(place), handles })
    }

    /// Least for the instructions that the address says most against.
    pub fn remoteness(&self, id: InstructionId) -> u8 {
        self.handles.get(&id).map_or(2, |handle| u8::from(!handle.holds))
    }
}

/// One that holds the address is nearest, then one that it overruns, then one that it precedes.
fn nearest(address: u64, log: &Launches) -> Option<Allocation> {
    let passed = log.pointers.iter().rev().map(|pointer| {
        let is_freed = log.allocations.get(&pointer.allocation.start).is_some_and(|it| it.is_freed);
        Allocation { is_freed, ..pointer.allocation }
    });
    let remoteness = |it: &Allocation| match address {
        _ if it.start == it.end => None,
        _ if (it.start..it.end).contains(&address) => Some((0, it.is_freed, 0)),
        // Several small allocations share a page, and the address is that of the page.
        _ if address < it.start && it.start - address < PAGE && address.is_multiple_of(PAGE) => {
            Some((1, it.is_freed, it.start - address))
        }
        _ if it.is_freed => None,
        _ if address >= it.end => Some((1, false, address - it.end)).filter(|it| it.2 <= NEAR),
        _ => Some((2, false, it.start - address)).filter(|it| it.2 <= NEAR),
    };
    let all = passed.chain(log.allocations.values().copied());
    all.filter_map(|it| Some((remoteness(&it)?, it)))
        .min_by_key(|(remoteness, _)| *remoteness)
        .map(|(_, it)| it)
}

fn relation(address: u64, extent: &Range<u64>) -> String {
    match address {
        _ if address < extent.start => format!("{} bytes before", extent.start - address),
        _ if address < extent.end => format!("at byte {} of", address - extent.start),
        _ if address == extent.end => "just past the end of".into(),
        _ => format!("{} bytes past the end of", address - extent.end),
    }
}

/// `None` also for a library's kernel, which has arguments of its own.
fn argument(inspector: &Inspector, id: InstructionId, position: usize) -> Result<Option<KernelArgument>> {
    let row = inspector.row(id)?;
    if row.kernel.is_none() {
        return Ok(None);
    }
    Ok(inspector.arguments_of(&row)?.into_iter().nth(position))
}

/// What the allocation is that an argument points into.
fn contents(inspector: &Inspector, id: InstructionId, position: usize) -> Result<Option<String>> {
    let Some(argument) = argument(inspector, id, position)? else { return Ok(None) };
    let source = inspector.row(argument.source.instruction)?;
    if !inspector.scratch_of(&source)?.is_empty() {
        return Ok(Some("the scratch arena".into()));
    }
    // A MIGraphX kernel that makes an output of the model is handed its memory as a parameter.
    let holder = match inspector.output_operand(&source.instruction) {
        Some(slot) => inspector.value_name(inspector.source(source.instruction.inputs[slot])?)?,
        None => argument.name,
    };
    Ok(Some(format!("the allocation that holds `{holder}`")))
}
