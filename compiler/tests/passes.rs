//! Each `passes/*/NAME.txt` says in its first line which passes to run on it. `NAME.expected` has the
//! program that they must leave, and each node's fate. `BLESS=1` rewrites those, for review.

use mxray_compiler::{Options, build};
use mxray_format::{Program, model::EntityId, text};
use std::{fmt::Write, fs, path::Path};

fn outcome(case: &Path, passes: &[&str]) -> mxray_compiler::Result<Program> {
    let mut options = Options::default();
    options.passes = Some(passes.iter().map(|&pass| pass.into()).collect());
    Ok(Program::build(build(case, &options, &|_, _| {})?.builder)?)
}

fn printed(program: &Program) -> String {
    text::Printer::new(program, text::Options::default()).to_text().unwrap()
}

fn with_fates(program: &Program) -> String {
    let mut text = printed(program);
    for node in (0..program.node_count()).map(|id| program.get(EntityId(id)).unwrap()) {
        let pass = program.get(node.decided_by.unwrap()).unwrap().pass;
        writeln!(text, "// {}: {} by {}", node.name, node.fate.name(), program.facts().passes[pass as usize])
            .unwrap();
    }
    text
}

fn each_case(check: impl Fn(&Path, &[&str])) {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/passes"))
        .flat_map(|folder| entries(&folder));
    let cases: Vec<_> =
        files.filter(|file| file.extension().is_some_and(|extension| extension == "txt")).collect();
    assert!(!cases.is_empty());
    for case in cases {
        let source = fs::read_to_string(&case).unwrap();
        let passes = source.lines().next().and_then(|line| line.strip_prefix("// passes: ")).unwrap();
        check(&case, &passes.split(',').collect::<Vec<_>>());
    }
}

#[test]
fn passes_leave_the_expected_text() {
    each_case(|case, passes| {
        let found = outcome(case, passes)
            .map_or_else(|error| format!("error: {error}\n"), |program| with_fates(&program));
        let expected = case.with_extension("expected");
        if std::env::var_os("BLESS").is_some() {
            fs::write(&expected, &found).unwrap();
        }
        assert_eq!(found, fs::read_to_string(expected).unwrap(), "{}", case.display());
    });
}

#[test]
fn history_shows_what_stopping_after_a_pass_would_have() {
    const PASSES: [&str; 8] = ["dce", "fold", "simplify", "batchnorm", "split", "cse", "fuse", "memory"];
    each_case(|case, _| {
        let whole = outcome(case, &PASSES);
        let is_refused = fs::read_to_string(case.with_extension("expected")).unwrap().starts_with("error: ");
        assert_eq!(whole.is_err(), is_refused, "{}: {:?}", case.display(), whole.err());
        let Ok(whole) = whole else { return };
        // Launches are given after the last pass, so only what comes before fusion can be the same.
        for count in 1..=6 {
            let remembered = whole.after_pass(count as u32).unwrap().program;
            assert_eq!(
                printed(&remembered),
                printed(&outcome(case, &PASSES[..count]).unwrap()),
                "{}",
                case.display()
            );
        }
    });
}
