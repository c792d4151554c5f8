//! What holds for every command.

use crate::support::mxray;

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
