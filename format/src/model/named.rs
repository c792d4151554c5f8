//! Enumerations with a code in files and a word in text.

macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name { $($(#[$attribute])* $variant,)* }

        impl $name {
            /// Every value, in the order of its code in a file.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word for it in reports and in the text form.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// The value with this name.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.iter().copied().find(|value| value.name() == name)
            }
        }
    };
}
pub(crate) use named_enum;
