//! Writing a file so that it appears whole or not at all.

use super::inputs;
use crate::{Error, Result};
use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::{thread, time::Duration};

/// The path that [`write_file`] takes for standard output, whatever that is connected to.
pub const STANDARD_OUTPUT: &str = "/dev/stdout";

const FLUSH_INTERVAL: Duration = Duration::from_millis(100);

/// Creates or replaces the file at `path` with what `fill` writes.
///
/// The contents go to a temporary file beside the target, which is synced and then renamed. Until
/// then the old file is untouched, so it may be the input, unless [`inputs`] are protected. If
/// anything fails, nothing is left.
///
/// ```
/// # use std::io::Write;
/// # let folder = tempfile::tempdir()?;
/// mxray_format::write_file(&folder.path().join("note"), |out| Ok(out.write_all(b"hello")?))?;
/// # Ok::<(), mxray_format::Error>(())
/// ```
pub fn write_file<T>(path: &Path, fill: impl FnOnce(&mut BufWriter<&File>) -> Result<T>) -> Result<T> {
    inputs::check_output(path)?;
    let fill = |out: &mut BufWriter<&File>| fill(out).and_then(|value| inputs::check_whole().map(|()| value));
    let written = match fs::metadata(path) {
        _ if path == STANDARD_OUTPUT => write_device(io::stdout(), fill),
        Ok(old) if !old.is_file() => File::options()
            .write(true)
            .open(path)
            .map_err(Error::from)
            .and_then(|device| write_device(device, fill)),
        // A symbolic link stays one; the file behind it is replaced.
        old => replace(&fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()), old.ok(), fill),
    };
    written.map_err(|error| match error {
        Error::Output(source) if path != STANDARD_OUTPUT => Error::Write { path: path.to_owned(), source },
        other => other,
    })
}

fn buffered<T>(file: &File, fill: impl FnOnce(&mut BufWriter<&File>) -> Result<T>) -> Result<T> {
    let mut out = BufWriter::with_capacity(1 << 18, file);
    let value = fill(&mut out)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?;
    Ok(value)
}

/// Keeps the disk busy while `write` runs, so that little is left for the final sync.
fn flushing<T>(file: &File, write: impl FnOnce() -> Result<T>) -> Result<T> {
    thread::scope(|scope| {
        let (writing, ended) = mpsc::channel::<()>();
        let flusher = thread::Builder::new().spawn_scoped(scope, move || {
            while ended.recv_timeout(FLUSH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                file.sync_data()?;
            }
            io::Result::Ok(())
        });
        let written = write();
        drop(writing);
        // The system reports a failed flush only once, so the final sync would not see it.
        let flushed = flusher.ok().and_then(|flusher| flusher.join().ok()).unwrap_or(Ok(()));
        written.and_then(|value| Ok(flushed.map(|()| value)?))
    })
}

/// A pipe or a device must not be renamed over, and cannot seek.
fn write_device<T>(
    mut device: impl Write,
    fill: impl FnOnce(&mut BufWriter<&File>) -> Result<T>,
) -> Result<T> {
    let mut staged = tempfile::tempfile()?;
    let value = buffered(&staged, fill)?;
    staged.rewind()?;
    io::copy(&mut staged, &mut device)?;
    device.flush()?;
    Ok(value)
}

fn replace<T>(
    path: &Path,
    old: Option<fs::Metadata>,
    fill: impl FnOnce(&mut BufWriter<&File>) -> Result<T>,
) -> Result<T> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut names = tempfile::Builder::new();
    names.prefix(".mxray-").suffix(".tmp");
    let finish = |file: &File| -> Result<T> {
        if let Some(old) = old {
            // Some file systems have no permissions to keep.
            file.set_permissions(old.permissions()).ok();
        }
        let value = flushing(file, || buffered(file, fill))?;
        file.sync_all()?;
        Ok(value)
    };
    let (value, temporary) = match unnamed::create(folder) {
        Some(file) => {
            (finish(&file)?, names.make_in(folder, |name| unnamed::link(&file, name))?.into_temp_path())
        }
        None => {
            let named = names.make_in(folder, |name| File::create_new(name))?;
            (finish(named.as_file())?, named.into_temp_path())
        }
    };
    temporary.persist(path).map_err(|failure| failure.error)?;
    // The file is in place by now, so a folder that cannot be synced is no failure.
    File::open(folder).and_then(|folder| folder.sync_all()).ok();
    Ok(value)
}

/// A file that has no name until it is complete, so that not even a kill leaves it behind.
#[cfg(target_os = "linux")]
mod unnamed {
    use rustix::fs::{AtFlags, CWD, Mode, OFlags};
    use std::{fs::File, io, os::fd::AsRawFd, path::Path, path::PathBuf};

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        handle(&file).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::{fs::File, io, path::Path};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
