//! Whether a program was built from a model.

use crate::{
    attach::{Comparison, Verdict},
    document::Table,
};
use serde_json::{Value, json};

/// The weights that differ, then those of which that cannot be told.
pub fn weights(comparison: &Comparison) -> Table {
    let mut table = Table::plain();
    for (verdict, words) in [(Verdict::Differs, "differs"), (Verdict::Unknown, "cannot tell")] {
        for weight in comparison.with(verdict) {
            table.row([words, &weight.name, &weight.shape.to_string(), &weight.reason]);
        }
    }
    table
}

pub fn json(comparison: Option<&Comparison>) -> Value {
    let weights = comparison.map(|comparison| {
        let weights = comparison.weights.iter().map(|weight| {
            json!({
                "name": weight.name,
                "shape": weight.shape.to_string(),
                "verdict": weight.verdict.name(),
                "reason": super::json::known(&weight.reason),
            })
        });
        weights.collect::<Value>()
    });
    json!({ "fit": comparison.map(|it| it.fit.name()), "reason": comparison.map(|it| &it.reason), "weights": weights })
}
