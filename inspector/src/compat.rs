//! The first release's items, which take and give its records. Nothing of ours uses them.

#![allow(clippy::disallowed_types, clippy::disallowed_methods, missing_docs)]

use crate::text::{counted, number, safe};
use crate::{
    Inspector, Result,
    attach::Source,
    debugger::{Verdict, write_check, write_outputs},
    query::{
        Account, Assembly, Holding, KernelArgument, NamedRow, NodeRow, SourceLocation, Statistics, Step,
        Symbol,
    },
};
use mxray_format::{
    Array, Class, Draft, Entity, EntityId, Instruction, InstructionId, Meta, Output, Shape, Tensor, TensorId,
    Value, model,
};
use mxray_runtime::{Comparison, Difference, Execution, Stop, run};
use std::{collections::HashMap, io::Write, ops::Range, sync::Arc};

/// A [`Source`] of the first release.
#[derive(Clone, Debug, Default)]
pub struct Model {
    pub meta: Meta,
    pub entities: Vec<Entity>,
    pub tensors: Vec<Tensor>,
    pub constants: HashMap<TensorId, Array>,
}

/// As [`Source::attach_to`].
pub fn attach(draft: &mut Draft, model: Model) -> Result<Vec<String>> {
    let tensors = model.tensors.into_iter().map(Into::into).collect();
    let constants = model.constants.into_iter().map(|(tensor, array)| (tensor, array.into()));
    let mut builder = std::mem::take(draft).into();
    let notices = Source::new(model.meta.into(), model.entities, tensors, constants).attach_to(&mut builder);
    *draft = builder.into();
    notices
}

/// A [`NamedRow`] of the first release.
#[derive(Clone, Debug)]
pub struct InstructionRow {
    pub id: InstructionId,
    pub instruction: Instruction,
    pub class: Class,
    pub label: String,
    pub kernel: Option<String>,
    pub symbols: Vec<Symbol>,
}

impl InstructionRow {
    fn of(NamedRow { id, instruction, class, label, kernel, symbols, .. }: NamedRow) -> Self {
        Self { id, instruction: instruction.into(), class, label, kernel, symbols }
    }

    fn named(&self) -> NamedRow {
        let Self { id, instruction, class, label, kernel, symbols } = self.clone();
        let inferred = symbols.iter().filter(|symbol| symbol.inferred).count();
        NamedRow { id, instruction: instruction.into(), class, label, kernel, symbols, inferred }
    }

    pub fn title(&self) -> &str {
        self.kernel.as_ref().unwrap_or(&self.instruction.op)
    }

    pub fn heading(&self) -> String {
        self.named().heading()
    }

    pub fn launch_size(&self) -> String {
        let size = self.instruction.launch.map(|it| format!("grid {}, workgroup {}", it.grid, it.workgroup));
        size.unwrap_or_default()
    }

    pub fn shapes(&self) -> String {
        self.named().shapes()
    }

    pub fn shape(&self) -> Option<&Shape> {
        self.instruction.results.first().map(|result| &result.shape)
    }

    pub fn names(&self, entity: EntityId) -> bool {
        self.symbols.iter().any(|symbol| symbol.entity == entity)
    }
}

/// A [`KernelArgument`] of the first release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub name: String,
    pub shape: Shape,
    pub is_result: bool,
    pub source: Value,
    pub kernarg_offset: Option<u64>,
}

/// An [`Account`] of the first release.
#[derive(Clone, Debug)]
pub struct Story {
    pub node: NodeRow,
    pub inputs: Vec<TensorRow>,
    pub outputs: Vec<TensorRow>,
    pub callers: Vec<(String, String)>,
    pub decided_by: Option<(String, String)>,
    pub steps: Vec<Step>,
    pub places: Vec<(InstructionRow, Vec<InstructionRow>)>,
    pub users: Vec<InstructionRow>,
    pub source: SourceLocation,
}

/// A [`Holding`] of the first release.
#[derive(Clone, Debug)]
pub struct TensorRow {
    pub tensor: Tensor,
    pub holder: Option<InstructionRow>,
    pub fused_into: Option<InstructionRow>,
}

/// The first release's methods.
impl Inspector {
    /// As [`row`](Self::row).
    pub fn instruction(&self, id: InstructionId) -> Result<InstructionRow> {
        self.row(id).map(InstructionRow::of)
    }

    /// As [`class_of`](Self::class_of).
    pub fn class(&self, instruction: &Instruction) -> Class {
        Class::of(instruction, self.program().facts().dialect)
    }

    /// As [`body_of`](Self::body_of).
    pub fn body(&self, instruction: &Instruction) -> Result<Vec<InstructionId>> {
        self.body_of(&instruction.clone().into())
    }

    /// As [`scratch_of`](Self::scratch_of).
    pub fn scratch_ranges(&self, row: &InstructionRow) -> Result<Vec<Range<u64>>> {
        self.scratch_of(&row.named())
    }

    /// As [`assembly_of`](Self::assembly_of).
    pub fn assembly(&self, dispatch: &InstructionRow) -> Result<Option<Assembly>> {
        self.assembly_of(&dispatch.named())
    }

    /// As [`ranges_of_node`](Self::ranges_of_node).
    pub fn machine_ranges(
        &self,
        dispatch: &InstructionRow,
        node: EntityId,
    ) -> Result<Option<Vec<Range<u64>>>> {
        self.ranges_of_node(&dispatch.named(), node)
    }

    /// As [`arguments_of`](Self::arguments_of).
    pub fn arguments(&self, row: &InstructionRow) -> Result<Vec<Argument>> {
        let convert = |KernelArgument { name, shape, is_result, source, kernarg_offset }| Argument {
            name,
            shape: shape.into(),
            is_result,
            source,
            kernarg_offset,
        };
        Ok(self.arguments_of(&row.named())?.into_iter().map(convert).collect())
    }

    /// As [`output_of`](Self::output_of).
    pub fn output(&self, value: Value) -> Result<Output> {
        self.output_of(value).map(Output::from)
    }

    /// As [`data_of`](Self::data_of).
    pub fn constant(&self, id: InstructionId) -> Result<Option<Array>> {
        Ok(self.data_of(id)?.map(Array::from))
    }

    /// As [`account`](Self::account).
    pub fn story(&self, id: EntityId) -> Result<Story> {
        let Account { node, inputs, outputs, callers, decided_by, steps, places, users, source } =
            self.account(id)?;
        let tensors =
            |list: Vec<Holding>| -> Result<_> { list.into_iter().map(|one| self.tensor_row(one)).collect() };
        let owned = |row: &Arc<NamedRow>| InstructionRow::of(NamedRow::clone(row));
        let places =
            places.iter().map(|(row, lines)| (owned(row), lines.iter().map(owned).collect())).collect();
        let users = users.iter().map(|&id| self.instruction(id)).collect::<Result<_>>()?;
        let (inputs, outputs) = (tensors(inputs)?, tensors(outputs)?);
        Ok(Story { node, inputs, outputs, callers, decided_by, steps, places, users, source })
    }

    /// As [`holding`](Self::holding).
    pub fn tensor(&self, id: TensorId) -> Result<TensorRow> {
        self.tensor_row(self.holding(id)?)
    }

    /// As [`explain_no_nodes`](Self::explain_no_nodes), in the command's words whoever asks.
    pub fn why_no_nodes(&self) -> Option<&'static str> {
        let facts = self.program().facts();
        self.explain_no_nodes().map(|_| match facts.dialect {
            _ if facts.stripped => "the file was stripped; use the original with its build id",
            model::Dialect::Migraphx => "the file has no debug symbols; `--onnx MODEL` infers them",
            model::Dialect::Mxray => "the file has no source graph",
        })
    }

    fn tensor_row(&self, Holding { tensor, holder, fused_into }: Holding) -> Result<TensorRow> {
        let row = |id: Option<InstructionId>| id.map(|id| self.instruction(id)).transpose();
        Ok(TensorRow { tensor: tensor.into(), holder: row(holder)?, fused_into: row(fused_into)? })
    }
}

impl Statistics {
    /// As [`of_array`](Self::of_array).
    pub fn of(array: &Array) -> Option<Self> {
        Self::of_array(&array.clone().into())
    }
}

/// As [`write_check`].
pub fn report_check(
    inspector: &Inspector,
    execution: &Execution,
    stop: &Stop,
    out: &mut dyn Write,
) -> Result<Verdict> {
    let Comparison { compared, divergences, .. } = match stop {
        Stop::NonFinite(found) => {
            return write_check(inspector, execution.as_ref(), &run::Stop::NonFinite(found.clone()), out);
        }
        Stop::Compared(comparison) => comparison,
        Stop::Before(_) | Stop::Finished => return Ok(Verdict::Passed),
    };
    if let Some(first) = divergences.first() {
        let (name, shape) =
            (inspector.program().get(first.tensor)?.name, inspector.output_of(first.value)?.shape);
        writeln!(out, "{} is the first to diverge", safe(&inspector.maker(first.tensor)?.0))?;
        write!(out, "  result    {} {shape}: ", safe(&name))?;
        match &first.difference {
            Difference::Shape { expected, .. } => writeln!(out, "the reference is {expected}"),
            Difference::Elements { worst, found, expected, .. } => {
                writeln!(
                    out,
                    "{} at {worst:?}, where the reference has {}",
                    number(*found),
                    number(*expected)
                )
            }
        }?;
    }
    writeln!(
        out,
        "{} of {} agree with the references",
        compared.saturating_sub(divergences.len()),
        counted(*compared, "tensor")
    )?;
    Ok(if divergences.is_empty() { Verdict::Passed } else { Verdict::Failed })
}

/// As [`write_outputs`].
pub fn report_outputs(inspector: &Inspector, outputs: &[Array], out: &mut dyn Write) -> Result<()> {
    write_outputs(inspector, &Vec::from_iter(outputs.iter().cloned().map(model::Array::from)), out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use mxray_format::Program;

    #[test]
    fn the_first_releases_questions_still_have_answers() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/frozen/v2/add_exp.mxray");
        let inspector = Inspector::new(Program::open(path).unwrap());
        let node = inspector.find_nodes("exp").unwrap()[0];
        let story = inspector.story(node).unwrap();
        let (dispatch, lines) = &story.places[0];
        assert!(dispatch.names(node) && dispatch.launch_size().starts_with("grid "));
        assert!(inspector.body(&dispatch.instruction).unwrap().contains(&lines[0].id));
        assert!(!inspector.machine_ranges(dispatch, node).unwrap().unwrap().is_empty());
        let result = inspector.arguments(dispatch).unwrap().pop().unwrap();
        assert_eq!(Some(result.shape), story.outputs[0].tensor.shape);

        let mut draft = inspector.program().to_draft().unwrap();
        assert!(attach(&mut draft, Model::default()).is_err());
        assert_eq!(draft.entities[node.index()].name, "exp", "a refusal leaves the draft as it was");
    }
}
