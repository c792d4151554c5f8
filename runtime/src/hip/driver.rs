//! The device files that HIP reaches a GPU through. Its own errors do not tell which is at fault.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};

/// The driver as a folder of device files shows it.
pub(super) struct Driver<'a>(&'a Path);

/// AMD's compute driver.
const NATIVE: &str = "kfd";

/// Windows' driver, as WSL2 passes it on.
const WSL: &str = "dxg";

impl Driver<'_> {
    pub fn installed() -> Self {
        Self("/dev".as_ref())
    }

    pub fn is_there(&self) -> bool {
        [NATIVE, WSL].iter().any(|name| self.0.join(name).exists())
    }

    /// What keeps this process from the driver, if anything does.
    pub fn obstacle(&self) -> Option<String> {
        self.obstacle_to(|path| File::options().read(true).write(true).open(path).map(drop))
    }

    fn obstacle_to(&self, open: impl Fn(&Path) -> io::Result<()>) -> Option<String> {
        let [native, wsl] = [NATIVE, WSL].map(|name| self.0.join(name));
        let refusal = |path: &PathBuf| {
            let error = open(path).err()?;
            let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
            let advice = if is_denied { " (join the group that owns it, usually render)" } else { "" };
            Some(format!("cannot open {}: {}{advice}", path.display(), error.kind()))
        };
        match (native.exists(), wsl.exists()) {
            (true, _) => refusal(&native).or_else(|| {
                let refusals: Option<Vec<_>> = self.render_nodes().iter().map(refusal).collect();
                refusals?.into_iter().min()
            }),
            (false, true) => refusal(&wsl),
            (false, false) => Some(format!(
                "there is no {} (load the amdgpu driver, or give a container that device and the render group)",
                native.display()
            )),
        }
    }

    /// One for each GPU, of which HIP needs at least one.
    fn render_nodes(&self) -> Vec<PathBuf> {
        let entries = self.0.join("dri").read_dir().into_iter().flatten().flatten();
        let nodes = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"renderD"));
        nodes.map(|entry| entry.path()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is said of a folder with these files, of which those marked with `!` may not be opened.
    fn check(files: &[&str]) -> (bool, String) {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("dri")).unwrap();
        for file in files {
            let (name, contents) = file.strip_suffix('!').map_or((*file, ""), |name| (name, "denied"));
            std::fs::write(folder.path().join(name), contents).unwrap();
        }
        let driver = Driver(folder.path());
        let obstacle = driver.obstacle_to(|path| match path.metadata()?.len() {
            0 => Ok(()),
            _ => Err(io::ErrorKind::PermissionDenied.into()),
        });
        (driver.is_there(), obstacle.unwrap_or_default().replace(folder.path().to_str().unwrap(), "/dev"))
    }

    #[test]
    fn either_driver_will_do() {
        assert_eq!(check(&["kfd", "dri/renderD128!", "dri/renderD129"]), (true, String::new()));
        assert_eq!(check(&["dxg"]), (true, String::new()));
        let (is_there, obstacle) = check(&["dri/renderD128"]);
        assert!(!is_there && obstacle.starts_with("there is no /dev/kfd"), "{obstacle}");
    }

    #[test]
    fn a_file_that_may_not_be_opened_is_named() {
        for (files, name) in
            [(&["kfd!"][..], "kfd"), (&["kfd", "dri/card0", "dri/renderD128!"], "dri/renderD128")]
        {
            let advice = "permission denied (join the group that owns it, usually render)";
            assert_eq!(check(files), (true, format!("cannot open /dev/{name}: {advice}")));
        }
    }
}
