//! Instructions with more symbols, operands and users than any list shows.

use super::{handmade::*, *};
use serde_json::json;

const COUNT: usize = 100;

/// Literals, one instruction that has them all and as many symbols, then views in a row with a user each.
fn hub(scratch: &Scratch) -> String {
    let mut program = Handmade::default();
    let literals: Vec<_> = (0..COUNT).map(|at| program.literal(&[at + 1], &vec![1.0; at + 1])).collect();
    let symbols: Vec<_> = (0..COUNT).map(|at| format!("n{at:03}")).collect();
    let [literals, symbols] =
        [&literals, &symbols].map(|list| Vec::from_iter(list.iter().map(String::as_str)));
    let mut view = program.add("concat", json!({}), &literals, &symbols);
    for _ in 0..COUNT {
        view = program.add("reshape_lazy", json!({}), &[&view], &["view"]);
        program.add("exp", json!({}), &[&view], &[]);
    }
    program.save(scratch, "hub")
}

#[test]
fn a_story_names_some_companions_and_its_json_all() {
    let scratch = Scratch::new();
    let file = hub(&scratch);
    let story = mxray(&["trace", &file, "--node=n001"]).ok();
    assert!(story.contains("n000, n002, ") && story.contains(", n032 and 67 more\n"), "{story}");
    assert_eq!(items(&object(&["trace", &file, "--node=n001"])["places"][0]["symbols"]).len(), COUNT);
}

#[test]
fn edges_lead_through_a_long_chain_of_views() {
    let scratch = Scratch::new();
    let file = hub(&scratch);
    let users: Vec<_> = (1..=COUNT).map(|at| COUNT + 2 * at).collect();
    assert_eq!(object(&["trace", &file, &format!("--instruction={COUNT}")])["users"], json!(users));
    for around in [&[][..], &["--node=view", "--depth=0"]] {
        let graph = mxray(&[&["dump", &file, "--dot"], around].concat()).ok();
        let targets = graph.lines().filter_map(|line| line.strip_prefix(&format!("  i{COUNT} -> i")));
        assert_eq!(
            Vec::from_iter(targets.map(|id| id.trim_end_matches(';').parse::<usize>().unwrap())),
            users
        );
    }
}

#[test]
fn each_of_many_constants_is_divided_among_many_nodes() {
    let scratch = Scratch::new();
    let file = scratch.path("hub.mxray");
    mxray(&["migrate", &hub(&scratch), "-o", &file]).ok();
    // The first nodes get the bytes that do not divide evenly.
    let share =
        |node| (1..=COUNT).map(|values| 4 * values / COUNT + usize::from(node < 4 * values % COUNT)).sum();
    let expected: Vec<usize> = (0..COUNT).map(share).collect();
    assert_eq!(column(items(&object(&["size", &file])["nodes"]), "weights"), json!(expected));
}

#[test]
fn the_users_of_a_constant_are_not_all_repeated_for_each_of_its_initializers() {
    let names: Vec<_> = (0..COUNT).map(|at| format!("initializer \"w{at}\"")).collect();
    let mut text = format!("module main {{\n%w = constant [1.0, 2.0] : f32[2]  from {}\n", names.join(", "));
    text.extend((0..40).map(|at| format!("%y{at} = exp %w : f32[2]  from \"e{at}\"\n")));
    let scratch = Scratch::new();
    let builder = mxray_format::text::read(&(text + "return %y0\n}\n"), ".".as_ref()).unwrap();
    let file = scratch.write("program", builder.to_bytes(&Default::default()).unwrap());

    let story = mxray(&["trace", &file, "--node=w7"]).ok();
    assert!(story.contains("e31\n  and 8 more, which the trace of @0 lists\n"), "{story}");
    assert_eq!(object(&["trace", &file, "--node=w7"])["users"], json!(Vec::from_iter(1..=40)));
    assert!(mxray(&["trace", &file, "--instruction=0"]).ok().contains("e39\n"));
}
