//! Constants that the text leaves in the program file that it was printed from.

use crate::model::{Blob, BlobId, BlobSource};
use crate::{Bytes, Error, FileKind, Program, Result, inputs, map_file, migraphx};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// The file that a text's `weights` line names. It is opened when a constant is first read.
pub struct WeightsFile {
    pub name: String,
    /// The build that it must hold; empty if any will do.
    pub build_id: String,
    /// Where it was found.
    path: Option<PathBuf>,
    opened: OnceLock<Program>,
}

/// A blob of such a file.
pub struct Reference {
    pub file: Arc<WeightsFile>,
    pub id: BlobId,
    pub size: u64,
}

/// A constant of this size that the text neither holds nor points to.
pub struct Elided(pub u64);

impl WeightsFile {
    pub fn new(name: String, build_id: String, folder: &Path) -> Self {
        // The name is as the user gave it to `dump`, and the two files may have moved together since.
        let given = Path::new(&name);
        let places =
            [folder.join(given), given.to_owned(), folder.join(given.file_name().unwrap_or_default())];
        let path = places.into_iter().find(|place| place.is_file());
        path.iter().for_each(|path| inputs::add(path, "the file that holds the text's weights"));
        Self { name, build_id, path, opened: OnceLock::new() }
    }

    fn program(&self) -> Result<&Program> {
        if let Some(program) = self.opened.get() {
            return Ok(program);
        }
        let Some(path) = &self.path else {
            return Err(Error::Invalid(format!(
                "its large constants are in {}, which is not there",
                self.name
            )));
        };
        let bytes = map_file(path)?;
        let program = match FileKind::of(&bytes) {
            FileKind::Mxr | FileKind::MxrJson => Program::build(migraphx::read(&bytes)?.builder)?,
            _ => Program::parse(bytes)?,
        };
        if !self.build_id.is_empty() && program.facts().build_id != self.build_id {
            let (path, build) = (path.display(), &self.build_id);
            return Err(Error::Invalid(format!(
                "its large constants are in build {build}, but {path} holds another"
            )));
        }
        Ok(self.opened.get_or_init(|| program))
    }
}

impl Reference {
    fn target(&self) -> Result<Blob> {
        let blob = self.file.program()?.blob(self.id)?;
        if blob.size() != self.size {
            let (id, name, found, size) = (self.id, &self.file.name, blob.size(), self.size);
            return Err(Error::Invalid(format!(
                "blob {id} of {name} has {found} bytes, but its shape takes {size}"
            )));
        }
        Ok(blob)
    }
}

impl BlobSource for Reference {
    fn size(&self) -> u64 {
        self.size
    }

    fn bytes(&self) -> Result<Bytes> {
        self.target()?.bytes()
    }

    fn stream(&self) -> Result<Box<dyn Iterator<Item = Result<Bytes>> + Send>> {
        Ok(Box::new(self.target()?.batches()?))
    }
}

impl BlobSource for Elided {
    fn size(&self) -> u64 {
        self.0
    }

    fn bytes(&self) -> Result<Bytes> {
        Err(Error::Invalid("a constant is `elided`; compile the model to a file, and dump that file".into()))
    }
}
