//! A file appears whole or not at all.

use crate::sample::*;
use mxray_format::*;
use std::{fs, io::Write, path::Path};

fn listing(folder: &Path) -> Vec<(String, Vec<u8>)> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())).collect()
}

#[test]
fn a_failure_keeps_the_old_file_and_leaves_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old"), "old").unwrap();
    for name in ["old", "new"] {
        let failed = write_file::<()>(&folder.path().join(name), |out| {
            out.write_all(&[1; 1 << 20])?;
            Err(std::io::Error::from(std::io::ErrorKind::StorageFull).into())
        });
        assert!(matches!(failed, Err(Error::Write { path, .. }) if path.ends_with(name)));
        assert_eq!(listing(folder.path()), [("old".into(), b"old".to_vec())]);
    }
}

#[test]
fn the_output_may_be_the_mapped_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("program");
    sample().save(&path, &WriteOptions::default()).unwrap();
    let mapped = Program::open(&path).unwrap();
    mapped
        .to_draft()
        .unwrap()
        .save(&path, &WriteOptions { compress: true, ..WriteOptions::default() })
        .unwrap();
    mapped.verify(&|_, _| {}).unwrap();
    assert_eq!(listing(folder.path()), [("program".into(), file(&sample(), true).to_vec())]);
}

#[test]
#[cfg(unix)]
fn links_and_permissions_stay() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (real, link) = (folder.path().join("real"), folder.path().join("link"));
    fs::write(&real, "old").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real", &link).unwrap();
    write_file(&link, |out| Ok(out.write_all(b"new")?)).unwrap();
    assert!(link.is_symlink());
    assert_eq!(fs::read(&real).unwrap(), b"new");
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
}
