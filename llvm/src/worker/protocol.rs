//! What a worker and its parent say to each other: rkyv archives, each after its length.

use crate::MachineInstruction;
use crate::target::Processor;
use rkyv::api::high::{HighDeserializer, HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::Error;
use rkyv::ser::allocator::ArenaHandle;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};
use std::io::{self, Read, Write};

#[derive(Archive, Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered by `Object`.
    Compile { ir: String, processor: Processor, optimize: bool },
    /// Answered by `LastInstructions`, after an `Instruction` for each if `one_by_one`.
    Disassemble { processor: Processor, wave64: bool, bytes: Vec<u8>, offset: u64, one_by_one: bool },
}

#[derive(Archive, Serialize, Deserialize)]
pub(crate) enum Reply {
    /// A worker's first words.
    Loaded {
        version: String,
    },
    /// A relocatable object.
    Object(Vec<u8>),
    Instruction(MachineInstruction),
    LastInstructions(Vec<MachineInstruction>),
    /// Stands in for any other reply. The worker goes on.
    Refused(String),
}

pub(super) fn write<T>(channel: &mut impl Write, message: &T) -> io::Result<()>
where
    T: for<'a> Serialize<HighSerializer<AlignedVec, ArenaHandle<'a>, Error>>,
{
    let bytes = rkyv::to_bytes(message).map_err(io::Error::other)?;
    let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    channel.write_all(&length.to_le_bytes())?;
    channel.write_all(&bytes)
}

pub(super) fn read<T>(channel: &mut impl Read) -> io::Result<T>
where
    T: Archive,
    T::Archived: for<'a> CheckBytes<HighValidator<'a, Error>> + Deserialize<T, HighDeserializer<Error>>,
{
    let mut length = [0; 4];
    channel.read_exact(&mut length)?;
    let mut bytes = AlignedVec::<16>::new();
    bytes.resize(u32::from_le_bytes(length) as usize, 0);
    channel.read_exact(&mut bytes)?;
    rkyv::from_bytes(&bytes).map_err(io::Error::other)
}
