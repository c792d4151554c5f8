//! The one table of keys. Dispatch, the footer, the help screen and the manual are made from it.

use super::layout::Pane;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// What a key asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    NextLinked(Direction),
    NextPane(Direction),
    Left,
    Right,
    Fold,
    FoldAll,
    Open,
    Origin,
    Inputs,
    Users,
    Modules,
    GoTo,
    Travel(Direction),
    Search,
    NextMatch(Direction),
    Filter,
    ShowAll,
    Details,
    Pass(Direction),
    Target,
    Sort,
    Program,
    Show(Pane),
    Copy,
    Cancel,
    Suspend,
    Quit,
}

/// A way to move a list's cursor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Row(Direction),
    Page(Direction),
    End(Direction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Backward,
    Forward,
}

pub struct Binding {
    /// Key names, separated by spaces. The footer shows the first.
    pub keys: &'static str,
    pub action: Action,
    /// The footer's word for it.
    pub hint: &'static str,
    pub help: &'static str,
}

const fn bind(keys: &'static str, action: Action, hint: &'static str, help: &'static str) -> Binding {
    Binding { keys, action, hint, help }
}

/// The bindings, in groups with a title.
#[rustfmt::skip]
pub const KEYMAP: &[(&str, &[Binding])] = {
    use {Action::*, Direction::*, Motion::*};
    &[
        ("Move", &[
            bind("j Down",                 Move(Row(Forward)),   "down",     "next row"),
            bind("k Up",                   Move(Row(Backward)),  "up",       "previous row"),
            bind("PgDn Ctrl-d Ctrl-f",     Move(Page(Forward)),  "page",     "next page"),
            bind("PgUp Ctrl-u Ctrl-b",     Move(Page(Backward)), "page",     "previous page"),
            bind("g Home",                 Move(End(Backward)),  "first",    "first row"),
            bind("G End",                  Move(End(Forward)),   "last",     "last row"),
            bind("J",                      NextLinked(Forward),  "linked",   "next highlighted row, or next change of a pass"),
            bind("K",                      NextLinked(Backward), "linked",   "previous highlighted row or change"),
            bind("Tab",                    NextPane(Forward),    "pane",     "next pane"),
            bind("Shift-Tab",              NextPane(Backward),   "pane",     "previous pane"),
            bind("h Left",                 Left,                 "left",     "fold the scope, or go to the pane on the left"),
            bind("l Right",                Right,                "right",    "unfold the scope, or go to the pane on the right"),
        ]),
        ("Follow", &[
            bind("Enter",                  Open,                 "open",     "open the row: a node's instruction, a kernel, a link"),
            bind("o",                      Origin,               "node",     "jump from an instruction to its nodes, and back"),
            bind("i",                      Inputs,               "inputs",   "go to an input, through views"),
            bind("u",                      Users,                "users",    "go to a user, through views"),
            bind("m",                      Modules,              "modules",  "go to a module: main, a branch or a loop's body"),
            bind("b Backspace Alt-Left",   Travel(Backward),     "back",     "back to where you jumped from"),
            bind("B Alt-Right",            Travel(Forward),      "forward",  "forward again"),
        ]),
        ("Find", &[
            bind("/",                      Search,               "search",   "search this pane as you type"),
            bind("n",                      NextMatch(Forward),   "next",     "next match"),
            bind("N",                      NextMatch(Backward),  "previous", "previous match"),
            bind("f",                      Filter,               "filter",   "show only the nodes or instructions that match"),
            bind(":",                      GoTo,                 "go to",    "go to an index, a PC or a name"),
            bind("Esc",                    Cancel,               "close",    "close, or clear the search, filter and pass"),
        ]),
        ("Show", &[
            bind("a",                      ShowAll,              "all",      "all instructions, or kernels only"),
            bind("d",                      Details,              "details",  "enlarge the details and move in them"),
            bind("Space",                  Fold,                 "fold",     "fold or unfold the scope"),
            bind("z",                      FoldAll,              "fold all", "fold every scope at this depth, or unfold all"),
            bind("s",                      Sort,                 "sort",     "order the nodes as in the model, by bytes or by time"),
            bind("p ]",                    Pass(Forward),        "pass",     "the program after the next pass"),
            bind("P [",                    Pass(Backward),       "pass",     "the program after the previous pass"),
            bind("t",                      Target,               "target",   "the next target's assembly"),
            bind("1",                      Program,              "program",  "the program"),
            bind("2",                      Show(Pane::Size),     "size",     "where the bytes go"),
            bind("3",                      Show(Pane::Diff),     "diff",     "what differs from another build"),
            bind("4",                      Show(Pane::Profile),  "profile",  "where the time goes"),
        ]),
        ("Other", &[
            bind("y",                      Copy,                 "copy",     "copy the row's full name, also over SSH"),
            bind("? F1",                   Show(Pane::Help),     "help",     "help"),
            bind("Ctrl-z",                 Suspend,              "suspend",  "suspend"),
            bind("q Ctrl-c",               Quit,                 "quit",     "quit"),
        ]),
    ]
};

const NAMED_KEYS: &[(&str, KeyCode)] = &[
    ("Up", KeyCode::Up),
    ("Down", KeyCode::Down),
    ("Left", KeyCode::Left),
    ("Right", KeyCode::Right),
    ("PgUp", KeyCode::PageUp),
    ("PgDn", KeyCode::PageDown),
    ("Home", KeyCode::Home),
    ("End", KeyCode::End),
    ("Tab", KeyCode::Tab),
    ("Shift-Tab", KeyCode::BackTab),
    ("Enter", KeyCode::Enter),
    ("Esc", KeyCode::Esc),
    ("Backspace", KeyCode::Backspace),
    ("Space", KeyCode::Char(' ')),
    ("F1", KeyCode::F(1)),
];

fn bindings() -> impl Iterator<Item = &'static Binding> {
    KEYMAP.iter().flat_map(|(_, bindings)| *bindings)
}

/// The key that the table spells this way.
pub fn key_named(name: &str) -> Option<KeyEvent> {
    let (modifiers, name) = [("Ctrl-", KeyModifiers::CONTROL), ("Alt-", KeyModifiers::ALT)]
        .into_iter()
        .find_map(|(prefix, modifiers)| Some((modifiers, name.strip_prefix(prefix)?)))
        .unwrap_or((KeyModifiers::NONE, name));
    let named = NAMED_KEYS.iter().find(|(known, _)| *known == name).map(|&(_, code)| code);
    Some(KeyEvent::new(named.or_else(|| name.parse().ok().map(KeyCode::Char))?, modifiers))
}

/// What this key asks for.
pub fn action_of(key: KeyEvent) -> Option<Action> {
    // Shift is already in the code: `G`, `BackTab`.
    let modifiers = key.modifiers - KeyModifiers::SHIFT;
    let is_key = |bound: KeyEvent| bound.code == key.code && bound.modifiers == modifiers;
    let binding = bindings().find(|binding| binding.keys.split(' ').filter_map(key_named).any(is_key))?;
    Some(binding.action)
}

/// An action's first key and its word, for the footer and for messages.
pub fn hint(action: Action) -> (&'static str, &'static str) {
    let binding = bindings().find(|binding| binding.action == action);
    binding.and_then(|binding| Some((binding.keys.split(' ').next()?, binding.hint))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fmt::Write;

    #[test]
    fn every_key_is_spelled_right_and_bound_once() {
        for binding in bindings() {
            for name in binding.keys.split(' ') {
                assert_eq!(key_named(name).and_then(action_of), Some(binding.action), "{name}");
            }
        }
    }

    /// Run with `BLESS=1` to rewrite the manual's table.
    #[test]
    fn the_manual_lists_the_keymap() {
        const HEADER: &str = "| | Keys | Action |\n|---|---|---|\n";
        let mut table = String::new();
        for (title, bindings) in KEYMAP {
            for (at, binding) in bindings.iter().enumerate() {
                let title = if at == 0 { format!("**{title}** ") } else { String::new() };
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
}
