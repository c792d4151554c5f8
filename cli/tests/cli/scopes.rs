//! Sums over the scopes of a model's nodes.

use crate::{onnx::*, support::*};
use mxray::Inspector;
use mxray_format::Program;

#[test]
fn a_kernel_does_not_count_for_a_scope_whose_view_it_shares() {
    let scratch = Scratch::new();
    let model = Graph::default()
        .input("x", tensor(F32, &[4, 4]))
        .node("first/turned = Transpose(x)")
        .node("first/y = MatMul(first/turned, x)")
        .node("second/turned = Transpose(x)")
        .node("second/y = MatMul(second/turned, first/y)")
        .output("second/y")
        .save(&scratch);
    let inspector = Inspector::new(Program::open(compiled(&scratch, "p", &model, &["--arch=host"])).unwrap());
    let tree = inspector.scope_tree().unwrap();
    assert_eq!([0, 1, 2].map(|scope| tree.path(scope)), ["/", "/first", "/second"]);
    assert_eq!(inspector.kernels_by_scope(&tree).unwrap(), [2, 1, 1]);
}
