//! The arithmetic and the bytes of one launch, estimated from shapes.

use crate::Result;
use crate::query::{Inspector, NamedRow};
use mxray_format::model::{Class, Element, Instruction, InstructionId, Primitive, TensorType};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Work {
    /// A multiply-add is two. A MIGraphX kernel has no body, so only its products are known.
    pub flop: Option<u64>,
    /// The least that it must read and write.
    pub bytes: u64,
    /// The type of its factors, if it is a matrix product or a convolution.
    pub product: Option<Element>,
}

/// A broadcast has fewer bytes than elements, and a slice spans more than it has.
fn distinct_bytes(shape: &TensorType) -> u64 {
    shape.bytes().min(shape.elements().saturating_mul(shape.element().bytes()))
}

/// The multiply-adds for each element of a result, from the second factor.
fn depth(is_convolution: bool, factor: &TensorType) -> u64 {
    let extents = factor.extents();
    let summed = if is_convolution {
        extents.get(1..)
    } else {
        extents.len().checked_sub(2).map(|at| &extents[at..=at])
    };
    summed.unwrap_or_default().iter().copied().fold(1, u64::saturating_mul)
}

impl Inspector {
    /// `None` for an instruction that is no kernel, or whose shapes a run decides.
    pub(crate) fn work(&self, row: &NamedRow) -> Result<Option<Work>> {
        let body = self.body_of(&row.instruction)?;
        Ok(match body.first() {
            _ if row.class != Class::Kernel || self.has_free_shapes(&body)? => None,
            Some(&first) => Some(self.work_of_body(first, body.len())?),
            None => Some(self.work_of_call(row)?),
        })
    }

    fn has_free_shapes(&self, lines: &[InstructionId]) -> Result<bool> {
        for &line in lines.iter().filter(|_| !self.program.facts().variables.is_empty()) {
            if self.record(line)?.results.iter().any(|result| !result.shape.is_fixed()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Goes back from the results, since a gather or a slice reads only part of its operand.
    fn work_of_body(&self, first: InstructionId, length: usize) -> Result<Work> {
        let lines = (first.0..).take(length).map(|id| self.program.get(InstructionId(id)));
        let lines: Vec<Instruction> = lines.collect::<Result<_, _>>()?;
        let (mut work, mut flop, mut needed) = (Work::default(), 0u64, vec![0u64; length]);
        let none = TensorType::default();
        let shape = |at: usize| {
            lines.get(at).and_then(|line| line.results.first()).map_or(&none, |result| &result.shape)
        };
        for (at, line) in lines.iter().enumerate().rev() {
            let inputs: Vec<_> = line
                .inputs
                .iter()
                .filter_map(|input| input.instruction.index().checked_sub(first.index()))
                .collect();
            let input = |slot: usize| inputs.get(slot).map_or(&none, |&at| shape(at));
            let (own, primitive) = (needed[at].min(shape(at).elements()), Primitive::from_name(&line.op));
            let (mut bytes, mut operations, mut reads_all) = (0, 0, true);
            match primitive {
                Some(Primitive::Parameter) => {
                    bytes = own.saturating_mul(shape(at).element().bytes()).min(shape(at).bytes())
                }
                Some(Primitive::Return) => {
                    bytes = inputs.iter().map(|&at| shape(at).bytes()).fold(0, u64::saturating_add)
                }
                Some(product @ (Primitive::Dot | Primitive::Convolution)) => {
                    operations = own
                        .saturating_mul(depth(product == Primitive::Convolution, input(1)))
                        .saturating_mul(2);
                    work.product = Some(input(0).element());
                }
                Some(
                    Primitive::ReduceSum
                    | Primitive::ReduceProduct
                    | Primitive::ReduceMin
                    | Primitive::ReduceMax,
                ) => {
                    operations = input(0).elements();
                }
                Some(
                    Primitive::Gather
                    | Primitive::Pad
                    | Primitive::Concat
                    | Primitive::Iota
                    | Primitive::Constant,
                ) => reads_all = false,
                _ if self.class_of(line) == Class::View => reads_all = false,
                _ => operations = own,
            }
            (work.bytes, flop) = (work.bytes.saturating_add(bytes), flop.saturating_add(operations));
            for &input in inputs.iter().filter(|&&input| input < at) {
                needed[input] = needed[input].saturating_add(if reads_all { u64::MAX } else { own });
            }
        }
        Ok(Work { flop: Some(flop), ..work })
    }

    fn work_of_call(&self, row: &NamedRow) -> Result<Work> {
        let (arguments, name) = (self.arguments_of(row)?, row.title());
        let Some(result) = row.shape() else { return Ok(Work::default()) };
        let most = if name.starts_with("gather") { distinct_bytes(result) } else { u64::MAX };
        let bytes = arguments
            .iter()
            .map(|argument| distinct_bytes(&argument.shape).min(most))
            .fold(0, u64::saturating_add);
        let words: Vec<_> = name.split(['_', ':']).collect();
        let has = |known: &[&str]| words.iter().any(|word| known.contains(word));
        let is_convolution = has(&["convolution", "conv"]) && !has(&["backwards"]);
        // MIGraphX makes a small product a sum of products.
        let flop = match &arguments[..] {
            _ if !is_convolution
                && !has(&["gemm", "dot", "attention"])
                && !name.starts_with("mul_reduce_sum") =>
            {
                None
            }
            [_, factor, _, ..] if row.kernel.is_none() => {
                Some(result.elements().saturating_mul(depth(is_convolution, &factor.shape)))
            }
            _ => self.multiply_adds(&row.instruction)?,
        };
        let product = flop.and(arguments.first()).map(|first| first.shape.element());
        Ok(Work { flop: flop.map(|flop| flop.saturating_mul(2)), bytes, product })
    }
}
