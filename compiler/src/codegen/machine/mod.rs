//! What a kernel's code may assume of the machine: workgroups of work-items in waves, shared and private
//! memory, barriers and matrix instructions. This is all that differs between a GPU and the host. There a workgroup is
//! a call, and each phase is a loop over its work-items.

mod bounds;
mod index;
mod lanes;
mod matrix;
mod memory;
mod scalars;
mod waves;

pub use index::{Index, Source};
pub use lanes::widest_run;
pub use memory::{Memory, Slot};
pub use scalars::{SCALAR, Scalars};

use super::llvm_ir::{Function, Register, Type, Unroll};
use crate::ir::Extent;
use crate::target::Platform;
use index::Uniform;
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};

pub struct Machine<'f> {
    pub function: &'f Function,
    pub scalars: Scalars<'f>,
    pub work_items: u64,
    wave_size: u64,
    index_type: Type,
    /// On a GPU, the work-item that runs the code.
    item: OnceCell<Index>,
    variables: RefCell<Vec<Register<'f>>>,
    known: RefCell<Known<'f>>,
}

/// What is already in a register at the point being written.
#[derive(Clone, Default)]
struct Known<'f> {
    indices: FxHashMap<Index, Register<'f>>,
    /// An index within an extent, and whether it was outside.
    bounded: FxHashMap<(Index, Extent), (Index, Option<Register<'f>>)>,
    values: FxHashMap<Value, Register<'f>>,
}

/// Something of a line of the body.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Value {
    /// At a position.
    Element(usize, Index),
    /// So many units of a parameter's memory, from an offset.
    Loaded(usize, Index, u64),
}

impl<'f> Machine<'f> {
    pub fn new(
        function: &'f Function,
        scalars: Scalars<'f>,
        index_type: Type,
        [work_items, wave_size]: [u64; 2],
    ) -> Self {
        let (item, variables, known) = Default::default();
        Self { function, scalars, work_items, wave_size, index_type, item, variables, known }
    }

    pub fn platform(&self) -> Platform {
        self.function.platform
    }

    /// An index for a register that is known to be below `extent`.
    pub fn variable(&self, register: Register<'f>, extent: impl Into<Extent>) -> Index {
        let mut variables = self.variables.borrow_mut();
        let source = match register.lanes() {
            1 => Source::Variable(variables.len()),
            lanes => Source::Vector(variables.len(), lanes),
        };
        variables.push(register.resize(self.index_type, false));
        Index::atom(source, extent.into())
    }

    /// An extent, in the type of indices.
    pub fn count(&self, extent: Extent) -> Register<'f> {
        self.scalars.get(extent, self.index_type)
    }

    pub fn register(&self, index: &Index) -> Register<'f> {
        if let Some(&register) = self.known.borrow().indices.get(index) {
            return register;
        }
        let register = self.for_kernel(|| match (&index.terms[..], index.constant.0) {
            ([], constant) => self.count(constant),
            ([(atom, Uniform(Extent::ONE))], Extent::ZERO) => match &atom.source {
                Source::Variable(at) | Source::Vector(at, _) => self.variables.borrow()[*at],
                Source::InVector(at, lane) => self.variables.borrow()[*at].lane(*lane),
                Source::Lane => Register::of_lanes((0..index.lanes()).map(|lane| self.count(lane.into()))),
                Source::Xor(a, b) => self.register(a) ^ self.register(b),
                Source::Quotient(dividend, divisor) => self.register(dividend) / self.count(divisor.0.max(1)),
                Source::Remainder(dividend, divisor) => {
                    self.register(dividend) % self.count(divisor.0.max(1))
                }
            },
            ([(atom, factor)], Extent::ZERO) => {
                self.register(&Index::of_atom(atom)).apply("mul nsw", self.count(factor.0))
            }
            ([rest @ .., last], Extent::ZERO) => {
                let [rest, last] = [rest, std::slice::from_ref(last)]
                    .map(|terms| self.register(&Index::of_terms(terms.to_vec())));
                rest.apply("add nsw", last)
            }
            (_, constant) => {
                self.register(&(index.clone() - constant)).apply("add nsw", self.count(constant))
            }
        });
        self.known.borrow_mut().indices.insert(index.clone(), register);
        register
    }

    /// Computes a value, unless it is already in a register.
    pub fn remember(&self, value: Value, compute: impl FnOnce() -> Register<'f>) -> Register<'f> {
        if let Some(&register) = self.known.borrow().values.get(&value) {
            return register;
        }
        let register = compute();
        self.known.borrow_mut().values.insert(value, register);
        register
    }

    /// Writes code that belongs to the kernel as a whole, and to no line.
    fn for_kernel<T>(&self, emit: impl FnOnce() -> T) -> T {
        self.function.at_line(0, emit)
    }

    /// Writes code that may not run, so what it computes is forgotten afterwards.
    pub fn scope<T>(&self, emit: impl FnOnce() -> T) -> T {
        let outer = self.known.borrow().clone();
        let result = emit();
        self.known.replace(outer);
        result
    }

    pub fn repeat(&self, count: impl Into<Extent>, unroll: Unroll, body: impl FnOnce(Index)) {
        let count = count.into();
        let run = || match count.greatest() {
            ..=1 => body(0.into()),
            _ => self.function.repeat(self.count(count), unroll, |counter| {
                self.scope(|| body(self.variable(counter, count)))
            }),
        };
        if count != 0 {
            self.if_below(0.into(), count, |_| run());
        }
    }

    /// Runs `body` for numbers that choose registers. A GPU gets a copy of it for each. The host has no registers to keep
    /// a tile in, and compiles faster with a loop.
    pub fn unrolled(&self, count: u64, body: impl Fn(Index)) {
        match self.platform() {
            Platform::Gpu => (0..count).for_each(|at| body(at.into())),
            Platform::Host => self.repeat(count, Unroll::Never, body),
        }
    }

    /// Runs `body` for each work-item of the workgroup. It must hold no barrier.
    pub fn each_item(&self, body: impl FnOnce(Index)) {
        let own = || {
            let number = || self.function.call(Type::int(32), "amdgcn.workitem.id.x", &[]);
            self.function.at_start(|| self.variable(number(), self.work_items))
        };
        match self.platform() {
            Platform::Gpu => body(self.item.get_or_init(own).clone()),
            Platform::Host => self.repeat(self.work_items, Unroll::Never, body),
        }
    }
}
