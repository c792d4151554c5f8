//! Where LLVM and its linker may be. Only folders are listed: asking `rustc` would cost more than compiling.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// Anything smaller that is named like the library is a linker script.
const SMALLEST_LIBRARY: u64 = 1 << 20;

static PACKAGED: OnceLock<PathBuf> = OnceLock::new();

/// Names the folder of an LLVM that was installed with this program. Only `MXRAY_LLVM` comes before it. Call it once, before
/// the first [`Llvm::get`](crate::Llvm::get).
pub fn set_packaged_llvm(root: impl Into<PathBuf>) {
    PACKAGED.get_or_init(|| root.into());
}

/// A place that may hold LLVM.
pub(crate) struct Place {
    /// How the place was arrived at, for people.
    pub origin: &'static str,
    /// An installation's root folder, or the library itself.
    pub path: PathBuf,
}

impl Place {
    pub fn library(&self) -> Option<PathBuf> {
        if self.path.is_file() {
            return std::path::absolute(&self.path).ok();
        }
        let lib = self.path.join("lib");
        let folders = [lib.clone(), self.path.join("lib64"), multiarch(&lib), self.path.clone()];
        let own = folders.iter().flat_map(|folder| newest_first(folder, is_library_name));
        own.chain(self.debian_libraries().unwrap_or_default())
            .find(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() >= SMALLEST_LIBRARY))
    }

    /// Debian keeps the library of `/usr/lib/llvm-22` outside it, with those of the other versions.
    fn debian_libraries(&self) -> Option<Vec<PathBuf>> {
        let root = self.path.canonicalize().ok()?;
        let version: u32 = root.file_name()?.to_str()?.strip_prefix("llvm-")?.parse().ok()?;
        let fits = |name: &str| is_library_name(name) && numbers_in(name).first() == Some(&version);
        Some(newest_first(&multiarch(root.parent()?), fits))
    }

    /// The linker that came with this library or, failing that, any: ELF is stable across versions.
    pub fn linker(&self) -> Option<PathBuf> {
        if let Some(linker) = setting("MXRAY_LLD") {
            return Some(linker);
        }
        // The path may be the root, its `lib`, or the library in that.
        let own = self.path.ancestors().take(3).find_map(linker_under);
        own.or_else(|| usual_places().find_map(|place| linker_under(&place.path)))
            .or_else(|| on_path("ld.lld"))
    }
}

/// The place that the user chose. When there is one, no other is tried.
pub(crate) fn chosen_place() -> Option<Place> {
    setting("MXRAY_LLVM").map(|path| Place { origin: "MXRAY_LLVM", path })
}

/// The places to try, best first. Later ones are listed only when earlier ones do not serve.
pub(crate) fn usual_places() -> impl Iterator<Item = Place> {
    type Roots = fn() -> Vec<PathBuf>;
    let packaged = || Vec::from_iter(PACKAGED.get().cloned());
    let sources: [(&str, Roots); 4] = [
        ("its package", packaged),
        ("the Rust toolchain", rust_toolchains),
        ("ROCm", rocm_roots),
        ("the system", system_roots),
    ];
    sources
        .into_iter()
        .flat_map(|(origin, roots)| roots().into_iter().map(move |path| Place { origin, path }))
}

fn rust_toolchains() -> Vec<PathBuf> {
    let root_of = |program: PathBuf| Some(program.canonicalize().ok()?.ancestors().nth(2)?.to_owned());
    let built_with = option_env!("CARGO").and_then(|cargo| root_of(cargo.into()));
    let rustup = setting("RUSTUP_HOME").or_else(|| Some(env::home_dir()?.join(".rustup")));
    let installed = rustup.into_iter().flat_map(|home| newest_first(&home.join("toolchains"), |_| true));
    let roots = built_with.into_iter().chain(installed).chain(on_path("rustc").and_then(root_of));
    roots.filter(|root| root.join("lib/rustlib").is_dir()).collect()
}

fn rocm_roots() -> Vec<PathBuf> {
    let versioned = newest_first(Path::new("/opt"), |name| name.starts_with("rocm-"));
    let roots = setting("ROCM_PATH").into_iter().chain([PathBuf::from("/opt/rocm")]).chain(versioned);
    roots.flat_map(|root| [root.join("lib/llvm"), root.join("llvm")]).collect()
}

fn system_roots() -> Vec<PathBuf> {
    let versioned = |folder| newest_first(Path::new(folder), |name| name.starts_with("llvm"));
    let plain = ["/usr/local", "/usr"].map(PathBuf::from);
    versioned("/usr/lib").into_iter().chain(plain).chain(versioned("/usr/lib64")).collect()
}

/// Where Debian and its derivatives keep this machine's libraries.
fn multiarch(lib: &Path) -> PathBuf {
    lib.join(format!("{}-linux-gnu", env::consts::ARCH))
}

fn linker_under(root: &Path) -> Option<PathBuf> {
    let rust =
        newest_first(&root.join("lib/rustlib"), |_| true).into_iter().map(|host| host.join("bin/rust-lld"));
    rust.chain([root.join("bin/ld.lld")]).find(|path| path.is_file())
}

fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn on_path(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// `libLLVM.so.22.1` and `libLLVM-19.so`, but not `libLLVM-C.so` or `libLLVMSPIRVLib.so`.
fn is_library_name(name: &str) -> bool {
    let rest = name.strip_prefix("libLLVM").unwrap_or_default();
    let is_versioned =
        rest.strip_prefix('-').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    rest.starts_with(".so") || (is_versioned && rest.contains(".so"))
}

/// The wanted entries of a folder, those with the highest numbers in their names first.
fn newest_first(folder: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| wanted(name))
        .collect();
    names.sort_by_cached_key(|name| (numbers_in(name), name.clone()));
    names.into_iter().rev().map(|name| folder.join(name)).collect()
}

fn numbers_in(name: &str) -> Vec<u32> {
    name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_library_is_taken() {
        for name in ["libLLVM.so", "libLLVM-19.so", "libLLVM.so.22.1-rust-1.95.0-stable"] {
            assert!(is_library_name(name), "{name}");
        }
        for name in ["libLLVM-C.so", "libLLVMSPIRVLib.so.19", "libLLVM-19.a", "libc.so"] {
            assert!(!is_library_name(name), "{name}");
        }
    }

    #[test]
    fn debians_libraries_are_found_from_each_root() {
        let folder = tempfile::tempdir().unwrap();
        let usr = folder.path().canonicalize().unwrap();
        let libraries = multiarch(&usr.join("lib"));
        for folder in [&libraries, &usr.join("lib/llvm-19"), &usr.join("lib/llvm-20")] {
            std::fs::create_dir_all(folder).unwrap();
        }
        for name in ["libLLVM-15.so.1", "libLLVM.so.19.1", "libLLVM.so.22.1"] {
            std::fs::File::create(libraries.join(name)).unwrap().set_len(SMALLEST_LIBRARY).unwrap();
        }
        let found = |root| Place { origin: "", path: usr.join(root) }.library();
        assert_eq!(found(""), Some(libraries.join("libLLVM.so.22.1")));
        assert_eq!(found("lib/llvm-19"), Some(libraries.join("libLLVM.so.19.1")));
        assert_eq!(found("lib/llvm-20"), None);
    }

    #[test]
    fn versions_are_ordered_as_numbers() {
        assert!(numbers_in("llvm-9") < numbers_in("llvm-19"));
    }
}
