//! The operators that a MIGraphX of file version 8 can load: those that its sources register, in any
//! build, at commit f729a52 of May 2026.

use super::value::Value;

/// Each target, with the names of its operators.
#[rustfmt::skip]
const OPERATORS: &[(&str, &str)] = &[
    ("", "\
        @comment @literal @param @return abs acos acosh add allocate argmax argmin as_shape asin asinh \
        atan atanh bit_cast bitwise_and broadcast broadcast_for_dot broadcast_with_dims capture ceil clip \
        concat concat_past_present contiguous convert convolution convolution_backwards cos cosh \
        dequantizelinear dimensions_of div dot dynamic_range elu equal erf exp fill fixed_pad flatten \
        floor fmod fused_concat fused_reduce gather gathernd get_tuple_elem gqa_rotary_embedding greater \
        group gru identity if im2col isinf isnan layout leaky_relu less load log log2 logical_and \
        logical_or logical_xor logsoftmax loop lrn lstm max min mod mul multibroadcast multinomial \
        nearbyint neg nonmaxsuppression nonzero not onehot outline pack_fp4 pack_int4 pad pointwise \
        pooling pow prefix_scan_sum prelu quant_convolution quant_dot quantizelinear random_seed \
        random_uniform recip reduce_all reduce_any reduce_max reduce_mean reduce_min reduce_prod \
        reduce_sum relu reshape reshape_lazy resize reverse rnn rnn_last_cell_output rnn_last_hs_output \
        rnn_var_sl_last_output rnn_var_sl_shift_output rnn_var_sl_shift_sequence roialign rsqrt \
        run_on_target scalar scan_slice scatter_add scatter_max scatter_min scatter_mul scatter_none \
        scatternd_add scatternd_max scatternd_min scatternd_mul scatternd_none select_module sigmoid sign \
        sin sinh slice softmax split_fused_reduce sqdiff sqrt squeeze step sub tan tanh topk transpose \
        undefined unique unpack_fp4 unpack_int4 unsqueeze where"),
    ("gpu", "\
        abs arg_reduce channelwise_conv ck_gemm ck_gemm_softmax_gemm code_object contiguous conv_bias \
        conv_bias_relu convolution convolution_backwards dynamic_code_object_op fixed_pad gemm hip_gemm \
        hip_quant_gemm hipblaslt_op loop lrn make_indices miopen_fusion miopen_op mlir_op parallel_reduce \
        pooling pre_gemm_softmax_gemm preadd_layernorm precompile_op prelayernorm quant_convolution \
        quant_gemm record_event set_stream topk wait_event"),
    ("hip", "\
        allocate copy copy_from_gpu copy_to_gpu fill hip_allocate_memory hip_copy_literal sync_stream"),
    ("ref", "im2col logsoftmax lrn op quant_dot rnn_var_sl_last_output softmax"),
    ("cpu", "\
        allocate copy erf fmod gather im2col literal mod op pad preallocate rnn_var_sl_last_output sub"),
    ("dnnl", "\
        binary concat convolution convolution_backwards dot eltwise layernorm logsoftmax lrn pooling \
        reduction reorder softmax"),
    ("fpga", "vitis_ai vitis_placeholder"),
];

/// The names of those that it lacks, among a node's operator and the ones nested in its fields.
pub fn missing_from(value: &Value) -> Vec<String> {
    let own = value.get("operator").and(value.get("name")).and_then(Value::text);
    let mut missing = Vec::from_iter(own.filter(|name| !is_registered(name)));
    match value {
        Value::List(items) => missing.extend(items.iter().flat_map(missing_from)),
        Value::Map(fields) => missing.extend(fields.iter().flat_map(|field| missing_from(&field.value))),
        _ => {}
    }
    missing
}

fn is_registered(op: &str) -> bool {
    let (target, name) = op.split_once("::").unwrap_or(("", op));
    target == "check_context"
        || OPERATORS.iter().any(|row| row.0 == target && row.1.split(' ').any(|known| known == name))
}
