//! Printing and parsing.

use crate::sample::*;
use mxray_format::text::{Options, Printer};
use mxray_format::*;
use proptest::prelude::*;

fn reprint(source: &str, options: Options) -> String {
    let program = Program::from_draft(parse(source)).unwrap();
    program.verify(&|_, _| {}).unwrap();
    Printer::new(&program, options).to_text().unwrap()
}

/// `source` prints as these lines of a main module, and so do they.
#[track_caller]
fn check(source: &str, lines: &[&str]) {
    let expected = format!("module main {{\n  {}\n}}\n", lines.join("\n  "));
    assert_eq!(reprint(source, Options::default()), expected);
    assert_eq!(reprint(&expected, Options::default()), expected);
}

#[track_caller]
fn stable(lines: &[&str]) {
    check(&lines.join("\n"), lines);
}

#[test]
fn hand_written_text_may_be_terse() {
    check(
        "// a test\r\n%x=parameter: f32[2, 3] from input x\n\n%9\u{a0}= transpose %x perm=[1,\n 0] from t, input // why\nreturn %9",
        &[
            r#"%x = parameter : f32[2,3]  from input "x""#,
            r#"%1 = transpose %x perm=[1,0]  from "t", "input""#,
            "return %1",
        ],
    );
}

#[test]
fn names_are_kept_with_suffixes_and_quotes() {
    let lines = [
        r#"%/layer.0/onnx::Add_1 = parameter"#,
        r#"%"x:0" = parameter"#,
        r#"%"417" = parameter"#,
        r#"%größe = parameter"#,
        r#"%größe~2 = parameter"#,
        r#"%"a\tb\n\"c\"\\ \u{1b}[0m\u{202e} // d" = parameter"#,
        r#"return %"417", %größe~2"#,
    ];
    stable(&lines);
    let names: Vec<_> = parse(&lines.join("\n")).meta.inputs.into_iter().map(|input| input.0).collect();
    assert_eq!(names[2..], ["417", "größe", "größe", "a\tb\n\"c\"\\ \x1b[0m\u{202e} // d"]);
}

#[test]
fn several_results_are_written_singly_or_as_a_group() {
    stable(&[
        "%parts:3 = split",
        "%values, %indices = topk %parts#1 : f32[2], i64[2]",
        "%2:2 = split %indices",
        "%first, %3#1 = split %2#1",
        "%parts~2:2 = split",
        "return %parts~2#1, %3#1",
    ]);
}

#[test]
fn numbered_text_has_no_names() {
    let numbered = reprint(
        "%x = parameter\n%a, %b = split %x\nreturn %b",
        Options { numbered: true, ..Options::default() },
    );
    assert_eq!(numbered, "module main {\n  %0 = parameter\n  %1:2 = split %0\n  return %1#1\n}\n");
}

#[test]
fn submodules_keep_their_names_and_unused_parameters() {
    stable(&[
        "%c = parameter",
        "%r = if %c, %c",
        "  module \"then branch\" {",
        "    %unused = parameter",
        "    %1 = dispatch",
        "      body k {",
        "        return",
        "      }",
        "    return %1",
        "  }",
        "  module \"then branch\"",
        "return %r",
    ]);
}

#[test]
fn attributes_of_every_kind() {
    stable(&[
        r#"op a=null b=true c=-9223372036854775808 d=18446744073709551615 e=1.0 f=1e-5f g=0.1 h=-inf i=nan"#,
        r#"op mode=edge quoted="true" digits="12" spaced="a b" empty="" bytes=x"00ff" none=x"""#,
        r#""module" "odd key"={a=[[],[1,x]],b={}} from=1 launch=2"#,
    ]);
}

#[test]
fn small_constants_are_exact() {
    stable(&[
        "%0 = constant [0.1, -0.0, inf, nan, 0x7fc00001, 1e-45] : f32[2,3]",
        "%1 = constant [0.1, 65500.0] : f16[2]",
        "%2 = constant [-9223372036854775808, 9223372036854775807] : i64[2]",
        "%3 = constant [] : u8[0]",
        "%4 = constant 1 : bool[]",
        "%5 = constant : f32[9]",
    ]);
    check("%c = constant 2 : f32[64,64]", &["%c = constant 2.0 : f32[64,64]{0,0}"]);
    assert_eq!(parse("%c = constant [1, -2] : i16[2]").blobs[0].bytes().unwrap()[..], [1, 0, 0xfe, 0xff]);
}

#[test]
fn origins_keep_their_roles_order_and_identity() {
    let lines = [
        r#"%0 = constant 1 : i8[]  from "late", computes "n", initializer "n""#,
        r#"%1 = neg %0  from "early", inferred inserted "late", merged "n"~2 via "call""#,
    ];
    stable(&lines);
    let draft = parse(&lines.join("\n"));
    let roles =
        |at: usize| draft.instructions[at].origins.iter().map(|origin| origin.role).collect::<Vec<_>>();
    assert_eq!(roles(0), [Role::Folded, Role::Computes, Role::Folded]);
    assert_eq!(roles(1), [Role::Computes, Role::Inserted, Role::Merged]);
    assert_eq!(draft.entities.len(), 6);
}

#[test]
fn a_large_constant_is_a_reference_into_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let source = format!("%w = constant {:?} : u8[17]", [7; 17]);
    let save =
        |source: &str| parse(source).save(&folder.path().join("a.mxray"), &WriteOptions::default()).unwrap();
    save(&source);
    let program = Program::open(folder.path().join("a.mxray")).unwrap();
    let printed = Printer::new(&program, Options { file: Some("out/a.mxray".into()), ..Options::default() })
        .to_text()
        .unwrap();
    let build = &program.meta().build_id;
    assert_eq!(
        printed,
        format!(
            "module main {{\n  %w = constant weights#0 : u8[17]\n}}\nweights \"out/a.mxray\" build={build}\n"
        )
    );
    assert_eq!(reprint(&printed, Options::default()), printed);
    let read = |text: &str| text::parse(text, folder.path()).unwrap().blobs[0].bytes();
    assert_eq!(read(&printed).unwrap()[..], [7; 17]);

    save(&source.replace("[7", "[8"));
    assert!(read(&printed).unwrap_err().to_string().contains("holds another"));
    assert!(read(&printed.replace("a.mxray", "b.mxray")).unwrap_err().to_string().contains("not there"));
    assert!(read(&reprint(&source, Options::default())).unwrap_err().to_string().contains("elided"));
    assert_eq!(
        read(&reprint(&source, Options { complete: true, ..Options::default() })).unwrap()[..],
        [7; 17]
    );
}

#[test]
fn the_printer_says_where_each_instruction_is() {
    let printer = Printer::new(&Program::from_draft(sample()).unwrap(), Options::default());
    let mut text = Vec::new();
    let lines = printer.print(&mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    assert_eq!(lines.len(), 9);
    for (id, line) in lines {
        assert_eq!(text.lines().nth(line as usize - 1).unwrap().trim(), printer.instruction(id).unwrap());
    }
    assert_eq!(printer.label(value(6)).unwrap(), "%sum");
}

#[test]
fn the_examples_in_the_manual_parse() {
    let manual =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/text-form.md")).unwrap();
    let blocks: Vec<_> = manual.split("```\n").collect();
    assert_eq!(reprint(blocks[1], Options::default()), blocks[1]);
    assert_eq!(parse(blocks[3]).instructions.len(), 4);
}

#[test]
fn a_syntax_error_names_line_and_column() {
    let deep_list = format!("op a={}", "[".repeat(100_000));
    let deep_module = "op\nmodule m {\n".repeat(100_000);
    for (source, message) in [
        ("%x = parameter\n%ü = neg %y", "line 2, column 10: `%y` is not defined earlier in this module"),
        ("%x = a\n%x = b", "line 2, column 1: `%x` is already defined"),
        ("%x = a\nif\nmodule m {\nneg %x\n}", "line 4, column 5: `%x` is not defined"),
        ("%p:2 = a\nb %p", "line 2, column 3: `%p` is a group"),
        ("%p:4000000000 = a", "line 1, column 4: a group cannot have 4000000000 results"),
        ("%x parameter", "line 1, column 4: expected `=`, found `parameter`"),
        ("%x = a : f33[2]", "line 1, column 10: expected a shape such as `f32[2,3]`, found `f33`"),
        ("%x = a : f32[2\nreturn", "line 1, column 15: expected `,` or `]`, found the end of the line"),
        ("%x = a : f32[2]{1,1}", "line 1, column 10: a shape needs one stride for each axis"),
        ("%x, %y = a : f32[]", "line 1, column 12: 2 results need as many shapes, not 1"),
        ("%x = constant [1] : f32[2]", "line 1, column 15: f32[2] takes 2 elements, not 1"),
        ("%x = constant [1, 128] : i8[2]", "line 1, column 19: expected a value of type i8, found `128`"),
        ("%x = constant 1", "line 1, column 15: data needs one result with a shape"),
        ("%x = constant weights#1 : f32[2]", "line 1, column 15: this needs a last line"),
        ("a from \"n", "line 1, column 8: these quotes are never closed"),
        ("a from \"\\q\"", "line 1, column 9: an escape is one of"),
        ("module main {\nreturn", "line 2, column 7: expected `}`, found the end of the text"),
        ("return\n}", "line 2, column 1: expected a module or the end of the text, found `}`"),
        (&deep_list, "line 1, column 134: an attribute nests more than 128"),
        (&deep_module, "line 258, column 1: modules nest more than 128"),
    ] {
        let error = text::parse(source, ".".as_ref()).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

/// Names made of what the grammar gives a meaning to.
fn name() -> impl Strategy<Value = String> {
    let pieces = [
        "a", "1", "#0", "#1", "~2", ":", "@", "/", " ", "\"", "\\", "\n", "%", "é", "from", "inf", "module",
        "x",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..3).prop_map(|pieces| pieces.concat())
}

fn attribute() -> impl Strategy<Value = Attribute> {
    let leaf = prop_oneof![
        any::<i64>().prop_map(|number| Attribute::Int(number.into())),
        any::<f64>().prop_map(Attribute::Float),
        any::<f32>().prop_map(|number| Attribute::Float(number.into())),
        name().prop_map(Attribute::Text),
        name().prop_map(|name| Attribute::Bytes(name.into())),
    ];
    leaf.prop_recursive(2, 6, 3, |inner| {
        prop::collection::vec((name(), inner), 0..3).prop_map(Attribute::Map)
    })
}

prop_compose! {
    fn instruction()(
        op in name(),
        results in prop::collection::vec(name(), 0..3),
        attributes in prop::collection::vec((name(), attribute()), 0..2),
        entities in prop::collection::btree_set(0..4u32, 0..3),
        role in prop::sample::select(Role::ALL),
    ) -> Instruction {
        let results = results.into_iter().map(|name| Output { name, ..Output::default() }).collect();
        let origins = entities.into_iter().map(|id| Origin { entity: EntityId(id), role, ..Origin::default() }).collect();
        Instruction { op, results, attributes, origins, ..Instruction::default() }
    }
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn any_names_survive_print_and_parse(
        mut instructions in prop::collection::vec(instruction(), 1..6),
        nodes in prop::collection::vec(name(), 4),
        dialect in prop::sample::select(Dialect::ALL),
    ) {
        for at in 1..instructions.len() {
            let results = 0..instructions[at - 1].results.len() as u32;
            instructions[at].inputs = results.map(|result| Value { result, ..value(at as u32 - 1) }).collect();
        }
        let draft = Draft {
            meta: Meta { dialect, ..Meta::default() },
            modules: vec![Module { name: nodes[0].clone(), instructions: 0..instructions.len() as u32, ..Module::default() }],
            entities: nodes.into_iter().map(|name| Entity { name, ..Entity::default() }).collect(),
            instructions,
            ..Draft::default()
        };
        let printed = print(&Program::from_draft(draft.clone()).unwrap());
        prop_assert_eq!(&reprint(&printed, Options::default()), &printed);
        for (read, written) in parse(&printed).instructions.iter().zip(&draft.instructions) {
            prop_assert_eq!((&read.op, &read.results, &read.inputs), (&written.op, &written.results, &written.inputs));
            prop_assert_eq!(&read.attributes, &written.attributes);
        }
    }
}
