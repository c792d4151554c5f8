//! `--onnx`: resolving MIGraphX's symbols, and inferring origins where there are none. What MIGraphX
//! itself recorded for the same program is the answer that inference is held to.

use crate::support::fixture;
use mxray_compiler::{ImportOptions, Model, open_model};
use mxray_format::{
    Program, map_file, migraphx,
    model::{
        Attribute, Builder, Class, Dialect, Entity, EntityKind, Fate, Instruction, InstructionId, Origin,
        Value,
    },
};
use mxray_inspector::attach::Source;
use std::path::Path;

/// Each program with symbols, by its file and its model.
const PAIRS: [(&str, &str); 9] = [
    ("encoder.gfx942.v8", "encoder"),
    ("encoder.ref.v8", "encoder"),
    ("chain.gfx942.dwarf.v8", "chain"),
    ("cnn.gfx1100.v8", "cnn"),
    ("if.gfx942.v8", "if"),
    ("loop.gfx942.v8", "loop"),
    ("branch.v8", "branch"),
    ("convpool.v8", "convpool"),
    ("mlp.v8", "mlp"),
];

fn program(name: &str) -> Builder {
    migraphx::read(&map_file(Path::new(&fixture(&format!("mxr/{name}.mxr")))).unwrap()).unwrap().builder
}

fn model(name: &str) -> Model {
    let path = fixture(&format!("mxr/{name}.onnx"));
    open_model(path.as_ref(), map_file(path.as_ref()).unwrap(), &ImportOptions::default()).unwrap()
}

fn attach(builder: &mut Builder, model: Model) -> mxray_inspector::Result<Vec<String>> {
    Source::new(model.facts, model.entities, model.tensors, model.constants).attach_to(builder)
}

fn attached(mut builder: Builder, model: Model) -> Builder {
    attach(&mut builder, model).unwrap();
    Program::build(builder.clone()).unwrap().verify(&|_, _| {}).unwrap();
    builder
}

fn without_symbols(mut builder: Builder) -> Builder {
    builder.replace_source(Vec::new(), Vec::new());
    builder.instructions_mut().iter_mut().for_each(|instruction| instruction.origins.clear());
    builder
}

fn symbols(builder: &Builder, instruction: &Instruction) -> Vec<String> {
    let mut names: Vec<_> =
        instruction.origins.iter().map(|it| builder.entities()[it.entity.index()].name.clone()).collect();
    names.sort();
    names
}

fn all_symbols(builder: &Builder) -> Vec<Vec<String>> {
    builder.instructions().iter().map(|instruction| symbols(builder, instruction)).collect()
}

/// The symbols of each instruction that does work, in order.
fn kernels(builder: &Builder) -> Vec<Vec<String>> {
    let works = |it: &&Instruction| matches!(it.class(Dialect::Migraphx), Class::Kernel | Class::Control);
    builder.instructions().iter().filter(works).map(|instruction| symbols(builder, instruction)).collect()
}

fn node<'a>(builder: &'a Builder, name: &str) -> &'a Entity {
    builder.entities().iter().find(|entity| entity.name == name).unwrap()
}

#[track_caller]
fn assert_agrees(inferred: &Builder, recorded: &Builder, name: &str) {
    assert!(inferred.instructions().iter().flat_map(|it| &it.origins).all(|origin| origin.inferred));
    let (inferred, recorded) = (kernels(inferred), kernels(recorded));
    assert_eq!(inferred.len(), recorded.len());
    for (ours, theirs) in inferred.iter().zip(&recorded) {
        assert!(ours.iter().any(|node| theirs.contains(node)), "{name}: {ours:?}, not {theirs:?}");
    }
}

#[test]
fn symbols_resolve_and_stay_as_migraphx_wrote_them() {
    for (file, source) in PAIRS {
        let mut builder = program(file);
        assert_eq!(attach(&mut builder, model(source)).unwrap(), [""; 0], "{file}");
        assert_eq!(all_symbols(&builder), all_symbols(&program(file)), "{file}");
        let nodes = builder.entities().iter().filter(|entity| entity.kind == EntityKind::Node);
        assert!(nodes.clone().all(|node| !node.op_type.is_empty() && node.fate != Fate::Removed), "{file}");
        assert!(builder.instructions().iter().flat_map(|it| &it.origins).all(|origin| !origin.inferred));
    }
}

#[test]
fn fates_go_no_further_than_the_file_and_the_graph() {
    let encoder = attached(program("encoder.gfx942.v8"), model("encoder"));
    let fate = |name: &str| node(&encoder, &format!("/encoder/layer.0/attention/{name}")).fate;
    assert_eq!(
        [fate("Softmax"), fate("Transpose"), fate("Constant")],
        [Fate::Kernel, Fate::View, Fate::Folded]
    );
    assert_eq!(fate("key/Add"), Fate::Unknown, "only a slice names it, yet an addition is no view");
    // This Mul runs, in `mul_exp_kernel`, but MIGraphX lost its symbol.
    assert_eq!(node(&attached(program("if.gfx942.v8"), model("if")), "/gate/then/Mul").fate, Fate::Unknown);
}

#[test]
fn the_shape_of_a_static_tensor_is_folded_and_that_of_a_dynamic_one_is_not() {
    for (name, fate) in [("mlp", Fate::Folded), ("mlp_dyn", Fate::Unknown)] {
        let mut source = model(name);
        let inputs = source.entities[0].outputs.clone();
        let count = source.entities.partition_point(|entity| entity.kind == EntityKind::Node);
        source.entities.insert(
            count,
            Entity { name: "size".into(), op_type: "Shape".into(), inputs, ..Entity::default() },
        );
        source
            .tensors
            .iter_mut()
            .flat_map(|it| &mut it.producer)
            .filter(|id| id.index() >= count)
            .for_each(|id| id.0 += 1);
        assert_eq!(node(&attached(program(&format!("{name}.v8")), source), "size").fate, fate);
    }
}

#[test]
fn every_kernel_of_the_encoder_without_symbols_is_placed() {
    let inferred = attached(program("encoder.gfx942.nosym.v8"), model("encoder"));
    assert_agrees(&inferred, &program("encoder.gfx942.v8"), "encoder");
    assert_eq!(kernels(&inferred).len(), 28);
}

#[test]
fn inference_agrees_with_the_symbols_of_every_program() {
    for (file, source) in PAIRS {
        assert_agrees(&attached(without_symbols(program(file)), model(source)), &program(file), file);
    }
}

#[test]
fn inference_needs_no_weights() {
    for (file, source) in PAIRS {
        let mut retrained = model(source);
        for (_, array) in &mut retrained.constants {
            array.data = array.data.iter().map(|byte| byte ^ 1).collect();
        }
        assert_agrees(&attached(without_symbols(program(file)), retrained), &program(file), file);
    }
}

fn rename_kernel(instruction: &mut Instruction, rename: impl Fn(&str) -> String) {
    for (_, value) in instruction.attributes.iter_mut().filter(|(key, _)| key == "symbol_name") {
        let Attribute::Text(symbol) = value else { panic!("{value:?}") };
        *symbol = rename(symbol);
    }
}

#[test]
fn the_kernel_names_of_a_build_with_libraries_are_understood() {
    for product in ["mlir_dot", "gemm"] {
        let mut builder = program("encoder.gfx942.nosym.v8");
        let in_production = |symbol: &str| match symbol {
            "mul_reduce_sum_kernel" => product.into(),
            _ => symbol
                .replace("mul_reduce_sum_mul_mul_reduce_sum_mul_sub_add_rsqrt_sub_mul", "layernorm")
                .replace("reduce_max_sub_exp_reduce_sum_div", "softmax"),
        };
        builder
            .instructions_mut()
            .iter_mut()
            .for_each(|instruction| rename_kernel(instruction, in_production));
        assert_agrees(&attached(builder, model("encoder")), &program("encoder.gfx942.v8"), product);
    }
}

#[test]
fn a_concatenation_that_is_written_in_place_is_a_view() {
    let mut builder = without_symbols(program("cnn.gfx1100.v8"));
    let values =
        |ids: &[u32]| ids.iter().map(|&id| Value { instruction: InstructionId(id), result: 0 }).collect();
    // @34 no longer joins @19 to its own result; @35 does, for the pooling in @36.
    rename_kernel(&mut builder.instructions_mut()[34], |_| "add_relu_kernel".into());
    builder.instructions_mut()[34].inputs = values(&[33, 32, 31]);
    let joining = &mut builder.instructions_mut()[35];
    (joining.op, joining.inputs) = ("identity".into(), values(&[31, 34, 19]));
    builder.instructions_mut()[36].inputs = values(&[35, 31]);
    let builder = attached(builder, model("cnn"));
    assert_eq!(all_symbols(&builder)[35..37], [["/block/Concat"], ["/head/pool/GlobalAveragePool"]]);
    assert_eq!(node(&builder, "/block/Concat").fate, Fate::View);
}

#[test]
fn older_versions_are_inferred_too() {
    for source in ["mlp", "mlp_ref", "mlp_dyn", "convpool", "branch"] {
        for version in 5..8 {
            let builder =
                attached(program(&format!("{source}.v{version}")), model(source.trim_end_matches("_ref")));
            let named = kernels(&builder);
            assert!(named.iter().all(|nodes| !nodes.is_empty()), "{source}.v{version}: {named:?}");
        }
    }
}

/// Attaches after renaming the nodes in both the model and the symbols, and checks that each kernel has
/// the nodes that it has under their real names.
fn check_renamed(file: &str, source: &str, rename: impl Fn(usize, &Entity) -> (String, String)) {
    let (mut builder, mut renamed) = (program(file), model(source));
    for (at, entity) in renamed.entities.iter_mut().enumerate().filter(|(_, it)| it.kind == EntityKind::Node)
    {
        let (name, symbol) = rename(at, entity);
        builder
            .entities_mut()
            .iter_mut()
            .filter(|it| it.name == entity.name)
            .for_each(|it| it.name = symbol.clone());
        entity.name = name;
    }
    let (found, expected) = (attached(builder.clone(), renamed), attached(program(file), model(source)));
    assert_eq!(
        found.entities().iter().filter(|it| it.kind == EntityKind::Node && it.op_type.is_empty()).count(),
        0
    );
    for (found, expected) in
        found.instructions().iter().zip(expected.instructions()).filter(|(it, _)| it.launch.is_some())
    {
        let is_right = |origin: &Origin| expected.origins.iter().any(|it| it.entity == origin.entity);
        assert!(found.origins.iter().any(is_right), "{file}: {found:?}");
        assert!(found.origins.iter().all(|origin| origin.inferred || is_right(origin)), "{file}: {found:?}");
    }
}

#[test]
fn unnamed_nodes_and_those_that_share_a_name_are_told_apart() {
    for (file, source) in [PAIRS[0], PAIRS[3], PAIRS[4]] {
        check_renamed(file, source, |at, node| {
            (String::new(), format!("migx_uid:{}_{}", node.op_type, 3 * at + 5))
        });
        check_renamed(file, source, |_, node| (node.op_type.clone(), node.op_type.clone()));
    }
}

#[test]
fn a_few_unknown_symbols_are_kept_with_a_notice() {
    let (mut builder, mut edited) = (program("mlp.v8"), model("mlp"));
    edited.entities[1].name = "renamed".into();
    let notices = attach(&mut builder, edited).unwrap();
    assert!(
        matches!(&notices[..], [notice] if notice.contains("1 of the program's 5 symbols") && notice.contains("/act/Relu"))
    );
    assert_eq!(all_symbols(&builder), all_symbols(&program("mlp.v8")));
    Program::build(builder).unwrap().verify(&|_, _| {}).unwrap();
}

#[test]
fn attaching_twice_changes_nothing() {
    for file in ["encoder.gfx942.v8", "encoder.gfx942.nosym.v8"] {
        let once = attached(program(file), model("encoder"));
        let twice = attached(once.clone(), model("encoder"));
        assert!(once.instructions() == twice.instructions() && once.entities() == twice.entities(), "{file}");
    }
}
