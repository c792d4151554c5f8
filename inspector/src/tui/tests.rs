//! Screens after keys. The programs are frozen files, so the screens do not move with the compiler.

use super::{
    Session,
    app::{self, App, Effect},
    keymap::{Action, Binding, Group, PaneId, bind, key_named},
    list::{Cursor, Row, Theme, Tone, cell},
    pane::{Kind, Pane, Request, Slot},
    panes::{self, assembly, body, details, diff, instructions, nodes, size},
    place::Place,
    state::State,
    task::Waker,
};
use crate::{
    Inspector, Result,
    query::Trace,
    report::{self, Printer, Style},
    text,
};
use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use insta::assert_snapshot;
use mxray_format::{
    Bytes, FileKind, Program, map_file, migraphx,
    model::{InstructionId, KernelId, Schedule},
};
use ratatui::{buffer::Buffer, layout::Rect};
use std::{
    fmt::Write,
    path::Path,
    sync::{
        Arc,
        mpsc::{Receiver, channel},
    },
};

const OURS: &str = "frozen/v2/encoder.mxray";
const THEIRS: &str = "mxr/encoder.gfx942.v8.mxr";
const NARROW: (u16, u16) = (80, 24);
const WIDE: (u16, u16) = (150, 36);

/// The disassembler runs in this executable, started again for just this test.
#[test]
fn llvm_worker() {
    mxray_llvm::serve_if_worker();
}

fn fixture(name: &str) -> Bytes {
    map_file(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures").join(name)).unwrap()
}

fn program(name: &str) -> Program {
    let contents = fixture(name);
    match FileKind::of(&contents) {
        FileKind::Mxray => Program::parse(contents).unwrap(),
        _ => Program::build(migraphx::read(&contents).unwrap().builder).unwrap(),
    }
}

fn session(program: Program) -> Session {
    let (inspector, title) = (Inspector::new(program), "test".into());
    Session {
        inspector,
        title,
        length: None,
        notices: Vec::new(),
        profile: None,
        other: None,
        files: Vec::new(),
    }
}

/// A user at the interface, who waits for all its work after each key.
struct User {
    app: App,
    wakes: Receiver<()>,
    effect: Option<Effect>,
}

impl User {
    fn open(name: &str, size: (u16, u16)) -> Self {
        Self::of(session(program(name)), size)
    }

    fn of(session: Session, size: (u16, u16)) -> Self {
        Self::with_panes(session, panes::ALL.iter().collect(), size)
    }

    fn with_panes(session: Session, kinds: Vec<&'static Kind>, (width, height): (u16, u16)) -> Self {
        let (sender, wakes) = channel();
        let waker: Waker = Arc::new(move || _ = sender.send(()));
        let app =
            App::new(session, kinds, Theme { colour: true }, Rect::new(0, 0, width, height), &waker).unwrap();
        let mut user = Self { app, wakes, effect: None };
        user.send(Event::FocusGained);
        user
    }

    fn send(&mut self, event: Event) -> &mut Self {
        self.effect = self.app.handle(event);
        while self.app.is_busy() {
            self.wakes.recv().unwrap();
            self.app.refresh();
        }
        self
    }

    /// Presses keys by their names in the keymap. Any other word is typed, with `␣` for a space.
    fn press(&mut self, keys: &str) -> &mut Self {
        for word in keys.split(' ') {
            let typed =
                || word.replace('␣', " ").chars().map(|letter| KeyCode::Char(letter).into()).collect();
            for key in key_named(word).map_or_else(typed, |key| vec![key]) {
                self.send(Event::Key(key));
            }
        }
        self
    }

    fn point(&mut self, kind: MouseEventKind, (column, row): (u16, u16)) -> &mut Self {
        self.send(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }))
    }

    fn click_on(&mut self, words: &str) -> &mut Self {
        let position = self.find(words);
        self.point(MouseEventKind::Down(MouseButton::Left), position)
    }

    #[track_caller]
    fn find(&self, words: &str) -> (u16, u16) {
        let screen = self.screen();
        let mut found = screen
            .lines()
            .zip(0..)
            .filter_map(|(line, y)| Some((text::width(&line[..line.find(words)?]) as u16, y)));
        found.next().unwrap_or_else(|| panic!("no {words:?} on this screen:\n{screen}"))
    }

    fn buffer(&self) -> Buffer {
        let mut buffer = Buffer::empty(self.app.state.screen);
        app::draw(&self.app, &mut buffer);
        buffer
    }

    fn screen(&self) -> String {
        let buffer = self.buffer();
        let line = |cells: &[ratatui::buffer::Cell]| {
            let (mut line, mut width) = (String::new(), 0);
            for (column, cell) in cells.iter().enumerate() {
                // A wide character covers the next cell.
                if column >= width {
                    line.push_str(cell.symbol());
                    width += text::width(cell.symbol());
                }
            }
            line.trim_end().to_owned()
        };
        buffer.content.chunks(buffer.area.width.max(1).into()).map(line).collect::<Vec<_>>().join("\n")
    }

    /// The rows of a pane that are highlighted, in view or not.
    fn linked(&self, pane: PaneId) -> Vec<String> {
        let rows = (0..self.app.length(pane))
            .filter(|&at| self.app.mounted(pane).pane.is_linked(&self.app.state, at));
        rows.map(|at| self.app.row(pane, at).unwrap().text()).collect()
    }

    fn bindings(&self) -> Vec<&'static Binding> {
        Group::ALL.into_iter().flat_map(|group| self.app.state.keymap.group(group)).collect()
    }

    /// The name of the row under the cursor.
    fn copied(&mut self) -> String {
        match self.press("y").effect.take() {
            Some(Effect::Copy(name)) => name,
            other => panic!("{other:?} on this screen:\n{}", self.screen()),
        }
    }
}

const SOFTMAX: &str = "/encoder/layer.0/attention/Softmax";

#[test]
fn a_wide_terminal_links_the_panes() {
    assert_snapshot!(User::open(OURS, WIDE).press(": /encoder/layer.0/intermediate/gelu/Erf Enter").screen());
}

#[test]
fn a_narrow_terminal_has_tabs() {
    let mut user = User::open(OURS, NARROW);
    assert_snapshot!(["j j j", "Tab j", "Tab j", "Tab"].map(|keys| user.press(keys).screen()).join("\n\n"));
}

#[test]
fn a_migraphx_file_has_the_same_views() {
    assert_snapshot!(User::open(THEIRS, WIDE).press("/ op:softmax Enter").screen());
}

#[test]
fn the_details_explain_the_schedule_of_the_target_that_is_shown() {
    let mut schedule = Schedule::new("gfx942", "matrix tiles");
    (schedule.tile, schedule.details) =
        (vec![128, 128, 32], "2×2 waves of 4×4 v_mfma_f32_16x16x16_f16".into());
    schedule.reason = "the cheapest of 41 tilings for 4096×4096×4096 on 304 compute units: 1024 workgroups, \
                       bound by the matrix cores"
        .into();
    let mut builder = program("frozen/v2/add_exp.mxray").to_builder().unwrap();
    builder[KernelId(0)].schedules.push(schedule);
    let program = Program::build(builder).unwrap();
    // The widest has two columns of details.
    for size in [NARROW, WIDE, (200, 50)] {
        let mut user = User::of(session(program.clone()), size);
        for words in
            ["schedule  matrix tiles 128×128×32", "why       the cheapest", "bound by the matrix cores"]
        {
            user.find(words);
        }
        user.press("d").find("occupancy 8 of 8 waves a SIMD");
        user.press("t").find("occupancy 16 of 16 waves a SIMD");
        assert!(!user.screen().contains("matrix tiles"));
    }
}

#[test]
fn a_node_its_lines_and_its_machine_code_share_a_colour() {
    let mut user = User::open("frozen/v2/add_exp.mxray", WIDE);
    user.press(": exp Enter");
    assert!(user.linked(assembly::ID).iter().any(|row| row.contains("v_exp_f32")));
    assert!(user.linked(body::ID).iter().all(|row| !row.contains(" add ")));
    user.press("o");
    let (buffer, colour) = (user.buffer(), |buffer: &Buffer, position| buffer[position].fg);
    let [exp, add, machine] = [" exp @", " add @", " v_exp_f32"]
        .map(|words| user.find(words))
        .map(|(x, y)| colour(&buffer, (x + 1, y)));
    assert!(exp == machine && exp != add);
}

#[test]
fn a_machine_instruction_leads_back_to_its_node_alone() {
    let mut user = User::open("frozen/v2/add_exp.mxray", NARROW);
    let address = user.press("Enter Enter / v_exp_f32 Enter").copied();
    assert_eq!(user.press("o").copied(), "exp");
    assert_eq!(user.press(&format!(": {address} Enter")).app.state.focus, assembly::ID);
    user.find("machine   v_exp_f32");
}

#[test]
fn jumps_go_through_views_and_can_be_taken_back() {
    let mut user = User::open(THEIRS, NARROW);
    user.press(": @59 Enter i");
    // MIGraphX's print: @59 reads @58 = squeeze(@55) and @57 = multibroadcast(@7).
    assert_eq!([user.copied(), user.press("j").copied()], ["@55", "@7"]);
    user.press("k Enter u").find("Details  @59");
    user.press("b").find("Details  @55");
    user.press("b b").find("Details  @7 ");
    user.press("B").find("Details  @59");
}

#[test]
fn the_details_have_every_word_that_trace_prints_of_a_node() {
    let mut user = User::open(OURS, WIDE);
    user.press(&format!(": {SOFTMAX} Enter"));
    let rows = (0..user.app.length(details::ID)).map(|at| user.app.row(details::ID, at).unwrap().text());
    let shown = rows.chain([user.screen()]).collect::<Vec<_>>().join(" ");

    let (inspector, mut printed) = (&user.app.state.inspector, Vec::new());
    let node = inspector.find_nodes(SOFTMAX).unwrap()[0];
    report::story(&mut Printer::new(&mut printed, Style::Piped), inspector, node).unwrap();
    let printed = String::from_utf8(printed).unwrap();
    assert!(printed.contains("fuse: reduction"), "{printed}");
    // The pane has shorter words for these.
    let labels = ["attributes", "History", "Instructions", "Source"];
    for word in printed.split_whitespace().filter(|word| !labels.contains(word)) {
        assert!(shown.contains(word), "no {word:?} in {shown}");
    }
}

#[test]
fn a_kernels_name_leads_to_its_dispatches_and_an_offset_into_its_code() {
    let mut user = User::open(OURS, NARROW);
    user.press(": dot_div_add_3 Enter").find("Go to");
    assert_eq!([user.copied(), user.press("j").copied()], ["@15", "@40"]);
    assert_eq!(user.press("Enter : 0x40 Enter").copied(), "dot_div_add_3+0x40");
    user.find("dot_div_add_3+0x40 in @40");
}

#[test]
fn a_branch_is_entered_from_its_instruction() {
    let mut user = User::open("mxr/if.gfx942.v8.mxr", NARROW);
    assert_eq!(user.press(": @14 Enter Enter j Enter").copied(), "add_sigmoid_kernel");
    user.find("If_7_else · kernels 1/1");
    assert_eq!(user.press("m Enter").copied(), "tanh_kernel");
}

#[test]
fn only_kernels_are_listed_until_all_are_asked_for() {
    let mut user = User::open(THEIRS, NARROW);
    user.find("kernels 1/28");
    user.press("a").find("all 8/163");
    assert_snapshot!(user.press("g j j").screen());
}

#[test]
fn a_search_moves_as_it_is_typed_and_can_be_given_up() {
    let mut user = User::open(OURS, NARROW);
    let start = user.press("Shift-Tab g").copied();
    user.press("/ softm").find(&format!("Details  {SOFTMAX}"));
    assert_eq!(user.press("Esc").copied(), start);
    assert_eq!(user.press("/ softm Enter n").copied(), SOFTMAX.replace("layer.0", "layer.1"));
    assert_eq!(user.press("n").copied(), SOFTMAX);
    user.press("/ nowhere").find("no match");
}

#[test]
fn a_filter_narrows_nodes_and_instructions() {
    let mut user = User::open(OURS, WIDE);
    let lengths = |user: &User| [nodes::ID, instructions::ID].map(|pane| user.app.length(pane));
    let before = lengths(&user);
    user.press("f op:softmax␣-layer.0␣fate:kernel␣type:f32 Enter");
    assert_eq!(lengths(&user), [4, 1], "three scopes around one node, and its kernel");
    assert_eq!(user.press("o").copied(), SOFTMAX.replace("layer.0", "layer.1"));
    assert_eq!(lengths(user.press("f Ctrl-u type:f16 Enter"))[0], 0);
    assert_eq!(lengths(user.press("Esc"))[1], before[1]);
}

#[test]
fn scopes_fold_and_sum() {
    let mut user = User::open(OURS, NARROW);
    assert_snapshot!(user.press(&format!(": {SOFTMAX} Enter h h h z s")).screen());
}

#[test]
fn a_folded_constant_has_a_row_only_while_it_is_asked_for() {
    let mut user = User::open(OURS, WIDE);
    let constants = |user: &User| {
        let rows = (0..user.app.length(nodes::ID)).map(|at| user.app.row(nodes::ID, at).unwrap().text());
        rows.filter(|row| row.contains("Constant")).count()
    };
    assert_eq!(constants(user.press("Shift-Tab g")), 0);
    assert_eq!(user.press(": /Constant_1 Enter").copied(), "/Constant_1");
    assert_eq!(constants(&user), 1);
    assert_eq!(user.press("j").copied(), "/Sub");
    assert_eq!(constants(&user), 0);
    assert_eq!(user.press("b g / op:Constant Enter").copied(), "/Constant_1");
    assert_eq!(user.press("n").copied(), "/Constant_2");
    assert_eq!(constants(&user), 1);
    let inspector = user.app.state.inspector.clone();
    let all = inspector.node_ids().filter(|&id| inspector.entity(id).unwrap().op_type == "Constant").count();
    assert_eq!(constants(user.press("Esc f op:Constant Enter")), all);
}

#[test]
fn the_selection_follows_its_node_through_every_pass() {
    let mut user = User::open(OURS, NARROW);
    user.press(&format!(": {SOFTMAX} Enter o"));
    let passes = user.app.state.inspector.program().facts().passes.clone();
    let mut screens = Vec::new();
    for pass in &passes {
        user.press("p").find(&format!(": {pass} "));
        let cursor = user.app.row(instructions::ID, user.app.mounted(instructions::ID).cursor.row).unwrap();
        assert!(cursor.text().contains("Softmax"), "after {pass}: {}", cursor.text());
        screens.extend((pass == "fuse").then(|| user.screen()));
    }
    assert!(user.press("p").app.state.stage.is_none());
    assert_snapshot!(screens.join("\n\n"));
    User::open(THEIRS, NARROW).press("p").find("no history");
}

#[test]
fn another_target_keeps_the_body_line() {
    let mut user = User::open("frozen/v2/add_exp.mxray", WIDE);
    let line = user.press("Enter Enter / v_exp_f32 Enter").linked(body::ID);
    let first = user.app.state.inspector.target().to_owned();
    assert_ne!(user.press("t").app.state.inspector.target(), first);
    assert_eq!(user.linked(body::ID), line);
}

#[test]
fn a_profile_is_heat_and_a_report_that_links() {
    let mut session = session(program("mxr/encoder.ref.v8.mxr"));
    let trace = Trace::parse(&fixture("mxr/encoder.ref.perf.txt")).unwrap();
    session.profile = Some(session.inspector.profile(&trace).unwrap());
    let mut user = User::of(session, WIDE);
    assert_snapshot!(user.press("s s g").screen());
    assert_eq!(user.press("4 / layer.1 Enter Enter").copied(), "/encoder/layer.1");
}

#[test]
fn samples_stand_beside_the_machine_instructions() {
    let mut session = session(program("frozen/v2/add_exp.mxray"));
    let dispatch = session.inspector.row(InstructionId(2)).unwrap();
    let code = session.inspector.assembly_of(&dispatch).unwrap().unwrap();
    let exponential = code.rows.iter().find(|row| row.text.starts_with("v_exp_f32")).unwrap();
    let rows = [(&code.rows[0], 10, 0), (exponential, 30, 24)]
        .map(|(row, cycles, stalled)| format!("{},{:?},1,{cycles},{stalled}\n", row.offset, row.text));
    let trace = format!(
        "Vaddr,Instruction,Hitcount,Latency,Stall\n0,; {},0,0,0\n{}",
        dispatch.title(),
        rows.concat()
    );
    let analysis = session.inspector.analyse(&Trace::parse(trace.as_bytes()).unwrap()).unwrap();
    session.profile = Some(analysis.times().clone());
    session.inspector = session.inspector.with_analysis(analysis);
    let screen = User::of(session, WIDE).press(&format!(": @2+{:#x} Enter", exponential.offset)).screen();
    let line = screen.lines().find(|line| line.contains("75.0%") && line.contains("v_exp_f32"));
    assert!(line.is_some_and(|line| line.contains("stalled 80%")), "{screen}");
}

#[test]
fn size_and_diff_are_reports_that_link() {
    let mut session = session(program("mxr/mlp.v8.mxr"));
    session.other = Some(("other".into(), Inspector::new(program("mxr/convpool.v8.mxr"))));
    let mut user = User::of(session, NARROW);
    assert_eq!(user.press("/ /fc1/Gemm Enter Enter").copied(), "/fc1/Gemm");
    assert_eq!(user.press("b").app.state.focus, diff::ID);
    assert_eq!(user.press("2 / fc2 Enter Enter").copied(), "/fc2");
}

#[test]
fn a_notice_leaves_room_for_the_way_out_and_stays_in_the_help() {
    let mut session = session(program(THEIRS));
    let caveat = session.inspector.symbol_caveat().unwrap().unwrap();
    session.notices.push(caveat.into());
    let mut user = User::of(session, NARROW);
    assert_eq!(user.find(caveat).1, user.find("q quit").1);
    assert!(!user.press("j").screen().contains(caveat));
    user.press("?").find(caveat);
}

#[test]
fn the_help_has_every_key() {
    let mut user = User::open(THEIRS, (80, 70));
    let screen = user.press("?").screen();
    for binding in user.bindings() {
        assert!(screen.contains(binding.keys) && screen.contains(binding.help), "{}", binding.help);
    }
}

#[test]
fn the_mouse_selects_opens_and_scrolls() {
    let mut user = User::open(THEIRS, NARROW);
    user.click_on("@55").find("Details  @55");
    assert_eq!(user.click_on("@55").app.state.focus, assembly::ID);
    let place = user.point(MouseEventKind::ScrollDown, (9, 5)).app.state.selection.place;
    assert_eq!(user.app.mounted(assembly::ID).cursor.row, 3);
    assert!(matches!(place, Some(Place::Machine(..))));
    assert_eq!(user.click_on("Nodes").app.state.focus, nodes::ID);
    assert_eq!(user.click_on("2 size").app.state.focus, size::ID);
}

#[test]
fn odd_names_stay_text_and_keep_the_columns_straight() {
    let mut builder = program(OURS).to_builder().unwrap();
    let odd = |name: &mut String| {
        *name = name.replace("attention", "注意\x1b[2J\u{202e}\t").replace("Add", "加\n算")
    };
    builder.entities_mut().iter_mut().for_each(|entity| odd(&mut entity.name));
    builder
        .instructions_mut()
        .iter_mut()
        .flat_map(|instruction| &mut instruction.results)
        .for_each(|result| odd(&mut result.name));
    let mut user = User::of(session(Program::build(builder).unwrap()), WIDE);
    for keys in [": *Softmax Enter Enter", "o", "Enter", "i", "Esc d", "2"] {
        let screen = user.press(keys).screen();
        assert!(screen.contains(r"\x1b[2J"), "{screen}");
        assert!(!screen.contains(|c| c != '\n' && text::is_hazard(c)));
        for line in screen.lines().filter(|line| line.starts_with('│')) {
            assert!(line.ends_with('│') && text::width(line) == usize::from(WIDE.0), "{line}");
        }
    }
}

#[test]
fn no_keys_clicks_or_sizes_cause_a_panic_or_an_error() {
    let programs = [
        OURS,
        "frozen/v2/control.mxray",
        "frozen/v1/add_exp.mxray",
        "frozen/v2/stripped.mxray",
        "mxr/loop.gfx942.v8.mxr",
        "mxr/mlp_dyn.v6.mxr",
    ];
    for (seed, name) in (0..).zip(programs) {
        let (mut user, mut random) = (User::open(name, NARROW), fastrand::Rng::with_seed(seed));
        let keys: Vec<&str> = user.bindings().into_iter().map(Binding::key).collect();
        for step in 0..150 {
            let position =
                (random.u16(..=user.app.state.screen.width), random.u16(..=user.app.state.screen.height));
            match random.u8(..20) {
                0 => user.send(Event::Resize(random.u16(..170), random.u16(..30))),
                1 => user.point(MouseEventKind::ScrollDown, position),
                2 | 3 => user.point(MouseEventKind::Down(MouseButton::Left), position),
                4..10 if user.app.prompt.is_some() => user.press("Enter"),
                _ => user.press(keys[random.usize(..keys.len())]),
            };
            user.buffer();
            let error = user.app.message.as_ref().filter(|(_, tone)| *tone == Tone::Bad);
            assert_eq!(error, None, "step {step} in {name}");
        }
    }
}

#[test]
fn every_key_is_spelled_right_and_bound_once() {
    let user = User::open("frozen/v2/add_exp.mxray", NARROW);
    for binding in user.bindings() {
        for name in binding.keys.split(' ') {
            let action = key_named(name).and_then(|key| user.app.state.keymap.action_of(key));
            assert_eq!(action, Some(binding.action), "{name}");
        }
    }
}

/// Run with `BLESS=1` to rewrite the manual's table.
#[test]
fn the_manual_lists_the_keymap() {
    const HEADER: &str = "| | Keys | Action |\n|---|---|---|\n";
    let mut table = String::new();
    let user = User::open("frozen/v2/add_exp.mxray", NARROW);
    for group in Group::ALL {
        for (at, binding) in user.app.state.keymap.group(group).enumerate() {
            let title = if at == 0 { format!("**{group:?}** ") } else { String::new() };
            writeln!(table, "| {title}| `{}` | {} |", binding.keys.replace(' ', "` `"), binding.help)
                .unwrap();
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/inspector.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (before, rest) = page.split_once(HEADER).expect("the manual has a table of keys");
    let length = rest.split_inclusive('\n').take_while(|line| line.starts_with('|')).map(str::len).sum();
    let (listed, after) = rest.split_at(length);
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, [before, HEADER, &table, after].concat()).unwrap();
    } else {
        assert_eq!(listed, table, "docs/inspector.md is stale: run this test with BLESS=1");
    }
}

#[test]
fn a_new_pane_gets_a_tab_its_keys_and_a_say_in_other_panes() {
    const ID: PaneId = PaneId("Stars");
    const STAR: Action = Action::Own(ID, "star");
    const PANE: Kind = Kind {
        keys: &[bind(Group::Show, "x", STAR, "star", "star what is selected")],
        ..Kind::new(ID, Slot::Right, |_| Box::new(Stars(Vec::new())))
    };
    struct Stars(Vec<Place>);
    impl Pane for Stars {
        fn length(&self, _: &State) -> usize {
            self.0.len()
        }
        fn row(&self, _: &State, at: usize) -> Result<Option<Row>> {
            Ok(self.0.get(at).map(|&place| Row::note(format!("star {at}")).at(place)))
        }
        fn why_empty(&self, _: &State) -> String {
            "No stars.".into()
        }
        fn overlay(&self, _: &State, _: PaneId, row: &mut Row) {
            row.cells.extend(row.place.filter(|place| self.0.contains(place)).map(|_| cell("★", Tone::Good)));
        }
        fn act(&mut self, state: &State, _: Cursor, action: Action) -> Option<Vec<Request>> {
            self.0.push(state.selection.place.filter(|_| action == STAR)?);
            Some(vec![Request::Focus(ID)])
        }
    }

    for size in [NARROW, WIDE] {
        let mut user =
            User::with_panes(session(program(THEIRS)), panes::ALL.iter().chain([&PANE]).collect(), size);
        user.click_on("Stars").find("No stars.");
        user.press(": @55 Enter x : @59 Enter x g").find("Details  @55");
        let screen = user.click_on("Instructions").screen();
        assert!(screen.lines().any(|line| line.contains("@59") && line.contains('★')), "{screen}");
        user.press("? / star␣what Enter").find("star what is selected");
    }
}
