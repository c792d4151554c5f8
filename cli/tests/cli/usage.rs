//! What holds for every command.

use crate::support::{command, finish, mxray};

#[test]
fn every_help_has_an_example() {
    let help = mxray(&["--help"]).ok();
    let listed = help.split("Commands:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    let names = listed.lines().filter(|line| !line.starts_with("   "));
    for name in names.filter_map(|line| line.split_whitespace().next()).filter(|&name| name != "help") {
        let help = mxray(&[name, "--help"]).ok();
        let examples = help.split("\nExample").nth(1).unwrap_or_else(|| panic!("{name} has no example"));
        assert!(examples.contains(&format!("mxray {name} ")), "{name}: {examples}");
    }
}

#[test]
fn a_mistyped_command_is_not_taken_for_a_file() {
    mxray(&["inspcet"]).fails(2, "inspect");
}

#[test]
fn the_verbose_version_says_which_llvm_was_found() {
    assert_eq!(mxray(&["--version"]).ok(), format!("mxray {}\n", env!("CARGO_PKG_VERSION")));
    assert!(mxray(&["--version", "--verbose"]).ok().contains("libLLVM"));
    let without = finish(command(&["--version", "--verbose"]).env("MXRAY_LLVM", "fixtures")).ok();
    assert!(without.contains("MXRAY_LLVM is fixtures, which holds no libLLVM.so"), "{without}");
}

#[test]
fn completions_and_the_man_page_cover_the_commands_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(mxray(&["completions", shell]).ok().contains("no-fuse"), "{shell}");
    }
    let page = mxray(&["man"]).ok();
    assert!(page.contains(".SH \"MXRAY COMPILE\"") && page.contains(r"\-\-no\-fuse"));
}
