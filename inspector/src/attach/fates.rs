//! What became of each node, as far as the file and the graph show. MIGraphX loses symbols, so a node
//! that nothing names may still run: it is never called removed.

use super::graph::{Graph, is_view};
use super::{class, does_work, is_final};
use mxray_format::model::{Builder, Class, EntityId, EntityKind, Fate, Origin};

/// A fate for each entity of the model.
pub fn fates(program: &Builder, graph: &Graph, origins: &[Vec<Origin>]) -> Vec<Fate> {
    // The reference target, like a program that was only parsed, computes constants at run time.
    let folds = program.facts().targets.iter().any(|target| target != "ref");
    let proven = |id: EntityId| {
        let entity = graph.entity(id);
        let when_parsing = matches!(entity.op_type.as_str(), "Constant" | "Shape" | "Size");
        let is_folded =
            entity.kind == EntityKind::Node && graph.facts(id).constant && (folds || when_parsing);
        if is_folded { Fate::Folded } else { Fate::Unknown }
    };
    let mut fates: Vec<_> = graph.ids().map(proven).collect();
    for (instruction, origins) in program.instructions().iter().zip(origins).filter(|(it, _)| is_final(it)) {
        for id in origins.iter().map(|origin| origin.entity) {
            let node = graph.model.entities.get(id.index()).filter(|entity| entity.kind == EntityKind::Node);
            // Symbols smear onto neighbours, and that says nothing against what the graph proves.
            let Some(node) = node.filter(|_| proven(id) == Fate::Unknown) else { continue };
            let shown = match class(instruction) {
                _ if does_work(instruction) => Fate::Kernel,
                Class::View
                    if is_view(node) || (node.op_type == "Concat" && instruction.op == "identity") =>
                {
                    Fate::View
                }
                Class::Constant => Fate::Folded,
                _ => Fate::Unknown,
            };
            fates[id.index()] = fates[id.index()].min(shown);
        }
    }
    fates
}
