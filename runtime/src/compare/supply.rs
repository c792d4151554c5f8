//! Hands out the reference's tensors. A program is run only as far as is needed, and a tensor is kept only until its last
//! partner has had it.

use super::{
    References,
    pairs::{Directory, origin, producer},
};
use crate::{
    Result,
    sightings::{Located, Sightings},
};
use mxray_format::{
    Program,
    model::{Array, TensorId},
};
use std::collections::HashMap;

/// What a run is compared with.
pub(crate) enum Reference {
    Files(References),
    /// A run that has not started.
    Run(Box<dyn Followed + Send>),
}

/// A run that goes on only as far as its tensors are wanted.
pub(crate) trait Followed {
    fn program(&self) -> &Program;

    /// The program's tensors, each with its place in the run.
    fn located(&self) -> Result<Vec<Located>>;

    /// Shows `visit` the tensors up to and in the next dispatch, unless that is past so many steps. It says whether it was not.
    fn show_next(
        &mut self,
        steps: usize,
        sightings: &mut Sightings,
        visit: &mut dyn FnMut(TensorId, &Array, bool),
    ) -> Result<bool>;
}

pub(super) struct Supply {
    reference: Reference,
    pub directory: Directory,
    /// For each number, the partners that are still to come.
    wanted: Vec<usize>,
    /// Of a run: its tensors, each with its number, and for each number the steps after which it is there.
    located: Vec<Located>,
    numbers: HashMap<TensorId, usize>,
    after: Vec<usize>,
    sightings: Option<Sightings>,
    /// Each with whether it was computed again.
    held: HashMap<usize, (Array, bool)>,
}

impl Supply {
    pub fn new(reference: Reference) -> Result<Self> {
        let (mut directory, mut numbers, mut located) = (Directory::default(), HashMap::new(), Vec::new());
        match &reference {
            Reference::Files(files) => files.names().iter().for_each(|name| _ = directory.add(name, None)),
            Reference::Run(run) => {
                located = run.located()?;
                located.retain(|it| !it.is_in_loop);
                for Located { id, tensor, .. } in &located {
                    let origin = producer(run.program(), tensor)?.and_then(|node| origin(&node, *id));
                    numbers.insert(*id, directory.add(&tensor.name, origin));
                }
            }
        }
        let (wanted, mut after) = (vec![0; directory.names.len()], vec![0; directory.names.len()]);
        located.iter().for_each(|it| after[numbers[&it.id]] = it.after.max(after[numbers[&it.id]]));
        Ok(Self {
            reference,
            directory,
            wanted,
            located,
            numbers,
            after,
            sightings: None,
            held: HashMap::new(),
        })
    }

    /// The tensors that could have had a partner, which a run's inputs need not.
    pub fn computed(&self) -> impl Iterator<Item = &String> {
        let is_run = matches!(self.reference, Reference::Run(_));
        self.directory
            .names
            .iter()
            .zip(&self.after)
            .filter(move |(_, after)| !is_run || **after > 0)
            .map(|it| it.0)
    }

    /// In an error's words.
    pub fn describe(&self) -> String {
        match &self.reference {
            Reference::Files(files) => format!("in {}", files.path.display()),
            Reference::Run(_) => "of the reference".into(),
        }
    }

    pub fn tolerance(&self) -> Option<f64> {
        if let Reference::Files(files) = &self.reference { files.tolerance } else { None }
    }

    /// All partners are announced before any takes its tensor.
    pub fn want(&mut self, number: usize) {
        self.wanted[number] += 1;
    }

    pub fn release(&mut self, number: usize) {
        self.wanted[number] -= 1;
        if self.wanted[number] == 0 {
            self.held.remove(&number);
        }
    }

    /// A tensor, unless the reference's run does not compute it.
    pub fn get(&mut self, number: usize) -> Result<Option<(Array, bool)>> {
        let Self { reference, wanted, located, numbers, held, .. } = self;
        let run = match reference {
            Reference::Files(files) => {
                return Ok(Some((files.read(number, &self.directory.names[number])?, false)));
            }
            Reference::Run(run) => run,
        };
        let sightings = self
            .sightings
            .get_or_insert_with(|| Sightings::new(located.iter().filter(|it| wanted[numbers[&it.id]] > 0)));
        let mut goes_on = true;
        while goes_on && !held.contains_key(&number) {
            goes_on = run.show_next(self.after[number], sightings, &mut |tensor, array, is_recomputed| {
                held.extend(
                    (wanted[numbers[&tensor]] > 0)
                        .then(|| (numbers[&tensor], (array.clone(), is_recomputed))),
                );
            })?;
        }
        Ok(held.get(&number).cloned())
    }
}
