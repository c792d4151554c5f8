//! Operators at the ends of their ranges. The expected values are exact.

use super::*;

#[test]
fn a_small_logarithm_of_a_sum_survives() {
    // e^-20 is 2.0611536e-9, and lost beside 1.
    check_constant("x = f32[2] 0 -20; y = LogSoftmax(x)", "f32[2] -2.0611536e-9 -20");
    check_constant("x = f32[3] 5 5 -inf; y = LogSoftmax(x)", "f32[3] -0.6931472 -0.6931472 -inf");
    check_constant("x = f32[2] 0 -20; y = ReduceLogSumExp(x)", "f32[1] 2.0611536e-9");
    check_constant("x = f32[4] -inf -20 0 inf; y = LogCumSumExp(x)", "f32[4] -inf -20 2.0611536e-9 inf");
    check_constant(
        "x = f32[1,2] 30 10; t = i64[1] 0; y = SoftmaxCrossEntropyLoss(x, t)",
        "f32[] 2.0611536e-9",
    );
}

#[test]
fn a_sample_far_outside_is_still_one_pixel() {
    let sampled = |along: &str, attributes: &str, expected: &str| {
        let grid: Vec<_> = along.split(' ').map(|x| format!("{x} 0")).collect();
        let inputs = format!("x = f32[1,1,1,4] 1 2 3 4; grid = f32[1,1,4,2] {}", grid.join(" "));
        check_constant(
            &format!("{inputs}; y = GridSample(x, grid) {attributes}"),
            &format!("f32[1,1,1,4] {expected}"),
        );
    };
    for mode in ["nearest", "linear", "cubic"] {
        sampled("1e7 1e8 inf -1e8", &format!("mode={mode} padding_mode=border"), "4 4 4 1");
        sampled("1e7 1e8 inf -1e8", &format!("mode={mode}"), "0 0 0 0");
        // Each is a whole number of periods from the first pixel or from the last.
        let reflected = format!("mode={mode} padding_mode=reflection align_corners=1");
        sampled("4194303 -4194305 4194305 -4194303", &reflected, "1 1 4 4");
    }
}

#[test]
fn integer_powers_are_exact() {
    for exponent in ["i64[] 2", "u8[] 2", "f32[] 2"] {
        check_constant(
            &format!("x = i64[2] 94906267 -3; e = {exponent}; y = Pow(x, e)"),
            "i64[2] 9007199515875289 9",
        );
    }
    check_constant(
        "x = i64[4] 3 -1 2 0; e = i64[4] 39 -3 -1 0; y = Pow(x, e)",
        "i64[4] 4052555153018976267 -1 0 1",
    );
    check_constant("x = i32[1] -1; e = i64[1] 4294967297; y = Pow(x, e)", "i32[1] -1");
    check_constant("x = i64[2] 49 99999999999999; e = f32[] 0.5; y = Pow(x, e)", "i64[2] 7 9999999");
    check_constant("x = f32[1] -1; e = i64[1] 16777217; y = Pow(x, e)", "f32[1] -1");
}

#[test]
fn an_integer_mean_does_not_overflow() {
    let mean = |values: &str, expected| check_constant(&format!("x = {values}; y = ReduceMean(x)"), expected);
    mean("i32[2] 2147483647 2147483645", "i32[1] 2147483646");
    mean("i32[3] -2147483648 -2147483648 -2147483647", "i32[1] -2147483647");
    mean("u32[2] 4294967295 4294967294", "u32[1] 4294967294");
    mean("i64[3] 9223372036854775807 9223372036854775807 9223372036854775804", "i64[1] 9223372036854775806");
    mean("i64[2] -9223372036854775808 -9223372036854775807", "i64[1] -9223372036854775807");
    mean("i64[2] 4294967296 -4294967297", "i64[1] 0");
    mean("u64[2] 18446744073709551615 18446744073709551613", "u64[1] 18446744073709551614");
    let inputs = "x = i64[1] -9223372036854775807; at = i64[1,1] 0; new = i64[1] -9223372036854775806";
    check_constant(
        &format!("{inputs}; y = ScatterND(x, at, new) reduction=mean"),
        "i64[1] -9223372036854775807",
    );
}

#[test]
fn an_infinite_weight_reaches_only_its_own_pixels() {
    let inputs = "x = f32[1,1,2] 1 2; w = f32[1,1,2] inf 1";
    check_constant(&format!("{inputs}; y = ConvTranspose(x, w) strides=[2]"), "f32[1,1,4] inf 1 inf 2");
    check_constant(&format!("{inputs}; y = ConvTranspose(x, w)"), "f32[1,1,3] inf inf 2");
}

#[test]
fn hyperbolic_functions_overflow_only_with_their_results() {
    check_constant("x = f32[2] 89 -89; y = Sinh(x)", "f32[2] 2.2448064e38 -2.2448064e38");
    check_constant("x = f32[2] -89 90; y = Cosh(x)", "f32[2] 2.2448064e38 inf");
}

#[test]
fn an_axis_may_be_given_twice_where_axes_are_a_set() {
    let inputs = "x = f32[1,2] 1 3; axes = i64[2] 1 -1; first = i64[2] 0 -2";
    check_constant(&format!("{inputs}; y = ReduceMean(x, axes) keepdims=0"), "f32[1] 2");
    check_constant(&format!("{inputs}; y = Squeeze(x, first)"), "f32[2] 1 3");
    check_constant(&format!("{inputs}; y = MeanVarianceNormalization(x) axes=[1,1]"), "f32[1,2] -1 1");
}

#[test]
fn a_stash_type_of_zero_is_the_default() {
    let inputs = "x = f32[2] 1 3; s = f32[2] 1 1";
    check_constant(
        &format!("{inputs}; y = LayerNormalization(x, s) stash_type=0 epsilon=0.0"),
        "f32[2] -1 1",
    );
    check_constant(&format!("{inputs}; z, y = LayerNormalization(x, s) stash_type=0"), "f32[1] 2");
}

#[test]
fn a_cache_is_written_from_its_start_by_default() {
    check_constant(
        "cache = f32[1,2,1] 1 2; new = f32[1,1,1] 9; y = TensorScatter(cache, new)",
        "f32[1,2,1] 9 2",
    );
}

#[test]
fn a_default_float_is_an_f32_as_a_stated_one_is() {
    // The nearest f32 to 0.2 is 0.20000000298. An f64's 0.2 would give 2e-8.
    for attributes in ["", "alpha=0.2"] {
        check_constant(
            &format!("x = f64[1] -2.4999999; y = HardSigmoid(x) {attributes}"),
            "f64[1] 1.254942e-8",
        );
    }
    check_constant(
        "x = f64[1,1,1] -2.4999999; w = f64[1,1,1] 1; y = RNN(x, w, w) activations=[HardSigmoid] hidden_size=1",
        "f64[1,1,1,1] 1.254942e-8",
    );
}
