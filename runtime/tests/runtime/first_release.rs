//! The first release's items still work.
#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

use crate::support::{builder, dispatch, floats};
use mxray_format::{Array, DType, Program, Shape, Value, map_file};
use mxray_runtime::{Device, Difference, Execution, Reading, References, Settings, Stop, npy, packed};

#[test]
fn an_execution_stops_compares_and_gives_its_outputs() {
    let folder = tempfile::tempdir().unwrap();
    let (x, reference) = (Array::from(floats(&[1.0, 2.0])), folder.path().join("y.npy"));
    npy::save(&floats(&[2.0]).into(), &reference).unwrap();
    assert_eq!(npy::read(&map_file(&reference).unwrap()).unwrap().shape, Shape::new(DType::F32, [1]));
    std::fs::write(folder.path().join("index.json"), r#"{"y": "y.npy"}"#).unwrap();

    let source = format!("%x = parameter : f32[2]\n{}\nreturn %y", dispatch("%y = add %x, %x", 2, 0));
    let program = Program::build(builder(&source)).unwrap();
    let settings = Settings { references: References::open(folder.path(), None).ok(), ..Settings::default() };
    let mut execution =
        Execution::new(&program, &Device::host(None), &[("x".into(), x.clone())], settings).unwrap();
    let Stop::Before(instruction) = execution.resume(|_| true).unwrap() else { panic!("it did not stop") };
    assert!(matches!(execution.read(Value { instruction, result: 0 }).unwrap(), Reading::NotComputed));
    let Stop::Compared(comparison) = execution.resume(|_| true).unwrap() else {
        panic!("it did not compare")
    };
    let difference = Difference::Shape { found: x.shape, expected: Shape::new(DType::F32, [1]) };
    assert_eq!(comparison.divergences[0].difference, difference);
    assert_eq!(packed(&execution.outputs().unwrap()[0]).unwrap(), floats(&[2.0, 4.0]).into());
}
