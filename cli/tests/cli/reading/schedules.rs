//! What differs by target: schedules, launch sizes and occupancy.

use super::*;
use crate::models::{model, with_inputs};
use crate::support::finish;
use mxray_format::{
    Program, WriteOptions,
    model::{Builder, Geometry, InstructionId, KernelId, Schedule},
};
use serde_json::json;

/// For gfx942, gfx1100 and the host. Its one dispatch has a grid of 256, in one workgroup.
const FROZEN: &str = "fixtures/frozen/v2/add_exp.mxray";
const DISPATCH: InstructionId = InstructionId(2);
const REASON: &str = "the cheapest of 41 tilings: 1024 workgroups";

fn edited(scratch: &Scratch, name: &str, source: &str, edit: impl FnOnce(&mut Builder)) -> String {
    let mut builder = Program::open(source).unwrap().to_builder().unwrap();
    edit(&mut builder);
    scratch.write(name, builder.to_bytes(&WriteOptions::default()).unwrap())
}

fn launch_on(builder: &mut Builder, target: &str, grid: u64, workgroup: u32) {
    let launch = &mut builder[DISPATCH].launch;
    *launch = launch.take().map(|it| it.with_grid(Some(target), grid.into(), Geometry::new(grid, workgroup)));
}

/// The frozen program with this tile on gfx942, this workgroup on gfx1100, and a launch of its own on the host.
fn scheduled(scratch: &Scratch, name: &str, tile: [u64; 3], workgroup: u32) -> String {
    edited(scratch, name, &fixture("frozen/v2/add_exp.mxray"), |builder| {
        let mut tiled = Schedule::new("gfx942", "matrix tiles");
        (tiled.tile, tiled.details, tiled.reason) = (tile.into(), "2×2 waves".into(), REASON.into());
        builder[KernelId(0)].schedules = vec![tiled, Schedule::new("host", "elements")];
        launch_on(builder, "gfx1100", 2 * u64::from(workgroup), workgroup);
        launch_on(builder, "host", 4, 1);
    })
}

fn traced(file: &str, target: &str) -> Value {
    object(&["trace", file, "--instruction=2", "--arch", target])
}

#[test]
fn each_target_has_its_own_schedule_and_launch_which_copies_keep() {
    let scratch = Scratch::new();
    let file = scheduled(&scratch, "a", [128, 64, 32], 768);
    let copies = ["strip", "migrate"].map(|command| {
        let path = scratch.path(command);
        mxray(&[command, &file, "-o", &path]).ok();
        path
    });
    for file in copies.iter().chain([&file]) {
        let found = ["gfx942", "gfx1100", "host"].map(|target| traced(file, target));
        let expected = json!([
            { "name": "matrix tiles", "tile": [128, 64, 32], "details": "2×2 waves", "reason": REASON },
            null,
            { "name": "elements", "tile": [], "details": null, "reason": null },
        ]);
        assert_eq!(column(&found, "schedule"), expected);
        assert_eq!(column(&found, "workgroup"), json!([256, 768, 1]));
    }
    let text = mxray(&["trace", &file, "--instruction=2"]).ok();
    let lines = format!("  schedule   matrix tiles 128×64×32, 2×2 waves\n  why        {REASON}\n");
    assert!(text.contains(&lines), "{text}");
    assert!(!mxray(&["trace", FROZEN, "--instruction=2"]).ok().contains("schedule"));
}

#[test]
fn occupancy_is_that_of_the_target_s_own_workgroup() {
    let scratch = Scratch::new();
    let file = scheduled(&scratch, "a", [1; 3], 768);
    // A WGP has 4 × 16 wave slots, of which two workgroups of 24 waves leave too few for a third.
    let expected = json!({
        "waves": 12, "max_waves": 16, "limits": ["workgroup_size"], "waves_by": { "vgprs": 16, "workgroup_size": 12 },
        "workgroups": 2, "per": "wgp", "workgroup": 768, "waves_per_workgroup": 24,
    });
    assert_eq!(traced(&file, "gfx1100")["occupancy"], expected);
    let text = mxray(&["trace", &file, "--instruction=2", "--arch=gfx1100"]).ok();
    assert!(text.contains("occupancy  12 of 16 waves a SIMD, limited by workgroup size\n"), "{text}");
    assert_eq!(traced(&file, "host")["occupancy"], Value::Null);
}

#[test]
fn migraphx_s_kernels_and_bare_ones_have_an_occupancy_and_no_schedule() {
    // The print has local=64, and `llvm-readelf` 6 VGPRs, no LDS and a largest workgroup of 256.
    let found = object(&["trace", ENCODER, "--instruction=@42"]);
    let occupancy = &found["occupancy"];
    assert_eq!(
        json!([occupancy["waves"], occupancy["limits"], occupancy["workgroups"], found["schedule"]]),
        json!([8, [], 32, null])
    );
    let scratch = Scratch::new();
    let bare = scratch.write("bare", handmade::tanh_code(&scratch));
    let text = mxray(&["trace", &bare, "--instruction=0"]).ok();
    assert!(text.contains("8 workgroups of 4 waves on a CU, if launched with its most of 256"), "{text}");
}

#[test]
fn a_diff_names_the_target_whose_schedule_or_launch_changed() {
    let scratch = Scratch::new();
    let [a, b] = [scheduled(&scratch, "a", [128, 64, 32], 768), scheduled(&scratch, "b", [64, 64, 32], 512)];
    let changes = |a: &str, b: &str| mxray(&["diff", a, b, "--json"]).json_with_status(1);
    assert_eq!(column(&changes(&a, &b), "property"), json!(["launch (gfx1100)", "schedule (gfx942)"]));
    assert_eq!(changes(&a, &b)[1]["after"], json!(["matrix tiles 64×64×32, 2×2 waves"]));
    assert_eq!(column(&changes(FROZEN, &a), "property"), json!(["launch (gfx1100)", "launch (host)"]));
    mxray(&["diff", &a, &b, "--arch=host"]).ok();
}

#[test]
fn a_trace_or_a_log_that_names_no_gpu_is_of_the_target_with_its_sizes() {
    let scratch = Scratch::new();
    let file = scheduled(&scratch, "a", [1; 3], 768);
    let header = "Kind,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp,Workgroup_Size_X,Workgroup_Size_Y,\
                  Workgroup_Size_Z,Grid_Size_X,Grid_Size_Y,Grid_Size_Z";
    let rocprof = format!("{header}\nKERNEL_DISPATCH,1,\"add_exp_0\",100,900,768,1,1,1536,1,1\n");
    let ours =
        format!("{header},Instruction,Replay\nKERNEL_DISPATCH,1,\"add_exp_0\",100,900,1,1,1,4,1,1,2,0\n");
    for trace in [rocprof, ours] {
        let trace = scratch.write("trace.csv", trace);
        assert!(mxray(&["profile", &file, &trace]).ok().contains("add_exp_0"));
        mxray(&["profile", &file, &trace, "--arch=gfx942"]).fails(1, "it is of another");
    }
    let log = ":3:rocvirtual.cpp :2521: 1234567: ShaderName : add_exp_0\n\
               :4:rocvirtual.cpp :898: 1234568: SWq=0x7f20, HWq=0x7f21, id=1, Dispatch Header = 0xb02 (type=2, \
               barrier=1), setup=3, grid=[1536, 1, 1], workgroup=[768, 1, 1], private_seg_size=0\n";
    let log = scratch.write("log", log);
    assert_eq!(object(&["trace", &file, "--log", &log])["index"], 2);
    mxray(&["trace", &file, "--log", &log, "--arch=gfx942"]).fails(1, "another program");
}

#[test]
fn the_debugger_shows_the_launch_of_the_device_that_it_runs_on() {
    let scratch = Scratch::new();
    let fresh = compiled(&scratch, "fresh", &model("add_exp"), &["--arch=gfx942", "--arch=host"]);
    let file = edited(&scratch, "a", &fresh, |builder| launch_on(builder, "gfx942", 777, 777));
    let script = ["debug", &file, "--device=host", "-x", "break exp", "-x", "run", "-x", "info dispatches"];
    let printed = finish(&mut with_inputs("add_exp", &script)).ok();
    assert!(printed.contains(&format!("workgroup  {}\n", traced(&fresh, "host")["workgroup"])), "{printed}");
}
