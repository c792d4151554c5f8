//! A node in `f16` or `bf16` is computed in `f32` and rounded once. Each expected value is the exact
//! result, which rounding any step on the way would miss.

use super::*;

/// `T` is each narrow type in turn, and `BIG` the least power of two to which it cannot add 1.
#[track_caller]
fn check_narrow(statements: &str, expected: &str) {
    for (dtype, big) in [("f16[", "2048"), ("bf16[", "256")] {
        let [statements, expected] =
            [statements, expected].map(|text| text.replace("T[", dtype).replace("BIG", big));
        check_constant(&statements, &expected);
    }
}

#[test]
fn a_bias_is_added_to_the_unrounded_sum() {
    let (terms, bias) = ("BIG 1", "b = T[1] -BIG");
    check_narrow(&format!("x = T[1,2] {terms}; w = T[2,1] 1 1; {bias}; y = Gemm(x, w, b)"), "T[1,1] 1");
    let x = format!("x = T[1,2,1] {terms}; {bias}");
    check_narrow(&format!("{x}; w = T[1,2,1] 1 1; y = Conv(x, w, b)"), "T[1,1,1] 1");
    check_narrow(&format!("{x}; w = T[2,1,1] 1 1; y = ConvTranspose(x, w, b)"), "T[1,1,1] 1");
    let x = format!("x = T[1,1,2] {terms}; w = T[1,1,2] 1 1; {bias}");
    check_narrow(&format!("{x}; y = ConvTranspose(x, w, b) pads=[1,1]"), "T[1,1,1] 1");
    check_narrow(&format!("{x}; y = CausalConvWithState(x, w, b)"), "T[1,1,2] 0 1");
}

#[test]
fn a_deformed_convolution_keeps_its_samples_unrounded() {
    let inputs = "x = T[1,1,1,2] BIG 1; w = T[1,1,1,1] 2; at = T[1,2,1,2] 0 0 0.5 0; b = T[1] -BIG";
    check_narrow(
        &format!("{inputs}; z = DeformConv(x, w, at, b); i = i64[] 0; y = Gather(z, i) axis=3"),
        "T[1,1,1] 1",
    );
}

#[test]
fn alpha_and_beta_scale_what_would_overflow() {
    check_constant("q = f16[1,2] 320 320; y = Gemm(q, q) alpha=0.125 transB=1", "f16[1,1] 25600");
    let inputs = "a = f16[1,1] 256; b = f16[1,1] -256; c = f16[1] 32768";
    check_constant(&format!("{inputs}; y = Gemm(a, b, c) beta=3.0"), "f16[1,1] 32768");
}

#[test]
fn many_operands_are_combined_before_rounding() {
    let operands = "a = T[1] BIG; b = T[1] 1; c = T[1] -BIG";
    check_narrow(&format!("{operands}; y = Sum(a, b, c)"), "T[1] 1");
    check_narrow(&format!("{operands}; y = Mean(a, b, c, b)"), "T[1] 0.5");
    let matrices = "a = T[1,2] BIG 1; b = T[2,2] 1 1 1 0; c = T[2,1] 1 -1";
    check_narrow(&format!("{matrices}; y = Einsum(a, b, c) equation=ij,jk,kl->il"), "T[1,1] 1");
    check_narrow("a = T[2,2] BIG 1 BIG 0; b = T[2] 1 -1; y = Einsum(a, b) equation=ij,i->", "T[] 1");
}

#[test]
fn a_batch_norm_centres_before_it_scales() {
    let parameters = "one = f16[1] 1; zero = f16[1] 0; mean = f16[1] 300; b = f16[1] 0.001";
    let node = "y = BatchNormalization(x, one, b, mean, zero)";
    check_constant(
        &format!("x = f16[1,1,3] 301 300 298; {parameters}; {node}"),
        "f16[1,1,3] 316.25 0.001 -632.5",
    );
}

#[test]
fn softmax_rounds_only_its_result() {
    // The difference, -9.00390625, lies halfway between two values of `f16`.
    check_constant("x = f16[2] -8 1.00390625; y = Softmax(x)", "f16[2] 0.00012291356 0.99987709");
}

#[test]
fn attention_rounds_neither_scores_nor_weights() {
    // The scores are BIG + 1 and BIG, so the weights are the sigmoids of 1 and -1.
    let inputs = "q = T[1,1,1,2] BIG 1; k = T[1,1,2,2] 1 1 1 0; v = T[1,1,2,1] 3 -8";
    check_narrow(&format!("{inputs}; y = Attention(q, k, v) scale=1.0"), "T[1,1,1,1] 0.041644365");
}

#[test]
fn a_quotient_is_rounded_straight_to_its_code() {
    let inputs = "x = f16[1] 9008; scale = f16[] 3; zero = i16[] 0";
    check_constant(&format!("{inputs}; y = QuantizeLinear(x, scale, zero)"), "i16[1] 3003");
    check_constant(&format!("{inputs}; y = QuantizeLinear(x, scale, zero) precision=10"), "i16[1] 3002");
}

#[test]
fn a_node_reads_what_the_one_before_it_rounded() {
    check_narrow("x = T[2] 1 0.000244140625; sum = ReduceSum(x) keepdims=0; y = Log(sum)", "T[] 0");
}
