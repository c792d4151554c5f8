//! Why an instruction, or a machine instruction, is there.

use super::{
    Story, Teller,
    entry::{Entry, Voice},
    mention, occupancy,
    topic::Topic,
};
use crate::{
    Result,
    document::Link,
    query::{KernelArgument, KernelCode, NamedRow, Particulars, Statistics},
    text,
};
use mxray_format::model::InstructionId;

impl Teller<'_> {
    /// A constant's `statistics` take long to gather, so a pane shows the rest first and adds [`Self::constant`].
    pub fn instruction(&self, particulars: &Particulars, statistics: Option<&Statistics>) -> Result<Story> {
        let (inspector, row) = (self.inspector, &particulars.row);
        let mut story = Story::titled(row.heading());
        match &particulars.dispatch {
            Some(dispatch) => story
                .tell(Topic::Dispatch, [Entry::plain(dispatch.heading()).to(Link::Instruction(dispatch.id))]),
            None => story.tell(Topic::Module, [Entry::plain(&particulars.module)]),
        }
        story.tell(Topic::Index, (row.label != format!("@{}", row.id)).then(|| Entry::plain(row.id)));
        let results = row.instruction.results.iter().map(|result| {
            let name = if result.name == row.label { "" } else { &result.name };
            Entry::default().and_any(name, Voice::Name).and(&result.shape, Voice::Strong).named(name)
        });
        story.tell(Topic::Results, results);
        let scratch = particulars.scratch.iter().map(|range| {
            Entry::plain(format!("bytes {}..{}", range.start, range.end))
                .and(format!("({})", text::bytes(range.end - range.start)), Voice::Remark)
        });
        story.tell(Topic::Scratch, scratch);
        let topic = if row.kernel.is_some() { Topic::KernelAttributes } else { Topic::Attributes };
        story.tell(topic, mention::attributes(&row.instruction.attributes));
        self.tell_launch(row, &particulars.code, &mut story)?;
        let kernel = row.instruction.launch.as_ref().map(|launch| inspector.explain_no_code(launch.kernel()));
        let no_code = kernel.transpose()?.flatten();
        story.tell(Topic::Code, no_code.map(|reason| Entry::new(format!("none: {reason}"), Voice::Remark)));
        let lacks_values =
            inspector.lacks_values(&row.instruction) || inspector.is_absent(&row.instruction)?;
        story.tell(Topic::Values, lacks_values.then(|| Entry::new("not in this file", Voice::Faint)));
        let same_code =
            Some(mention::labels(inspector, &particulars.same_code, 16)?).filter(|labels| !labels.is_empty());
        let next =
            particulars.same_code.iter().find(|&&other| other > row.id).or(particulars.same_code.first());
        story.tell(
            Topic::SameCode,
            same_code.map(|labels| Entry::plain(labels).to(next.copied().map(Link::Instruction))),
        );
        story.tell(Topic::Values, statistics.into_iter().flat_map(values));
        story.tell(
            Topic::Maker,
            particulars.made_by.iter().map(|(pass, rule)| Entry::plain(mention::rewrite(pass, rule))),
        );
        story.tell(Topic::Arguments, arguments(&particulars.arguments).into_iter().chain(self.scalars(row)?));
        if self.is_browsed {
            let modules = row.instruction.submodules.iter().map(|&module| mention::module(inspector, module));
            story.tell(Topic::Submodules, modules.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        } else {
            // It has a pane of its own.
            story.tell(Topic::Body, self.instructions(&particulars.body)?);
        }
        story.tell(Topic::Inputs, self.instructions(&particulars.inputs)?);
        story.tell(Topic::Users, self.instructions(&particulars.users)?);
        story.tell(Topic::Nodes, self.nodes(&row.symbols)?);
        Ok(story)
    }

    /// A constant's values and size; nothing for any other instruction. Reads all its data.
    pub fn constant(&self, id: InstructionId) -> Result<Story> {
        let mut story = Story::default();
        let Some(blob) = self.inspector.record(id)?.data else { return Ok(story) };
        let size = text::bytes(self.inspector.program().blob(blob)?.size());
        match self.inspector.statistics(id) {
            Ok(Some(found)) => {
                let (elements, zeros) =
                    (text::counted(found.count as usize, "element"), text::percent(found.zeros, found.count));
                story.tell(Topic::Values, values(&found));
                story.tell(
                    Topic::Size,
                    [Entry::plain(format!("{size} for {elements}, {zeros} of them zero"))],
                );
            }
            Ok(None) => story.tell(Topic::Size, [Entry::plain(size)]),
            Err(error) => story.tell(Topic::Values, [Entry::new(error, Voice::Bad)]),
        }
        Ok(story)
    }

    /// The machine instruction that holds a byte of a dispatch's code.
    pub fn machine(&self, dispatch: InstructionId, offset: u64) -> Result<Story> {
        let row = self.inspector.row(dispatch)?;
        let mut story = Story::titled(format!("{}+{offset:#x} in {}", row.title(), row.label));
        let Some(assembly) = self.inspector.assembly_of(&row)? else { return Ok(story) };
        match assembly.position_of(offset).map(|position| &assembly.rows[position]) {
            None => story.tell(Topic::Machine, [Entry::plain("padding after the kernel's end")]),
            Some(machine) => {
                let purpose = assembly.purpose(machine);
                story.tell(Topic::Machine, [Entry::plain(&machine.text)]);
                if purpose.symbols.is_empty() && !row.symbols.is_empty() {
                    let none = "none: this is the kernel's own set-up, indexing or control";
                    story.tell(Topic::MachineNodes, [Entry::plain(none)]);
                }
                story.tell(Topic::MachineNodes, self.nodes(&purpose.symbols)?);
                story.tell(Topic::BodyLine, self.instructions(&purpose.lines)?);
                story.tell(
                    Topic::ListingLine,
                    machine.line.iter().map(|(file, line)| Entry::plain(format!("{file}:{line}"))),
                );
                let bytes: Vec<_> = machine.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
                story.tell(Topic::Encoding, [Entry::plain(bytes.join(" "))]);
            }
        }
        self.tell_launch(&row, &Ok(Some(assembly.code)), &mut story)?;
        story.tell(
            Topic::Arguments,
            arguments(&self.inspector.arguments_of(&row)?).into_iter().chain(self.scalars(&row)?),
        );
        Ok(story)
    }

    fn scalars(&self, row: &NamedRow) -> Result<impl Iterator<Item = Entry>> {
        let entry = |(count, offset)| {
            kernarg(offset).and("takes", Voice::Faint).and("u64", Voice::Faint).and(count, Voice::Name)
        };
        Ok(self.inspector.scalars_of(row)?.into_iter().map(entry))
    }

    fn tell_launch(
        &self,
        row: &NamedRow,
        code: &Result<Option<KernelCode>, String>,
        story: &mut Story,
    ) -> Result<()> {
        story.tell(Topic::Time, self.time_of_instruction(row.id));
        let launch = self.inspector.geometry(&row.instruction).map(|size| {
            let workgroups = size.grid().div_ceil(size.workgroup().max(1).into());
            let count = format!("({})", text::counted(workgroups as usize, "workgroup"));
            let count = if self.inspector.varying_grid(&row.instruction).is_some() { "" } else { &count };
            Entry::plain(self.inspector.launch_size(&row.instruction)).and_any(count, Voice::Remark)
        });
        story.tell(Topic::Launch, launch);
        if let Some(schedule) = self.inspector.schedule_of(&row.instruction)? {
            story.tell(Topic::Schedule, [Entry::plain(schedule.summary())]);
            story.tell(Topic::Reason, (!schedule.reason.is_empty()).then(|| Entry::plain(&schedule.reason)));
        }
        match code {
            Ok(code) => code.iter().for_each(|code| self.tell_code(row, code, story)),
            Err(problem) => story.tell(Topic::Code, [Entry::new(problem, Voice::Bad)]),
        }
        Ok(())
    }

    fn tell_code(&self, row: &NamedRow, code: &KernelCode, story: &mut Story) {
        story.tell(Topic::Code, [Entry::plain(code.summary())]);
        if let (Some(found), Some(needs)) = (self.inspector.occupancy(&row.instruction, code), &code.metadata)
        {
            let is_size_assumed = self.inspector.geometry(&row.instruction).is_none();
            story.tell(Topic::Occupancy, [occupancy::verdict(&found, needs)]);
            story.tell(Topic::Room, occupancy::room(&found, needs, is_size_assumed));
        }
    }

    fn time_of_instruction(&self, id: InstructionId) -> Option<Entry> {
        let timing = self.profile?.instructions.get(&id)?;
        let (time, share) =
            (text::duration(timing.time), text::percent(timing.time, self.profile?.total.time));
        let (calls, each) = (text::counted(timing.calls as usize, "call"), text::duration(timing.mean()));
        Some(Entry::plain(format!("{time}, {share} of the trace; {calls} of {each}")))
    }
}

/// A constant's range and histogram.
fn values(statistics: &Statistics) -> Vec<Entry> {
    let voice = if statistics.nans > 0 || statistics.infinities > 0 { Voice::Bad } else { Voice::Plain };
    let spread = statistics.range.filter(|(least, greatest)| least < greatest).map(|range| {
        let [least, greatest] = [range.0, range.1].map(text::number);
        Entry::new(format!("{least} ▕{}▏ {greatest}", text::sparkline(&statistics.histogram)), Voice::Accent)
    });
    [Entry::new(statistics, voice)].into_iter().chain(spread).collect()
}

fn kernarg(offset: Option<u64>) -> Entry {
    Entry::new(offset.map(|offset| format!("{offset:#04x}")).unwrap_or_default(), Voice::Faint)
}

pub fn arguments(arguments: &[KernelArgument]) -> Vec<Entry> {
    let entry = |argument: &KernelArgument| {
        let access = if argument.is_result { "writes" } else { "reads" };
        let entry =
            kernarg(argument.kernarg_offset).and(access, Voice::Faint).and(&argument.shape, Voice::Faint);
        entry
            .and(&argument.name, Voice::Name)
            .to(Link::Instruction(argument.source.instruction))
            .named(&argument.name)
    };
    arguments.iter().map(entry).collect()
}
