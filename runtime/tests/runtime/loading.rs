//! A program that is loaded once, and run many times.

use crate::support::*;
use mxray_format::{Bytes, Category, Program, model::*};
use mxray_runtime::{
    Device,
    run::{Loaded, Options, Run, Stop},
};
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

/// `y = x + [10, 20]`.
fn adding() -> Builder {
    let step = dispatch("%y = add %x, %w", 2, 0);
    builder(&format!("%x = parameter : f32[2]\n%w = constant [10, 20] : f32[2]\n{step}\nreturn %y"))
}

fn loaded(builder: Builder) -> Loaded {
    Loaded::new(&Program::build(builder).unwrap(), &Device::host(2.try_into().ok()), Options::default())
        .unwrap()
}

fn x(values: &[f32]) -> [(String, Array); 1] {
    [("x".into(), floats(values))]
}

#[test]
fn each_run_takes_new_inputs_also_after_one_that_was_refused_or_abandoned() {
    let mut loaded = loaded(adding());
    assert_eq!(loaded.run(&x(&[1.0, 2.0])).unwrap(), [floats(&[11.0, 22.0])]);
    assert_eq!(loaded.run(&x(&[1.0])).unwrap_err().category(), Category::Invalid);
    assert_eq!(loaded.run(&[]).unwrap_err().category(), Category::Usage);
    let stop = Run::new(&mut loaded, &x(&[5.0, 5.0])).unwrap().resume(|_| true).unwrap();
    assert!(matches!(stop, Stop::Before(_)));
    assert_eq!(loaded.run(&x(&[3.0, 4.0])).unwrap(), [floats(&[13.0, 24.0])]);
}

#[test]
fn a_loaded_program_and_a_stopped_run_go_to_other_threads() {
    let loaded = loaded(adding());
    let started = std::thread::spawn(move || {
        let mut run = Run::new(loaded, &x(&[1.0, 2.0])).unwrap();
        assert!(matches!(run.resume(|_| true).unwrap(), Stop::Before(_)));
        run
    });
    let mut run = started.join().unwrap();
    assert_eq!(run.outputs().unwrap(), [floats(&[11.0, 22.0])]);
    assert_eq!(run.into_loaded().run(&x(&[0.0, 0.0])).unwrap(), [floats(&[10.0, 20.0])]);
}

/// The weights `[7, 8]`, which count how often they are asked for.
struct Counted(Arc<AtomicUsize>);

impl BlobSource for Counted {
    fn size(&self) -> u64 {
        8
    }

    fn bytes(&self) -> mxray_format::Result<Bytes> {
        self.0.fetch_add(1, Ordering::Relaxed);
        Ok(floats(&[7.0, 8.0]).data)
    }
}

#[test]
fn weights_are_fetched_when_loading_and_never_again() {
    let fetches = Arc::<AtomicUsize>::default();
    let mut builder = adding();
    builder.blobs_mut()[0] = Blob::new(Counted(fetches.clone()));
    let mut loaded = loaded(builder);
    assert_eq!(fetches.load(Ordering::Relaxed), 1);
    for _ in 0..3 {
        assert_eq!(loaded.run(&x(&[1.0, 2.0])).unwrap(), [floats(&[8.0, 10.0])]);
    }
    assert_eq!(fetches.load(Ordering::Relaxed), 1);
}
