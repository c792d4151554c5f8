//! Why an instruction is there.

use super::{Printer, json, story, table::Table};
use crate::{
    Error, Inspector, Result,
    query::{KernelArgument, KernelCode, NamedRow, SourceLocation, Statistics, Symbol},
    text,
};
use mxray_format::model::{Entity, EntityKind, InstructionId};
use serde_json::{Value, json};

/// All that is told of an instruction.
struct Details {
    row: NamedRow,
    module: String,
    /// The dispatch whose body it is a line of.
    dispatch: Option<NamedRow>,
    made_by: Option<(String, String)>,
    code: Result<Option<KernelCode>>,
    same_code: Vec<InstructionId>,
    statistics: Option<Statistics>,
    arguments: Vec<KernelArgument>,
    body: Vec<InstructionId>,
    inputs: Vec<InstructionId>,
    users: Vec<InstructionId>,
}

/// An instruction with its nodes, arguments, body, inputs and users.
pub fn instruction(printer: &mut Printer, inspector: &Inspector, id: InstructionId) -> Result<()> {
    let details = Details::of(inspector, id)?;
    if printer.is_json() {
        return printer.json(details.json(inspector)?);
    }
    let row = &details.row;
    printer.heading(row.heading())?;
    printer.table(2, &details.facts(inspector)?)?;
    printer.section("Arguments", &arguments(&details.arguments))?;
    for (title, ids) in [("Body", &details.body), ("Inputs", &details.inputs), ("Users", &details.users)] {
        printer.section(title, &story::rows(inspector, ids)?)?;
    }
    printer.section("Nodes", &nodes(inspector, &row.symbols)?)
}

impl Details {
    fn of(inspector: &Inspector, id: InstructionId) -> Result<Self> {
        let row = inspector.row(id)?;
        let launch = row.instruction.launch.as_ref();
        let code = match launch.map_or(Ok(None), |launch| inspector.kernel_code(launch.kernel())) {
            Err(Error::Format(damage)) => return Err(damage.into()),
            code => code,
        };
        let mut same_code =
            launch.map_or(Ok(Vec::new()), |launch| inspector.dispatches_of_same_code(launch.kernel()))?;
        same_code.retain(|&other| other != id);
        let takes_pointers =
            launch.is_some() || row.title().starts_with("gpu::") && row.instruction.data.is_none();
        let dispatch = inspector.dispatch_of_body(row.instruction.module)?;
        Ok(Self {
            module: inspector.program().get(row.instruction.module)?.name,
            dispatch: dispatch.map(|id| inspector.row(id)).transpose()?,
            made_by: inspector.pass_and_rule(row.instruction.life.made_by)?,
            code,
            same_code,
            statistics: inspector.statistics(id)?,
            arguments: if takes_pointers { inspector.arguments_of(&row)? } else { Vec::new() },
            body: inspector.body_of(&row.instruction)?,
            inputs: inspector.inputs(id)?,
            users: inspector.users(id)?,
            row,
        })
    }

    fn facts(&self, inspector: &Inspector) -> Result<Table> {
        let (row, mut facts) = (&self.row, Table::plain());
        match &self.dispatch {
            Some(dispatch) => facts.field("line of", dispatch.heading()),
            None => facts.field("module", &self.module),
        }
        if row.label != format!("@{}", row.id) {
            facts.field("index", row.id);
        }
        let results = row.instruction.results.iter().map(|result| match &result.name {
            name if name.is_empty() || *name == row.label => result.shape.to_string(),
            name => format!("{name}  {}", result.shape),
        });
        facts.fields("makes", results);
        let scratch = inspector.scratch_of(row)?;
        facts.fields("scratch", scratch.iter().map(|range| format!("bytes {}..{}", range.start, range.end)));
        if row.kernel.is_none() {
            facts.fields("attributes", story::attributes(&row.instruction.attributes));
        }
        facts.field("launch", inspector.launch_size(&row.instruction));
        match &self.code {
            Ok(code) => facts.fields(inspector.target(), code.iter().map(KernelCode::summary)),
            Err(error) => facts.field(inspector.target(), error),
        }
        facts.field("same code", story::labels(inspector, &self.same_code, 16)?);
        if let Some(statistics) = &self.statistics {
            facts.field("values", statistics);
            if let Some((least, greatest)) = statistics.range.filter(|(least, greatest)| least < greatest) {
                let [least, greatest] = [least, greatest].map(text::number);
                facts.field(
                    "",
                    format_args!("{least} ▕{}▏ {greatest}", text::sparkline(&statistics.histogram)),
                );
            }
        }
        facts.fields("made by", self.made_by.iter().map(|(pass, rule)| story::rewrite(pass, rule)));
        Ok(facts)
    }

    fn json(&self, inspector: &Inspector) -> Result<Value> {
        let instruction = &self.row.instruction;
        let results = instruction.results.iter();
        let results = results
            .map(|result| json!({ "name": json::known(&result.name), "shape": result.shape.to_string() }));
        let scratch =
            inspector.scratch_of(&self.row)?.into_iter().map(|range| json!([range.start, range.end]));
        let statistics = self.statistics.as_ref().map(|values| {
            json!({
                "count": values.count,
                "min": values.range.map(|range| range.0),
                "max": values.range.map(|range| range.1),
                "mean": values.range.map(|_| values.mean),
                "nans": values.nans,
                "infinities": values.infinities,
                "zeros": values.zeros,
                "histogram": values.histogram,
            })
        });
        let more = json!({
            "module": self.module,
            "class": self.row.class.name(),
            "dispatch": self.dispatch.as_ref().map(|dispatch| dispatch.id.0),
            "attributes": json::attributes(&instruction.attributes),
            "results": results.collect::<Value>(),
            "scratch": scratch.collect::<Value>(),
            "pass": self.made_by.as_ref().map(|(pass, _)| pass),
            "rule": self.made_by.as_ref().map(|(_, rule)| rule),
            "grid": inspector.geometry(instruction).map(|size| size.grid()),
            "workgroup": inspector.geometry(instruction).map(|size| size.workgroup()),
            "target": json::known(inspector.target()),
            "code": self.code.as_ref().ok().and_then(Option::as_ref).map(json::code),
            "same_code": json::indices(&self.same_code),
            "arguments": json::arguments(&self.arguments),
            "body": json::indices(&self.body),
            "inputs": json::indices(&self.inputs),
            "users": json::indices(&self.users),
            "statistics": statistics,
            "nodes": nodes_json(inspector, &self.row.symbols)?,
        });
        Ok(json::instruction(&self.row, more))
    }
}

pub(super) fn arguments(arguments: &[KernelArgument]) -> Table {
    let mut table = Table::new(&[">kernarg", "use", "shape", "tensor"]);
    for argument in arguments {
        let offset = argument.kernarg_offset.map(|offset| format!("{offset:#04x}")).unwrap_or_default();
        let access = if argument.is_result { "writes" } else { "reads" };
        table.row([&offset, access, &argument.shape.to_string(), &argument.name]);
    }
    table
}

/// The entities of some symbols, each ending at the innermost line of Python that made it.
pub(super) fn nodes(inspector: &Inspector, symbols: &[Symbol]) -> Result<Table> {
    let mut table = Table::plain();
    for symbol in symbols {
        let entity = inspector.entity(symbol.entity)?;
        let source = SourceLocation::of(&entity);
        let frame = source.stack.last().map(|frame| format!("{}:{}  {}", frame.file, frame.line, frame.code));
        let place = source.module.into_iter().chain(frame).collect::<Vec<_>>().join("  ");
        table.row([kind(&entity), &story::role(symbol), &symbol.name, &place]);
    }
    Ok(table)
}

fn kind(entity: &Entity) -> &str {
    if entity.kind == EntityKind::Node { &entity.op_type } else { entity.kind.name() }
}

pub(super) fn nodes_json(inspector: &Inspector, symbols: &[Symbol]) -> Result<Value> {
    let node = |symbol: &Symbol| {
        let entity = inspector.entity(symbol.entity)?;
        Ok(json!({
            "id": symbol.entity.0,
            "symbol": symbol.name,
            "kind": entity.kind.name(),
            "op_type": entity.op_type,
            "role": symbol.role.name(),
            "inferred": symbol.inferred,
            "source": json::source(&SourceLocation::of(&entity)),
        }))
    };
    symbols.iter().map(node).collect()
}
