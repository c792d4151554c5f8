//! `--onnx`: resolving MIGraphX's symbols, and inferring origins where there are none. What MIGraphX
//! itself recorded for the same program is the answer that inference is held to.

use crate::support::fixture;
use mxray_compiler::{ImportOptions, read_model};
use mxray_format::{
    Attribute, Class, Dialect, Draft, Entity, EntityKind, Fate, Instruction, InstructionId, Origin, Program,
    Value, map_file, mxr,
};
use mxray_inspector::attach::{Model, attach};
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

fn program(name: &str) -> Draft {
    mxr::read(&map_file(Path::new(&fixture(&format!("mxr/{name}.mxr")))).unwrap()).unwrap().draft
}

fn model(name: &str) -> Model {
    let path = fixture(&format!("mxr/{name}.onnx"));
    let model =
        read_model(path.as_ref(), map_file(path.as_ref()).unwrap(), &ImportOptions::default()).unwrap();
    let constants = model.constants.into_iter().collect();
    Model { meta: model.meta, entities: model.entities, tensors: model.tensors, constants }
}

fn attached(mut draft: Draft, model: Model) -> Draft {
    attach(&mut draft, model).unwrap();
    Program::from_draft(draft.clone()).unwrap().verify(&|_, _| {}).unwrap();
    draft
}

fn without_symbols(mut draft: Draft) -> Draft {
    draft.entities.clear();
    draft.instructions.iter_mut().for_each(|instruction| instruction.origins.clear());
    draft
}

fn symbols(draft: &Draft, instruction: &Instruction) -> Vec<String> {
    let mut names: Vec<_> =
        instruction.origins.iter().map(|it| draft.entities[it.entity.index()].name.clone()).collect();
    names.sort();
    names
}

fn all_symbols(draft: &Draft) -> Vec<Vec<String>> {
    draft.instructions.iter().map(|instruction| symbols(draft, instruction)).collect()
}

/// The symbols of each instruction that does work, in order.
fn kernels(draft: &Draft) -> Vec<Vec<String>> {
    let works =
        |it: &&Instruction| matches!(Class::of(it, Dialect::Migraphx), Class::Kernel | Class::Control);
    draft.instructions.iter().filter(works).map(|instruction| symbols(draft, instruction)).collect()
}

fn node<'a>(draft: &'a Draft, name: &str) -> &'a Entity {
    draft.entities.iter().find(|entity| entity.name == name).unwrap()
}

#[track_caller]
fn assert_agrees(inferred: &Draft, recorded: &Draft, name: &str) {
    assert!(inferred.instructions.iter().flat_map(|it| &it.origins).all(|origin| origin.inferred));
    let (inferred, recorded) = (kernels(inferred), kernels(recorded));
    assert_eq!(inferred.len(), recorded.len());
    for (ours, theirs) in inferred.iter().zip(&recorded) {
        assert!(ours.iter().any(|node| theirs.contains(node)), "{name}: {ours:?}, not {theirs:?}");
    }
}

#[test]
fn symbols_resolve_and_stay_as_migraphx_wrote_them() {
    for (file, source) in PAIRS {
        let mut draft = program(file);
        assert_eq!(attach(&mut draft, model(source)).unwrap(), [""; 0], "{file}");
        assert_eq!(all_symbols(&draft), all_symbols(&program(file)), "{file}");
        let nodes = draft.entities.iter().filter(|entity| entity.kind == EntityKind::Node);
        assert!(nodes.clone().all(|node| !node.op_type.is_empty() && node.fate != Fate::Removed), "{file}");
        assert!(draft.instructions.iter().flat_map(|it| &it.origins).all(|origin| !origin.inferred));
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
        for array in retrained.constants.values_mut() {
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
        let mut draft = program("encoder.gfx942.nosym.v8");
        let in_production = |symbol: &str| match symbol {
            "mul_reduce_sum_kernel" => product.into(),
            _ => symbol
                .replace("mul_reduce_sum_mul_mul_reduce_sum_mul_sub_add_rsqrt_sub_mul", "layernorm")
                .replace("reduce_max_sub_exp_reduce_sum_div", "softmax"),
        };
        draft.instructions.iter_mut().for_each(|instruction| rename_kernel(instruction, in_production));
        assert_agrees(&attached(draft, model("encoder")), &program("encoder.gfx942.v8"), product);
    }
}

#[test]
fn a_concatenation_that_is_written_in_place_is_a_view() {
    let mut draft = without_symbols(program("cnn.gfx1100.v8"));
    let values =
        |ids: &[u32]| ids.iter().map(|&id| Value { instruction: InstructionId(id), result: 0 }).collect();
    // @34 no longer joins @19 to its own result; @35 does, for the pooling in @36.
    rename_kernel(&mut draft.instructions[34], |_| "add_relu_kernel".into());
    draft.instructions[34].inputs = values(&[33, 32, 31]);
    (draft.instructions[35].op, draft.instructions[35].inputs) = ("identity".into(), values(&[31, 34, 19]));
    draft.instructions[36].inputs = values(&[35, 31]);
    let draft = attached(draft, model("cnn"));
    assert_eq!(all_symbols(&draft)[35..37], [["/block/Concat"], ["/head/pool/GlobalAveragePool"]]);
    assert_eq!(node(&draft, "/block/Concat").fate, Fate::View);
}

#[test]
fn older_versions_are_inferred_too() {
    for source in ["mlp", "mlp_ref", "mlp_dyn", "convpool", "branch"] {
        for version in 5..8 {
            let draft =
                attached(program(&format!("{source}.v{version}")), model(source.trim_end_matches("_ref")));
            let named = kernels(&draft);
            assert!(named.iter().all(|nodes| !nodes.is_empty()), "{source}.v{version}: {named:?}");
        }
    }
}

/// Attaches after renaming the nodes in both the model and the symbols, and checks that each kernel has
/// the nodes that it has under their real names.
fn check_renamed(file: &str, source: &str, rename: impl Fn(usize, &Entity) -> (String, String)) {
    let (mut draft, mut renamed) = (program(file), model(source));
    for (at, entity) in renamed.entities.iter_mut().enumerate().filter(|(_, it)| it.kind == EntityKind::Node)
    {
        let (name, symbol) = rename(at, entity);
        draft.entities.iter_mut().filter(|it| it.name == entity.name).for_each(|it| it.name = symbol.clone());
        entity.name = name;
    }
    let (found, expected) = (attached(draft.clone(), renamed), attached(program(file), model(source)));
    assert_eq!(
        found.entities.iter().filter(|it| it.kind == EntityKind::Node && it.op_type.is_empty()).count(),
        0
    );
    for (found, expected) in
        found.instructions.iter().zip(&expected.instructions).filter(|(it, _)| it.launch.is_some())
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
    let (mut draft, mut edited) = (program("mlp.v8"), model("mlp"));
    edited.entities[1].name = "renamed".into();
    let notices = attach(&mut draft, edited).unwrap();
    assert!(
        matches!(&notices[..], [notice] if notice.contains("1 of the program's 5 symbols") && notice.contains("/act/Relu"))
    );
    assert_eq!(all_symbols(&draft), all_symbols(&program("mlp.v8")));
    Program::from_draft(draft).unwrap().verify(&|_, _| {}).unwrap();
}

#[test]
fn attaching_twice_changes_nothing() {
    for file in ["encoder.gfx942.v8", "encoder.gfx942.nosym.v8"] {
        let once = attached(program(file), model("encoder"));
        let twice = attached(once.clone(), model("encoder"));
        assert!(once.instructions == twice.instructions && once.entities == twice.entities, "{file}");
    }
}
