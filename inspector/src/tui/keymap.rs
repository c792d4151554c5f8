//! The one table of keys, which joins the general ones and each pane's own. Dispatch, the footer, the help screen and
//! the manual are made from it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

/// A pane, by the name in its title.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PaneId(pub &'static str);

/// What a key asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Move(Motion),
    NextLinked(Direction),
    NextPane(Direction),
    Left,
    Right,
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
    Pass(Direction),
    Target,
    Heat,
    Program,
    /// Gives a pane the focus, or takes it back.
    Show(PaneId),
    Copy,
    Cancel,
    Suspend,
    Quit,
    /// What only that pane knows how to do, by a name that it chooses.
    Own(PaneId, &'static str),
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

/// A heading of the help.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Move,
    Follow,
    Find,
    Show,
    Other,
}

impl Group {
    pub const ALL: [Self; 5] = [Self::Move, Self::Follow, Self::Find, Self::Show, Self::Other];
}

pub struct Binding {
    pub group: Group,
    /// Key names, separated by spaces. The footer shows the first.
    pub keys: &'static str,
    pub action: Action,
    /// The footer's word for it.
    pub hint: &'static str,
    pub help: &'static str,
}

pub const fn bind(
    group: Group,
    keys: &'static str,
    action: Action,
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { group, keys, action, hint, help }
}

impl Binding {
    /// Its first key.
    pub fn key(&self) -> &'static str {
        self.keys.split(' ').next().unwrap_or_default()
    }
}

/// The keys that belong to no pane.
#[rustfmt::skip]
const GENERAL: &[Binding] = {
    use {Action::*, Direction::*, Motion::*};
    &[
        bind(Group::Move,   "j Down",                 Move(Row(Forward)),   "down",     "next row"),
        bind(Group::Move,   "k Up",                   Move(Row(Backward)),  "up",       "previous row"),
        bind(Group::Move,   "PgDn Ctrl-d Ctrl-f",     Move(Page(Forward)),  "page",     "next page"),
        bind(Group::Move,   "PgUp Ctrl-u Ctrl-b",     Move(Page(Backward)), "page",     "previous page"),
        bind(Group::Move,   "g Home",                 Move(End(Backward)),  "first",    "first row"),
        bind(Group::Move,   "G End",                  Move(End(Forward)),   "last",     "last row"),
        bind(Group::Move,   "J",                      NextLinked(Forward),  "linked",   "next highlighted row, or next change of a pass"),
        bind(Group::Move,   "K",                      NextLinked(Backward), "linked",   "previous highlighted row or change"),
        bind(Group::Move,   "Tab",                    NextPane(Forward),    "pane",     "next pane"),
        bind(Group::Move,   "Shift-Tab",              NextPane(Backward),   "pane",     "previous pane"),
        bind(Group::Move,   "h Left",                 Left,                 "left",     "fold the scope, or go to the pane on the left"),
        bind(Group::Move,   "l Right",                Right,                "right",    "unfold the scope, or go to the pane on the right"),
        bind(Group::Follow, "Enter",                  Open,                 "open",     "open the row: a node's instruction, a kernel, a link"),
        bind(Group::Follow, "o",                      Origin,               "node",     "jump from an instruction to its nodes, and back"),
        bind(Group::Follow, "i",                      Inputs,               "inputs",   "go to an input, through views"),
        bind(Group::Follow, "u",                      Users,                "users",    "go to a user, through views"),
        bind(Group::Follow, "m",                      Modules,              "modules",  "go to a module: main, a branch or a loop's body"),
        bind(Group::Follow, "b Backspace Alt-Left",   Travel(Backward),     "back",     "back to where you jumped from"),
        bind(Group::Follow, "B Alt-Right",            Travel(Forward),      "forward",  "forward again"),
        bind(Group::Find,   "/",                      Search,               "search",   "search this pane as you type"),
        bind(Group::Find,   "n",                      NextMatch(Forward),   "next",     "next match"),
        bind(Group::Find,   "N",                      NextMatch(Backward),  "previous", "previous match"),
        bind(Group::Find,   "f",                      Filter,               "filter",   "show only the nodes or instructions that match"),
        bind(Group::Find,   ":",                      GoTo,                 "go to",    "go to an index, a PC or a name"),
        bind(Group::Find,   "Esc",                    Cancel,               "close",    "close, or clear the search, filter and pass"),
        bind(Group::Show,   "p ]",                    Pass(Forward),        "pass",     "the program after the next pass"),
        bind(Group::Show,   "P [",                    Pass(Backward),       "pass",     "the program after the previous pass"),
        bind(Group::Show,   "t",                      Target,               "target",   "the next target's assembly"),
        bind(Group::Show,   "e",                      Heat,                 "error",    "heat by the local error, or the accumulated one"),
        bind(Group::Show,   "1",                      Program,              "program",  "the program"),
        bind(Group::Other,  "y",                      Copy,                 "copy",     "copy the row's full name, also over SSH"),
    ]
};

const LEAVING: &[Binding] = &[
    bind(Group::Other, "Ctrl-z", Action::Suspend, "suspend", "suspend"),
    bind(Group::Other, "q Ctrl-c", Action::Quit, "quit", "quit"),
];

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

pub struct Keymap(Vec<&'static Binding>);

impl Keymap {
    /// In each group the general keys stand between those of the `panes` and those of the `screens`.
    pub fn new(
        panes: impl Iterator<Item = &'static Binding>,
        screens: impl Iterator<Item = &'static Binding>,
    ) -> Self {
        Self(panes.chain(GENERAL).chain(screens).chain(LEAVING).collect())
    }

    pub fn group(&self, group: Group) -> impl Iterator<Item = &'static Binding> {
        self.0.iter().copied().filter(move |binding| binding.group == group)
    }

    /// What this key asks for.
    pub fn action_of(&self, key: KeyEvent) -> Option<Action> {
        // Shift is already in the code: `G`, `BackTab`.
        let modifiers = key.modifiers - KeyModifiers::SHIFT;
        let is_key = |bound: KeyEvent| bound.code == key.code && bound.modifiers == modifiers;
        let binding =
            self.0.iter().find(|binding| binding.keys.split(' ').filter_map(key_named).any(is_key))?;
        Some(binding.action)
    }

    pub fn binding(&self, action: Action) -> Option<&'static Binding> {
        self.0.iter().copied().find(|binding| binding.action == action)
    }

    /// An action's first key, for a message.
    pub fn key(&self, action: Action) -> &'static str {
        self.binding(action).map_or("", Binding::key)
    }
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
