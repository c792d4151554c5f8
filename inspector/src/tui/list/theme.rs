//! Colours that can be read on light and on dark backgrounds, and what stands in for them.
//!
//! Text on the terminal's own background is its default colour or one of medium brightness.
//! Wherever we set a background we set the text's colour too.

use ratatui::style::{Color, Style};

/// What a piece of text is, as far as its look goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Accent,
    Good,
    Warning,
    Bad,
    /// No longer in the program.
    Gone,
    /// Belongs to this node of the selected kernel.
    Node(Tag),
    /// The size of a time or an error, from 0 (cold) to [`HOTTEST`].
    Heat(u8),
}

/// A node's position among those of the selected kernel. It gives a colour and a letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub usize);

/// Each node's colour as text, and as a background.
const NODE_COLOURS: [(u8, u8); 10] = [
    (32, 153),
    (166, 223),
    (28, 151),
    (163, 218),
    (30, 116),
    (136, 229),
    (99, 183),
    (167, 217),
    (64, 186),
    (61, 147),
];

const HEAT_COLOURS: [u8; 5] = [230, 229, 222, 215, 203];
pub const HOTTEST: u8 = HEAT_COLOURS.len() as u8 - 1;

const BLACK: Color = Color::Indexed(16);

impl Tag {
    pub fn letter(self) -> char {
        char::from(b'a' + (self.0 % 26) as u8)
    }

    fn colours(self) -> (u8, u8) {
        NODE_COLOURS[self.0 % NODE_COLOURS.len()]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Theme {
    pub colour: bool,
}

impl Theme {
    pub fn style(self, tone: Tone) -> Style {
        let ink = |index| if self.colour { Style::new().fg(Color::Indexed(index)) } else { Style::new() };
        match tone {
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Faint => ink(244),
            Tone::Accent => ink(32).bold(),
            Tone::Good => ink(28),
            Tone::Warning => ink(166),
            Tone::Bad => ink(196).bold(),
            Tone::Gone => ink(167).crossed_out(),
            Tone::Node(tag) => ink(tag.colours().0),
            Tone::Heat(heat) => self.paper(HEAT_COLOURS[usize::from(heat.min(HOTTEST))], Style::new()),
        }
    }

    /// A node's letter.
    pub fn chip(self, tag: Tag) -> Style {
        self.paper(tag.colours().1, Style::new())
    }

    /// A row that belongs to what is selected in another pane.
    pub fn linked(self, tag: Option<Tag>) -> Style {
        self.paper(tag.map_or(252, |tag| tag.colours().1), Style::new().bold())
    }

    /// The row that the keys act on.
    pub fn cursor(self) -> Style {
        match self.colour {
            true => Style::new().fg(Color::Indexed(231)).bg(Color::Indexed(25)).bold(),
            false => Style::new().reversed(),
        }
    }

    /// The part of an overview that is in view.
    pub fn thumb(self) -> Style {
        self.paper(248, Style::new().reversed())
    }

    /// Text that a search has found.
    pub fn found(self) -> Style {
        self.paper(220, Style::new().underlined())
    }

    fn paper(self, index: u8, without_colour: Style) -> Style {
        if self.colour { Style::new().fg(BLACK).bg(Color::Indexed(index)) } else { without_colour }
    }
}
