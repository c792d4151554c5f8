//! Decides which instructions share a kernel, in one walk in execution order.
//!
//! A group is sealed as soon as anything outside reads from it. Groups that are still open cannot
//! depend on each other, so joining them never makes a cycle, and no search is needed.

use super::Fusion;
use super::placement::{Placement, Placements};
use crate::ir::{Domain, Extent, Graph, InstructionId, Op, Runs, Value, View, result_of};
use crate::passes::attention::Attention;
use rustc_hash::{FxHashMap, FxHashSet};

/// These bound a kernel's code and registers. A contraction's epilogue is unrolled over its tile.
const MAX_MEMBERS: usize = 128;
const MAX_MEMBERS_WITH_TILES: usize = 40;
const MAX_POINTERS: usize = 24;
const MAX_REDUCTIONS: usize = 4;
const MAX_SIBLINGS: usize = 3;
/// One workgroup handles a row, so spreading a result over a longer one is left to another kernel.
const MAX_SPREAD_ROW: u64 = 1 << 20;

/// The work of one kernel.
pub struct Formed {
    pub rule: &'static str,
    pub domain: Domain,
    /// In execution order.
    pub members: Vec<InstructionId>,
    pub stored: Vec<InstructionId>,
}

/// Which elements of a producer an instruction reads for each of its own.
#[derive(Clone, PartialEq)]
enum Access {
    /// The one at the same position, counting row by row.
    Same,
    /// The one that a broadcast over the marked runs brings.
    Spread(Runs),
    Other,
}

#[derive(Clone)]
struct Group {
    domain: Domain,
    members: Vec<InstructionId>,
    /// The values that it reads from memory, or that its members read from each other.
    reads: FxHashSet<Value>,
    sealed: bool,
    /// Whether nothing may join it.
    is_whole: bool,
}

struct Grouping<'a> {
    graph: &'a Graph,
    placements: &'a Placements,
    fusion: Fusion,
    groups: Vec<Group>,
    group_of: FxHashMap<InstructionId, usize>,
    stored: FxHashSet<InstructionId>,
    /// Pointwise work that a reduction reads, directly or through more of the same node's.
    preludes: FxHashSet<InstructionId>,
    /// The groups before this one take no more members, since a variable has been set after them.
    first_open: usize,
    /// The latest group of contractions of one kind, on one operand, with weights of one shape.
    siblings: FxHashMap<(&'a Op, Value, &'a [Extent]), InstructionId>,
}

pub fn form(
    graph: &Graph,
    order: &[InstructionId],
    placements: &Placements,
    attentions: &[Attention],
    fusion: Fusion,
) -> Vec<Formed> {
    let attended = FxHashMap::from_iter(
        attentions.iter().flat_map(|it| it.members().into_iter().map(move |id| (id, it))),
    );
    let (group_of, stored, siblings) = Default::default();
    let mut grouping = Grouping {
        graph,
        placements,
        fusion,
        groups: Vec::new(),
        group_of,
        stored,
        preludes: preludes(graph, order),
        first_open: 0,
        siblings,
    };
    for &id in order {
        match placements.get(id) {
            Placement::Member => match attended.get(&id) {
                Some(attention) if attention.weighing == id => grouping.add_attention(attention),
                Some(_) => {}
                None => grouping.add(id),
            },
            Placement::Outside => {
                graph[id].inputs.iter().for_each(|input| grouping.read_from_memory(input.instruction));
                if !graph[id].sets.is_empty() {
                    grouping.first_open = grouping.groups.len();
                }
            }
            Placement::Inline => {}
        }
    }
    let position: FxHashMap<_, _> = order.iter().zip(0..).collect();
    let mut groups = std::mem::take(&mut grouping.groups);
    groups.retain(|group| !group.members.is_empty());
    groups.iter_mut().for_each(|group| group.members.sort_by_key(|id| position[id]));
    groups.sort_by_key(|group| group.members.last().map(|id| position[id]));
    let formed = groups.into_iter().map(|group| Formed {
        rule: match group.domain {
            Domain::Elements(_) => "pointwise",
            Domain::Rows(_) => "reduction",
            Domain::Tiles(_) if grouping.count(&group.members, Op::is_contraction) > 1 => "siblings",
            Domain::Tiles(_) => "contraction",
            Domain::Attention(_) => "attention",
        },
        stored: group.members.iter().copied().filter(|&id| grouping.is_stored(id)).collect(),
        members: group.members,
        domain: group.domain,
    });
    formed.collect()
}

fn preludes(graph: &Graph, order: &[InstructionId]) -> FxHashSet<InstructionId> {
    let mut preludes = FxHashSet::default();
    for &id in order.iter().rev().filter(|&&id| graph[id].op.is_pointwise()) {
        let is_within_a_node = graph[result_of(id)].name.is_empty();
        let leads_on = |user: InstructionId| {
            matches!(graph[user].op, Op::Reduce { .. }) || (is_within_a_node && preludes.contains(&user))
        };
        if graph.users(id).any(leads_on) {
            preludes.insert(id);
        }
    }
    preludes
}

impl<'a> Grouping<'a> {
    fn add(&mut self, id: InstructionId) {
        let graph = self.graph;
        let reads = self.reads(id);
        let mut group = Group {
            domain: domain(graph, id),
            members: vec![id],
            reads: reads.iter().map(|read| read.0).collect(),
            sealed: false,
            is_whole: false,
        };
        let mut producers: Vec<_> =
            reads.iter().filter_map(|read| self.group_of.get(&read.0.instruction).copied()).collect();
        // A reduction or contraction has more to gain, and decides what else fits.
        producers.sort_by_key(|&at| {
            (matches!(self.groups[at].domain, Domain::Elements(_)), std::cmp::Reverse(at))
        });
        producers.dedup();
        let mut home = None;
        for &at in &producers {
            let accesses = reads.iter().filter(|read| self.group_of.get(&read.0.instruction) == Some(&at));
            let accesses: Vec<_> = accesses.map(|read| &read.1).collect();
            if self.may_follow(id, at, &reads)
                && let Some(domain) = joined(&group.domain, &self.groups[at].domain, &accesses)
                && self.absorb(&mut group, at, domain)
            {
                home = Some(at);
            }
        }
        if let Some(at) = self.sibling_group(id) {
            let domain = group.domain.clone();
            home = self.absorb(&mut group, at, domain).then_some(at);
        }
        let home = home.unwrap_or_else(|| {
            self.groups.push(group.clone());
            self.groups.len() - 1
        });
        self.group_of.extend(group.members.iter().map(|&member| (member, home)));
        self.groups[home] = group;
        for (value, _) in reads {
            if self.group_of.get(&value.instruction) != Some(&home) {
                self.read_from_memory(value.instruction);
            }
        }
    }

    fn add_attention(&mut self, attention: &Attention) {
        let members = attention.members();
        let reads = members.iter().flat_map(|&id| self.reads(id)).map(|read| read.0);
        let reads = FxHashSet::from_iter(reads.filter(|value| !members.contains(&value.instruction)));
        reads.iter().for_each(|value| self.read_from_memory(value.instruction));
        self.group_of.extend(members.iter().map(|&member| (member, self.groups.len())));
        let domain = Domain::Attention(self.graph.shape(result_of(attention.weighing)).elements());
        self.groups.push(Group {
            domain,
            members,
            reads,
            sealed: false,
            is_whole: attention.floor.is_some(),
        });
    }

    /// Whether `id` may still join group `at`, which it reads from, and is best placed there.
    fn may_follow(&self, id: InstructionId, at: usize, reads: &[(Value, Access)]) -> bool {
        let Group { domain, sealed, .. } = &self.groups[at];
        if !domain.is_tiled() {
            return !sealed;
        }
        let (inside, outside): (Vec<_>, Vec<_>) = reads
            .iter()
            .map(|read| read.0)
            .partition(|value| self.group_of.get(&value.instruction) == Some(&at));
        // The start of a normalisation belongs with its reduction, where it stores no further tensor.
        let is_stored_anyway =
            |value: &Value| self.graph[value.instruction].use_count() as usize > inside.len();
        let starts_normalisation = self.preludes.contains(&id)
            && (self.graph[result_of(id)].name.is_empty() || inside.iter().all(is_stored_anyway));
        // An epilogue that needs nothing but weights cannot make a cycle, even in a sealed group.
        !starts_normalisation && (!sealed || outside.into_iter().all(|value| self.is_given(value)))
    }

    /// Moves the members of group `at` into `group`, if one kernel has room for both.
    fn absorb(&mut self, group: &mut Group, at: usize, domain: Domain) -> bool {
        let other = &self.groups[at];
        let members = [&other.members[..], &group.members].concat();
        let is_argument = |value: &&Value| self.group_of.get(&value.instruction) != Some(&at);
        let arguments = other.reads.union(&group.reads).filter(is_argument).count();
        // Whether a further user will join too is not known yet.
        let may_be_stored = |&&id: &&InstructionId| self.fusion.store_all || self.graph[id].use_count() > 1;
        let results = 1 + members.iter().filter(may_be_stored).count();
        let fits = at >= self.first_open
            && !other.is_whole
            && members.len() <= if domain.is_tiled() { MAX_MEMBERS_WITH_TILES } else { MAX_MEMBERS }
            && arguments + results <= MAX_POINTERS
            && self.count(&members, |op| matches!(op, Op::Reduce { .. })) <= MAX_REDUCTIONS
            && self.count(&members, Op::is_contraction) <= MAX_SIBLINGS;
        if fits {
            let reads = other.reads.union(&group.reads).filter(is_argument).copied().collect();
            *group = Group { domain, members, reads, sealed: group.sealed || other.sealed, is_whole: false };
            self.groups[at].members.clear();
        }
        fits
    }

    /// The group of an earlier contraction that differs from this one in its weights alone.
    fn sibling_group(&mut self, id: InstructionId) -> Option<usize> {
        let graph = self.graph;
        let (op, &[shared, weights]) = (&graph[id].op, &graph[id].inputs[..]) else { return None };
        let mut sources = Vec::new();
        self.follow(weights, Access::Other, &mut sources);
        if !op.is_contraction()
            || !self.fusion.across_nodes
            || !sources.iter().all(|source| self.is_given(source.0))
        {
            return None;
        }
        let earlier = self.siblings.insert((op, shared, &graph.shape(weights).dims), id)?;
        self.group_of.get(&earlier).copied()
    }

    /// The members and outside values that `id` reads, seen through whatever is inline.
    fn reads(&self, id: InstructionId) -> Vec<(Value, Access)> {
        let (instruction, mut reads) = (&self.graph[id], Vec::new());
        let result = &instruction.results[0].shape;
        for (slot, &input) in instruction.inputs.iter().enumerate() {
            let operand = self.graph.shape(input);
            let access = match &instruction.op {
                op if op.is_pointwise() => Access::Same.through_broadcast(&operand.dims, &result.dims),
                Op::Reduce { .. } | Op::View(View::Reshape { .. }) => Access::Same,
                Op::Gather { .. } if slot == 1 && operand.elements() == result.elements() => Access::Same,
                _ => Access::Other,
            };
            self.follow(input, access, &mut reads);
        }
        reads
    }

    fn follow(&self, value: Value, access: Access, reads: &mut Vec<(Value, Access)>) {
        let instruction = &self.graph[value.instruction];
        let leaves_node = !self.fusion.across_nodes && !self.graph[value].name.is_empty();
        let access = if leaves_node { Access::Other } else { access };
        if self.placements.get(value.instruction) != Placement::Inline {
            return reads.push((value, access));
        }
        for &input in &instruction.inputs {
            let access = match &instruction.op {
                Op::View(View::Reshape { .. }) => access.clone(),
                Op::View(View::Broadcast { dims }) => {
                    access.clone().through_broadcast(&self.graph.shape(input).dims, dims)
                }
                _ => Access::Other,
            };
            self.follow(input, access, reads);
        }
    }

    /// Whether a value is there before any kernel runs.
    fn is_given(&self, value: Value) -> bool {
        matches!(self.graph[value.instruction].op, Op::Parameter | Op::Constant(_))
    }

    fn read_from_memory(&mut self, id: InstructionId) {
        if let Some(&at) = self.group_of.get(&id) {
            self.groups[at].sealed = true;
            self.stored.insert(id);
        }
    }

    fn is_stored(&self, id: InstructionId) -> bool {
        self.stored.contains(&id) || (self.fusion.store_all && !self.graph[result_of(id)].name.is_empty())
    }

    fn count(&self, members: &[InstructionId], counts: impl Fn(&Op) -> bool) -> usize {
        members.iter().filter(|&&id| counts(&self.graph[id].op)).count()
    }
}

impl Access {
    fn through_broadcast(self, from: &[Extent], to: &[Extent]) -> Self {
        match (self, Runs::broadcast(from, to)) {
            (access, Some(runs)) if runs.row_length() == 1 => access,
            (Self::Same, Some(runs)) => Self::Spread(runs),
            _ => Self::Other,
        }
    }
}

fn domain(graph: &Graph, id: InstructionId) -> Domain {
    let elements = graph.shape(result_of(id)).elements();
    match &graph[id].op {
        Op::Reduce { axes, .. } => {
            Domain::Rows(Runs::reduction(&graph.shape(graph[id].inputs[0]).dims, axes))
        }
        op if op.is_contraction() => Domain::Tiles(elements),
        _ => Domain::Elements(elements),
    }
}

/// The domain of a kernel that does the work of a consumer and of a producer that it reads so.
fn joined(consumer: &Domain, producer: &Domain, accesses: &[&Access]) -> Option<Domain> {
    let domain = match (consumer, producer) {
        (Domain::Elements(a), Domain::Elements(b)) if a == b => consumer,
        (Domain::Rows(a), Domain::Rows(b)) if a == b => consumer,
        (Domain::Elements(a), tiles @ (Domain::Tiles(b) | Domain::Attention(b)))
        | (tiles @ (Domain::Tiles(b) | Domain::Attention(b)), Domain::Elements(a))
            if a == b =>
        {
            tiles
        }
        (Domain::Elements(count), rows @ Domain::Rows(runs))
        | (rows @ Domain::Rows(runs), Domain::Elements(count))
            if *count == runs.rows() || *count == runs.rows() * runs.row_length() =>
        {
            rows
        }
        _ => return None,
    };
    let fits = |access: &&Access| match (access, domain) {
        (Access::Same, _) => true,
        (Access::Spread(spread), Domain::Rows(runs)) => {
            spread == runs && runs.row_length().typical() <= MAX_SPREAD_ROW
        }
        _ => false,
    };
    accesses.iter().all(fits).then(|| domain.clone())
}
