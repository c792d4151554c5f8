//! Variables, narrow types, sizings and scalars in the text form.

use super::sample::*;
use mxray_format::{FileKind, Program, model::*, text};

const TEXT: &str = r#"variable batch min=1 max=64
variable "past length" min=0 max=511
variable step min=1 max=18446744073709551615
module main {
  %x = parameter : SHAPE
  %y = dispatch %x : SHAPE at 0  launch copy grid=16384 workgroup=64 SIZINGS scalars=[batch,max(step-1,2)%7,1099511627776]
    body first {
      %x = parameter : SHAPE
      return %x
    }
  %z = dispatch %y : SHAPE at 65536  launch copy grid=16384 workgroup=64
    body second {
      %x = parameter : SHAPE
      return %x
    }
  %3 = constant [-8, 7, -1] : i4[3]
  %4 = constant [0, 1, 2, 3, 2] : u2[5]
  %5 = constant -1.5 : f4e2m1[1]
  %6 = constant [448.0, -0.0, 0.001953125, nan, 0xff] : f8e4m3fn[5]
  return %z
}
"#;
const SHAPE: &str = r#"f32[batch,min("past length"+1,128),2]"#;
const SIZINGS: &str = "on * grid=batch*100 workgroup=100 \
    on gfx942 grid=(batch*100+255)/256*256 workgroup=256 on gfx1100 grid=4096 workgroup=32";

fn print(builder: Builder) -> String {
    let options = text::Options { complete: true, ..text::Options::default() };
    text::Printer::new(&Program::build(builder).unwrap(), options).to_text().unwrap()
}

#[track_caller]
fn comes_back(written: &Builder) {
    let parsed = read(&print(written.clone())).unwrap();
    let data = |builder: &Builder| builder.blobs().iter().map(|it| it.bytes().unwrap()).collect::<Vec<_>>();
    assert_eq!(parsed.instructions(), written.instructions());
    assert_eq!((&parsed.facts().variables, data(&parsed)), (&written.facts().variables, data(written)));
}

#[test]
fn all_of_it_prints_and_parses() {
    let written = sample([
        array(Element::I4, 3, vec![0x78, 0x0f]),
        array(Element::U2, 5, vec![0b11_10_01_00, 0b10]),
        array(Element::F4E2M1, 1, vec![0b1011]),
        array(Element::F8E4M3FN, 5, vec![0x7e, 0x80, 0x01, 0x7f, 0xff]),
    ]);
    comes_back(&written);
    assert_eq!(FileKind::of(TEXT.as_bytes()), FileKind::Text);
    assert_eq!(print(written), TEXT.replace("SHAPE", SHAPE).replace("SIZINGS", SIZINGS));
}

#[test]
fn every_narrow_value_comes_back_to_the_bit() {
    comes_back(&sample(every_narrow_value()));
}

#[test]
fn brackets_and_quotes_stay_where_they_matter() {
    for (written, printed) in [
        ("( a - b ) - c", "a-b-c"),
        ("a-(b-c)", "a-(b-c)"),
        ("a+(b*c)", "a+b*c"),
        ("a*(b/c)%d", "a*(b/c)%d"),
        ("min(min, max(a,b,c))", "min(min,max(a,b,c))"),
        (r#""a"+"2"+"a-b"+"\u{1b}"+"""#, r#"a+"2"+"a-b"+"\u{1b}"+"""#),
    ] {
        let builder = read(&format!("%x = parameter : f32[{written}<=9]")).unwrap();
        assert_eq!(builder.facts().inputs[0].1.to_string(), format!("f32[{printed}]"));
    }
}

#[test]
fn mistakes_are_named() {
    let length = |count: &str| format!("%x = parameter : f32[{count}]");
    for (source, words) in [
        (length("n"), "declared above by `variable n"),
        (length("2n<=4"), "expected a whole number or a variable"),
        (length("min(n)<=4"), "two counts or more"),
        (length(&"(".repeat(100_000)), "128 levels"),
        (length(&"min(1,".repeat(100_000)), "128 levels"),
        (length(&"1+1-".repeat(100_000)), "128 levels"),
        ("variable n min=2 max=1".into(), "above its `max`"),
        ("%x = constant [8] : i4[1]".into(), "a value of type i4"),
        ("%x = constant 0.7 : f4e2m1[1]".into(), "a value of type f4e2m1"),
        ("%x = constant [1, 2] : u2[3]".into(), "takes 3 elements, not 2"),
    ] {
        let error = read(&source).unwrap_err().to_string();
        assert!(error.contains(words), "no {words:?} in: {error}");
    }
}
