//! Operators in forms that ONNX's node tests leave out, against another implementation's outputs.
//!
//! `scripts/checks/operator_variants.py --freeze` writes the cases.

use crate::models::{input_flags, load};
use crate::support::{Scratch, command, finish, fixture};
use std::{fs, path::Path};

#[track_caller]
fn check(name: &str) {
    let (scratch, model) = (Scratch::new(), fixture(&format!("operators/{name}.onnx")));
    let folder = scratch.path("outputs");
    let mut run = command(&["run", &model, "--device", "host", "--output-dir", &folder]);
    finish(run.args(input_flags("operators", name))).ok();
    let reference = |index| fixture(&format!("operators/{name}.output.{index}.npy"));
    let count = fs::read_dir(&folder).unwrap().count();
    assert!(!Path::new(&reference(count)).exists(), "output {count} is missing");
    for index in 0..count {
        let (shape, found) = load(&format!("{folder}/{index}.npy"));
        let (expected_shape, expected) = load(&reference(index));
        assert_eq!(shape, expected_shape);
        for (at, (found, expected)) in found.into_iter().zip(expected).enumerate() {
            let is_close = expected.is_finite() && (found - expected).abs() <= 1e-5 * expected.abs().max(1.0);
            assert!(is_close || found == expected, "output {index} has {found} at {at}, not {expected}");
        }
    }
}

macro_rules! cases {
    ($($test:ident: $name:literal,)*) => {$(
        #[test]
        fn $test() {
            check($name);
        }
    )*};
}

cases! {
    an_average_counts_the_padding_but_not_what_lies_past_it: "average_pool",
    max_pool_gives_the_first_index_in_column_order: "max_pool",
    the_first_resize_rounds_up_when_it_shrinks: "resize",
    roi_align_adapts_its_samples_to_each_box: "roi_align",
    an_lstm_runs_both_ways_over_sequences_of_unequal_length: "lstm",
    a_quantised_convolution_scales_each_channel_exactly: "qlinear_conv",
    a_long_scatter_rounds_an_integer_mean_down: "scatter",
    a_sorting_top_k_keeps_ties_in_order: "top_k",
    a_running_log_sum_crosses_blocks_and_infinities: "cumulative",
    einsum_takes_a_diagonal_and_sums_it: "einsum",
    attention_combines_a_cache_a_mask_and_a_window: "attention",
}
