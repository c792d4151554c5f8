//! The first release's reader of code objects, as a program of that time uses it.
#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

use super::{disassemble, double, llvm};
use mxray_llvm::{CodeObject, Error, Line, strip_dwarf};

#[test]
fn the_first_releases_reader_still_works() {
    let elf = double("gfx1100");
    let object = CodeObject::parse(&elf).unwrap();
    let (mut code, lines) = (object.code("double").unwrap(), object.lines().unwrap());
    let kernel = object.metadata("double").unwrap().unwrap();
    assert_eq!(
        (&*object.target().unwrap(), kernel.wave_size, kernel.arguments[1].offset),
        ("gfx1100", 32, 8)
    );

    let listing = llvm().disassemble(&[code.clone()]).remove(0).unwrap();
    assert_eq!(listing, disassemble(&elf));
    let add = listing.iter().find(|instruction| instruction.text.contains("_add_f32")).unwrap();
    assert_eq!(lines.line_at(code.address + add.offset), Some(Line { file: "double.txt", number: 7 }));
    code.bytes = &add.bytes;
    assert_eq!(llvm().disassemble(&[code]).remove(0).unwrap()[0].text, add.text);

    assert!(CodeObject::parse(&strip_dwarf(&elf).unwrap()).unwrap().lines().unwrap().is_empty());
    assert_eq!(object.code("absent"), Err(Error::Damaged("it has no function \"absent\"".into())));
}
