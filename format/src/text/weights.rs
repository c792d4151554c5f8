//! Constants that the text leaves in the program file that it was printed from.

use crate::model::{Blob, BlobId, BlobSource, NamedFile, Reference};
use crate::{Bytes, Error, FileKind, Program, Result, inputs, map_unpacked, migraphx};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

/// The file that a text's `weights` line names. It is opened when a constant is first read.
pub struct WeightsFile {
    named: Arc<NamedFile>,
    /// Where it was found.
    path: Option<PathBuf>,
    opened: OnceLock<Program>,
}

/// A blob of such a file.
struct Borrowed {
    file: Arc<WeightsFile>,
    id: BlobId,
    size: u64,
}

impl WeightsFile {
    pub fn new(name: String, build_id: String, folder: &Path) -> Self {
        // The name is as the user gave it to `dump`, and the two files may have moved together since.
        let given = Path::new(&name);
        let places =
            [folder.join(given), given.to_owned(), folder.join(given.file_name().unwrap_or_default())];
        let path = places.into_iter().find(|place| place.is_file());
        path.iter().for_each(|path| inputs::add(path, "the file that holds the text's weights"));
        Self { named: Arc::new(NamedFile { name, build_id }), path, opened: OnceLock::new() }
    }

    /// One of its blobs, which the text expects to have this size.
    pub fn blob(self: &Arc<Self>, id: BlobId, size: u64) -> Blob {
        let reference = Reference { file: self.named.clone(), id };
        Blob::new(Borrowed { file: self.clone(), id, size }).with_reference(reference)
    }

    fn program(&self) -> Result<&Program> {
        if let Some(program) = self.opened.get() {
            return Ok(program);
        }
        let Some(path) = &self.path else {
            return Err(Error::Invalid(format!(
                "its large constants are in {}, which is not there",
                self.named.name
            )));
        };
        let bytes = map_unpacked(path)?.bytes;
        let program = match FileKind::of(&bytes) {
            FileKind::Mxr | FileKind::MxrJson => Program::build(migraphx::read(&bytes)?.builder)?,
            _ => Program::parse(bytes)?,
        };
        if !self.named.build_id.is_empty() && program.facts().build_id != self.named.build_id {
            let (path, build) = (path.display(), &self.named.build_id);
            return Err(Error::Invalid(format!(
                "its large constants are in build {build}, but {path} holds another"
            )));
        }
        Ok(self.opened.get_or_init(|| program))
    }
}

impl Borrowed {
    fn target(&self) -> Result<Blob> {
        let blob = self.file.program()?.blob(self.id)?;
        if blob.size() != self.size {
            let (id, name, found, size) = (self.id, &self.file.named.name, blob.size(), self.size);
            return Err(Error::Invalid(format!(
                "blob {id} of {name} has {found} bytes, but its shape takes {size}"
            )));
        }
        Ok(blob)
    }
}

impl BlobSource for Borrowed {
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
