//! Gives kernels that the file does not name to the calls that launch them, such as a `gpu::gemm`.

use super::sets::Sets;
use super::verdict::Verdict;
use mxray_format::model::Class;

/// More kernels times calls than this between two known launches are not sorted out.
const MOST_PAIRS: usize = 1 << 12;

/// An instruction that leaves its kernels to a library or to the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Call {
    Gemm,
    /// MIOpen may call a GEMM in turn.
    Convolution,
    /// It may launch nothing, and leave the work to a copy engine.
    Copy,
    Other,
}

/// Whose kernel a name says that it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Maker {
    Blas,
    /// It adds up the parts of the GEMM before it.
    BlasSequel,
    Migraphx,
    Runtime,
    Unknown,
}

impl Call {
    pub fn of(op: &str, class: Class) -> Option<Self> {
        match op {
            "hip::copy" | "hip::fill" | "hip::copy_to_gpu" | "hip::copy_from_gpu" => Some(Self::Copy),
            _ if class != Class::Kernel || !op.starts_with("gpu::") => None,
            _ if op.contains("gemm") => Some(Self::Gemm),
            _ if op.contains("conv") && !op.ends_with("convert") || op.contains("miopen") => {
                Some(Self::Convolution)
            }
            _ => Some(Self::Other),
        }
    }
}

impl Maker {
    pub fn of(name: &str) -> Self {
        match name {
            _ if name.starts_with("__amd_rocclr_") => Self::Runtime,
            _ if name.contains("Cijk_") && name.contains("PostGSU") => Self::BlasSequel,
            _ if name.contains("Cijk_") || name.contains("rocblas") => Self::Blas,
            _ if name.contains("migraphx::") => Self::Migraphx,
            _ => Self::Unknown,
        }
    }
}

/// The calls of a program, and the unknown kernels of a stream since its last known one.
pub(super) struct Gap<'a> {
    /// By slot.
    calls: &'a [(usize, Call)],
    /// The slot of the last known launch, unless that is ambiguous.
    previous: Option<usize>,
    unknown: Vec<(usize, Maker)>,
}

impl<'a> Gap<'a> {
    /// A trace begins as after a run's end.
    pub fn new(calls: &'a [(usize, Call)]) -> Self {
        Self { calls, previous: Some(usize::MAX), unknown: Vec::new() }
    }

    pub fn add(&mut self, launch: usize, maker: Maker) {
        self.unknown.push((launch, maker));
    }

    /// Places the unknown kernels before a known launch at this slot; `None` if it is ambiguous.
    pub fn close(&mut self, slot: Option<usize>, verdicts: &mut [Verdict], sets: &mut Sets) {
        if let Some((from, to)) = self.previous.zip(slot).filter(|_| !self.unknown.is_empty()) {
            let [first, end] = [from, to].map(|slot| self.calls.partition_point(|call| call.0 < slot));
            let (within_a_run, count) = (from < to, self.calls.len());
            let between = if within_a_run { first..end } else { first..count + end };
            if between.len().saturating_mul(self.unknown.len()) <= MOST_PAIRS
                || between.len() == self.unknown.len()
            {
                let calls: Vec<_> = between.map(|at| self.calls[at % count]).collect();
                self.place(&calls, within_a_run, verdicts, sets);
            }
        }
        self.unknown.clear();
        self.previous = slot;
    }

    fn place(&self, calls: &[(usize, Call)], within_a_run: bool, verdicts: &mut [Verdict], sets: &mut Sets) {
        // A name that says nothing is a GEMM's only for want of a better one.
        let may_be_gemm = within_a_run && self.unknown.iter().all(|kernel| kernel.1 != Maker::Blas);
        let can_launch = |call: Call, maker: Maker| match maker {
            Maker::Blas | Maker::BlasSequel => matches!(call, Call::Gemm | Call::Convolution),
            Maker::Migraphx => matches!(call, Call::Copy | Call::Other),
            Maker::Runtime => call == Call::Copy,
            Maker::Unknown => {
                matches!(call, Call::Convolution | Call::Other) || call == Call::Gemm && may_be_gemm
            }
        };
        let kinds = [Call::Gemm, Call::Convolution, Call::Copy, Call::Other];
        let kinds = kinds.map(|kind| calls.iter().any(|call| call.1 == kind).then_some(kind));
        let is_wanted =
            |maker| maker != Maker::BlasSequel && kinds.iter().flatten().any(|&call| can_launch(call, maker));
        let kernels: Vec<_> = self.unknown.iter().filter(|kernel| is_wanted(kernel.1)).collect();
        let fits = |kernel: usize, call: usize| can_launch(calls[call].1, kernels[kernel].1);

        let is_pairwise = kernels.len() == calls.len() && (0..calls.len()).all(|at| fits(at, at));
        if is_pairwise {
            kernels.iter().zip(calls).for_each(|(kernel, call)| verdicts[kernel.0] = Verdict::At(call.0));
        } else if kernels.len() * calls.len() <= MOST_PAIRS {
            let may_skip: Vec<_> = calls.iter().map(|call| call.1 == Call::Copy).collect();
            // Between runs anything may happen; within one, a call may launch several kernels.
            let options = alignments(kernels.len(), &may_skip, within_a_run, fits);
            for (at, (kernel, options)) in kernels.iter().zip(options).enumerate() {
                let is_open = |&call: &usize| {
                    options.contains(&call) || within_a_run && options.is_empty() && fits(at, call)
                };
                verdicts[kernel.0] =
                    Verdict::among(sets.of((0..calls.len()).filter(is_open).map(|call| calls[call].0)), sets);
            }
        }
        let mut product = Verdict::Foreign;
        for &(launch, maker) in &self.unknown {
            match maker {
                Maker::Blas => product = verdicts[launch],
                Maker::BlasSequel => verdicts[launch] = product,
                _ => {}
            }
        }
    }
}

/// For each kernel, the calls that it can be of when both keep their order and no call that must launch is left out.
fn alignments(
    kernels: usize,
    may_skip: &[bool],
    may_share: bool,
    fits: impl Fn(usize, usize) -> bool,
) -> Vec<Vec<usize>> {
    let calls = may_skip.len();
    // For each kernel and call, whether the kernels up to it can take the calls up to it.
    let reach = |fits: &dyn Fn(usize, usize) -> bool, may_skip: &dyn Fn(usize) -> bool| {
        let mut table = Vec::<Vec<bool>>::new();
        for kernel in 0..kernels {
            let mut is_next = kernel == 0;
            let row = (0..calls).map(|call| {
                let previous_is_here = table.last().is_some_and(|previous| previous[call]);
                let is_here = fits(kernel, call) && (is_next || may_share && previous_is_here);
                is_next = previous_is_here || is_next && may_skip(call);
                is_here
            });
            table.push(row.collect());
        }
        table
    };
    let forwards = reach(&fits, &|call| may_skip[call]);
    let backwards = reach(&|kernel, call| fits(kernels - 1 - kernel, calls - 1 - call), &|call| {
        may_skip[calls - 1 - call]
    });
    let options = |kernel: usize| {
        (0..calls)
            .filter(|&call| forwards[kernel][call] && backwards[kernels - 1 - kernel][calls - 1 - call])
            .collect()
    };
    (0..kernels).map(options).collect()
}
