//! The library as another program uses it.

use mxray::{
    Category, Context, DeviceKind, Error, FileKind, MigrateOptions, Observer, OpenOptions, Progress, Wording,
    model::Array, read_array,
};
use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures").join(name)
}

/// A test binary has no `main` to call this from.
#[test]
fn llvm_worker() {
    mxray::serve_if_worker();
}

fn context() -> Context {
    Context::new()
}

fn for_host() -> OpenOptions {
    let mut options = OpenOptions::default();
    options.compile.targets = vec!["host".into()];
    options
}

fn floats(array: &Array) -> Vec<f32> {
    array.data.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

/// Everything that an observer hears, a line each.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn add(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }

    fn has(&self, words: &str) -> bool {
        self.0.lock().unwrap().iter().any(|line| line.contains(words))
    }
}

impl Observer for Log {
    fn notice(&self, message: &str) {
        self.add(message.into());
    }

    fn begin(&self, stage: &str) -> Progress {
        let (log, stage) = (self.clone(), stage.to_owned());
        Box::new(move |done, total| log.add(format!("{stage} {}%", 100 * done / total.max(1))))
    }
}

#[test]
fn a_model_is_compiled_saved_stripped_verified_and_run() {
    let (folder, log) = (tempfile::tempdir().unwrap(), Log::default());
    let [whole, stripped] = ["whole", "stripped"].map(|name| folder.path().join(name));
    let context = context().with_observer(log.clone());
    let compiled = context.compile(fixture("models/cnn.onnx"), &for_host().compile).unwrap();
    let length = context.save(&compiled, &whole, false).unwrap();
    assert_eq!(length, whole.metadata().unwrap().len());
    assert!(log.has("compiling 100%") && log.has("writing 100%"));

    let opened = context.open(&whole, &OpenOptions::default()).unwrap();
    assert!(!opened.inspector().find_nodes("/pool/*").unwrap().is_empty());
    assert!(context.strip(&opened, Default::default(), &stripped).unwrap() < length);
    assert!(context.verify(&stripped).unwrap().has_checksums);

    let mut loaded = context.load(&stripped, &OpenOptions::default()).unwrap();
    assert_eq!(loaded.program().node_count(), 0);
    let inputs = [("image".into(), read_array(fixture("models/cnn.input.image.npy")).unwrap())];
    let outputs = std::thread::spawn(move || loaded.run(&inputs)).join().unwrap().unwrap();
    let expected = read_array(fixture("models/cnn.output.0.npy")).unwrap();
    assert_eq!(outputs[0].shape, expected.shape);
    assert!(
        floats(&outputs[0]).iter().zip(floats(&expected)).all(|(ours, theirs)| (ours - theirs).abs() < 1e-5)
    );
}

#[test]
fn a_model_runs_without_a_file_and_takes_its_outputs_as_inputs() {
    let mut loaded = context().load(fixture("models/counter.onnx"), &for_host()).unwrap();
    let names = loaded.program().facts().inputs.iter().map(|(name, _)| name.clone());
    let read = |name| read_array(fixture(&format!("models/counter.input.{name}.npy"))).unwrap();
    let mut inputs: Vec<_> = names.map(|name| (name.clone(), read(name))).collect();
    let state = inputs.iter().position(|(name, _)| name == "state").unwrap();
    for expected in [3.0, 12.0, 39.0] {
        inputs[state].1 = loaded.run(&inputs).unwrap().remove(0);
        assert_eq!(floats(&inputs[state].1), [expected]);
    }
}

#[test]
fn a_migraphx_file_takes_its_model_and_is_converted() {
    let folder = tempfile::tempdir().unwrap();
    let (context, mut options) = (context(), OpenOptions::default());
    let file = fixture("mxr/encoder.gfx942.nosym.v8.mxr");
    assert_eq!(context.open(&file, &options).unwrap().program().node_count(), 0);
    options.model = Some(fixture("mxr/encoder.onnx"));
    let opened = context.open(&file, &options).unwrap();
    assert!(opened.program().node_count() > 0);

    let (mut request, output) = (MigrateOptions::default(), folder.path().join("encoder.mxray"));
    request.output = Some(output.clone());
    let migration = context.migrate(&opened, &request).unwrap();
    assert!(!migration.is_current() && !output.exists());
    migration.write().unwrap();
    let converted = context.open(&output, &OpenOptions::default()).unwrap();
    assert_eq!(converted.file().kind, FileKind::Mxray);
    assert_eq!(converted.program().node_count(), opened.program().node_count());
    assert!(context.migrate(&converted, &request).unwrap().is_current());
}

#[test]
fn an_error_has_a_kind_and_names_its_file_once_and_no_flag() {
    let (context, folder) = (context(), tempfile::tempdir().unwrap());
    let [missing, cut] = ["missing", "cut"].map(|name| folder.path().join(name));
    std::fs::write(&cut, &std::fs::read(fixture("mxr/mlp.v8.mxr")).unwrap()[..300]).unwrap();
    for path in [&missing, &cut] {
        let error = context.verify(path).unwrap_err();
        assert_eq!((error.category(), error.path()), (Category::Invalid, Some(path.as_path())));
        assert_eq!(error.to_string().matches(path.to_str().unwrap()).count(), 1, "{error}");
        assert!(error.origin().unwrap().is::<mxray_format::Error>());
    }

    let (model, mut attaching) = (fixture("models/counter.onnx"), for_host());
    attaching.model = Some(model.clone());
    let host = context.devices(DeviceKind::Host, None).unwrap();
    let runnable =
        context.prepare(context.identify(&model).unwrap(), &for_host(), &host, Vec::new()).unwrap();
    let errors: [(Option<Error>, _); 4] = [
        (context.open(&model, &attaching).err(), Category::Usage),
        (runnable.start(Default::default()).err(), Category::Usage),
        (context.load(fixture("mxr/mlp.v8.mxr"), &for_host()).err(), Category::Unsupported),
        (context.strip(runnable.opened(), Default::default(), missing.join("out")).err(), Category::Output),
    ];
    for (error, category) in errors {
        let error = error.expect("an error");
        assert_eq!((error.category(), error.to_string().contains("--")), (category, false), "{error}");
    }
}

#[test]
fn notices_reach_the_observer() {
    let log = Log::default();
    let context = context().with_observer(log.clone());
    context.compile_without_code(fixture("mxr/mlp_dyn.onnx"), &Default::default()).unwrap();
    assert!(log.has("`dims`"), "{:?}", log.0);
}

#[test]
fn messages_name_settings_in_the_callers_words() {
    let wording = Wording::new(|setting, _| format!("<{setting:?}>"));
    let context = context().with_wording(wording);
    let error = context.identify(fixture("mxr")).err().expect("an error").to_string();
    assert!(error.ends_with("is a folder; <FolderList> lists the files in it"), "{error}");
}

#[test]
fn a_loaded_program_takes_new_shapes_and_keeps_its_cache() {
    let (context, mut options, mut feeding) = (context(), for_host(), mxray::run::Options::default());
    options.compile.import.dim_range("*", 0..=64);
    feeding.feeds = vec![("present.*".into(), "past.*".into())];
    let (source, devices) = (
        context.identify(fixture("models/decoder.onnx")).unwrap(),
        context.devices(DeviceKind::Host, None).unwrap(),
    );
    let mut loaded = context.prepare(source, &options, &devices, Vec::new()).unwrap().load(feeding).unwrap();
    let input = |name: &str| {
        (name.to_owned(), read_array(fixture(&format!("models/decoder.input.{name}.npy"))).unwrap())
    };
    let expected = mxray::read_array_named(fixture("models/decoder.generated.npz"), "next").unwrap();
    for _ in 0..2 {
        let mut inputs = Vec::from(["tokens", "past.key", "past.value"].map(input));
        for _ in 0..4 {
            inputs = vec![(
                "tokens".into(),
                mxray::run::Run::new(&mut loaded, &inputs).unwrap().output("next").unwrap(),
            )];
        }
        assert_eq!(inputs[0].1, expected);
    }
}
