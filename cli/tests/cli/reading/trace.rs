use super::*;
use serde_json::json;

#[test]
fn a_story_goes_from_the_import_to_ranges_of_machine_code() {
    let story = object(&["trace", ADD_EXP, "--node", "add"]);
    assert_eq!((&story["fate"], &story["history"][0]["made"]), (&json!("kernel"), &json!(["add"])));
    assert_eq!(story["outputs"][0]["stored"], false);

    let bytes = |start: &Value, end: u64| start.as_u64().unwrap()..end;
    let ranges = items(&story["places"][0]["ranges"]).iter();
    let claimed: Vec<u64> = ranges.flat_map(|range| bytes(&range[0], range[1].as_u64().unwrap())).collect();
    let rows = objects(&["dump", ADD_EXP, "--isa"]);
    let own = rows.iter().filter(|row| row["symbols"] == json!(["add"]));
    let disassembled = own.flat_map(|row| {
        bytes(&row["offset"], row["offset"].as_u64().unwrap() + row["size"].as_u64().unwrap())
    });
    assert!(!claimed.is_empty());
    assert_eq!(claimed, disassembled.collect::<Vec<_>>());
}

#[test]
fn a_node_is_found_by_name_id_tensor_or_glob() {
    let scratch = Scratch::new();
    let file = compiled(&scratch, "cnn", CNN, &["--arch=host"]);
    let found = |query| column(&objects(&["trace", &file, "--node", query]), "symbol");
    assert_eq!(found("/pool/MaxPool"), json!(["/pool/MaxPool"]));
    assert_eq!(found("MaxPool#3"), json!(["/pool/MaxPool"]));
    assert_eq!(found("logits"), json!(["/fc/Gemm"]));
    assert_eq!(found("/conv?/*"), json!(["/conv1/Conv", "/conv2/Conv"]));
    assert_eq!(found("bn1.running_*"), json!(["bn1.running_mean", "bn1.running_var"]));
    assert_eq!(found("probabilities"), json!(["/Softmax", "probabilities"]));
    mxray(&["trace", &file, "--node", "Conv#3"]).fails(1, "no node or tensor matches");
    mxray(&["trace", &file, "--node", "/pool/MaxPol"]).fails(1, "did you mean\n  /pool/MaxPool\n");
    mxray(&["trace", &file, "--node", "gemm"]).fails(1, "did you mean\n  /fc/Gemm\n");
    mxray(&["trace", &file]).fails(2, "--node");

    let weight = object(&["trace", &file, "--node", "bn1.running_var"]);
    let reader = object(&["trace", &file, "--instruction", &weight["users"][0].to_string()]);
    assert_eq!(reader["symbols"], json!(["/conv1/Conv", "/relu/Relu"]));
}

#[test]
fn a_file_without_symbols_says_what_to_do() {
    mxray(&["trace", "fixtures/mxr/encoder.gfx942.nosym.v8.mxr", "--node", "x"]).fails(1, "--onnx MODEL");
}

#[test]
fn inferred_nodes_are_marked_in_every_view() {
    let file = ["fixtures/mxr/encoder.gfx942.nosym.v8.mxr", "--onnx", "fixtures/mxr/encoder.onnx"];
    let softmax = "--node=/encoder/layer.0/attention/Softmax";
    let views: [&[&str]; 6] = [
        &["dump", "--symbols", softmax],
        &["dump", "--nodes", softmax],
        &["dump", "--isa", softmax],
        &["trace", softmax],
        &["trace", "--pc=gather_kernel+0"],
        &["size"],
    ];
    for view in views {
        let arguments = [view, &file].concat();
        assert!(mxray(&arguments).ok().contains("(inferred)"), "{view:?}");
        assert!(objects(&arguments)[0].to_string().contains(r#""inferred":true"#), "{view:?}");
    }
}

#[test]
fn an_instruction_shows_what_the_print_says_of_it() {
    // @42 = gpu::code_object[…,global=98304,local=64,](@40,@41,@38), and @38 = load[offset=8256,end=14400].
    let found = object(&["trace", ENCODER, "--instruction", "@42"]);
    assert_eq!(
        json!([found["grid"], found["workgroup"], found["scratch"]]),
        json!([98304, 64, [[8256, 14400]]])
    );
    assert_eq!(json!([found["inputs"], found["users"], found["same_code"]]), json!([[37, 11], [45], [104]]));
    assert_eq!(column(items(&found["arguments"]), "kernarg_offset"), json!([0, 8, 16]));
    assert_eq!(column(items(&found["arguments"]), "result"), json!([false, false, true]));

    let in_branch = object(&["trace", "fixtures/mxr/if.gfx942.v8.mxr", "--instruction", "If_7_else:@2"]);
    assert_eq!(json!([in_branch["kernel"], in_branch["inputs"]]), json!(["add_sigmoid_kernel", [4]]));
    mxray(&["trace", ENCODER, "--instruction", "163"]).fails(1, "the program has 163");
}

#[test]
fn a_constant_shows_its_statistics() {
    // @1 = @literal{-0.125, 0.75, 0.375, -0.3125}
    let values = &object(&["trace", "fixtures/mxr/mlp.v8.mxr", "--instruction", "1"])["statistics"];
    assert_eq!(json!([values["min"], values["max"], values["mean"]]), json!([-0.3125, 0.75, 0.171875]));
}

#[test]
fn an_address_is_traced_in_every_dispatch_of_a_shared_kernel() {
    let scratch = Scratch::new();
    let file = compiled(&scratch, "encoder", "fixtures/models/encoder.onnx", &["--arch=gfx942"]);
    let rows = objects(&["dump", &file, "--isa", "--node", "/encoder/layer.0/attention/Softmax"]);
    let exp = rows.iter().find(|row| row["asm"].as_str().unwrap().starts_with("v_exp_f32")).unwrap();
    // An address inside a machine instruction means that instruction.
    let (kernel, offset) = (exp["kernel"].as_str().unwrap(), exp["offset"].as_u64().unwrap() + 1);

    let found = objects(&["trace", &file, "--pc", &format!("{kernel}+{offset:#x}")]);
    let softmaxes = json!([["/encoder/layer.0/attention/Softmax"], ["/encoder/layer.1/attention/Softmax"]]);
    assert_eq!(column(&found, "symbols"), softmaxes);
    assert_eq!(found[1]["asm"], exp["asm"]);
    assert_eq!(found[1]["arguments"][0]["name"], "/encoder/layer.1/attention/query/Add_output_0");
    assert_eq!(found[1]["arguments"][1]["kernarg_offset"], 8);

    let text = mxray(&["trace", &file, "--pc", &format!("@{}+{offset}", found[1]["index"])]).ok();
    assert!(text.contains("layer.1/attention/Softmax") && !text.contains("layer.0"), "{text}");
    assert!(text.contains("encoder.py:"), "{text}");
    assert!(mxray(&["trace", &file, "--pc", &format!("{kernel}+0")]).ok().contains("the kernel as a whole"));
    let story = mxray(&["trace", &file, "--node", "/encoder/layer.1/attention/query/MatMul"]).ok();
    assert!(story.ends_with("query = self.query(x)\n"), "{story}");
}

#[test]
fn a_wrong_address_says_what_is_wrong() {
    mxray(&["trace", ENCODER, "--pc", "add_kernel"]).fails(2, "KERNEL+0xOFFSET");
    mxray(&["trace", ENCODER, "--pc", "add_kernl+0x4"]).fails(1, "did you mean\n  add_kernel\n");
    mxray(&["trace", ENCODER, "--pc", "add_kernel+0x9000"]).fails(1, "past the end");
    mxray(&["trace", ENCODER, "--pc", "@39+0x4"]).fails(1, "not a dispatch");
}

#[test]
fn a_byte_of_scratch_has_the_values_that_the_print_loads_there() {
    // Of the loads in the print, those of @10, @16, @20 and @31 hold byte 12544.
    let file = "fixtures/mxr/cnn.gfx1100.v8.mxr";
    let found = objects(&["trace", file, "--scratch", "0x3100"]);
    assert_eq!(column(&found, "label"), json!(["@13", "@17", "@22", "@34"]));
    assert_eq!(
        column(&found, "range"),
        json!([[12544, 37632], [12544, 20736], [12544, 18816], [6272, 25088]])
    );
    assert_eq!(column(&found, "last"), json!([15, 19, 29, 36]));
    assert_eq!(column(&found, "offset"), json!([0, 0, 0, 6272]));
    assert!(mxray(&["trace", file, "--scratch", "12544"]).ok().contains("/block/branch/Pad"));
    mxray(&["trace", file, "--scratch", "37632"]).fails(1, "which has 37632 bytes");
    // @5 has 512..516 and @7 has 528..529, but @13 has 512..1024.
    assert_eq!(objects(&["trace", "fixtures/mxr/if.gfx942.v8.mxr", "--scratch", "520"]).len(), 1);
    mxray(&["trace", "fixtures/mxr/loop.gfx942.v8.mxr", "--scratch", "1545"]).fails(1, "padding");

    let ours = objects(&["trace", "fixtures/models/control.onnx", "--scratch", "0"]);
    assert_eq!(column(&ours, "name"), json!(["positive", "y"]));
}
