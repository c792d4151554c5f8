//! The calls that a library's kernel may be of, where no later launch closes the gap: a crash ends a run early.

use super::libraries::{Call, Maker};
use super::{Join, Placement, Verdict};
use crate::evidence::Process;
use mxray_format::model::InstructionId;

/// Whether a name says that this kind of call launches it.
fn launches(call: Call, name: &str) -> bool {
    match Maker::of(name) {
        Maker::Blas | Maker::BlasSequel => matches!(call, Call::Gemm | Call::Convolution),
        Maker::Migraphx => matches!(call, Call::Copy | Call::Other),
        Maker::Runtime => call == Call::Copy,
        Maker::Unknown => {
            let name = name.to_ascii_lowercase();
            call == Call::Convolution && ["miopen", "igemm_", "naive_conv"].iter().any(|it| name.contains(it))
        }
    }
}

impl Join {
    /// All the calls that can launch a kernel of this name.
    pub fn callers(&self, name: &str) -> Vec<InstructionId> {
        let calls = self.calls.iter().filter(|(_, call)| launches(*call, name));
        calls.map(|(slot, _)| self.schedule.slots[*slot].id).collect()
    }

    /// Gives the launches after each stream's last own kernel to the calls before the program's next one.
    pub fn place_last_calls(&mut self, process: &Process, placement: &mut Placement) {
        let slots = &self.schedule.slots;
        for (_, stream) in &placement.streams {
            let is_own =
                |&at: &usize| placement.kernels[process.launches[at].kernel as usize] != Verdict::Foreign;
            let Some(last) = stream.iter().rposition(is_own) else { continue };
            let Verdict::At(slot) = placement.launches[stream[last]] else { continue };
            let following =
                (slot + 1..slots.len()).chain(0..slot).take_while(|&at| slots[at].kernel.is_none());
            let calls: Vec<_> = following.filter_map(|at| Some((at, slots[at].call?))).collect();
            // Each call but a copy launches something, so a launch cannot be of one that is further on than itself.
            let mut reached = 0;
            for &at in stream[last + 1..].iter().take(MOST_LAST_LAUNCHES) {
                let copies = calls[reached..].iter().take_while(|(_, call)| *call == Call::Copy).count();
                reached = calls.len().min(reached + copies + 1);
                let name = &process.kernels.at(process.launches[at].kernel).name;
                let open = calls[..reached].iter().filter(|(_, call)| launches(*call, name));
                if placement.launches[at] == Verdict::Foreign {
                    placement.launches[at] = Verdict::among(self.sets.of(open.map(|it| it.0)), &self.sets);
                }
            }
        }
    }
}

/// After more than these, the launches are someone else's.
const MOST_LAST_LAUNCHES: usize = 256;
