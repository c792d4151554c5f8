//! Works out which nodes each instruction computes, by walking the program and the model together.
//!
//! Each value of the program holds the results of some nodes, starting from the parameters. An
//! instruction takes the nodes whose operands it has at hand, whose operator is in its name, and
//! whose weights it reads. A weight that is found in the file places its node even where the walk
//! has lost its way. Where nodes cannot be told apart, the instruction names them all.

use super::extent::Extent;
use super::graph::{Graph, MAX_RUN, Scope};
use super::held::{Held, MAX_TRACKED, origin, read_operands};
use super::recipes::Words;
use super::{class, passive, weights};
use mxray_format::{
    migraphx,
    model::{
        Builder, Class, EntityId, EntityKind, Instruction, InstructionId, ModuleId, Origin, Role, TensorId,
    },
};
use std::collections::{BTreeSet, HashMap, HashSet};

/// More candidates than this that look alike are no answer.
const MAX_TIED: usize = 8;

/// The origins of each instruction.
pub fn infer(
    program: &Builder,
    graph: &Graph,
    extent: &Extent,
    findings: &weights::Findings,
) -> Vec<Vec<Origin>> {
    let matches = &findings.matches;
    let mut readers: HashMap<_, Vec<_>> = HashMap::new();
    for id in graph.ids() {
        graph.facts(id).weights.iter().for_each(|&weight| readers.entry(weight).or_default().push(id));
    }
    let inputs = graph.ids().filter(|&id| graph.entity(id).kind == EntityKind::Input);
    let mut walk = Walk {
        program,
        graph,
        located: matches.values().flatten().flatten().copied().collect(),
        findings,
        extent,
        readers,
        inputs: inputs.map(|id| (graph.entity(id).name.as_str(), id)).collect(),
        held: vec![Held::default(); program.instructions().len()],
        origins: vec![Vec::new(); program.instructions().len()],
        scope: None,
        taken: HashMap::new(),
    };
    for (at, module) in program.modules().iter().enumerate() {
        walk.scope = graph.scope_of_module(program, ModuleId::at(at), &walk.origins);
        // The modules for each batch size repeat the same nodes.
        walk.taken.clear();
        module.instructions.clone().for_each(|id| walk.visit(InstructionId(id)));
    }
    let Walk { held, mut origins, .. } = walk;
    passive::place(program, graph, &held, &mut origins);
    origins
}

struct Walk<'a> {
    program: &'a Builder,
    graph: &'a Graph<'a>,
    extent: &'a Extent,
    findings: &'a weights::Findings,
    /// The weights that some literal holds.
    located: HashSet<TensorId>,
    /// The nodes that read each weight.
    readers: HashMap<TensorId, Vec<EntityId>>,
    inputs: HashMap<&'a str, EntityId>,
    held: Vec<Held>,
    origins: Vec<Vec<Origin>>,
    scope: Scope<'a>,
    /// The nodes that an instruction of this module has, and whether it surely has them alone.
    taken: HashMap<EntityId, bool>,
}

/// An instruction that is being given its nodes.
struct Search<'a> {
    instruction: &'a Instruction,
    at_hand: &'a Held,
    words: Words,
    /// The weights that its literals may be.
    weights: HashSet<TensorId>,
    nodes: BTreeSet<EntityId>,
}

/// What a literal has in common with a node's weight, from weak to strong.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Nothing,
    Size,
    Signs,
    Values,
}

/// Which nodes may be passed over on the way to an instruction's.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    /// Those that compilers often do away with.
    Near,
    /// Any without weights, to pick the walk up again after a rewrite that it cannot follow.
    Far,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, id: InstructionId) {
        let instruction = &self.program.instructions()[id.index()];
        let mut held = Held::default();
        for operand in read_operands(instruction).map(|operand| &self.held[operand.index()]) {
            held.nodes.extend(operand.nodes.iter().rev().take(MAX_TRACKED));
            held.literals.extend(operand.literals.iter().rev().take(MAX_TRACKED));
            held.varies |= operand.varies;
        }
        let (mut named, mut role) = (BTreeSet::new(), Role::Computes);
        match class(instruction) {
            Class::Parameter if !migraphx::op::is_output_parameter(instruction) => {
                let name = migraphx::op::parameter_name(instruction).unwrap_or_default();
                // A subgraph's inputs are made by the node that holds it.
                named.extend(self.inputs.get(name).filter(|_| self.scope.is_none()));
                let maker = self.scope.map(|(owner, _)| owner).or_else(|| self.extent.maker_of(name));
                held.nodes = named.iter().copied().chain(maker).collect();
                held.varies = true;
            }
            Class::Constant => {
                held.literals.insert(id);
                named.extend(self.sure_weights(id).iter().filter_map(|&weight| self.graph.producer(weight)));
                role = Role::Folded;
            }
            Class::Kernel if !held.varies => held.passive = true,
            Class::Kernel | Class::Control => {
                named = self.nodes_of(instruction, &held);
                held.passive = named.is_empty() && Words::of(instruction).only_move();
                if !held.passive {
                    let nodes = if named.is_empty() { held.nodes } else { named.clone() };
                    held = Held { nodes, varies: true, ..Held::default() };
                }
            }
            Class::View => {
                named.extend(self.joined_in_place(instruction, &held));
                held.passive = named.is_empty();
                if !held.passive {
                    held.nodes.clone_from(&named);
                }
            }
            _ => {}
        }
        self.held[id.index()] = held;
        self.origins[id.index()] = named.into_iter().map(|entity| origin(entity, role)).collect();
    }

    /// The weights that a literal holds, if it can be no others.
    fn sure_weights(&self, literal: InstructionId) -> &'a [TensorId] {
        match self.findings.matches.get(&literal).map(Vec::as_slice) {
            Some([only]) => only,
            _ => &[],
        }
    }

    /// The `Concat` that an `identity` completes, once kernels have written each part into its result.
    fn joined_in_place(&mut self, instruction: &Instruction, at_hand: &Held) -> Option<EntityId> {
        let users = at_hand.nodes.iter().filter(|_| instruction.op == "identity");
        let mut users =
            users.flat_map(|&node| self.graph.facts(node).users.iter().take(MAX_TRACKED)).copied();
        let concat = users.find(|&user| {
            self.graph.entity(user).op_type == "Concat"
                && self.graph.facts(user).sources.is_subset(&at_hand.nodes)
        })?;
        self.taken.insert(concat, true);
        Some(concat)
    }

    fn nodes_of(&mut self, instruction: &Instruction, at_hand: &Held) -> BTreeSet<EntityId> {
        let weights = at_hand
            .literals
            .iter()
            .filter_map(|literal| self.findings.matches.get(literal))
            .flatten()
            .flatten();
        let words = Words::of(instruction);
        let (weights, nodes) = (weights.copied().collect(), BTreeSet::new());
        let mut search = Search { instruction, at_hand, words: words.clone(), weights, nodes };
        self.take_by_weight(&mut search);
        self.take_predecessors(&mut search);
        while self.take_next(&mut search, Reach::Near) {}
        if !search.nodes.is_empty() || words.only_move() {
            return search.nodes;
        }
        if let Some(&begun) = at_hand.nodes.iter().rev().find(|&&node| self.touches(&words, node)) {
            return [begun].into();
        }
        if self.take_next(&mut search, Reach::Far) {
            while self.take_next(&mut search, Reach::Near) {}
        } else if let Some(node) = self.only_successor(&search) {
            self.taken.insert(node, true);
            search.nodes.insert(node);
        }
        search.nodes
    }

    /// Whether a node belongs to the current module. A program of one module has its branches inlined.
    fn in_scope(&self, node: EntityId) -> bool {
        self.extent.holds(node) && (self.program.modules().len() == 1 || self.graph.scope(node) == self.scope)
    }

    fn touches(&self, words: &Words, node: EntityId) -> bool {
        words.touch(&self.graph.entity(node).op_type, self.graph.facts(node).recipe)
    }

    fn key(&self, words: &Words, node: EntityId) -> Option<String> {
        words.key(&self.graph.entity(node).op_type, self.graph.facts(node).recipe).map(str::to_owned)
    }

    /// Takes the nodes that alone read a weight of this instruction.
    fn take_by_weight(&mut self, search: &mut Search) {
        if search.words.only_move() {
            return;
        }
        let weights: Vec<_> =
            search.at_hand.literals.iter().flat_map(|&literal| self.sure_weights(literal)).collect();
        for weight in weights {
            if let [node] = self.readers[weight][..]
                && search.nodes.insert(node)
                && self.taken.insert(node, true).is_none()
                && let Some(key) = self.key(&search.words, node)
            {
                search.words.take(&key);
            }
        }
    }

    /// The open nodes whose operands are all at hand, directly or past nodes that left no instruction,
    /// each with the number of such nodes on its way.
    fn successors(&self, search: &Search, reach: Reach) -> Vec<(EntityId, usize)> {
        let is_open =
            |node: &EntityId| self.taken.get(node).is_none_or(|&alone| !alone && search.nodes.is_empty());
        let can_skip = |&node: &EntityId| {
            let facts = self.graph.facts(node);
            self.graph.may_vanish(node) || (reach == Reach::Far && facts.weights.is_empty())
        };
        let mut reached: HashSet<_> = search.at_hand.nodes.union(&search.nodes).copied().collect();
        let mut front: BTreeSet<_> = reached.iter().copied().collect();
        let (mut found, mut seen) = (Vec::new(), reached.clone());
        for skipped in 0..MAX_RUN {
            let users = front.iter().flat_map(|&node| self.graph.facts(node).users.iter().take(MAX_TRACKED));
            let is_ready =
                |user| self.graph.facts(user).sources.iter().all(|source| reached.contains(source));
            let ready: Vec<_> =
                users.copied().filter(|&it| is_ready(it) && self.in_scope(it) && seen.insert(it)).collect();
            found.extend(ready.iter().copied().filter(is_open).map(|node| (node, skipped)));
            front = ready.into_iter().filter(can_skip).collect();
            reached.extend(&front);
        }
        found
    }

    /// Takes the best of the nodes that can come next, with those that cannot be told from it.
    fn take_next(&mut self, search: &mut Search, reach: Reach) -> bool {
        let rank = |(node, skipped): (EntityId, usize)| {
            let (key, weight) = (self.key(&search.words, node)?, self.weight_evidence(search, node)?);
            let is_literal = key.eq_ignore_ascii_case(&self.graph.entity(node).op_type);
            let evidence = (weight, std::cmp::Reverse(skipped), self.fits_result(search, node), is_literal);
            Some(((evidence, !self.taken.contains_key(&node), key), node))
        };
        let ranked: Vec<_> = self.successors(search, reach).into_iter().filter_map(rank).collect();
        let Some(best) = ranked.iter().map(|(rank, _)| rank).max() else { return false };
        let tied: Vec<_> = ranked.iter().filter(|(rank, _)| rank == best).map(|&(_, node)| node).collect();
        if tied.len() > MAX_TIED {
            return false;
        }
        let has_words_for_all = tied.iter().all(|_| search.words.take(&best.2));
        self.taken.extend(tied.iter().map(|&node| (node, has_words_for_all)));
        search.nodes.extend(tied);
        true
    }

    /// How well the instruction's literals speak for a node; `None` if they rule it out.
    fn weight_evidence(&self, search: &Search, node: EntityId) -> Option<Evidence> {
        let facts = self.graph.facts(node);
        let Some(&weight) = facts.weights.first().filter(|_| facts.recipe.weighted) else {
            return Some(Evidence::Nothing);
        };
        if self.located.contains(&weight) {
            return search.weights.contains(&weight).then_some(Evidence::Values);
        }
        // The weight was scaled or joined with others, which keeps its size or makes it larger.
        let needed = self.graph.model.constants[&weight].shape.elements();
        let evidence = |&literal: &InstructionId| match self.program.instructions()[literal.index()].results
            [0]
        .shape
        .elements()
        {
            _ if self.findings.has_signs_of(literal, weight) => Some(Evidence::Signs),
            size if size == needed => Some(Evidence::Size),
            size => (size > needed).then_some(Evidence::Nothing),
        };
        search.at_hand.literals.iter().filter_map(evidence).max()
    }

    fn fits_result(&self, search: &Search, node: EntityId) -> bool {
        let elements = |dims: &[u64]| dims.iter().fold(1u64, |count, &dim| count.saturating_mul(dim));
        self.graph.dims(node).map(elements) == Some(search.instruction.results[0].shape.elements())
    }

    /// Takes the nodes that feed those which a weight placed, back to what other instructions have.
    fn take_predecessors(&mut self, search: &mut Search) {
        let sources = |node| self.graph.facts(node).operands.iter().map(|operand| operand.source);
        let mut pending: Vec<_> = search.nodes.iter().flat_map(|&node| sources(node)).collect();
        for _ in 0..MAX_TRACKED {
            let Some(node) = pending.pop() else { break };
            if self.taken.contains_key(&node) || !self.in_scope(node) {
                continue;
            }
            let key = self.key(&search.words, node).filter(|_| self.weight_evidence(search, node).is_some());
            if let Some(key) = &key {
                search.words.take(key);
                self.taken.insert(node, true);
                search.nodes.insert(node);
            }
            if key.is_some() || self.graph.may_vanish(node) {
                pending.extend(sources(node));
            }
        }
    }

    /// For a kernel whose name says nothing: the one node that can come next and has its result's size.
    fn only_successor(&self, search: &Search) -> Option<EntityId> {
        let fits = |&(node, skipped): &(EntityId, usize)| {
            skipped == 0 && self.fits_result(search, node) && self.weight_evidence(search, node).is_some()
        };
        match self.successors(search, Reach::Near).into_iter().filter(fits).collect::<Vec<_>>()[..] {
            [(node, _)] => Some(node),
            _ => None,
        }
    }
}
