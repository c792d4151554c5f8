use super::{handmade::*, *};
use crate::support::{command, finish};
use serde_json::json;
use std::process::Stdio;

#[test]
fn symbols_are_those_that_migraphx_prints() {
    for name in ["encoder.gfx942.v8", "cnn.gfx1100.v8", "if.gfx942.v8"] {
        let rows = objects(&["dump", &format!("fixtures/mxr/{name}.mxr"), "--symbols"]);
        assert_eq!(column(&rows, "index"), (0..rows.len()).collect::<Value>());
        let dispatches = rows.iter().filter(|row| !row["kernel"].is_null());
        let found: Vec<_> =
            dispatches.map(|row| json!([row["label"], row["kernel"], row["symbols"]])).collect();
        let printed =
            printed_dispatches(name).into_iter().map(|line| json!([line.label, line.kernel, line.symbols]));
        assert_eq!(found, printed.collect::<Vec<_>>());
    }
}

#[test]
fn piped_text_has_five_tab_separated_columns() {
    let text = mxray(&["dump", ADD_EXP, "--symbols"]).ok();
    let kernel = objects(&["dump", ADD_EXP, "--symbols"])[2]["kernel"].as_str().unwrap().to_owned();
    let expected =
        format!("main\t0\tparameter\t-\ta\nmain\t1\tparameter\t-\tb\nmain\t2\tdispatch\t{kernel}\tadd,exp\n");
    assert!(text.starts_with(&expected), "{text}");
    assert!(text.lines().all(|line| line.split('\t').count() == 5));
    assert!(mxray(&["dump", ADD_EXP, "--nodes"]).ok().starts_with("0\tadd\tAdd\tkernel\t2,"));
}

#[test]
fn nodes_and_symbols_are_two_sides_of_one_relation() {
    let scratch = Scratch::new();
    for file in [&compiled(&scratch, "cnn", CNN, &["--arch=host"]), ENCODER] {
        let instructions = objects(&["dump", file, "--symbols"]);
        let nodes = objects(&["dump", file, "--nodes"]);
        assert!(nodes.len() >= 9);
        for node in nodes {
            let naming = instructions.iter().filter(|row| items(&row["symbols"]).contains(&node["symbol"]));
            assert_eq!(node["instructions"], column(naming, "index"), "{node}");
        }
    }
}

#[test]
fn each_machine_instruction_names_its_own_node() {
    let rows = objects(&["dump", ADD_EXP, "--isa"]);
    let symbols = |opcode| {
        &rows.iter().find(|row| row["asm"].as_str().unwrap().starts_with(opcode)).unwrap()["symbols"]
    };
    assert_eq!(
        [symbols("s_load"), symbols("v_pk_add_f32"), symbols("v_exp_f32")],
        [&json!([]), &json!(["add"]), &json!(["exp"])]
    );
    assert_eq!(rows.last().unwrap()["asm"], "s_endpgm");
    for pair in rows.windows(2) {
        assert_eq!(
            pair[0]["offset"].as_u64().unwrap() + pair[0]["size"].as_u64().unwrap(),
            pair[1]["offset"]
        );
    }
    let text = mxray(&["dump", ADD_EXP, "--isa"]).ok();
    assert!(text.lines().any(|line| line.contains("v_exp_f32") && line.ends_with(" exp  exp")), "{text}");
}

#[test]
fn a_migraphx_kernel_shows_its_source_lines_and_branch_targets() {
    let text =
        mxray(&["dump", "fixtures/mxr/chain.gfx942.dwarf.v8.mxr", "--isa", "--instruction", "@11"]).ok();
    // llvm-objdump -dl gives this line, and the branch as <…+0xc0>, which is the s_endpgm.
    let branch = text.lines().find(|line| line.contains("s_cbranch_execz 42 <0x00c0>")).unwrap();
    assert!(branch.ends_with("; stand_in.cl:3"));
    assert!(text.lines().last().unwrap().starts_with("  0x00c0  s_endpgm"));
}

#[test]
fn a_damaged_code_object_costs_only_its_own_assembly() {
    let (scratch, mut program) = (Scratch::new(), Handmade::default());
    let (code, x) = (tanh_code(&scratch), program.parameter("x"));
    let broken = program.kernel("tanh_kernel", &code[..200], &[&x], &["first"]);
    let sound = program.kernel("tanh_kernel", &code, &[&broken], &["second"]);
    let file = program.save(&scratch, "program");
    let run =
        mxray(&["dump", &file, "--isa"]).fails(3, &format!("{broken} tanh_kernel: damaged code object"));
    assert!(run.stdout.starts_with(&format!("{sound} tanh_kernel")) && run.stdout.contains("s_endpgm"));
    assert!(mxray(&["trace", &file, "--instruction", &broken]).ok().contains("damaged code object"));
    assert!(mxray(&["trace", &file, "--node", "first"]).ok().contains(&broken));
}

#[test]
fn without_llvm_only_disassembly_is_refused() {
    let without = |arguments: &[&str]| finish(command(arguments).env("MXRAY_LLVM", "/nonexistent"));
    without(&["dump", ENCODER, "--isa"]).fails(4, "LLVM");
    assert!(without(&["trace", ENCODER, "--instruction", "42"]).ok().contains("6 VGPRs, 14 SGPRs"));
}

#[test]
fn the_program_can_be_shown_after_any_pass() {
    let imported = mxray(&["dump", ADD_EXP, "--after", "import"]).ok();
    assert!(imported.contains("%sum = add %a, %b") && !imported.contains("dispatch"), "{imported}");
    assert!(!mxray(&["dump", ADD_EXP, "--numbered"]).ok().contains("%sum"));
    mxray(&["dump", ADD_EXP, "--after", "nothing"]).fails(2, "these ran: import");
    mxray(&["dump", ENCODER, "--after", "import"]).fails(4, "history");
}

#[test]
fn the_graph_goes_through_views_and_can_be_cut_to_a_neighbourhood() {
    // In the print, @42 reads @37 through @39 and @40, and @11 through @41; @45 reads it through @44.
    let near = mxray(&["dump", ENCODER, "--dot", "--instruction", "42", "--depth", "1"]).ok();
    let edges: Vec<_> = near.lines().filter(|line| line.contains(" -> ")).map(str::trim).collect();
    assert_eq!(edges, ["i37 -> i42;", "i11 -> i42;", "i42 -> i45;"]);
    let whole = mxray(&["dump", ENCODER, "--dot"]).ok();
    assert_eq!(whole.matches("lightblue").count(), printed_dispatches("encoder.gfx942.v8").len());
}

#[test]
fn arch_chooses_among_the_targets_in_the_file() {
    let scratch = Scratch::new();
    let file = compiled(&scratch, "two", ADD_EXP, &["--arch=host", "--arch=gfx1100", "--arch=gfx90a"]);
    let target = |flags: &[&str]| {
        object(&[&["trace", &file, "--instruction=2"], flags].concat())["code"]["wave_size"].clone()
    };
    assert_eq!(
        [target(&[]), target(&["--arch=gfx90a"]), target(&["--arch=host"])],
        [json!(32), json!(64), json!(null)]
    );
    mxray(&["dump", &file, "--arch=gfx942"]).fails(1, "only for host, gfx1100, gfx90a");
    assert!(mxray(&["dump", &file, "--no-fuse"]).stderr.contains("ignored"));
}

#[test]
fn a_closed_pipe_is_quiet() {
    for view in ["--isa", "--symbols", "--numbered"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = finish(command(&["dump", ENCODER, view]).stdout(Stdio::from(writer)));
        assert_eq!((run.status, &*run.stderr), (0, ""));
    }
}

#[test]
fn the_map_has_a_line_for_each_node_and_instruction() {
    let map = |flags: &[&str]| {
        mxray(&[&["dump", "fixtures/frozen/v2/control.mxray", "--map"], flags].concat()).ok()
    };
    let whole = map(&[]);
    assert!(whole.lines().all(|line| line.split('\t').count() == 6), "{whole}");
    assert_eq!(map(&["--node=/body/Identity"]), "/body/Identity\tIdentity\t-\t-\t-\tremoved\n");
    let product = map(&["--node=/body/Mul"]);
    let ["/body/Mul", "Mul", index, kernel, "dispatch", "kernel\n"] =
        product.split('\t').collect::<Vec<_>>()[..]
    else {
        panic!("{product}")
    };
    let of_kernel = whole.lines().filter(|line| line.split('\t').nth(3) == Some(kernel));
    assert!(map(&["--instruction", index]).lines().eq(of_kernel));
}

#[test]
fn the_map_of_a_migraphx_file_has_every_kernel_with_or_without_symbols() {
    for file in ["fixtures/mxr/encoder.gfx942.v8.mxr", "fixtures/mxr/encoder.gfx942.nosym.v8.mxr"] {
        let kernels = |view| {
            let rows = objects(&["dump", file, view]).into_iter().filter(|row| !row["kernel"].is_null());
            rows.map(|row| json!([row["index"], row["kernel"]]).to_string())
                .collect::<std::collections::BTreeSet<_>>()
        };
        assert_eq!(kernels("--map"), kernels("--symbols"));
    }
}
