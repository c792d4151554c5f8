//! What is written is what is read.

use mxray_format::*;

#[test]
fn migraphx_programs_survive_a_file() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/mxr");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| map_file(&entry.unwrap().path()).unwrap());
    let mut seen = 0;
    for file in files.filter(|file| FileKind::of(file) == FileKind::Mxr) {
        let draft = mxr::read(&file).unwrap().draft;
        for compress in [false, true] {
            let program =
                Program::parse(draft.to_bytes(&WriteOptions { compress, ..Default::default() }).unwrap())
                    .unwrap();
            program.verify(&|_, _| {}).unwrap();
            let read = program.to_draft().unwrap();
            assert_eq!(read.instructions, draft.instructions);
            assert_eq!(read.entities, draft.entities);
            for (read, written) in read.blobs.iter().zip(&draft.blobs) {
                assert_eq!(read.bytes().unwrap(), written.bytes().unwrap());
            }
        }
        let print = |draft, file| {
            let options = text::Options { file, ..Default::default() };
            text::Printer::new(&Program::from_draft(draft).unwrap(), options).to_text().unwrap()
        };
        let printed = print(draft, Some("a.mxr".into()));
        assert_eq!(print(text::parse(&printed, ".".as_ref()).unwrap(), None), printed);
        seen += 1;
    }
    assert!(seen > 0);
}
