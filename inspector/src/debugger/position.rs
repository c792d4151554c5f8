//! Where a run stands.

use mxray_runtime::Execution;

/// The replay and the iterations under way, each after `separator`; empty if there is only one.
pub(super) fn moment(execution: &Execution, separator: &str) -> String {
    let (replay, replays) = execution.replay();
    let replay = (replays > 1).then(|| format!("{separator}replay {replay} of {replays}"));
    let iterations = execution.iterations().into_iter();
    replay
        .into_iter()
        .chain(iterations.map(|(id, iteration)| format!("{separator}iteration {iteration} of @{id}")))
        .collect()
}
