//! A model with EPContext nodes, which opens as the program of one of them.

use crate::{
    context::Context,
    error::{Error, Result},
    open::OpenOptions,
    source::Source,
};
use mxray_compiler::{Partition, partitions};
use mxray_format::{Category, Content, FileKind, Setting};
use mxray_inspector::text::{counted, some_of};

impl Context {
    /// Those that may be MIGraphX's.
    pub(crate) fn partitions(&self, source: &Source) -> Result<Vec<Partition>> {
        let is_model = source.content == Content::File(FileKind::Onnx);
        let mut found = if is_model { partitions(&source.file.path, &source.contents)? } else { Vec::new() };
        // Other providers use the same operator, and not each says who it is.
        found.retain(|partition| match (partition.file_name(), partition.provider()) {
            (_, Some(provider)) if provider.to_lowercase().contains("migraphx") => true,
            (Some(name), _) if name.to_lowercase().ends_with(".mxr") => true,
            _ => partition.contents().is_ok_and(|contents| is_mxr(FileKind::of(&contents))),
        });
        Ok(found)
    }

    /// Makes a source the program of its only partition, or of the one that is named.
    pub(crate) fn enter_partition(&self, source: &mut Source, options: &OpenOptions) -> Result<()> {
        let found = self.partitions(source)?;
        let choices = || some_of(found.iter().map(Partition::name), 100);
        let setting = self.wording.name(Setting::Partition);
        let partition = match (&options.partition, &found[..]) {
            (None, []) => return Ok(()),
            (None, [only]) => only,
            (None, _) => return Err(Error::new(Category::Usage, self.choose_among(&found))),
            // It may be meant for another file of the same command.
            (Some(_), []) => {
                self.notice(format_args!(
                    "{} has no partitions, so {setting} is ignored",
                    source.file.path.display()
                ));
                return Ok(());
            }
            (Some(name), _) => found.iter().find(|partition| partition.name() == name).ok_or_else(|| {
                Error::new(Category::NoMatch, format!("it has no partition {name}, but {}", choices()))
            })?,
        };
        let (contents, name) = (partition.contents()?, partition.name());
        let kind = Some(FileKind::of(&contents)).filter(|&kind| is_mxr(kind));
        let kind = kind.ok_or_else(|| {
            Error::new(Category::Invalid, format!("the partition {name} is no MIGraphX program"))
        })?;
        let place = partition.file_name().map(|file| format!(", in {file}")).unwrap_or_default();
        self.notice(format_args!(
            "{}: this is the program of its EPContext node {name}{place}",
            source.file.path.display()
        ));
        (source.file.kind, source.file.bytes) = (kind, contents.len() as u64);
        (source.content, source.contents, source.partition) =
            (Content::File(kind), contents, Some(name.into()));
        Ok(())
    }

    /// The same, but with several to choose from it stays a model.
    pub(crate) fn enter_partition_if_clear(&self, source: &mut Source, options: &OpenOptions) -> Result<()> {
        match &self.partitions(source)?[..] {
            found @ [_, _, ..] if options.partition.is_none() => {
                self.notice(format_args!("{}: {}", source.file.path.display(), self.choose_among(found)));
                Ok(())
            }
            _ => self.enter_partition(source, options),
        }
    }

    fn choose_among(&self, partitions: &[Partition]) -> String {
        let (names, setting) =
            (some_of(partitions.iter().map(Partition::name), 100), self.wording.name(Setting::Partition));
        format!(
            "it holds {}, of which {setting} chooses one: {names}",
            counted(partitions.len(), "compiled partition")
        )
    }
}

fn is_mxr(kind: FileKind) -> bool {
    matches!(kind, FileKind::Mxr | FileKind::MxrJson)
}
