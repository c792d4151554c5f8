//! What the work-items of a wave do together. Each step stands between two [`Machine::each_item`], so that all take part.

use super::{Index, Machine, Slot};
use crate::codegen::llvm_ir::{Register, Type};
use crate::target::Platform;

/// What a work-item's number is XORed with to find its partner, in each step of combining 2, 4, … 64 neighbours. The third
/// and fourth mirror a group, since the data-parallel primitives (DPP) can do that within an arithmetic instruction.
const PARTNERS: [u64; 6] = [1, 2, 7, 15, 16, 32];

impl<'f> Machine<'f> {
    /// Combines a value of `count` work-items, `apart` from each other, and gives each the result. Both are powers of two,
    /// and `apart` is 1 or at least 16.
    pub fn combine_in_wave(
        &self,
        slot: &Slot<'f>,
        [count, apart]: [u64; 2],
        combine: impl Fn(Register<'f>, Register<'f>) -> Register<'f>,
    ) {
        for &mask in PARTNERS.iter().skip(apart.ilog2() as usize).take(count.ilog2() as usize) {
            let theirs = self.private(slot.memory.ty, 1);
            self.each_item(|item| self.set(&theirs, &item, self.of_partner(slot, &item, mask)));
            self.each_item(|item| {
                self.set(slot, &item, combine(self.get(slot, &item, 1), self.get(&theirs, &item, 1)))
            });
        }
    }

    fn of_partner(&self, slot: &Slot<'f>, item: &Index, mask: u64) -> Register<'f> {
        let partner = item.xor(&mask.into(), self.work_items);
        if self.platform() == Platform::Host {
            return self.get(slot, &partner, 1);
        }
        let (value, word) = (self.get(slot, item, 1), Type::int(32));
        let number = |number: i64| self.function.integer(word, number);
        let exchange = |bits: Register<'f>| {
            let dpp = |control| {
                let (all, yes) = (number(0xf), self.function.integer(Type::BOOL, 1));
                self.function.call(
                    word,
                    "amdgcn.update.dpp.i32",
                    &[number(0), bits, number(control), all, all, yes],
                )
            };
            match mask {
                // `quad_perm:[1,0,3,2]`, `quad_perm:[2,3,0,1]`, `row_half_mirror` and `row_mirror`.
                1 => dpp(0xb1),
                2 => dpp(0x4e),
                7 => dpp(0x141),
                15 => dpp(0x140),
                16 => self.function.call(word, "amdgcn.ds.swizzle", &[bits, number(16 << 10 | 0x1f)]),
                _ => {
                    let address = self.register(&(partner.divide(64).1 * 4)).resize(word, false);
                    self.function.call(word, "amdgcn.ds.bpermute", &[address, bits])
                }
            }
        };
        if value.ty.bits() < 32 {
            return exchange(value.resize(word, false)).resize(value.ty, false);
        }
        let words = value.reinterpret(word);
        Register::of_lanes((0..words.lanes()).map(|at| exchange(words.lane(at)))).reinterpret(value.ty)
    }

    /// Runs `body` in each wave where the condition holds for some work-item. It must hold no barrier, and do no harm where
    /// the condition is false: the host runs it for the whole workgroup, or not at all.
    pub fn if_any_in_wave(&self, condition: impl FnOnce(Index) -> Register<'f>, body: impl FnOnce()) {
        let any = self.local(self.function.integer(Type::BOOL, 0));
        self.each_item(|item| any.set(condition(item) | any.get()));
        let any = match self.platform() {
            Platform::Gpu => {
                let votes = Type::int(self.wave_size as u8);
                self.function.call(votes, &format!("amdgcn.ballot.{votes}"), &[any.get()]).compare("ne", 0)
            }
            Platform::Host => any.get(),
        };
        self.function.when(any, || self.scope(body));
    }

    /// Lets a wave see what its own work-items wrote to shared memory.
    pub fn wave_barrier(&self) {
        self.synchronise("wavefront", "amdgcn.wave.barrier");
    }

    /// Waits until all work-items are here, and sees what they wrote to shared memory.
    pub fn barrier(&self) {
        self.synchronise("workgroup", "amdgcn.s.barrier");
    }

    fn synchronise(&self, scope: &str, barrier: &str) {
        if self.platform() == Platform::Gpu {
            self.function.statement(format_args!("fence syncscope(\"{scope}\") release"));
            self.function.perform(barrier, &[]);
            self.function.statement(format_args!("fence syncscope(\"{scope}\") acquire"));
        }
    }

    /// Keeps LLVM's scheduler from moving any instruction across this point.
    pub fn keep_order(&self) {
        if self.platform() == Platform::Gpu {
            self.function.perform("amdgcn.sched.barrier", &[self.function.integer(Type::int(32), 0)]);
        }
    }
}
