//! What is written comes back, in the types and versions that have room for it.

use super::sample::*;
use crate::sample::in_version;
use mxray_format::{DType, ErrorKind, Program, Shape, VERSION, model::*, text};

#[test]
fn every_record_comes_back() {
    let mut written = sample(every_narrow_value());
    let mut tensor = Tensor::default();
    let strided = TensorType::with_dims(Element::U4, [(Dim::variable("batch"), 64)]).with_strides([3]);
    tensor.shape = Some(strided.spelled("a spelling"));
    written.add_tensor(tensor);
    let written = without_weights(written);

    let read = reopened(&written).to_builder().unwrap();
    assert_eq!((read.facts(), read.instructions()), (written.facts(), written.instructions()));
    assert_eq!((read.tensors(), read.kernels()), (written.tensors(), written.kernels()));
    assert_eq!(read.entities()[0].fate_name(), "outside");
    for (read, written) in read.blobs().iter().zip(written.blobs()) {
        assert_eq!((read.size(), read.absence()), (written.size(), written.absence()));
        assert_eq!(read.hash().unwrap(), written.hash().unwrap());
    }
}

/// `scripts/checks/spec` reads this file by `SPEC.md`, and compares the narrow values with those of ml_dtypes.
#[test]
fn the_file_for_the_spec_check_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format/version_3/sample.mxray");
    let written = file(&sample(every_narrow_value()));
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, &written).unwrap();
    }
    // The header names the release that wrote it.
    assert!(std::fs::read(path).unwrap()[128..] == written[128..], "{path} is stale: run this with BLESS=1");
}

#[test]
fn a_target_takes_its_own_size_before_that_for_all() {
    let launch = reopened(&sample([])).get(InstructionId(1)).unwrap().launch.unwrap();
    let on = |launch: &Launch, target| {
        format!(
            "{} <= {} / {}",
            launch.grid_on(target),
            launch.on(target).grid(),
            launch.on(target).workgroup()
        )
    };
    assert_eq!(on(&launch, "gfx942"), "(batch*100+255)/256*256 <= 6400 / 256");
    assert_eq!(on(&launch, "gfx1100"), "4096 <= 4096 / 32");
    assert_eq!(on(&launch, "host"), "batch*100 <= 6400 / 100");

    let own = |launch: Launch, grid: u64| launch.with_grid(Some("host"), grid.into(), Geometry::new(grid, 1));
    let twice = own(own(Launch::new(KernelId(0), Geometry::new(8, 4)), 5), 6);
    assert_eq!([on(&twice, "host"), on(&twice, "gfx942")], ["6 <= 6 / 1", "8 <= 8 / 4"]);
}

#[test]
fn each_kernel_keeps_its_own_schedules_even_when_stripped() {
    let mut builder = sample([]);
    builder.add_kernel(Kernel::new("unexplained"));
    let last = builder.add_kernel(Kernel::new("sum"));
    builder[last].schedules.push(Schedule::new("gfx942", "rows"));
    builder.strip();
    let program = reopened(&builder);
    let on = |id, target| program.get(KernelId(id)).unwrap().schedule_on(target).map(Schedule::summary);
    assert_eq!(on(0, "gfx942").unwrap(), "matrix tiles 128×1099511627776×32, 2×2 waves");
    assert_eq!([on(0, "host").unwrap(), on(2, "gfx942").unwrap()], ["elements", "rows"]);
    assert_eq!([on(0, "gfx1100"), on(1, "gfx942"), on(2, "host")], [None, None, None]);
}

#[test]
fn schedules_fit_no_earlier_version_and_do_not_stand_in_the_way_of_a_draft() {
    let mut builder = read("dispatch launch k grid=1 workgroup=1").unwrap();
    builder[KernelId(0)].schedules.push(Schedule::new("host", "rows"));
    assert!(in_version(2, &builder).unwrap_err().to_string().contains("schedules"));
    assert_eq!(Program::build(builder).unwrap().to_draft().unwrap().kernels[0].symbol, "k");
}

#[test]
fn a_draft_has_one_size_for_a_launch_and_keeps_those_of_other_targets() {
    let builder = read("dispatch launch k grid=512 workgroup=256 on host grid=3 workgroup=1").unwrap();
    assert!(in_version(2, &builder).unwrap_err().to_string().contains("launch sizes"));
    let program = Program::build(builder).unwrap();
    assert_eq!(program.instruction(InstructionId(0)).unwrap().launch.unwrap().grid, 512);
    let mut draft = program.to_draft().unwrap();
    draft.strip();
    let again = Program::from_draft(draft).unwrap();
    let launch = again.get(InstructionId(0)).unwrap().launch.unwrap();
    assert_eq!(["gfx942", "host"].map(|target| launch.on(target).grid()), [512, 3]);
    assert_eq!(again.to_builder().unwrap().extensions(), []);
}

#[test]
fn elements_of_fewer_than_eight_bits_share_bytes() {
    let bytes = |element, extents: &[u64]| TensorType::new(element, extents).bytes();
    assert_eq!(
        [bytes(Element::I4, &[3, 3]), bytes(Element::U2, &[5]), bytes(Element::F4E2M1, &[])],
        [5, 2, 1]
    );
    assert_eq!(TensorType::new(Element::U4, [9, 3]).with_strides([0, 2]).bytes(), 3);
    assert_eq!(bytes(Element::U2, &[1 << 40, 1 << 40]), u64::MAX);
}

#[test]
fn earlier_versions_refuse_what_they_have_no_room_for() {
    let read = |source| read(source).unwrap();
    for (builder, what) in [
        (read("variable n min=1 max=2\nreturn"), "variables"),
        (read("%x = parameter : f32[n<=2]"), "variables"),
        (read("%x = parameter : f8e5m2[2]"), "narrow element types"),
        (read("dispatch launch k grid=1 workgroup=1 scalars=[1]"), "scalars or launch sizes"),
        (read("dispatch launch k grid=1 workgroup=1 on * grid=2 workgroup=1"), "scalars or launch sizes"),
        (without_weights(read("return")), "absent weights"),
    ] {
        let saved = [1, 2].map(|version| in_version(version, &builder).unwrap_err());
        let drafted = Program::build(builder).unwrap().to_draft().unwrap_err();
        for error in saved.into_iter().chain([drafted]) {
            assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains(what), "{error}");
        }
    }
    for version in [0, VERSION + 1] {
        assert_eq!(in_version(version, &read("return")).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

#[test]
fn the_first_releases_types_spell_or_refuse_what_they_cannot_hold() {
    let program =
        reopened(&sample([array(Element::I4, 5, vec![0; 3]), array(Element::F8E5M2, 2, vec![0; 2])]));
    let shape = |id| -> Shape { program.instruction(InstructionId(id)).unwrap().results.remove(0).shape };
    let described = |shape: Shape| (shape.dtype, shape.bytes(), shape.spelling.unwrap());
    assert_eq!(described(shape(2)), (DType::F32, 65536, r#"f32[batch,min("past length"+1,128),2]"#.into()));
    assert_eq!(described(shape(3)), (DType::Other, 3, "i4[5]".into()));
    assert_eq!(described(shape(4)), (DType::Other, 2, "f8e5m2[2]".into()));
    assert_eq!(program.instruction(InstructionId(1)).unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(
        text::parse("%x = parameter : i4[2]", ".".as_ref()).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
}
