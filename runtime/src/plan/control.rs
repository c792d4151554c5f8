//! Turns `if` and `loop` into jumps.

use super::{
    Loop, Memory, Place, Step, Stored,
    lower::{Lowering, Site, copy_target},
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
        let results = self.results(site, 0)?;
        let test = self.reserve_step();
        self.arm(site, then, captures, &results)?;
        let skip = self.reserve_step();
        self.arm(site, otherwise, captures, &results)?;
        self.plan.steps[test] = Step::Branch { condition, otherwise: skip + 1 };
        self.plan.steps[skip] = Step::Jump(self.plan.steps.len());
        Ok(self.join(results))
    }

    fn arm(&mut self, site: &Site, module: ModuleId, captures: &[Stored], results: &[Stored]) -> Result<()> {
        let mut arguments = captures.to_vec();
        let own = self.parameters_in_scratch(site, module)?;
        for (argument, own) in arguments.iter_mut().zip(own) {
            if let Some(own) = own {
                self.assign(site, std::slice::from_ref(argument), std::slice::from_ref(&own))?;
                *argument = self.join(vec![own]).remove(0);
            }
        }
        let returned = self.module(module, &arguments)?;
        self.assign(site, &returned, results)
    }

    pub(super) fn repeat(&mut self, site: &Site) -> Result<Vec<Stored>> {
        let malformed = || site.invalid("disagrees with its body, or with its count of carried values");
        let carried = match site.instruction.attributes.iter().find(|(name, _)| name == "carried") {
            Some(&(_, Attribute::Int(count))) => u32::try_from(count).map_err(|_| malformed())? as usize,
            _ => return Err(malformed()),
        };
        let [body] = site.instruction.submodules[..] else { return Err(malformed()) };
        // The state is the condition and the carried values, after the trip count or the iteration.
        let (initial, captures) = site.operands.split_at_checked(2 + carried).ok_or_else(malformed)?;
        let own = self.parameters_in_scratch(site, body)?.into_iter().take(initial.len());
        let mut own: Vec<_> = own.collect::<Option<_>>().ok_or_else(malformed)?;
        let results = self.results(site, 0)?;
        let (finals, stacks) = results.split_at_checked(carried).ok_or_else(malformed)?;
        if own.len() != initial.len() {
            return Err(malformed());
        }
        let Memory::Arena(iteration) = scalar(site, &own[0], Element::I64)?.memory else {
            return Err(malformed());
        };

        let enter = self.reserve_step();
        self.assign(site, &initial[1..], &own[1..])?;
        let test = self.reserve_step();
        own.iter_mut().for_each(|parameter| parameter.written_by = Some(test));
        let returned = self.module(body, &[&own, captures].concat())?;
        let (state, slices) = returned.split_at_checked(1 + carried).ok_or_else(malformed)?;
        let stack = self.reserve_step();
        self.assign(site, state, &own[1..])?;
        self.plan.steps.push(Step::Jump(test));
        let exit = self.plan.steps.len();
        self.assign(site, &own[2..], finals)?;

        let length = stacks.first().and_then(|stack| stack.shape.extents().first().copied());
        let stacked = |(slice, stack): (&Stored, _)| Some((slice.place, copy_target(slice, stack, length?)?));
        let slices: Option<Vec<_>> = slices.iter().zip(stacks).map(stacked).collect();
        let at = self.plan.loops.len();
        self.plan.loops.push(Loop {
            instruction: site.id,
            trips: scalar(site, &initial[0], Element::I64)?,
            iteration,
            condition: scalar(site, &own[1], Element::BOOL)?,
            slices: slices.filter(|_| returned.len() == 1 + results.len()).ok_or_else(malformed)?,
            length,
            test,
            exit,
        });
        self.plan.steps[enter] = Step::Enter(at);
        self.plan.steps[test] = Step::Test(at);
        self.plan.steps[stack] = Step::Stack(at);
        Ok(self.join(results))
    }

    /// For each parameter of a module, its memory if it has any of its own.
    fn parameters_in_scratch(&mut self, site: &Site, module: ModuleId) -> Result<Vec<Option<Stored>>> {
        let mut parameters = Vec::new();
        for at in self.program.get(module)?.instructions {
            let instruction = self.program.get(InstructionId(at))?;
            if instruction.op == op::PARAMETER {
                let own = instruction.results.first().filter(|result| result.scratch.is_some());
                parameters.push(own.map(|result| self.scratch(site, result, 0)).transpose()?);
            }
        }
        Ok(parameters)
    }

    fn assign(&mut self, site: &Site, from: &[Stored], to: &[Stored]) -> Result<()> {
        if from.len() != to.len() {
            return Err(site.invalid(format_args!("copies {} values to {}", from.len(), to.len())));
        }
        let copies = self.copies(from.iter().zip(to), site)?;
        self.plan.steps.extend(copies);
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

fn scalar(site: &Site, stored: &Stored, element: Element) -> Result<Place> {
    if stored.shape.element() == element && stored.place.bytes == element.bytes() {
        return Ok(stored.place);
    }
    Err(site.invalid(format_args!("needs one {element}, not {}", stored.shape)))
}
