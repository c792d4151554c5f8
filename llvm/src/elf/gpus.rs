//! The GPUs by their number in an ELF header's flags. One that is missing here is named by the metadata.

const FIRST_NUMBER: u8 = 0x20;

/// Eight numbers a line. An empty name is a reserved number.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    "gfx600", "gfx601", "gfx700", "gfx701", "gfx702", "gfx703", "gfx704", "",
    "gfx801", "gfx802", "gfx803", "gfx810", "gfx900", "gfx902", "gfx904", "gfx906",
    "gfx908", "gfx909", "gfx90c", "gfx1010", "gfx1011", "gfx1012", "gfx1030", "gfx1031",
    "gfx1032", "gfx1033", "gfx602", "gfx705", "gfx805", "gfx1035", "gfx1034", "gfx90a",
    "gfx940", "gfx1100", "gfx1013", "gfx1150", "gfx1103", "gfx1036", "gfx1101", "gfx1102",
    "gfx1200", "gfx1250", "gfx1151", "gfx941", "gfx942", "", "gfx1201", "gfx950",
    "", "gfx9-generic", "gfx10-1-generic", "gfx10-3-generic", "gfx11-generic", "gfx1152", "", "",
    "gfx1153", "gfx12-generic", "gfx1251", "", "", "", "", "gfx9-4-generic",
];

pub(super) fn name(number: u8) -> Option<&'static str> {
    NAMES.get(usize::from(number.checked_sub(FIRST_NUMBER)?)).copied().filter(|name| !name.is_empty())
}
