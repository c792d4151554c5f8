//! Every reading command, on the frozen files of every version that has them.

use crate::support::{Run, Scratch, command, finish, fixture, mxray};
use mxray_format::{Program, VERSION, model::Dialect};
use serde_json::Value;
use std::{fs, path::Path, path::PathBuf};

/// Every version but the newest must have frozen files.
fn last_frozen() -> u32 {
    VERSION - u32::from(!Path::new(&fixture(&format!("frozen/v{VERSION}"))).exists())
}

fn frozen_files() -> Vec<PathBuf> {
    let of_version = |version| {
        let entries = fs::read_dir(fixture(&format!("frozen/v{version}"))).unwrap();
        let paths = entries.map(|entry| entry.unwrap().path());
        let programs: Vec<_> =
            paths.filter(|path| path.extension().is_some_and(|it| it == "mxray")).collect();
        assert!(!programs.is_empty(), "version {version} has no frozen files");
        programs
    };
    (1..=last_frozen()).flat_map(of_version).collect()
}

/// Runs a command beside the file, since a dump names the file as it was given.
fn on(file: &Path, subcommand: &str, flags: &[&str]) -> Run {
    let name = file.file_name().unwrap().to_str().unwrap();
    finish(command(&[subcommand, name]).args(flags).current_dir(file.parent().unwrap()))
}

fn dumps_as(file: &Path, frozen: &Path) {
    for (extension, flags) in
        [("txt", &[][..]), ("symbols.tsv", &["--symbols"]), ("nodes.jsonl", &["--nodes", "--json"])]
    {
        let expected = frozen.with_extension(extension);
        assert!(
            on(file, "dump", flags).ok() == fs::read_to_string(&expected).unwrap(),
            "{}",
            expected.display()
        );
    }
}

#[test]
fn dumps_are_as_they_were_also_after_migrating() {
    let scratch = Scratch::new();
    for file in frozen_files() {
        dumps_as(&file, &file);
        let (once, twice) =
            (scratch.path(file.file_name().unwrap().to_str().unwrap()), scratch.path("twice"));
        let report = on(&file, "migrate", &["-o", &once]).ok();
        assert_eq!(report.contains("no history"), report.contains("version 1 ->"), "{report}");
        assert_eq!(Program::open(&once).unwrap().layout().unwrap().version, VERSION);
        dumps_as(once.as_ref(), &file);
        mxray(&["migrate", &once, "-o", &twice]).ok();
        assert!(fs::read(once).unwrap() == fs::read(twice).unwrap());
    }
}

#[test]
fn every_reading_command_answers() {
    for file in frozen_files() {
        let scratch = Scratch::new();
        let program = Program::open(&file).unwrap();
        let has = |subcommand, flags: &[&str], words: &str| {
            let answer = on(&file, subcommand, flags).ok();
            assert!(answer.contains(words), "{}: no {words:?} from {subcommand} {flags:?}", file.display());
        };
        let instructions = on(&file, "dump", &["--symbols", "--json"]).json_lines();
        let dispatch = instructions.iter().rfind(|line| line["kernel"].is_string()).unwrap();
        let (index, kernel) = (dispatch["index"].to_string(), dispatch["kernel"].as_str().unwrap());

        has("verify", &[], "every checksum matches");
        has("info", &[], &program.facts().build_id);
        has("inspect", &[], &program.facts().build_id);
        has("size", &["--json"], &program.layout().unwrap().size.to_string());
        has("dump", &["--dot"], "digraph");
        has("dump", &["--isa"], "s_endpgm");
        has("trace", &["--instruction", &index], kernel);
        has("trace", &["--pc", &format!("@{index}+0x0")], kernel);
        if let Value::String(node) = &dispatch["symbols"][0] {
            has("trace", &["--node", node], kernel);
        }
        let history = on(&file, "dump", &["--after", "import"]);
        assert_eq!(history.status, if program.rewrite_count() > 0 { 0 } else { 4 }, "{history:?}");
        on(&file, "diff", &[file.to_str().unwrap()]).ok();
        on(&file, "extract", &["-o", &scratch.path("code")]).ok();
        assert!(fs::read_dir(scratch.path("code")).unwrap().count() >= program.kernel_count() as usize);
        on(&file, "strip", &["-o", &scratch.path("stripped")]).ok();
        mxray(&["verify", &scratch.path("stripped")]).ok();
    }
}

#[test]
fn the_text_of_each_parses_and_prints_the_same() {
    for file in frozen_files() {
        let text = fs::read_to_string(file.with_extension("txt")).unwrap();
        let builder = mxray_format::text::read(&text, file.parent().unwrap()).unwrap();
        let printer = mxray_format::text::Printer::new(&Program::build(builder).unwrap(), Default::default());
        assert!(printer.to_text().unwrap() == text, "{}", file.display());
    }
}

/// The frozen host code is for x86-64 Linux. The expected outputs are ONNX Runtime's.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn host_code_still_computes_its_model() {
    let values = |path: String| {
        let array = mxray_runtime::npy::parse(&mxray_format::map_file(path.as_ref()).unwrap()).unwrap();
        let ty = array.shape.element();
        array.data.chunks(ty.bytes() as usize).map(|element| ty.read(element).unwrap()).collect::<Vec<_>>()
    };
    let mut runs = 0;
    for file in frozen_files() {
        let (scratch, facts) = (Scratch::new(), Program::open(&file).unwrap().facts().clone());
        if facts.dialect != Dialect::Mxray || !facts.targets.contains(&"host".into()) {
            continue;
        }
        let model = fixture(&format!("models/{}", facts.model_name.trim_end_matches(".onnx")));
        let inputs = facts.inputs.iter().map(|(name, _)| format!("--input={name}={model}.input.{name}.npy"));
        let weights = facts.without_weights.map(|_| {
            format!("--weights={}", file.with_file_name(&facts.model_name).with_extension("mxray").display())
        });
        let arguments =
            ["run", file.to_str().unwrap(), "--device", "host", "--output-dir", &scratch.path("")];
        finish(command(&arguments).args(inputs).args(weights)).ok();
        let (found, expected) = (values(scratch.path("0.npy")), values(format!("{model}.output.0.npy")));
        let largest = expected.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        assert_eq!(found.len(), expected.len());
        assert!(
            found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= 1e-4 * largest)
        );
        runs += 1;
    }
    assert!(runs >= 2 * last_frozen());
}
