//! What a folder of programs costs.

use super::Printer;
use crate::{
    Result,
    document::{Document, Table},
    query::{Fleet, Member},
    text::{self, bytes, counted, percent},
};
use serde_json::{Value, json};

/// The files by model, and what is stored twice. As text, each model lists at most `top` files.
pub fn fleet(printer: &mut Printer, fleet: &Fleet, top: usize) -> Result<()> {
    printer.report(|| Ok(document(fleet, top)), || Ok(fleet_json(fleet)))
}

/// The bytes in all, in duplicates, and in repeated weights.
fn sums<'a>(members: impl Iterator<Item = &'a Member>) -> [u64; 3] {
    let add = |sums: [u64; 3], it: &Member| {
        [sums[0] + it.bytes, sums[1] + it.duplicate_bytes(), sums[2] + it.repeated_bytes]
    };
    members.fold([0; 3], add)
}

fn document(fleet: &Fleet, top: usize) -> Document {
    let (mut document, mut totals) = (Document::default(), Table::new(&[">size", ">share", "of which"]));
    let [all, duplicate, repeated] = sums(fleet.members());
    let copies = counted(fleet.members().filter(|member| member.duplicate_of.is_some()).count(), "file");
    let parts = [
        (duplicate, format!("copies of other files: {copies}")),
        (repeated, "weights that the other files repeat".into()),
        (all.saturating_sub(duplicate + repeated), "the rest".into()),
    ];
    parts.into_iter().for_each(|(part, what)| totals.row([bytes(part), percent(part, all), what]));
    let (files, models) = (counted(fleet.members().count(), "file"), counted(fleet.families.len(), "model"));
    document.section(format_args!("{} ({all} bytes) in {files}, for {models}", bytes(all)), totals);

    let families = fleet.families.iter().map(|family| (&*family.name, &family.members));
    for (name, members) in families.chain([("no program", &fleet.others)]) {
        let mut table = Table::new(&[">size", ">repeated", "file", "target", "~inputs"]);
        let mut largest: Vec<_> = members.iter().collect();
        largest.sort_by_key(|member| std::cmp::Reverse(member.bytes));
        for member in largest.iter().take(top) {
            let inputs =
                text::some_of(member.inputs.iter().map(|(name, shape)| format!("{name} {shape}")), 4);
            let copy = member.duplicate_of.as_ref().map(|first| format!("a copy of {}", first.display()));
            let error = member.error.as_ref().and_then(|error| error.lines().next()).map(Into::into);
            let repeated = bytes(member.duplicate_bytes() + member.repeated_bytes);
            let (path, last) = (member.path.display().to_string(), copy.or(error).unwrap_or(inputs));
            table.row([bytes(member.bytes), repeated, path, member.targets.join(","), last]);
        }
        if let rest @ [_, ..] = largest.get(top..).unwrap_or_default() {
            let [size, duplicate, repeated] = sums(rest.iter().copied());
            table.row([
                bytes(size),
                bytes(duplicate + repeated),
                format!("({})", counted(rest.len(), "more file")),
            ]);
        }
        let size = bytes(sums(members.iter())[0]);
        document.section(format_args!("{size} in {}: {name}", counted(members.len(), "file")), table);
    }
    document
}

fn fleet_json(fleet: &Fleet) -> Value {
    let totals = |[all, duplicate, repeated]: [u64; 3], more: Value| {
        let totals = json!({ "bytes": all, "duplicate_bytes": duplicate, "repeated_weight_bytes": repeated });
        super::json::merged(totals, more)
    };
    let file = |member: &Member| {
        let inputs =
            member.inputs.iter().map(|(name, shape)| json!({ "name": name, "shape": shape.to_string() }));
        let own = json!({
            "path": member.path.to_string_lossy(),
            "duplicate_of": member.duplicate_of.as_ref().map(|path| path.to_string_lossy()),
            "targets": member.targets,
            "inputs": inputs.collect::<Value>(),
            "error": member.error,
        });
        totals(sums([member].into_iter()), own)
    };
    let models = fleet.families.iter().map(|family| {
        totals(
            sums(family.members.iter()),
            json!({ "name": family.name, "files": family.members.iter().map(file).collect::<Value>() }),
        )
    });
    let lists = json!({
        "file_count": fleet.members().count(),
        "models": models.collect::<Value>(),
        "other_files": fleet.others.iter().map(file).collect::<Value>(),
    });
    totals(sums(fleet.members()), lists)
}
