//! Telling what a file holds, from its content and never its name.

use crate::{
    context::Context,
    error::{Error, Result},
};
use mxray_compiler::{ImportOptions, Interface, interface, with_outputs};
use mxray_format::{
    Bytes, Category, Content, FileKind, Setting, gunzip, inputs, map_file, model::WithoutWeights,
};
use mxray_inspector::query::FileInfo;
use std::path::Path;

/// A file whose kind is known, but which has not been read.
#[derive(Clone)]
pub struct Source {
    pub(crate) file: FileInfo,
    pub(crate) content: Content,
    /// Unpacked, if the file is in gzip; and a partition's, once one is open.
    pub(crate) contents: Bytes,
    pub(crate) is_in_gzip: bool,
    /// Why that could not be unpacked to the end.
    pub(crate) damage: Option<String>,
    pub(crate) is_pipe: bool,
    pub(crate) partition: Option<String>,
    /// What it lacked, before it got its weights back.
    pub(crate) restored: Option<WithoutWeights>,
}

impl Source {
    /// What is known of the file so far.
    pub fn file(&self) -> &FileInfo {
        &self.file
    }

    /// What it holds.
    pub fn content(&self) -> Content {
        self.content
    }

    /// The version that the file states, even if it is damaged further on.
    pub fn stated_version(&self) -> Option<u32> {
        self.file.kind.version(&self.contents)
    }

    /// Its bytes, unpacked.
    pub fn contents(&self) -> &Bytes {
        &self.contents
    }

    /// The same model in memory of its own, where it also returns these tensors.
    pub fn with_outputs(&self, tensors: &[String]) -> Self {
        Self { contents: with_outputs(&self.contents, tensors).into(), ..self.clone() }
    }
}

impl Context {
    /// Finds out what kind a file is. A pipe is read here, once, and gzip is unpacked.
    pub fn identify(&self, path: impl AsRef<Path>) -> Result<Source> {
        let path = path.as_ref();
        if path.is_dir() {
            let folder = path.display().to_string();
            let list = self.wording.of(Setting::FolderList, &folder);
            return Err(Error::new(
                Category::Invalid,
                format!("{folder} is a folder; {list} lists the files in it"),
            ));
        }
        let source = self.identify_contents(path, map_file(path)?)?;
        inputs::add(path, if source.content.holds_program() { "the program" } else { "the model" });
        Ok(Source { is_pipe: !path.is_file(), ..source })
    }

    /// The same for what is in memory, as if it were the file at `path`. A model's external data is looked for beside that.
    pub fn identify_contents(&self, path: impl AsRef<Path>, contents: impl Into<Bytes>) -> Result<Source> {
        let (path, packed) = (path.as_ref(), contents.into());
        let unpacked = gunzip(&packed)?;
        let is_in_gzip = unpacked.is_some();
        let (contents, damage) =
            unpacked.map_or((packed, None), |unpacked| (unpacked.bytes, unpacked.damage));
        let (mut file, content) = (FileInfo::new(path, &contents), Content::of(&contents));
        self.note(&mut file, damage.clone());
        Ok(Source {
            file,
            content,
            contents,
            is_in_gzip,
            damage,
            is_pipe: false,
            partition: None,
            restored: None,
        })
    }

    /// That of an ONNX model, as it declares it.
    pub fn interface(&self, source: &Source) -> Result<Interface> {
        let Source { file, content, contents, .. } = source;
        if *content != Content::File(FileKind::Onnx) && content.holds_program() {
            let reason = format!("an ONNX model is needed, and this is none ({})", content.describe(None));
            return Err(Error::new(Category::Usage, reason).about(&file.path));
        }
        let options = self.worded(ImportOptions::default());
        interface(&file.path, contents.clone(), &options)
            .map_err(|error| Error::from(error).about(&file.path))
    }

    pub(crate) fn note(&self, file: &mut FileInfo, notices: impl IntoIterator<Item = String>) {
        for notice in notices {
            self.notice(format_args!("{}: {notice}", file.path.display()));
            file.notices.push(notice);
        }
    }
}
