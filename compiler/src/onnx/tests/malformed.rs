//! Every row of the table, on nodes of random inputs and attributes. None may panic.

use super::build::{attribute, bytes};
use super::*;
use xxhash_rust::xxh3::xxh3_64;

const CASES_FOR_A_ROW: u64 = 40;

const TENSORS: &[&str] = &[
    "f32[] 0.5",
    "f32[0]",
    "f32[2] 1 2",
    "f32[2,2] 1 2 3 4",
    "f32[1,2,2] 1 2 3 4",
    "f32[1,2,0,1]",
    "f32[1,1,2,2] 1 2 3 4",
    "f32[4] 1 1 1e30 nan",
    "u8[] 3",
    "u8[1,1,2,2] 1 2 3 4",
    "bool[2] 0 1",
    "i64[] 2",
    "i64[] -9223372036854775808",
    "i64[0]",
    "i64[1] -1",
    "i64[2] 0 9223372036854775807",
    "i64[2,1] 1 0",
    "i64[4] 9223372036854775807 -9223372036854775808 9223372036854775807 1",
];

const INTEGERS: &str = "axis batch_dims block_size blocksize ceil_mode end group hidden_size k keepdims \
    kv_num_heads num_groups num_heads num_outputs output_height p q_num_heads rotary_embedding_dim size start to \
    K N bits channels_last do_rotary gather_axis groups opset quant_type quantize_axis swiglu_fusion transBatchA";
const INTEGER_VALUES: &str = "0 1 1 2 -1 16777216 9223372036854775807 -9223372036854775808";
const LISTS: &str =
    "axes dilations ends kernel_shape output_padding output_shape pads perm split starts strides";
const LIST_VALUES: &str =
    "[] [0] [1] [1,1] [2,1] [-1,0] [16777216,16777216] [0,1,16777216,1] [9223372036854775807]";
const WORDS: &str = "auto_pad direction mode reduction";
const WORD_VALUES: &str = "SAME_LOWER LEFT bidirectional reflect wrap linear max none";

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = xxh3_64(&self.0.to_le_bytes());
        (self.0 % bound as u64) as usize
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        let words: Vec<_> = words.split_whitespace().collect();
        words[self.below(words.len())]
    }
}

fn random_graph(row: &Row, random: &mut Random) -> GraphProto {
    let inputs =
        &["a", "b", "c", "d", "e", "f", "g", "h", "i"][..[0, 1, 1, 2, 2, 3, 3, 4, 5, 9][random.below(10)]];
    let mut tensor = "";
    let mut statements = String::new();
    for name in inputs {
        // Operands that are alike get further into a lowering.
        if tensor.is_empty() || random.below(2) == 0 {
            tensor = TENSORS[random.below(TENSORS.len())];
        }
        statements += &format!("{name} = {tensor};");
    }
    let outputs = random.word("y y y y,z y,_,z");
    let node = format!("{outputs} = {}({})", row.op_type, inputs.join(","));
    let mut graph = graph("", &format!("{statements} {node}"), "y");
    graph.node[0].domain = bytes(row.domain);
    for (names, values) in [(INTEGERS, INTEGER_VALUES), (LISTS, LIST_VALUES), (WORDS, WORD_VALUES)] {
        for name in names.split_whitespace() {
            if random.below(3) == 0 {
                graph.node[0].attribute.push(attribute(&format!("{name}={}", random.word(values))));
            }
        }
    }
    graph
}

#[test]
fn no_node_makes_a_lowering_panic() {
    let cases =
        std::env::var("MXRAY_MALFORMED_CASES").map_or(CASES_FOR_A_ROW, |count| count.parse().unwrap());
    let (mut random, mut lowered) = (Random(0), 0);
    for row in families().flat_map(|family| family.1) {
        for case in 0..cases {
            let opset = if case % 2 == 0 { *row.opsets.end() } else { *row.opsets.start() };
            let mut model = model(opset, random_graph(row, &mut random));
            model.opset_import[0].domain = bytes(row.domain);
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| import(&model)));
            match outcome.unwrap_or_else(|_| panic!("{} panics in {model:?}", row.op_type)) {
                Ok(_) => lowered += 1,
                Err(error) => assert!(matches!(error, Error::Invalid(_) | Error::Unsupported(_)), "{error}"),
            }
        }
    }
    assert!(lowered > 500, "only {lowered} nodes were well-formed");
}
