//! The random operators, and `run --seed`.

use crate::{models::load, onnx::*, support::*};

const COUNT: f64 = 10_000.0;

/// The first output of a run with each set of flags.
fn draw(graph: Graph, flags: &[&[&str]]) -> Vec<Vec<f64>> {
    let scratch = Scratch::new();
    let (file, out) = (compiled(&scratch, "p", &graph.save(&scratch), &["--arch=host"]), scratch.path("out"));
    let run = |flags: &&[&str]| {
        mxray(&[&["run", &file, "--device=host", "--output-dir", &out], *flags].concat()).ok();
        load(&format!("{out}/0.npy")).1
    };
    flags.iter().map(run).collect()
}

fn sample(graph: Graph) -> Vec<f64> {
    let values = draw(graph.output("y"), &[&[]]).remove(0);
    assert_eq!(values.len() as f64, COUNT);
    values
}

/// Allows four standard errors.
#[track_caller]
fn assert_share(values: &[f64], holds: impl Fn(f64) -> bool, chance: f64) {
    let share = values.iter().filter(|&&value| holds(value)).count() as f64 / COUNT;
    assert!(
        (share - chance).abs() <= 4.0 * (chance * (1.0 - chance) / COUNT).sqrt(),
        "{share}, not {chance}"
    );
}

#[test]
fn the_seed_decides_the_values_and_each_replay_has_new_ones() {
    let graph = Graph::default().node("y = RandomUniform() shape=[64]").output("y");
    let flags: [&[&str]; 6] = [
        &["--seed=7"],
        &["--seed=7", "--threads=1"],
        &["--seed=8"],
        &["--seed=7", "--repeat=2"],
        &["--seed=0"],
        &[],
    ];
    let [first, again, other, replayed, zero, unseeded] = draw(graph, &flags).try_into().unwrap();
    assert_eq!((&first, &zero), (&again, &unseeded));
    assert!([other, replayed].concat().iter().all(|value| !first.contains(value)));
}

#[test]
fn two_nodes_draw_apart_unless_they_have_the_same_seed() {
    let differences = |attributes: &str| {
        let node = |name| format!("{name} = RandomUniform() shape=[10000] {attributes}");
        sample(Graph::default().node(&node("a")).node(&node("b")).node("y = Sub(a, b)"))
    };
    assert_share(&differences(""), |difference| difference > 0.5, 0.125);
    assert_share(&differences("seed=3.0"), |difference| difference == 0.0, 1.0);
}

#[test]
fn each_copy_of_a_node_draws_apart() {
    let body = Graph::default()
        .input("each", tensor(F32, &[10_000]))
        .node("drawn = RandomUniformLike(each)")
        .output("drawn");
    let graph = Graph::default()
        .weight("like", F32, &[10_000], vec![0; 40_000])
        .node("twice = SequenceConstruct(like, like)")
        .holding("copies = SequenceMap(twice)", [("body", body)])
        .node("both = ConcatFromSequence(copies) axis=0 new_axis=1")
        .node("apart = ArgMax(both) axis=0 keepdims=0")
        .node("y = Cast(apart) to=1");
    assert_share(&sample(graph), |greater| greater == 1.0, 0.5);
}

#[test]
fn uniform_and_normal_values_have_their_distributions() {
    let uniform = sample(Graph::default().node("y = RandomUniform() shape=[100,100] low=-1.0 high=3.0"));
    for (below, chance) in [(-1.0, 0.0), (0.0, 0.25), (1.0, 0.5), (2.6, 0.9), (3.0, 1.0)] {
        assert_share(&uniform, |value| value < below, chance);
    }
    let normal = sample(Graph::default().node("y = RandomNormal() shape=[10000] mean=5.0 scale=2.0"));
    for (below, chance) in [(1.0, 0.02275), (3.0, 0.15866), (5.0, 0.5), (7.0, 0.84134), (9.0, 0.97725)] {
        assert_share(&normal, |value| value < below, chance);
    }
}

#[test]
fn classes_are_drawn_with_their_chances() {
    let chances = Graph::default().weight("p", F32, &[10_000], 0.3f32.to_le_bytes().repeat(10_000));
    let tosses = sample(chances.node("y = Bernoulli(p)"));
    assert_share(&tosses, |toss| toss == 1.0, 0.3);
    assert_share(&tosses, |toss| toss == 0.0, 0.7);

    let chances = [0.1f32, 0.0, 0.6, 0.3];
    let logits = Graph::default().weight("l", F32, &[1, 4], chances.map(|it| it.ln().to_le_bytes()).concat());
    let classes = sample(logits.node("y = Multinomial(l) sample_size=10000"));
    for (class, chance) in (0..).zip(chances) {
        assert_share(&classes, |drawn| drawn == f64::from(class), chance.into());
    }
}
