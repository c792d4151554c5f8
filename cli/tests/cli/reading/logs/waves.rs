use super::*;

#[test]
fn waves_are_counted_by_pc_and_a_fault_follows_its_accesses() {
    let late = wave("add_kernel", ENTRY, 4632, 0x78, "s_endpgm", "MEMORY_VIOLATION");
    let log = late + &faulting_add().repeat(3) + &fault(0x7f00_0000_0000);
    let found = suspects(ENCODER, &log);
    assert_eq!(column(&found, "label"), json!(["@45", "@107"]));
    let first = &found[0];
    assert_eq!(
        json!([first["finding"], first["offset"], first["certain"]]),
        json!(["memory_fault", 0x60, false])
    );
    assert_eq!(first["symbols"], json!(dispatches_through("@45").pop().unwrap().symbols));
    assert_eq!(column(items(&first["pcs"]), "offset"), json!([0x60, 0x78]));
    assert_eq!(column(items(&first["pcs"]), "waves"), json!([3, 1]));
    assert_eq!(column(items(&first["accesses"]), "offset"), json!([0x18, 0x20, 0x48, 0x50]));

    let text = examine(ENCODER, &log, &[]).ok();
    for words in
        ["after the access", "0x0050  global_load_dword v3", "AMD_SERIALIZE_KERNEL=3", "MIGRAPHX_TRACE_EVAL"]
    {
        assert!(text.contains(words), "no {words:?} in {text}");
    }
}

#[test]
fn a_wave_of_our_program_names_its_node_and_python_line_on_the_right_target() {
    let scratch = Scratch::new();
    let file =
        compiled(&scratch, "encoder", "fixtures/models/encoder.onnx", &["--arch=gfx1100", "--arch=gfx942"]);
    let softmax = "/encoder/layer.1/attention/Softmax";
    let rows = objects(&["dump", &file, "--isa", "--arch=gfx942", "--node", softmax]);
    let exp = rows.iter().find(|row| row["asm"].as_str().unwrap().starts_with("v_exp_f32")).unwrap();
    let objects = objects(&["extract", &file, "--arch=gfx942", "-o", &scratch.path("code")]);
    let bytes =
        objects.iter().find(|object| object["kernel"] == exp["kernel"]).unwrap()["bytes"].as_u64().unwrap();
    let (kernel, asm) = (exp["kernel"].as_str().unwrap(), exp["asm"].as_str().unwrap());
    let log = wave(kernel, ENTRY, bytes, exp["offset"].as_u64().unwrap(), asm, "FP_OVERFLOW");

    let found = suspects(&file, &log);
    assert_eq!(column(&found, "finding"), json!(["exception", "exception"]));
    assert_eq!(json!([found[1]["index"], found[1]["asm"]]), json!([exp["index"], asm]));
    assert_eq!(column(items(&found[1]["nodes"]), "symbol"), json!([softmax]));
    let text = examine(&file, &log, &[]).ok();
    assert!(
        text.contains("on gfx942") && text.contains("encoder.py:") && !text.contains("after the access"),
        "{text}"
    );
}

#[test]
fn a_newer_agent_names_the_kernel_without_any_disassembly() {
    let pc = ENTRY + 0x60;
    let log = format!(
        "wave_250: pc={pc:#x} (kernel_code_entry={ENTRY:#x} <add_kernel>, kernargs=0x7f3100) (stopped, reason: TRAP|MEMORY_VIOLATION)
wave_251: pc=0x7f0000001000 (kernel_code_entry=0x7f0000001000 <gather_kernel>) (running)\n"
    );
    let found = suspects(ENCODER, log);
    assert_eq!(
        json!([column(&found, "label"), column(&found, "offset")]),
        json!([["@45", "@107"], [0x60, 0x60]])
    );
}

#[test]
fn the_length_of_a_code_object_tells_apart_kernels_of_one_name() {
    // The print has this kernel with code_object=4320 at @29 and @41, and with 3936 at @36.
    let file = "fixtures/mxr/cnn.gfx1100.v8.mxr";
    let log = |bytes| wave("mul_reduce_sum_kernel", ENTRY, bytes, 0, "", "MEMORY_VIOLATION");
    assert_eq!(labels(file, log(3936)), json!(["@36"]));
    assert_eq!(labels(file, log(4320)), json!(["@29", "@41"]));
    examine(file, log(9999), &[]).fails(0, "an object of 9999 bytes");
}

#[test]
fn a_wave_in_a_called_function_has_no_offset_in_the_kernel() {
    let function = "__clang_ocl_kern_imp_add_kernel";
    let found = suspects(
        ENCODER,
        wave(function, BASE + 0x167c, 4632, 0x50, "s_waitcnt vmcnt(0)", "MEMORY_VIOLATION"),
    );
    assert_eq!(json!([column(&found, "label"), found[0]["offset"]]), json!([["@45", "@107"], null]));
    assert_eq!(found[0]["pcs"][0]["function"], function);
}

#[test]
fn waves_of_other_code_are_of_another_program() {
    let foreign = wave("saxpy(int, float*)", ENTRY, 31336, 8, "s_trap 2", "ASSERT_TRAP");
    examine(ENCODER, &foreign, &[]).fails(1, "`saxpy(int, float*)` is not a kernel of this program");
    // Its launches do not make the program a suspect when the culprit is known.
    examine(ENCODER, launches_through("@45") + &foreign, &[]).fails(1, "not a kernel of this program");
    let namesake = wave("add_kernel", ENTRY, 7000, 0x60, "v_exp_f32_e32 v2, v2", "MEMORY_VIOLATION");
    examine(ENCODER, namesake, &[]).fails(1, "another program, build or target");
}

#[test]
fn other_evidence_decides_between_dispatches_of_one_kernel() {
    let serialized: String = dispatches_through("@107").iter().map(|it| wait() + &launch(it, "")).collect();
    let evaluated = evaluation("encoder.gfx942.v8", "@107", |_| None);
    for before in [serialized, evaluated] {
        let found = suspects(ENCODER, before + &faulting_add());
        assert_eq!(found.len(), 1);
        assert_eq!(
            json!([found[0]["label"], found[0]["offset"], found[0]["certain"]]),
            json!(["@107", 0x60, true])
        );
    }
    assert_eq!(labels(ENCODER, launches_through("@59") + &faulting_add()), json!(["@45"]));
    assert_eq!(labels(ENCODER, launches_through("@120") + &faulting_add()), json!(["@107", "@45"]));
}

const DISPATCHES: &str = "(gdb) info dispatches\n  Id   Target Id                      Grid        Workgroup Fence   Kernel Function\n";

#[test]
fn a_dispatch_in_rocgdb_is_picked_by_its_sizes() {
    let file = "fixtures/mxr/cnn.gfx1100.v8.mxr";
    for dispatch in
        printed_dispatches("cnn.gfx1100.v8").iter().filter(|it| it.kernel == "mul_reduce_sum_kernel")
    {
        let Printed { label, kernel, grid, workgroup, .. } = dispatch;
        for (cluster, suffix) in [("", ""), ("-  ", "(void*, void*)")] {
            let row = format!(
                "* 1    AMDGPU Dispatch 1:2:9 (PKID 8) [{grid},1,1] {cluster}[{workgroup},1,1] B|Aa|Ra {kernel}{suffix}\n"
            );
            let found = suspects(file, format!("{DISPATCHES}{row}"));
            assert_eq!(json!([column(&found, "label"), found[0]["finding"]]), json!([[label], "running"]));
        }
    }
    let row = "* 1    AMDGPU Dispatch 1:2:9 (PKID 8) [7,1,1] [7,1,1] B|Aa|Ra pad_kernel\n";
    examine(file, row, &[]).fails(1, "never launches `pad_kernel` with grid 7");
}

#[test]
fn frames_in_rocgdb_give_offsets_without_a_load_base() {
    let (pc, other, from) =
        (ENTRY + 0x60, ENTRY + 0x78, "from memory://4711#offset=0x55d0c1a2b3c0&size=4632");
    let stop = format!(
        "Thread 5 \"serve\" received signal SIGSEGV, Segmentation fault.
[Switching to thread 5, lane 0 (AMDGPU Lane 1:2:9:1/0 (0,0,0)[0,0,0])]
\x1b[34m{pc:#018x}\x1b[m in \x1b[33madd_kernel\x1b[m () {from}
"
    );
    let threads = format!(
        "(gdb) info threads
  1    Thread 0x7ffff6288180 (LWP 4711) \"serve\" 0x00007ffff207d586 in ?? () from /opt/rocm/lib/libhsa-runtime64.so.1
* 5    AMDGPU Wave 1:2:9:1 (0,0,0)/0 \"add_kernel\" {pc:#018x} in add_kernel () {from}
  6    AMDGPU Wave 1:2:9:2 (0,0,0)/1 \"add_kernel\" {other:#018x} in add_kernel () {from}
  7    AMDGPU Wave 1:2:9:3 (0,0,0)/2 \"add_kernel\" {other:#018x} in add_kernel () {from}
(gdb) thread 1
[Switching to thread 1 (Thread 0x7ffff6288180 (LWP 4711))]
#0  0x00007ffff207d586 in gather_kernel () from /usr/lib/libother.so
"
    );
    let found = suspects(ENCODER, format!("{stop}{threads}"));
    assert_eq!(column(&found, "label"), json!(["@45", "@107"]));
    assert_eq!(json!([found[0]["finding"], found[0]["offset"]]), json!(["memory_fault", 0x60]));
    assert_eq!(column(items(&found[0]["pcs"]), "waves"), json!([1, 2]));

    let shown = format!("{stop}(gdb) x/i $pc\n=> {pc:#x} <add_kernel+96>:\ts_waitcnt vmcnt(0)\n");
    assert_eq!(suspects(ENCODER, shown)[0]["offset"], 0x60);
    let host =
        "Program received signal SIGSEGV, Segmentation fault.\n0x0000555555555131 in main () at a.c:3\n";
    examine(ENCODER, host, &[]).fails(1, "no evidence");
}

#[test]
fn a_frame_with_only_a_line_names_that_line_s_node() {
    let rows = objects(&["dump", ADD_EXP, "--isa"]);
    let exp = rows.iter().find(|row| row["symbols"] == json!(["exp"])).unwrap();
    let (kernel, line) = (exp["kernel"].as_str().unwrap(), &exp["line"]);
    let log = format!("#0  {kernel} (a=0x7f3100, b=0x7f3200) at add_exp.onnx.txt:{line}\n");
    assert_eq!(column(items(&suspects(ADD_EXP, &log)[0]["nodes"]), "symbol"), json!(["exp"]));
    assert!(examine(ADD_EXP, &log, &[]).ok().contains("x/i $pc"));
}

#[test]
fn an_absolute_pc_is_found_from_its_load_base() {
    let (pc, base) = (format!("{:#x}", ENTRY + 0x48), format!("{BASE:#x}"));
    let arguments = ["trace", ENCODER, "--pc", &pc, "--load-base", &base];
    let found = objects(&[&arguments[..], &["--kernel", "add_kernel"]].concat());
    assert_eq!(column(&found, "label"), json!(["@45", "@107"]));
    assert_eq!(
        json!([found[0]["offset"], found[0]["asm"]]),
        json!([0x48, "global_load_dword v2, v[2:3], off"])
    );
    assert!(mxray(&arguments).fails(0, "--kernel chooses").stdout.contains("add_kernel+0x48"));
    mxray(&arguments[..4]).fails(2, "needs --load-base");
    mxray(&["trace", ENCODER, "--pc", &base, "--load-base", &base]).fails(1, "no kernel has code");
    mxray(&["trace", ENCODER, "--pc", &base, "--load-base", &pc]).fails(2, "below the load base");
    mxray(&["trace", ENCODER, "--scratch", "0", "--load-base", &pc]).fails(2, "cannot be used with");
}
