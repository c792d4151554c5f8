//! Checking a whole program.
//!
//! Beyond what decoding any one record checks:
//! - every byte of the file is under a checksum that matches, or is padding and zero;
//! - every table is a valid rkyv archive, and blobs do not overlap;
//! - the modules tile the final instructions, and each is run by its owner;
//! - the stored counts and indexes are those that the records give;
//! - rewrites are in pass order, and exactly the retired instructions have an end;
//! - in our own dialect, modules are closed and results lie inside the scratch arena.

use crate::tables::{Summary, Table, name_index, namesakes, uses_index};
use crate::*;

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
        let draft = self.to_draft()?;
        check_modules(&draft)?;
        check_history(&draft)?;
        if draft.meta.dialect == Dialect::Mxray {
            check_memory(&draft)?;
        }
        self.check_counts(&draft)?;
        self.check_indexes(&draft)
    }

    fn check_counts(&self, draft: &Draft) -> Result<()> {
        let (found, tables) = (Summary::of(draft), self.tables());
        let nodes = draft.entities.iter().filter(|entity| entity.kind == EntityKind::Node).count();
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
        ] {
            require(claimed == found, || format!("it claims {claimed} {what}, where there must be {found}"))?;
        }
        Ok(())
    }

    fn check_indexes(&self, draft: &Draft) -> Result<()> {
        let agrees = |name: &str, table: &Table<u32>, expected: Vec<u32>| {
            require(table.list(0..table.count(), Ok)? == expected, || {
                format!("section {name} is not in order")
            })
        };
        let entities = name_index(draft.entities.iter().map(|entity| entity.name.as_str()));
        agrees("entity_index", &self.tables().entity_index, entities)?;
        let tensors = name_index(draft.tensors.iter().map(|tensor| tensor.name.as_str()));
        agrees("tensor_index", &self.tables().tensor_index, tensors)?;
        let results = &self.tables().results;
        let stored = results.list(0..results.count(), |result| Ok(result.namesakes))?;
        require(namesakes(draft).eq(stored), || "section results miscounts its namesakes".into())?;
        for (expected, id) in uses_index(draft)?.into_iter().zip(0..) {
            let stored = self.instructions_of(EntityId(id))?.into_iter().map(|instruction| instruction.0);
            require(stored.eq(expected), || format!("entity {id}: section uses disagrees with the origins"))?;
        }
        Ok(())
    }
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(problem())) }
}

fn check_modules(draft: &Draft) -> Result<()> {
    let has_main = draft.modules.first().is_some_and(|main| main.owner.is_none());
    require(has_main, || "there is no main module".into())?;
    let mut is_run_by_owner = vec![false; draft.modules.len()];
    for (instruction, id) in draft.instructions.iter().zip(0..) {
        for module in &instruction.submodules {
            is_run_by_owner[module.index()] |= draft.modules[module.index()].owner == Some(InstructionId(id));
        }
    }
    for (id, module) in draft.modules.iter().enumerate() {
        let mut own = module.instructions.clone().map(|at| draft.instructions[at as usize].module);
        require(own.all(|holder| holder.index() == id), || format!("module {id} overlaps another"))?;
        require(module.owner.is_none() || is_run_by_owner[id], || {
            format!("module {id} is not run by its owner")
        })?;
    }
    Ok(())
}

fn check_history(draft: &Draft) -> Result<()> {
    let in_order = draft.rewrites.is_sorted_by_key(|rewrite| rewrite.pass);
    require(in_order, || "the rewrites are not in the order of their passes".into())?;
    let current = draft.instruction_count();
    for (id, Instruction { life, .. }) in draft.instructions.iter().enumerate() {
        let fits = life.ended_by.map_or(id < current, |end| id >= current && life.made_by <= end);
        require(fits, || format!("instruction {id}: its life disagrees with its place in the program"))?;
    }
    Ok(())
}

fn check_memory(draft: &Draft) -> Result<()> {
    let arena = draft.meta.scratch_bytes;
    for (id, instruction) in draft.instructions.iter().take(draft.instruction_count()).enumerate() {
        let is_local =
            |input: &Value| draft.instructions[input.instruction.index()].module == instruction.module;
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
