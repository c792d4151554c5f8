//! Occupancy against the remark that LLVM prints for each kernel.

use mxray_format::code::{Catalog, Occupancy, Resource};
use std::{fmt::Write, path::Path, process::Command};

const BEFORE_RDNA: &str = "gfx803 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx942 gfx950";
const RDNA: &str = "gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 \
                    gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201";

#[derive(Clone, Copy, Debug)]
struct Case {
    vgprs: u64,
    agprs: u64,
    sgprs: u64,
    lds_bytes: u64,
    workgroup: u64,
    most_waves: Option<u64>,
}

fn cases(gpu: &str) -> Vec<Case> {
    let least = Case { vgprs: 1, agprs: 0, sgprs: 1, lds_bytes: 0, workgroup: 64, most_waves: None };
    // Every granule is a multiple of 4, so these lie on both sides of every step.
    let vgprs = (4..=256).step_by(4).flat_map(|count| [count - 3, count]);
    let mut cases = Vec::from_iter(vgprs.map(|vgprs| Case { vgprs, ..least }));
    cases.extend((70..=102).map(|sgprs| Case { sgprs, ..least }));
    cases.extend((1..=4).map(|waves| Case { most_waves: Some(waves), ..least }));
    if ["gfx908", "gfx90a", "gfx942", "gfx950"].contains(&gpu) {
        for vgprs in [5, 64, 130] {
            cases.extend([1, 32, 59, 128, 200, 256].map(|agprs| Case { vgprs, agprs, ..least }));
        }
    }
    // LLVM 22 does not round the LDS up to its granule.
    let (granule, granules) = if gpu == "gfx950" { (1280, 128) } else { (1024, 64) };
    for workgroup in [1, 32, 64, 96, 128, 192, 256, 320, 512, 768, 1024] {
        let sizes = [0, 1, 3, 5, 11, 22, 33, granules].map(|count| count * granule);
        cases.extend(sizes.map(|lds_bytes| Case { lds_bytes, workgroup, vgprs: 30, ..least }));
    }
    cases
}

/// Kernels that do nothing but claim their registers and LDS.
fn module(cases: &[Case]) -> String {
    let mut text = String::new();
    for (at, &Case { vgprs, agprs, sgprs, lds_bytes, workgroup, most_waves }) in cases.iter().enumerate() {
        let last = |(file, count): (char, u64)| Some(format!("~{{{file}{}}}", count.checked_sub(1)?));
        let clobbers =
            Vec::from_iter([('v', vgprs), ('a', agprs), ('s', sgprs)].into_iter().filter_map(last));
        let store = format!("store volatile i8 0, ptr addrspace(3) @lds{at}");
        let cap = most_waves.map(|most| format!(r#""amdgpu-waves-per-eu"="1,{most}""#));
        writeln!(
            text,
            r#"@lds{at} = addrspace(3) global [{lds_bytes} x i8] undef
            define amdgpu_kernel void @k{at}() "amdgpu-flat-work-group-size"="{workgroup},{workgroup}" {} {{
                call void asm sideeffect "", "{}"()
                {}
                ret void
            }}"#,
            cap.unwrap_or_default(),
            clobbers.join(","),
            if lds_bytes > 0 { &store } else { "" },
        )
        .unwrap();
    }
    text
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// For each case, what LLVM says and what we read from its code object.
fn compiled(gpu: &str, features: &str, cases: &[Case], folder: &Path) -> Vec<(u64, Occupancy)> {
    let [source, assembly, object] = ["k.ll", "k.s", "k.o"].map(|name| folder.join(name));
    let flags = [format!("-mcpu={gpu}"), format!("-mattr={features}")];
    std::fs::write(&source, module(cases)).unwrap();
    let mut compile = Command::new("llc-22");
    run(compile
        .args(["-mtriple=amdgcn-amd-amdhsa", "-O0"])
        .args(&flags)
        .arg(&source)
        .arg("-o")
        .arg(&assembly));
    let mut assemble = Command::new("llvm-mc-22");
    assemble.args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj"]).args(&flags);
    run(assemble.arg(&assembly).arg("-o").arg(&object));

    let catalog = Catalog::new(std::fs::read(object).unwrap().into()).unwrap();
    let assembly = std::fs::read_to_string(assembly).unwrap();
    let remarks = assembly.lines().filter_map(|line| line.strip_prefix("; Occupancy: "));
    let pair = |(at, waves): (usize, &str)| {
        (waves.parse().unwrap(), catalog.occupancy(&format!("k{at}"), None).unwrap())
    };
    remarks.enumerate().map(pair).collect()
}

#[test]
#[ignore = "needs Debian's llvm-22"]
fn llvm_agrees_on_every_gpu_in_every_mode() {
    let modes = ["", "+cumode", "+wavefrontsize64", "+wavefrontsize64,+cumode"];
    let older = BEFORE_RDNA.split(' ').map(|gpu| (gpu, ""));
    let folder = tempfile::tempdir().unwrap();
    for (gpu, features) in older.chain(RDNA.split(' ').flat_map(|gpu| modes.map(|mode| (gpu, mode)))) {
        let cases = cases(gpu);
        let results = compiled(gpu, features, &cases, folder.path());
        assert_eq!(results.len(), cases.len());
        for (case, (llvms, ours)) in cases.iter().zip(results) {
            let context = format!("{gpu} {features}: {case:?} has {ours:?}");
            assert_eq!(ours.room.iter().map(|room| room.1).min(), Some(llvms), "{context}");
            // Workgroups of one wave leave no registers over.
            assert!(ours.waves == llvms || ours.waves < llvms && ours.waves_per_workgroup > 1, "{context}");
            assert_eq!(
                ours.limits.contains(&Resource::ReservedVgprs),
                case.most_waves.is_some(),
                "{context}"
            );
        }
    }
}
