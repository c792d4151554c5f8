//! Properties of the compiler on seeded random graphs. `MXRAY_SEEDS=500` tries more of them.

mod generate;

use crate::kernels::{floats, run_text};
use crate::support::{Scratch, mxray};
use generate::Graph;
use mxray_format::{
    Program,
    model::{EntityId, Fate, Instruction, InstructionId, Role},
};
use std::collections::BTreeSet;

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("MXRAY_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn optimised_kernels_agree_with_unoptimised_ones_and_the_interpreter() {
    for seed in seeds(10) {
        let graph = Graph::random(seed);
        let parameters = graph.nodes.iter().enumerate().filter(|(_, node)| node.is_parameter());
        let inputs: Vec<_> =
            parameters.map(|(at, node)| (format!("n{at}"), floats(&node.dims, &node.data))).collect();
        let expected = run_text(&graph.text(true), &[], &[]);
        for flags in [&[][..], &["-O0"], &["-O0", "--no-fuse"]] {
            for (found, expected) in run_text(&graph.text(false), &inputs, flags).iter().zip(&expected) {
                let largest = expected.iter().fold(1.0f64, |largest, value| largest.max(value.abs()));
                let agrees = found.len() == expected.len()
                    && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 1e-4 * largest);
                assert!(agrees, "seed {seed} with {flags:?}");
            }
        }
    }
}

#[test]
fn no_node_is_lost_and_none_is_smeared() {
    for seed in seeds(12) {
        let (graph, scratch) = (Graph::random(seed), Scratch::new());
        let (source, file) = (scratch.write("graph.txt", graph.text(false)), scratch.path("graph.mxray"));
        mxray(&["compile", &source, "--arch", "gfx942", "-o", &file]).ok();
        let program = Program::open(&file).unwrap();
        program.verify(&|_, _| {}).unwrap();
        let node = |entity: EntityId| program.symbol(entity).unwrap()[1..].parse::<usize>().unwrap();
        let instructions: Vec<_> =
            (0..program.instruction_count()).map(|id| program.get(InstructionId(id)).unwrap()).collect();
        let named = |instruction: &Instruction| -> Vec<_> {
            instruction
                .origins
                .iter()
                .filter(|origin| origin.role != Role::Inserted)
                .map(|origin| node(origin.entity))
                .collect()
        };

        // A duplicate's users depend on the node that it was merged into, and the other way round.
        let is_merged = |line: &&Instruction| {
            line.launch.is_none() && line.origins.iter().any(|origin| origin.role == Role::Merged)
        };
        let equals: Vec<_> = instructions.iter().filter(is_merged).map(named).collect();
        for instruction in &instructions {
            let results: Vec<_> =
                instruction.results.iter().filter_map(|result| result.name.get(1..)?.parse().ok()).collect();
            if results.len() == instruction.results.len() {
                let allowed = ancestors(&graph, results, &equals);
                assert!(
                    named(instruction).iter().all(|node| allowed.contains(node)),
                    "seed {seed}: {instruction:?}"
                );
            }
        }

        let somewhere: BTreeSet<_> = instructions.iter().flat_map(named).collect();
        let needed = ancestors(&graph, graph.outputs.clone(), &[]);
        for entity in (0..program.node_count()).map(EntityId) {
            let (at, fate) = (node(entity), program.get(entity).unwrap().fate);
            let is_gone = !somewhere.contains(&at);
            assert_eq!(is_gone, fate == Fate::Removed, "seed {seed}: n{at} is {fate:?}");
            assert!(
                graph.nodes[at].may_vanish || is_gone != needed.contains(&at),
                "seed {seed}: n{at} is {fate:?}"
            );
        }
    }
}

/// The nodes that these depend on, themselves included.
fn ancestors(graph: &Graph, mut pending: Vec<usize>, equals: &[Vec<usize>]) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    while let Some(node) = pending.pop() {
        if found.insert(node) {
            pending.extend(&graph.nodes[node].inputs);
            pending.extend(equals.iter().filter(|class| class.contains(&node)).flatten());
        }
    }
    found
}
