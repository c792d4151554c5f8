//! Many files together: which are of one model, and what they hold twice.

use super::Inspector;
use crate::Result;
use mxray_format::{migraphx::CacheName, model::TensorType};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

/// Two programs are of one model if they share this part of the smaller one's weights. Other shapes and
/// settings change many, since constants are folded into them.
const SHARED_PART: u64 = 4;

/// Files, by model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Fleet {
    /// The programs, the largest family first.
    pub families: Vec<Family>,
    /// The files that hold none, or could not be read.
    pub others: Vec<Member>,
}

/// The programs of one model.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Family {
    /// The model's name or, where no file knows it, that of its first input.
    pub name: String,
    /// Its files, by path.
    pub members: Vec<Member>,
}

/// One of a fleet's files.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Member {
    /// Where it is.
    pub path: PathBuf,
    /// Its length.
    pub bytes: u64,
    /// An earlier file with the same bytes.
    pub duplicate_of: Option<PathBuf>,
    /// Its bytes that are weights which it, or an earlier file, has already. 0 for a duplicate, which counts whole.
    pub repeated_bytes: u64,
    /// Why it could not be read.
    pub error: Option<String>,
    /// What its program is compiled for.
    pub targets: Vec<String>,
    /// Its program's inputs.
    pub inputs: Vec<(String, TensorType)>,
    program: Option<Holdings>,
}

#[derive(Clone, Debug, Default)]
struct Holdings {
    model_name: String,
    model_hash: String,
    /// The hash of each constant that it stores, and the bytes that this takes.
    weights: Vec<(u128, u64)>,
}

impl Member {
    /// A file of this length that holds a program. Reads the weights, unless it has their hashes.
    pub fn program(path: &Path, bytes: u64, inspector: &Inspector) -> Result<Self> {
        let (program, facts) = (inspector.program(), inspector.program().facts());
        let mut weights = Vec::new();
        for (id, stored) in inspector.stored_constants()? {
            weights.extend(
                program.get(id)?.data.map(|blob| program.blob_hash(blob)).transpose()?.zip(Some(stored)),
            );
        }
        let holdings =
            Holdings { model_name: facts.model_name.clone(), model_hash: facts.model_hash.clone(), weights };
        let (targets, inputs) = (facts.targets.clone(), facts.inputs.clone());
        Ok(Self { targets, inputs, program: Some(holdings), ..Self::other(path, bytes, None) })
    }

    /// Any other file, with the reason if it could not be read.
    pub fn other(path: &Path, bytes: u64, error: Option<&str>) -> Self {
        Self { path: path.into(), bytes, error: error.map(Into::into), ..Self::default() }
    }

    /// A file with the same bytes as this.
    pub fn copied_to(&self, path: &Path) -> Self {
        let program = self.program.as_ref().map(|own| Holdings { weights: Vec::new(), ..own.clone() });
        Self { path: path.into(), duplicate_of: Some(self.path.clone()), program, ..self.clone() }
    }

    /// Its length, if it is a duplicate.
    pub fn duplicate_bytes(&self) -> u64 {
        if self.duplicate_of.is_some() { self.bytes } else { 0 }
    }
}

/// What ties files to one model.
#[derive(PartialEq, Eq, Hash)]
enum Tie<'a> {
    Contents(&'a Path),
    Model(&'a str),
    Graph(u64),
}

impl Fleet {
    /// Sorts files into families.
    pub fn of(members: Vec<Member>) -> Self {
        let (mut members, mut others): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|it| it.program.is_some());
        let (mut heads, repeats) = (Heads((0..members.len()).collect()), shared_weights(&members));
        let mut firsts = HashMap::new();
        for (at, member) in members.iter().enumerate() {
            let model = member.program.as_ref().map(|it| &*it.model_hash).filter(|hash| !hash.is_empty());
            let contents = Tie::Contents(member.duplicate_of.as_ref().unwrap_or(&member.path));
            let ties = [
                Some(contents),
                model.map(Tie::Model),
                CacheName::of(&member.path).map(|it| Tie::Graph(it.graph)),
            ];
            ties.into_iter().flatten().for_each(|tie| heads.join(at, *firsts.entry(tie).or_insert(at)));
            repeats[at].1.iter().for_each(|&kin| heads.join(at, kin));
        }
        members.iter_mut().zip(repeats).for_each(|(member, (bytes, _))| member.repeated_bytes = bytes);
        let mut families = BTreeMap::<usize, Vec<Member>>::new();
        members
            .into_iter()
            .enumerate()
            .for_each(|(at, member)| families.entry(heads.of(at)).or_default().push(member));
        let mut families: Vec<_> = families.into_values().map(Family::of).collect();
        families
            .sort_by_key(|family| std::cmp::Reverse(family.members.iter().map(|it| it.bytes).sum::<u64>()));
        others.sort_by(|a, b| a.path.cmp(&b.path));
        Self { families, others }
    }

    /// Every file.
    pub fn members(&self) -> impl Iterator<Item = &Member> + Clone {
        self.families.iter().flat_map(|family| &family.members).chain(&self.others)
    }
}

impl Family {
    fn of(mut members: Vec<Member>) -> Self {
        members.sort_by(|a, b| a.path.cmp(&b.path));
        let named = members.iter().filter_map(|it| it.program.as_ref()).find(|it| !it.model_name.is_empty());
        let inputs: BTreeSet<_> = members[0].inputs.iter().map(|(name, _)| name).collect();
        let name = match named {
            Some(program) => program.model_name.clone(),
            None if inputs.is_empty() => "a model without inputs".into(),
            None => format!("the model that takes {}", crate::text::some_of(inputs, 3)),
        };
        Self { name, members }
    }
}

/// For each program, the bytes of its weights that came before, and the earlier programs that it is akin to by them.
fn shared_weights(members: &[Member]) -> Vec<(u64, Vec<usize>)> {
    let weights = |at: usize| members[at].program.iter().flat_map(|program| &program.weights);
    let totals: Vec<u64> = (0..members.len()).map(|at| weights(at).map(|weight| weight.1).sum()).collect();
    // The first and the latest that hold each weight, which is enough to chain all of a model.
    let mut holders = HashMap::<u128, [usize; 2]>::new();
    let compare = |at: usize| {
        let (mut repeated, mut shared) = (0, HashMap::<usize, u64>::new());
        for &(hash, bytes) in weights(at) {
            if let Some(earlier) = holders.get(&hash) {
                repeated += bytes;
                HashSet::from(*earlier)
                    .into_iter()
                    .for_each(|holder| *shared.entry(holder).or_default() += bytes);
            }
            holders.entry(hash).or_insert([at; 2])[1] = at;
        }
        shared.retain(|&holder, bytes| *bytes > totals[at].min(totals[holder]) / SHARED_PART);
        (repeated, shared.into_keys().collect())
    };
    (0..members.len()).map(compare).collect()
}

/// Sets that can be joined, each known by its first item.
struct Heads(Vec<usize>);

impl Heads {
    fn of(&mut self, mut item: usize) -> usize {
        while self.0[item] != item {
            self.0[item] = self.0[self.0[item]];
            item = self.0[item];
        }
        item
    }

    fn join(&mut self, a: usize, b: usize) {
        let [a, b] = [self.of(a), self.of(b)];
        self.0[a.max(b)] = a.min(b);
    }
}
