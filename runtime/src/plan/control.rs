//! Turns `if` and `loop` into jumps.

use super::{
    Binding, Count, Loop, Memory, Step, Stored,
    lower::{Lowering, Site},
};
use crate::Result;
use mxray_format::model::{Attribute, Element, InstructionId, ModuleId, op};

impl Lowering<'_> {
    pub(super) fn branch(&mut self, site: &Site) -> Result<Vec<Stored>> {
        let ([condition, captures @ ..], &[then, otherwise]) =
            (&site.operands[..], &site.instruction.submodules[..])
        else {
            return Err(site.invalid("needs a condition and two branches"));
        };
        let condition = scalar(site, condition, Element::BOOL)?;
        let (results, sets) = (self.results(site, 0)?, self.new_variables(site));
        let test = self.reserve_step();
        self.arm(site, then, captures, &results, &sets)?;
        let skip = self.reserve_step();
        self.arm(site, otherwise, captures, &results, &sets)?;
        self.plan.steps[test] = Step::Branch { condition, otherwise: skip + 1 };
        self.plan.steps[skip] = Step::Jump(self.plan.steps.len());
        self.known.extend(sets);
        Ok(self.join(results))
    }

    fn arm(
        &mut self,
        site: &Site,
        module: ModuleId,
        captures: &[Stored],
        results: &[Stored],
        sets: &[String],
    ) -> Result<()> {
        let mut arguments = captures.to_vec();
        let own = self.own_parameters(site, module, 0)?;
        for (argument, own) in arguments.iter_mut().zip(own) {
            if let Some(own) = own {
                self.assign(site, std::slice::from_ref(argument), std::slice::from_ref(&own), &[])?;
                *argument = self.join(vec![own]).remove(0);
            }
        }
        let returned = self.module(module, &arguments)?;
        self.assign(site, &returned, results, sets)
    }

    pub(super) fn repeat(&mut self, site: &Site) -> Result<Vec<Stored>> {
        let malformed = || site.invalid("disagrees with its body, or with its count of carried values");
        let carried = match site.attribute("carried") {
            Some(&Attribute::Int(count)) => u32::try_from(count).map_err(|_| malformed())? as usize,
            _ => return Err(malformed()),
        };
        let [body] = site.instruction.submodules[..] else { return Err(malformed()) };
        // The state is the condition and the carried values, after the trip count or the iteration.
        let (initial, captures) = site.operands.split_at_checked(2 + carried).ok_or_else(malformed)?;
        let own = self.own_parameters(site, body, initial.len())?.into_iter().take(initial.len());
        let mut own: Vec<_> = own.collect::<Option<_>>().ok_or_else(malformed)?;
        let results = self.results(site, 0)?;
        let (finals, stacks) = results.split_at_checked(carried).ok_or_else(malformed)?;
        if own.len() != initial.len() {
            return Err(malformed());
        }
        let sets = self.new_variables(site);
        self.known.extend(sets.iter().cloned());

        let enter = self.reserve_step();
        self.assign(site, &initial[1..], &own[1..], &sets)?;
        let test = self.reserve_step();
        own.iter_mut().for_each(|parameter| parameter.written_by = Some(test));
        let returned = self.module(body, &[&own, captures].concat())?;
        let (state, slices) = returned.split_at_checked(1 + carried).ok_or_else(malformed)?;
        let stack = self.reserve_step();
        self.assign(site, state, &own[1..], &sets)?;
        self.plan.steps.push(Step::Jump(test));
        let exit = self.plan.steps.len();
        self.assign(site, &own[2..], finals, &[])?;

        let length = stacks.first().and_then(|stack| stack.shape.dims().next());
        let fits = |(slice, stack): (&Stored, &Stored)| {
            let (slice, stack) = (&slice.shape, &stack.shape);
            let agree = match slice.is_fixed() && stack.is_fixed() {
                true => {
                    stack.extents().first().and_then(|&length| slice.bytes().checked_mul(length))
                        == Some(stack.bytes())
                }
                false => slice.rank() + 1 == stack.rank() && slice.strides().is_none(),
            };
            agree && slice.element() == stack.element() && stack.dims().next() == length
        };
        if slices.len() != stacks.len() || !slices.iter().zip(stacks).all(fits) {
            return Err(malformed());
        }
        let free = slices
            .iter()
            .zip(stacks)
            .filter(|(slice, stack)| !(slice.shape.is_fixed() && stack.shape.is_fixed()));
        let lengths = free.flat_map(|(slice, stack)| slice.shape.dims().zip(stack.shape.dims().skip(1)));
        let at = self.plan.loops.len();
        self.plan.loops.push(Loop {
            instruction: site.id,
            trips: scalar(site, &initial[0], Element::I64)?,
            iteration: scalar(site, &own[0], Element::I64)?,
            condition: scalar(site, &own[1], Element::BOOL)?,
            slices: slices
                .iter()
                .zip(stacks)
                .map(|(slice, stack)| (slice.place, stack.place.memory))
                .collect(),
            stacking: Binding::new(site, lengths, &sets),
            length,
            sets,
            test,
            exit,
        });
        self.plan.steps[enter] = Step::Enter(at);
        self.plan.steps[test] = Step::Test(at);
        self.plan.steps[stack] = Step::Stack(at);
        Ok(self.join(results))
    }

    /// For each parameter of a module, its memory if it has any of its own. Of the first that are `filled`, one with
    /// a free shape does without a place in scratch.
    fn own_parameters(
        &mut self,
        site: &Site,
        module: ModuleId,
        filled: usize,
    ) -> Result<Vec<Option<Stored>>> {
        let mut parameters = Vec::new();
        for at in self.program.get(module)?.instructions {
            let instruction = self.program.get(InstructionId(at))?;
            if instruction.op == op::PARAMETER {
                let is_filled = parameters.len() < filled;
                let own = instruction
                    .results
                    .first()
                    .filter(|it| it.scratch.is_some() || is_filled && !it.shape.is_fixed());
                parameters.push(own.map(|result| self.scratch(site, result, 0)).transpose()?);
            }
        }
        Ok(parameters)
    }

    /// Copies values. Those of the lengths of their places that are among `sets` take their values from them.
    fn assign(&mut self, site: &Site, from: &[Stored], to: &[Stored], sets: &[String]) -> Result<()> {
        if from.len() != to.len() {
            return Err(site.invalid(format_args!("copies {} values to {}", from.len(), to.len())));
        }
        let free = from.iter().zip(to).filter(|(from, to)| !(from.shape.is_fixed() && to.shape.is_fixed()));
        let binding =
            Binding::new(site, free.flat_map(|(from, to)| from.shape.dims().zip(to.shape.dims())), sets);
        self.plan.steps.extend((!binding.lengths.is_empty()).then(|| Step::Bind(binding.into())));
        let copies = self.copies(from.iter().zip(to), site)?;
        self.plan.steps.extend(copies.into_iter().map(Step::Work));
        Ok(())
    }

    /// Holds the position of a step that depends on what follows it.
    fn reserve_step(&mut self) -> usize {
        self.plan.steps.push(Step::Join);
        self.plan.steps.len() - 1
    }

    /// Declares values complete from here on.
    fn join(&mut self, mut values: Vec<Stored>) -> Vec<Stored> {
        let join = self.reserve_step();
        values.iter_mut().for_each(|value| value.written_by = Some(join));
        values
    }
}

fn scalar(site: &Site, stored: &Stored, element: Element) -> Result<Memory> {
    if stored.shape.element() == element && stored.place.bytes == Count::Fixed(element.bytes()) {
        return Ok(stored.place.memory);
    }
    Err(site.invalid(format_args!("needs one {element}, not {}", stored.shape)))
}
