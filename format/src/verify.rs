//! Checking a whole program.
//!
//! Beyond what decoding any one record checks:
//! - every byte of the file is under a checksum that matches, or is padding and zero;
//! - every table is a valid rkyv archive, and blobs do not overlap;
//! - it holds nothing that came after its version;
//! - the modules tile the final instructions, and each is run by its owner;
//! - the stored counts and indexes are those that the records give;
//! - rewrites are in pass order, and exactly the retired instructions have an end;
//! - every variable is declared, and only a constant's data is absent, in a program that says so;
//! - in our own dialect, modules are closed and results lie inside the scratch arena.

use crate::model::{BlobId, Builder, Dialect, Dim, EntityId, EntityKind, Instruction, InstructionId, Value};
use crate::tables::{Summary, Table, name_index, namesakes, uses_index};
use crate::{Error, Program, Result, limits};
use std::collections::HashSet;

impl Program {
    /// Checks every byte and every record. `progress` is told how many bytes of the blobs are
    /// checked, and of how many.
    pub fn verify(&self, progress: &dyn Fn(u64, u64)) -> Result<()> {
        if let Some(container) = self.container() {
            container.check_pages()?;
            let blobs = (0..self.blob_count()).filter_map(|id| self.stored_blob(BlobId(id)).transpose());
            container.check_blobs(blobs.collect::<Result<_>>()?, progress)?;
        }
        self.tables().validate()?;
        let builder = self.to_builder()?;
        if let Some(layout) = self.layout().filter(|layout| layout.version < 3)
            && let Some(what) = builder.needs_version_3()
        {
            return Err(Error::Invalid(format!("format version {} has no {what}", layout.version)));
        }
        check_modules(&builder)?;
        check_history(&builder)?;
        check_variables(&builder)?;
        check_absences(&builder)?;
        if builder.facts.dialect == Dialect::Mxray {
            check_memory(&builder)?;
        }
        self.check_counts(&builder)?;
        self.check_indexes(&builder)
    }

    fn check_counts(&self, builder: &Builder) -> Result<()> {
        let (found, tables) = (Summary::of(builder), self.tables());
        let nodes = builder.entities.iter().filter(|entity| entity.kind == EntityKind::Node).count();
        require(nodes == found.nodes as usize, || "the nodes are not the first entities".into())?;
        let or_absent = |records, expected| if records == 0 { expected } else { records };
        for (what, claimed, found) in [
            ("instructions", self.instruction_count(), found.instructions),
            ("dispatches", self.dispatch_count(), found.dispatches),
            ("nodes", self.node_count(), found.nodes),
            (
                "lives",
                or_absent(tables.lives.count(), tables.instructions.count()),
                tables.instructions.count(),
            ),
            ("decisions", or_absent(tables.decisions.count(), self.entity_count()), self.entity_count()),
            (
                "launch details",
                or_absent(tables.launch_details.count(), tables.launches.count()),
                tables.launches.count(),
            ),
            (
                "kernel details",
                or_absent(tables.kernel_details.count(), self.kernel_count()),
                self.kernel_count(),
            ),
            ("absences", or_absent(tables.absences.count(), self.blob_count()), self.blob_count()),
        ] {
            require(claimed == found, || format!("it claims {claimed} {what}, where there must be {found}"))?;
        }
        Ok(())
    }

    fn check_indexes(&self, builder: &Builder) -> Result<()> {
        let agrees = |name: &str, table: &Table<u32>, expected: Vec<u32>| {
            require(table.list(0..table.count(), Ok)? == expected, || {
                format!("section {name} is not in order")
            })
        };
        let entities = name_index(builder.entities.iter().map(|entity| entity.name.as_str()));
        agrees("entity_index", &self.tables().entity_index, entities)?;
        let tensors = name_index(builder.tensors.iter().map(|tensor| tensor.name.as_str()));
        agrees("tensor_index", &self.tables().tensor_index, tensors)?;
        let results = &self.tables().results;
        let stored = results.list(0..results.count(), |result| Ok(result.namesakes))?;
        require(namesakes(builder).eq(stored), || "section results miscounts its namesakes".into())?;
        for (expected, id) in uses_index(builder)?.into_iter().zip(0..) {
            let stored = self.instructions_of(EntityId(id))?.into_iter().map(|instruction| instruction.0);
            require(stored.eq(expected), || format!("entity {id}: section uses disagrees with the origins"))?;
        }
        Ok(())
    }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(problem())) }
}

fn check_modules(builder: &Builder) -> Result<()> {
    let has_main = builder.modules.first().is_some_and(|main| main.owner.is_none());
    require(has_main, || "there is no main module".into())?;
    let mut is_run_by_owner = vec![false; builder.modules.len()];
    for (instruction, id) in builder.instructions.iter().zip(0..) {
        for module in &instruction.submodules {
            is_run_by_owner[module.index()] |=
                builder.modules[module.index()].owner == Some(InstructionId(id));
        }
    }
    for (id, module) in builder.modules.iter().enumerate() {
        let mut own = module.instructions.clone().map(|at| builder.instructions[at as usize].module);
        require(own.all(|holder| holder.index() == id), || format!("module {id} overlaps another"))?;
        require(module.owner.is_none() || is_run_by_owner[id], || {
            format!("module {id} is not run by its owner")
        })?;
    }
    Ok(())
}

fn check_history(builder: &Builder) -> Result<()> {
    let in_order = builder.rewrites.is_sorted_by_key(|rewrite| rewrite.pass);
    require(in_order, || "the rewrites are not in the order of their passes".into())?;
    let current = builder.instruction_count();
    for (id, Instruction { life, .. }) in builder.instructions.iter().enumerate() {
        let fits = life.ended_by.map_or(id < current, |end| id >= current && life.made_by <= end);
        require(fits, || format!("instruction {id}: its life disagrees with its place in the program"))?;
    }
    Ok(())
}

fn check_variables(builder: &Builder) -> Result<()> {
    let declared: HashSet<_> =
        builder.facts.variables.iter().map(|variable| variable.name.as_str()).collect();
    require(declared.len() == builder.facts.variables.len(), || "a variable is declared twice".into())?;
    let of_launches =
        builder.launches().flat_map(|it| it.sizings.iter().map(|sizing| &sizing.grid).chain(&it.scalars));
    let dims = builder.shapes().filter_map(|shape| shape.free.as_deref()).flatten().chain(of_launches);
    let stranger = dims.flat_map(Dim::variables).find(|name| !declared.contains(name));
    stranger.map_or(Ok(()), |name| Err(Error::Invalid(format!("the variable {name:?} is not declared"))))
}

fn check_absences(builder: &Builder) -> Result<()> {
    let code = builder.kernels.iter().flat_map(|kernel| &kernel.code).map(|code| code.blob);
    let mut needed = code.chain(builder.attachments.iter().map(|attachment| attachment.blob));
    require(needed.all(|id| builder[id].absence().is_none()), || {
        "a code object or an attachment is absent".into()
    })?;
    let lacks_some = builder.blobs.iter().any(|blob| blob.absence().is_some());
    let Some(lack) = builder.facts.without_weights else {
        return require(!lacks_some, || "a weight is absent, but it does not say so".into());
    };
    let (claimed, found) = (lack.bytes, builder.absent_bytes());
    require(found <= limits::ABSENT_BYTES, || "its absent weights are larger than any file".into())?;
    require(claimed == found, || format!("it claims to lack {claimed} bytes, but lacks {found}"))
}

fn check_memory(builder: &Builder) -> Result<()> {
    let arena = builder.facts.scratch_bytes;
    for (id, instruction) in builder.instructions.iter().take(builder.instruction_count()).enumerate() {
        let is_local =
            |input: &Value| builder.instructions[input.instruction.index()].module == instruction.module;
        require(instruction.inputs.iter().all(is_local), || {
            format!("instruction {id} uses another module's value")
        })?;
        for result in &instruction.results {
            let end = result.scratch.map_or(0, |offset| offset.saturating_add(result.shape.bytes()));
            require(end <= arena, || {
                format!("instruction {id}: a result ends at byte {end} of {arena} in scratch")
            })?;
        }
    }
    Ok(())
}
