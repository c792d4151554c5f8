//! What a story can speak of, and where each thing goes on a page and in a pane.

/// How a topic is set on a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Among the facts under the title, with this key.
    Fact(&'static str),
    /// The same, for a line that a pane may break.
    Phrases(&'static str),
    /// The same, with the target for a key.
    Target,
    /// A section, with these titles of columns.
    Table(&'static str, &'static [&'static str]),
    /// A section with a line for each entry, and its own facts below that.
    Outline(&'static str),
    /// A section with a line for each part of an entry.
    Stack(&'static str),
    Absent,
}

/// A label and a title, then shapes and nodes, which a terminal may shorten.
const INSTRUCTIONS: &[&str] = &["", "~", "~", "~"];

macro_rules! topics {
    ($($topic:ident = $label:literal, $form:expr;)*) => {
        /// In the order of a pane, which has room only for the first few. A page keeps the order of telling.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Topic { $($topic,)* }

        impl Topic {
            /// What stands beside it in a pane.
            pub fn label(self) -> &'static str {
                match self { $(Self::$topic => $label,)* }
            }

            pub fn form(self) -> Form {
                use Form::*;
                match self { $(Self::$topic => $form,)* }
            }
        }
    };
}

topics! {
    Machine = "machine", Absent;
    MachineNodes = "node", Absent;
    BodyLine = "body line", Absent;
    ListingLine = "source", Absent;
    Encoding = "bytes", Absent;
    Fate = "fate", Fact("fate");
    Destinations = "ends in", Absent;
    Results = "result", Fact("makes");
    Values = "values", Fact("values");
    Size = "size", Absent;
    Time = "time", Absent;
    Launch = "launch", Fact("launch");
    Schedule = "schedule", Phrases("schedule");
    Reason = "why", Phrases("why");
    Occupancy = "occupancy", Phrases("occupancy");
    Code = "kernel", Target;
    Nodes = "nodes", Table("Nodes", &[]);
    History = "history", Table("History", &[]);
    NoHistory = "history", Fact("history");
    Reads = "reads", Fact("reads");
    Makes = "makes", Fact("makes");
    Attributes = "with", Fact("attributes");
    Arguments = "arguments", Table("Arguments", &[">kernarg", "use", "shape", "tensor"]);
    Room = "room for", Phrases("room for");
    Scratch = "scratch", Fact("scratch");
    Submodules = "runs", Absent;
    Inputs = "inputs", Table("Inputs", INSTRUCTIONS);
    Users = "users", Table("Users", INSTRUCTIONS);
    SameCode = "same code", Fact("same code");
    KernelAttributes = "with", Absent;
    Maker = "made by", Fact("made by");
    Dispatch = "line of", Fact("line of");
    Module = "module", Fact("module");
    Index = "index", Fact("index");
    Body = "body", Table("Body", INSTRUCTIONS);
    Callers = "inside", Fact("inside");
    Source = "python", Stack("Source");
    Doc = "doc", Fact("doc");
    Places = "work", Outline("Instructions");
}
