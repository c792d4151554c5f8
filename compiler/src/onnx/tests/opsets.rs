//! The corners of operators, above all their meanings in opsets that ONNX's node tests no longer cover.

use super::*;

/// One node on `x`, whose elements are 1, 2, 3, 4 in the shape 1×2×2.
#[track_caller]
fn check_in(opset: i64, statements: &str, expected: &str) {
    check(&model(opset, graph("x:f32[1,2,2]", statements, "y")), &["f32[1,2,2] 1 2 3 4"], &[expected]);
}

#[test]
fn softmax_spans_the_trailing_axes_before_13() {
    check_in(12, "y = Softmax(x)", "f32[1,2,2] 0.032058604 0.08714432 0.23688284 0.6439143");
    check_in(13, "y = Softmax(x)", "f32[1,2,2] 0.26894143 0.7310586 0.26894143 0.7310586");
    check_in(13, "y = Softmax(x) axis=1", "f32[1,2,2] 0.11920292 0.11920292 0.880797 0.880797");
    check_in(11, "y = LogSoftmax(x)", "f32[1,2,2] -3.4401897 -2.4401897 -1.4401897 -0.4401897");
    check_in(11, "y = Hardmax(x)", "f32[1,2,2] 0 0 0 1");
    check_in(13, "y = Hardmax(x)", "f32[1,2,2] 0 1 0 1");
}

#[test]
fn attributes_became_inputs() {
    check_in(10, "y = Clip(x) min=2.0 max=3.0", "f32[1,2,2] 2 2 3 3");
    check_in(9, "y = Slice(x) starts=[1] ends=[9] axes=[1]", "f32[1,1,2] 3 4");
    check_in(10, "y = Pad(x) pads=[0,0,1,0,-1,0] value=9.0", "f32[1,1,3] 9 1 2");
    check_in(12, "y = Unsqueeze(x) axes=[-1,0]", "f32[1,1,2,2,1] 1 2 3 4");
    check_in(12, "_, y = Split(x) axis=2 split=[0,2]", "f32[1,2,2] 1 2 3 4");
    check_in(12, "y = ReduceSum(x) axes=[1] keepdims=0", "f32[1,2] 4 6");
    check_in(13, "axes = i64[1] 1; y = ReduceSum(x, axes) keepdims=0", "f32[1,2] 4 6");
    check_in(17, "y = ReduceMean(x) axes=[2]", "f32[1,2,1] 1.5 3.5");
    check_in(18, "axes = i64[1] 2; y = ReduceMean(x, axes)", "f32[1,2,1] 1.5 3.5");
}

#[test]
fn the_mask_of_dropout_became_bool_in_10() {
    check_in(9, "_, y = Dropout(x)", "f32[1,2,2] 1 1 1 1");
    check_in(10, "_, y = Dropout(x)", "bool[1,2,2] 1 1 1 1");
}

#[test]
fn normalisations_changed_what_their_parameters_span() {
    let parameters = "s = f32[2,2] 1 2 3 4; zero = f32[2,2] 0 0 0 0; one = f32[2,2] 1 1 1 1";
    let node = "y = BatchNormalization(x, s, zero, zero, one) spatial=0 epsilon=0.0";
    check_in(7, &format!("{parameters}; {node}"), "f32[1,2,2] 1 4 9 16");
    let node = "y = GroupNormalization(x, s, s) num_groups=1 epsilon=2.75";
    check_in(18, &format!("s = f32[1] 4; {node}"), "f32[1,2,2] 1 3 5 7");
    check_in(21, &format!("s = f32[2] 4 8; {node}"), "f32[1,2,2] 1 3 10 14");
}

#[test]
fn a_cut_may_run_on_into_constant_padding() {
    check_in(10, "y = Pad(x) pads=[0,0,-3,0,0,2] value=9.0", "f32[1,2,1] 9 9");
}
