//! How ROCr, and the runtimes above it, announce a fault.

use super::{Outcome, records::Fault, scan};
use crate::text::counted;

#[derive(Default)]
pub struct Reader {
    pub fault: Option<Fault>,
    /// Those at other addresses.
    later: usize,
}

impl Reader {
    pub fn read(&mut self, line: &str) -> Outcome {
        let (fault, outcome) = if let Some(rest) = scan::after(line, "emory access fault by GPU") {
            let address = scan::after(rest, " address ").and_then(scan::address);
            let reason = scan::after(rest, "Reason: ").or_else(|| scan::after(rest, "Reasons: "));
            let reason =
                reason.map(|reason| format!(": {}", reason.trim_end_matches('.'))).unwrap_or_default();
            let fault = Fault { address, reason: format!("memory access fault{reason}"), kernel: None };
            (fault, address.map(drop).ok_or("is a fault without its address"))
        } else {
            (other_fault(line)?, Ok(()))
        };
        self.add(fault);
        Some(outcome)
    }

    /// Each layer tells of the same fault, and knows something else of it.
    fn add(&mut self, fault: Fault) {
        let Some(first) = &mut self.fault else { return self.fault = Some(fault) };
        if first.address.zip(fault.address).is_some_and(|(first, next)| first != next) {
            return self.later += 1;
        }
        if fault.address.is_some() && (first.address.is_none() || fault.reason.len() > first.reason.len()) {
            (first.address, first.reason) = (fault.address, fault.reason);
        }
        first.kernel = first.kernel.take().or(fault.kernel);
    }

    pub fn note(&self) -> Option<String> {
        (self.later > 0).then(|| {
            format!("the first fault is looked at, and not the {} after it", counted(self.later, "other"))
        })
    }
}

fn other_fault(line: &str) -> Option<Fault> {
    let named = |rest: &str| {
        scan::after(rest, "kernel: ").map(|name| scan::kernel(name.strip_suffix(']').unwrap_or(name)))
    };
    if let Some(rest) = scan::after(line, "Memory Fault Error [") {
        let address = scan::after(rest, "faulting addr: ").and_then(scan::address);
        return Some(Fault { address, reason: "memory access fault".into(), kernel: named(rest) });
    }
    if let Some(rest) = scan::after(line, "HW Exception by GPU") {
        let reason = scan::after(rest, "reason :").unwrap_or("hardware exception");
        return Some(Fault { reason: reason.trim().into(), ..Fault::default() });
    }
    let (head, rest) = scan::around(line, "HSA_STATUS_ERROR")?;
    let status = rest.split(|c: char| !c.is_ascii_uppercase() && c != '_').next()?;
    let is_of_queue = head.contains("Queue error") || head.contains("aborting with error");
    is_of_queue.then(|| Fault {
        address: None,
        reason: format!("HSA_STATUS_ERROR{status}"),
        kernel: named(rest),
    })
}
