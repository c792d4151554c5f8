//! Resolves MIGraphX's debug symbols to the entities of a model.

use super::Source;
use super::graph::{Graph, Scope};
use mxray_format::{
    migraphx,
    model::{Builder, Entity, EntityId, EntityKind, Module, ModuleId, Origin, Role, Tensor},
};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// Each instruction's symbols. They have no role, unlike what an earlier attaching inferred.
pub fn recorded(program: &Builder) -> Vec<Vec<String>> {
    let symbols = |origins: &[Origin]| {
        let recorded = origins.iter().filter(|origin| origin.role == Role::Unknown);
        recorded.map(|origin| program.entities()[origin.entity.index()].name.clone()).collect()
    };
    program.instructions().iter().map(|instruction| symbols(&instruction.origins)).collect()
}

/// Whether no symbol in a module names a node.
pub fn lacks_nodes(module: &Module, recorded: &[Vec<String>]) -> bool {
    let mut symbols = module.instructions.clone().flat_map(|id| &recorded[id as usize]);
    symbols.all(|symbol| migraphx::output_symbol(symbol).is_some())
}

/// Whether a symbol may stand for any of several nodes, which inference can tell apart.
pub fn are_ambiguous(recorded: &[Vec<String>], model: &Source) -> bool {
    let mut seen = HashSet::new();
    let nodes = model.entities.iter().filter(|entity| entity.kind == EntityKind::Node);
    let repeated: HashSet<_> = nodes.map(|node| &node.name).filter(|&name| !seen.insert(name)).collect();
    recorded
        .iter()
        .flatten()
        .any(|symbol| repeated.contains(symbol) || migraphx::unnamed_symbol(symbol).is_some())
}

/// The outcome of resolving. Ids past the model's entities are positions in `strays`.
pub struct Resolved {
    /// For each instruction.
    pub origins: Vec<Vec<Origin>>,
    /// The symbols that were given no entity of the model.
    pub strays: Vec<Entity>,
    /// The number of distinct symbols of nodes.
    pub node_symbols: usize,
    /// Those of them for which the model has no candidate at all.
    pub foreign: BTreeSet<String>,
    /// Entities whose symbol is not their name: outputs and unnamed nodes.
    renamed: HashMap<EntityId, String>,
}

pub fn resolve(
    program: &Builder,
    graph: &Graph,
    recorded: &[Vec<String>],
    inferred: &[Vec<Origin>],
) -> Resolved {
    let names = Names::new(graph);
    let distinct: BTreeSet<_> =
        recorded.iter().flatten().filter(|it| migraphx::output_symbol(it).is_none()).collect();
    let mut resolved = Resolved {
        origins: vec![Vec::new(); recorded.len()],
        strays: Vec::new(),
        node_symbols: distinct.len(),
        foreign: distinct.into_iter().filter(|symbol| names.candidates(symbol).is_empty()).cloned().collect(),
        renamed: HashMap::new(),
    };
    let mut stray_ids = HashMap::new();
    for (at, module) in program.modules().iter().enumerate() {
        let scope = graph.scope_of_module(program, ModuleId::at(at), &resolved.origins);
        let range = module.instructions.start as usize..module.instructions.end as usize;
        let mut chosen = names.unnamed(graph, scope, &recorded[range.clone()], &inferred[range.clone()]);
        // Backwards, so that a view or a weight follows the choice of the kernel that uses it.
        for id in range.rev() {
            for symbol in &recorded[id] {
                let found = match migraphx::unnamed_symbol(symbol) {
                    Some(_) => chosen.get(symbol.as_str()).copied(),
                    None => names.named(graph, scope, symbol, &inferred[id], chosen.get(symbol.as_str())),
                };
                // An entity has one name, so an output that is listed twice is found only once.
                let found = found.filter(|found| {
                    graph.entity(found.entity).name == *symbol
                        || resolved.renamed.entry(found.entity).or_insert_with(|| symbol.clone()) == symbol
                });
                chosen.extend(found.map(|found| (symbol.as_str(), found)));
                let origin = found.unwrap_or_else(|| {
                    let entity = *stray_ids.entry(symbol).or_insert_with(|| {
                        resolved.strays.push(migraphx::symbol_entity(symbol));
                        EntityId::at(graph.model.entities.len() + resolved.strays.len() - 1)
                    });
                    Origin { entity, ..Origin::default() }
                });
                resolved.origins[id].push(origin);
            }
        }
    }
    resolved
}

/// The model's entities, by what a symbol can say of them.
struct Names<'a>(HashMap<Key<'a>, Vec<EntityId>>);

#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Name(&'a str),
    Output(&'a str),
    /// An unnamed node's operator.
    Unnamed(&'a str),
}

/// For each node, on how many of a symbol's instructions inference put it.
type Votes = BTreeMap<EntityId, usize>;

impl<'a> Names<'a> {
    fn new(graph: &Graph<'a>) -> Self {
        let mut names: HashMap<_, Vec<_>> = HashMap::new();
        for id in graph.ids() {
            let entity = graph.entity(id);
            let key = match entity.kind {
                EntityKind::Output => Key::Output(&entity.name),
                _ if entity.name.is_empty() => Key::Unnamed(&entity.op_type),
                _ => Key::Name(&entity.name),
            };
            // A node may have the name of a tensor, and then it is the one that is meant.
            let same = names.entry(key).or_default();
            if same.first().is_none_or(|&first| graph.entity(first).kind == entity.kind) {
                same.push(id);
            }
        }
        Self(names)
    }

    fn candidates(&self, symbol: &'a str) -> &[EntityId] {
        let key = match (migraphx::output_symbol(symbol), migraphx::unnamed_symbol(symbol)) {
            (Some((_, name)), _) => Key::Output(name),
            (_, Some((op_type, _))) => Key::Unnamed(op_type),
            _ => Key::Name(symbol),
        };
        self.0.get(&key).map_or(&[], Vec::as_slice)
    }

    /// The candidates in a module's own subgraph or, if it has none, all.
    fn nearest(&self, graph: &Graph, scope: Scope, symbol: &'a str) -> Vec<EntityId> {
        let all = self.candidates(symbol);
        let own: Vec<_> = all.iter().copied().filter(|&id| graph.scope(id) == scope).collect();
        if own.is_empty() { all.to_vec() } else { own }
    }

    /// The entity of a name. Among several, the one that inference put here, or else the last choice.
    fn named(
        &self,
        graph: &Graph,
        scope: Scope,
        symbol: &'a str,
        inferred: &[Origin],
        last: Option<&Origin>,
    ) -> Option<Origin> {
        let placed = inferred.iter().map(|origin| origin.entity).find(|&id| graph.entity(id).name == symbol);
        if let Some(&last) = last {
            return Some(Origin { entity: placed.filter(|_| last.inferred).unwrap_or(last.entity), ..last });
        }
        let candidates = self.nearest(graph, scope, symbol);
        let inferred = candidates.len() > 1 && migraphx::output_symbol(symbol).is_none();
        let entity = placed.filter(|_| inferred).or(candidates.first().copied())?;
        Some(Origin { entity, inferred, ..Origin::default() })
    }

    /// The nodes of a module's `migx_uid` symbols. Their numbers rise through the graph, so where all
    /// of an operator's nodes are named, order decides. Where some were lost, inference does.
    fn unnamed(
        &self,
        graph: &Graph,
        scope: Scope,
        recorded: &'a [Vec<String>],
        inferred: &[Vec<Origin>],
    ) -> HashMap<&'a str, Origin> {
        let mut votes: BTreeMap<&str, BTreeMap<(u64, &str), Votes>> = BTreeMap::new();
        for (symbols, origins) in recorded.iter().zip(inferred) {
            for symbol in symbols {
                let Some((op_type, number)) = migraphx::unnamed_symbol(symbol) else { continue };
                let votes = votes.entry(op_type).or_default().entry((number, symbol)).or_default();
                let fits =
                    |&id: &EntityId| graph.entity(id).name.is_empty() && graph.entity(id).op_type == op_type;
                origins
                    .iter()
                    .map(|origin| origin.entity)
                    .filter(fits)
                    .for_each(|id| *votes.entry(id).or_default() += 1);
            }
        }
        let mut chosen = HashMap::new();
        for symbols in votes.values() {
            let Some(&(_, first)) = symbols.keys().next() else { continue };
            let nodes = self.nearest(graph, scope, first);
            let inferred = nodes.len() != symbols.len();
            let mut previous = None;
            for (at, (&(_, symbol), votes)) in symbols.iter().enumerate() {
                let later = votes.iter().rev().filter(|&(&id, _)| Some(id) > previous);
                let entity = if inferred {
                    later.max_by_key(|&(_, count)| count).map(|(&id, _)| id)
                } else {
                    Some(nodes[at])
                };
                previous = entity.or(previous);
                chosen
                    .extend(entity.map(|entity| (symbol, Origin { entity, inferred, ..Origin::default() })));
            }
        }
        chosen
    }
}

impl Resolved {
    /// Puts the origins into a program, with the model's entities and tensors.
    pub fn install(self, program: &mut Builder, mut entities: Vec<Entity>, mut tensors: Vec<Tensor>) {
        for (id, symbol) in self.renamed {
            entities[id.index()].name = symbol;
        }
        // Nodes come first, so the strays among them move the other entities up.
        let mut entities: Vec<_> = entities.into_iter().chain(self.strays).enumerate().collect();
        entities.sort_by_key(|(_, entity)| entity.kind != EntityKind::Node);
        let mut moved = vec![EntityId::default(); entities.len()];
        entities.iter().enumerate().for_each(|(now, &(before, _))| moved[before] = EntityId::at(now));

        for tensor in &mut tensors {
            (tensor.producer, tensor.value) = (tensor.producer.map(|id| moved[id.index()]), None);
        }
        program.replace_source(entities.into_iter().map(|(_, entity)| entity).collect(), tensors);
        for (instruction, mut origins) in program.instructions_mut().iter_mut().zip(self.origins) {
            origins.iter_mut().for_each(|origin| origin.entity = moved[origin.entity.index()]);
            origins.sort();
            origins.dedup_by_key(|origin| origin.entity);
            instruction.origins = origins;
        }
    }
}
