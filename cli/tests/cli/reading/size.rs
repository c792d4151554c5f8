use super::{handmade::*, *};
use serde_json::json;

#[test]
fn sections_and_nodes_each_add_up_to_the_length_of_the_file() {
    let scratch = Scratch::new();
    let [plain, packed] = [("plain", "--arch=host"), ("packed", "--compress")]
        .map(|(name, flag)| compiled(&scratch, name, CNN, &[flag]));
    let theirs = ["encoder.gfx942.v8.mxr", "encoder.gfx942.nosym.v8.mxr", "mlp.v8.json", "mlp.v5.mxr"];
    for file in theirs.map(|name| fixture(&format!("mxr/{name}"))).iter().chain([&plain, &packed]) {
        let (size, length) = (object(&["size", file]), std::fs::metadata(file).unwrap().len());
        assert_eq!((&size["bytes"], sum(&size["sections"], "bytes")), (&json!(length), length), "{file}");
        assert_eq!(sum(&size["nodes"], "bytes") + size["other_bytes"].as_u64().unwrap(), length, "{file}");
        assert_eq!(size["scopes"][0]["bytes"].as_u64().unwrap_or(0), sum(&size["nodes"], "bytes"), "{file}");
    }
    let size = object(&["size", CNN, "--arch=host"]);
    assert_eq!(size["bytes"], std::fs::metadata(plain).unwrap().len());
    let weights =
        |symbol| &items(&size["nodes"]).iter().find(|node| node["symbol"] == symbol).unwrap()["weights"];
    assert_eq!(weights("/conv1/Conv"), (8 * 3 * 3 * 3 + 8) * 4);
    assert_eq!(weights("/fc/Gemm"), (10 * 16 + 10) * 4);
}

#[test]
fn biases_stored_once_for_each_token_are_flagged() {
    // In the print these literals are {1, 16, 96} and {1, 16, 64}: a bias, for each of 16 tokens.
    let waste = &object(&["size", ENCODER])["waste"];
    assert_eq!(column(items(waste), "index"), json!([10, 21, 2, 27]));
    assert_eq!(column(items(waste), "bytes"), json!([96, 96, 64, 64].map(|row| 15 * row * 4)));
    assert!(mxray(&["size", ENCODER]).ok().contains("one row repeated 16 times"));
}

#[test]
fn duplicates_are_flagged_and_near_misses_are_not() {
    let (scratch, mut program) = (Scratch::new(), Handmade::default());
    let rows: Vec<f32> = (0..64).map(|at| (at % 16) as f32).collect();
    let almost = [&rows[..63], &[99.0]].concat();
    for values in [&almost, &rows, &almost] {
        program.literal(&[4, 16], values);
    }
    let size = object(&["size", &program.save(&scratch, "program")]);
    let found =
        items(&size["waste"]).iter().map(|one| json!([one["index"], one["duplicate_of"], one["repeats"]]));
    assert_eq!(found.collect::<Value>(), json!([[2, 0, null], [1, null, 4]]));
}

#[test]
fn scratch_is_in_use_from_a_write_to_the_last_read() {
    // From the print: @13 writes 25088 bytes, which @15 pools into 6272; @17 pads those into 8192,
    // which @19 pools into 6272, while @22 has yet to read @15.
    let size = object(&["size", "fixtures/mxr/cnn.gfx1100.v8.mxr"]);
    let expected = json!([25088, 25088 + 6272, 6272 + 8192, 6272 + 8192 + 6272]);
    assert_eq!(column(&items(&size["scratch"])[..4], "bytes"), expected);
    for size in [size, object(&["size", CNN, "--arch=host"]), object(&["size", ENCODER])] {
        let peak = items(&size["scratch"]).iter().map(|step| step["bytes"].as_u64().unwrap()).max().unwrap();
        assert!((1..=size["scratch_bytes"].as_u64().unwrap()).contains(&peak));
    }
}

#[test]
fn every_module_has_its_arena_counted() {
    let [mut main, small, large] = [2, 10, 100].map(|count| {
        let mut module = Handmade::default();
        module.fill_arena(count);
        module
    });
    main.add("select_module", json!({}), &[], &[]);
    let scratch = Scratch::new();
    let file = main.save_with(&[("dim_1", small), ("dim_2", large)], &scratch, "program");
    let size = object(&["size", &file]);
    assert_eq!(size["scratch_bytes"], 4 * (2 + 10 + 100));
    assert_eq!(object(&["info", &file])["scratch_bytes"], size["scratch_bytes"]);
    assert_eq!(column(items(&size["scratch"]), "bytes"), json!([8, 40, 400, 0]));
    assert!(mxray(&["size", &file]).ok().contains("448 B in all modules together"));
}
