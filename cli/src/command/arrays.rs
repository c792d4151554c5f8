//! Arrays named on the command line, as `NAME=FILE` or by the `.npz` file that holds them.

use crate::command::{
    failure::{Failure, Result},
    output,
};
use mxray::{
    Category,
    model::{Array, Facts},
    run::Options,
};
use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

/// A tensor's name, and the file that holds its data.
#[derive(Clone)]
pub struct NamedFile {
    pub name: String,
    pub path: PathBuf,
}

impl NamedFile {
    /// What stands in the place of the file, if that is numbers or truth values and no file has that name.
    pub fn literal(&self) -> Option<&str> {
        let is_value = |word: &str| {
            word.is_empty() || word.parse::<f64>().is_ok() || word.to_lowercase().parse::<bool>().is_ok()
        };
        self.path
            .to_str()
            .filter(|text| text.split([',', '[', ']', ' ']).all(is_value) && !self.path.exists())
    }
}

impl std::str::FromStr for NamedFile {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (name, path) = split(text, |_, path| Path::new(path).exists()).ok_or("expected NAME=FILE")?;
        Ok(Self { name: name.into(), path: path.into() })
    }
}

/// What one `--input` names.
#[derive(Clone)]
pub enum Given {
    One(NamedFile),
    /// A `.npz` file.
    Several(PathBuf),
}

impl std::str::FromStr for Given {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.parse::<NamedFile>() {
            Ok(file) if file.path.exists() || !Path::new(text).exists() => Ok(Self::One(file)),
            _ if Path::new(text).exists() || text.to_lowercase().ends_with(".npz") => {
                Ok(Self::Several(text.into()))
            }
            _ => Err("expected NAME=FILE, or a .npz file"),
        }
    }
}

/// Splits `A=B` where either side may hold `=` too: at the first one that `fits`, else at the last.
pub fn split(text: &str, fits: impl Fn(&str, &str) -> bool) -> Option<(&str, &str)> {
    let mut splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    splits.find(|(left, right)| fits(left, right)).or_else(|| text.rsplit_once('='))
}

fn read(files: &[NamedFile]) -> Result<Vec<(String, Array)>> {
    files
        .iter()
        .map(|NamedFile { name, path }| Ok((name.clone(), mxray::read_array_named(path, name)?)))
        .collect()
}

/// The inputs of a run. One that is named wins over a `.npz` file's, and a later file over an earlier.
///
/// Such a file may hold more, as when an earlier run wrote it. `program` says what is wanted of it.
pub fn read_inputs(
    given: &[Given],
    program: impl FnOnce() -> Result<(Facts, Options)>,
) -> Result<Vec<(String, Array)>> {
    let (mut named, mut archives, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for given in given {
        match given {
            Given::One(file) if seen.insert(file.name.clone()) => named.push(file.clone()),
            Given::One(NamedFile { name, .. }) => {
                return Err(Failure::new(Category::Usage, format_args!("input {name} is given twice")));
            }
            Given::Several(path) => archives.push(path),
        }
    }
    let mut inputs = read(&named)?;
    if !archives.is_empty() {
        let (facts, options) = program()?;
        for path in archives.into_iter().rev() {
            inputs.extend(
                inputs_in(path, &facts, &options)?.into_iter().filter(|(name, _)| seen.insert(name.clone())),
            );
        }
    }
    Ok(inputs)
}

/// An array that is named as an output is the input which that output feeds.
fn inputs_in(path: &Path, facts: &Facts, options: &Options) -> Result<Vec<(String, Array)>> {
    let [inputs, outputs] =
        [&facts.inputs, &facts.outputs].map(|side| side.iter().map(|it| &it.0).collect::<HashSet<_>>());
    // A model lists a sequence as a whole.
    let is_in_sequence = |name: &str| {
        let (whole, position) = name.rsplit_once('.').unwrap_or_default();
        position.parse::<usize>().is_ok() && inputs.contains(&whole.to_owned())
    };
    let (mut fed, mut plain, mut strangers) = (Vec::new(), Vec::new(), Vec::new());
    for (name, array) in mxray::read_arrays(path)? {
        match options.fed_input(&name).filter(|_| outputs.contains(&name)) {
            _ if name.is_empty() => {
                let reason = format!(
                    "this is no .npz file, so say which input it is: --input NAME={}",
                    path.display()
                );
                return Err(Failure::new(Category::Usage, reason).about(path));
            }
            Some(input) => fed.push((input, array)),
            None if inputs.contains(&name) => plain.push((name, array)),
            None if outputs.contains(&name) => {}
            None if is_in_sequence(&name) => plain.push((name, array)),
            None => strangers.push(name),
        }
    }
    if let [first, others @ ..] = &strangers[..] {
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        output::notice(format_args!(
            "{}: ignoring {first}{others}: the program has no such input",
            path.display()
        ));
    }
    fed.extend(plain);
    Ok(fed)
}
