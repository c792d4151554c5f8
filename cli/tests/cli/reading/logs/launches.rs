use super::*;
use crate::reading::handmade::{Handmade, tanh_code};

const ARENA: u64 = 0x7f20_0000_0000;
/// The print allocates 16448 bytes.
const ARENA_END: u64 = ARENA + 16448;
const WEIGHTS: u64 = 0x7f20_1000_0000;

fn pointer(position: usize, address: u64, start: u64, end: u64) -> String {
    hip(&format!("Arg{position}:   = ptr:{address:#x} obj:[{start:#x}-{end:#x}]"))
}

/// A run as far as @59, in which @45 has its arguments: 6144 bytes of the arena, the constant @10, and its result.
fn with_pointers() -> String {
    let arguments = pointer(0, ARENA + 8256, ARENA, ARENA_END)
        + &pointer(1, WEIGHTS, WEIGHTS, WEIGHTS + 6144)
        + &pointer(2, ARENA + 2112, ARENA, ARENA_END);
    dispatches_through("@59")
        .iter()
        .map(|it| launch(it, if it.label == "@45" { &arguments } else { "" }))
        .collect()
}

#[test]
fn the_launches_since_the_last_wait_are_suspects_from_the_latest_back() {
    let log = launches_through("@161") + &wait() + &launches_through("@107") + &fault(0x7f00_0000_0000);
    let found = suspects(ENCODER, log.clone() + &launches_through("@19"));
    let expected: Value = dispatches_through("@107").into_iter().rev().map(|it| it.label).collect();
    assert_eq!(column(&found, "label"), expected);
    assert_eq!(
        json!([found[0]["finding"], found[0]["certain"], found[0]["offset"]]),
        json!(["launched", false, null])
    );
    assert!(examine(ENCODER, log, &[]).ok().contains("AMD_SERIALIZE_KERNEL=3"));
    examine(ENCODER, launches_through("@161") + &wait(), &[]).fails(1, "no fault");
}

#[test]
fn launches_are_placed_by_their_names_alone_or_with_their_packets() {
    let named = |it: &Printed| format!(":3:rocvirtual.cpp :2521: 1234567: ShaderName : {}\n", it.kernel);
    assert_eq!(labels(ENCODER, dispatches_through("@137").iter().map(named).collect::<String>())[0], "@137");

    let packet = "SWq=0x7f20, HWq=0x7f21, id=1, Dispatch Header = 0xb02 (type=2, barrier=1), setup=3, \
                  grid=[16384, 1, 1], workgroup=[64, 1, 1], private_seg_size=0";
    assert_eq!(
        labels(ENCODER, hip("ShaderName : mul_reduce_sum_kernel") + &hip(packet)),
        json!(["@67", "@128"])
    );
}

#[test]
fn each_thread_has_its_own_place_in_the_program() {
    let (ahead, behind) = (dispatches_through("@137"), dispatches_through("@76"));
    let other = |it| launch(it, "").replace("0x7f31c0ffee00", "0x7f31c0ffee40");
    let turn = |at: usize| behind.get(at).map(other).unwrap_or_default() + &launch(&ahead[at], "");
    let run = examine(ENCODER, (0..ahead.len()).map(turn).collect::<String>(), &["--json"]);
    assert!(!run.stderr.contains("order"), "{}", run.stderr);
    assert_eq!(run.json_lines()[0]["label"], "@137");
}

#[test]
fn a_fault_s_address_is_placed_among_the_buffers() {
    let first = |log: String| suspects(ENCODER, log).remove(0);
    let place = |suspect: &Value| suspect["fault"]["place"].as_str().unwrap().to_owned();

    let past = first(with_pointers() + &fault(WEIGHTS + 8192));
    assert_eq!(json!([past["label"], past["finding"], past["argument"]]), json!(["@45", "near_fault", 1]));
    assert!(place(&past).starts_with("2048 bytes past the end of the allocation that holds `@10`"), "{past}");

    let free = hip(&format!(" hipFree ( {ARENA:#x} )"));
    let inside = first(with_pointers() + &free + &fault(ARENA + 4096));
    assert_eq!(json!([inside["label"], inside["argument"]]), json!(["@45", 2]));
    assert!(
        place(&inside).starts_with("at byte 4096 of the scratch arena") && place(&inside).ends_with("freed")
    );

    let far = first(with_pointers() + &fault(0x7e00_0000_0000));
    assert_eq!(json!([far["label"], far["argument"]]), json!(["@59", null]));
    assert!(place(&far).starts_with("not within"), "{far}");
}

#[test]
fn a_fault_alone_names_no_instruction_and_says_what_would() {
    examine(ENCODER, format!("{FAULT} (nil)(may not be exact address). Reason: Unknown.\n"), &[])
        .fails(1, "null pointer")
        .fails(1, "AMD_SERIALIZE_KERNEL=3");
    let malloc = hip(" hipMalloc ( 0x7ffe58b19390, 16448 ) ")
        + &hip(&format!("hipMalloc: Returned hipSuccess : {ARENA:#x}: duration: 123 us"));
    examine(ENCODER, malloc + &fault(ARENA + 20480), &[])
        .fails(1, "4032 bytes past the end of an allocation of the scratch");
}

#[test]
fn hip_may_name_the_kernel_of_a_fault_or_of_a_stuck_queue() {
    let named = hip(
        "Memory Fault Error [host: box, GPU index: 0, faulting addr: 0x7f0000000000, kernel: add_kernel]",
    );
    let found = suspects(ENCODER, launches_through("@59") + &named + &fault(0x7f00_0000_0000));
    assert_eq!(json!([column(&found, "label"), found[0]["finding"]]), json!([["@45"], "memory_fault"]));

    let stuck = "Kernel Name: mul_reduce_sum_kernel\nVGPU=0x559c SWq=0x7f75, HWq=0x7f74, id=2
        Dispatch Header = 0xb02 (type=2, barrier=1, acquire=1, release=1), setup=0
        grid=[8192, 1, 1], workgroup=[64, 1, 1]\n";
    let abort =
        hip("Callback: Queue 0x7f74 aborting with error : HSA_STATUS_ERROR_EXCEPTION: An HSAIL operation");
    let found = suspects(ENCODER, format!("{stuck}{abort}"));
    assert_eq!(column(&found, "label"), json!(["@55", "@117"]));
    assert_eq!(found[0]["fault"]["reason"], "HSA_STATUS_ERROR_EXCEPTION");
}

#[test]
fn our_own_launches_count_workgroups() {
    let log = hip(" hipModuleLaunchKernel ( 0x0x55d0c1, 1, 1, 1, 64, 1, 1, 0, stream:0x55d0c2, 0x7ffd )")
        + &pointer(0, WEIGHTS, WEIGHTS, WEIGHTS + 1024)
        + &hip("ShaderName : add_exp_0")
        + &fault(WEIGHTS + 4096);
    let found = suspects(ADD_EXP, &log).remove(0);
    assert_eq!(json!([found["symbols"], found["certain"]]), json!([["add", "exp"], true]));
    assert!(
        found["evidence"][0].as_str().unwrap().ends_with("past the end of its argument 0, `a`"),
        "{found}"
    );
    examine(ADD_EXP, log.replace("0x55d0c1, 1,", "0x55d0c1, 2,"), &[]).fails(1, "another program");
}

#[test]
fn launches_of_another_program_are_said_to_be_so() {
    let log: String = printed_dispatches("cnn.gfx1100.v8").iter().map(|it| launch(it, "")).collect();
    examine(ENCODER, log + &fault(0x1000), &[]).fails(1, "the log is of another program");
}

#[test]
fn a_library_s_kernel_goes_to_its_call_even_where_the_run_breaks_off() {
    let (scratch, mut program) = (Scratch::new(), Handmade::default());
    let (code, x) = (tanh_code(&scratch), program.parameter("x"));
    for (kernel, call) in [("a", "first"), ("b", "second"), ("c", "third")] {
        program.kernel(kernel, &code, &[&x], &[kernel]);
        program.add("gpu::gemm", json!({}), &[&x, &x], &[call]);
    }
    let file = program.save(&scratch, "program");
    let nodes = |log: &str| column(&suspects(&file, log), "symbols");
    let launched = ["a", "Cijk_0", "b", "Cijk_1"].map(|name| hip(&format!("ShaderName : {name}"))).concat();
    assert_eq!(nodes(&launched), json!([["second"], ["b"], ["first"], ["a"]]));

    let stopped = wave("Cijk_0", ENTRY, 900_000, 8, "s_waitcnt vmcnt(0)", "MEMORY_VIOLATION");
    assert_eq!(nodes(&stopped), json!([["first"], ["second"], ["third"]]));
    assert_eq!(nodes(&(launched + &stopped)), json!([["first"]]));
}
