//! Workers that another command starts. The choice holds for a whole process, hence a binary of its own.

use mxray_llvm::{Job, Llvm, Target};
use std::{env, fs};

#[test]
fn llvm_worker_is_the_command_that_was_named() {
    mxray_llvm::serve_if_worker();
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let script = r#"echo "$2" >> "$0"; exec "$@""#;
    let arguments = ["-c".into(), script.into(), log.clone().into(), env::current_exe().unwrap().into()];
    mxray_llvm::set_worker("sh", &arguments);

    let llvm = Llvm::get().unwrap();
    assert_eq!(fs::read_to_string(&log).unwrap(), "llvm_worker\n");
    mxray_llvm::stop_workers();
    let ir = "define amdgpu_kernel void @nothing() { ret void }";
    let job = Job { ir, target: &Target::parse("gfx942").unwrap(), optimize: true };
    assert!(llvm.compile(&[job], || {}).remove(0).unwrap().starts_with(b"\x7fELF"));
    assert_eq!(fs::read_to_string(&log).unwrap(), "llvm_worker\n".repeat(2));
    mxray_llvm::stop_workers();
}
