use std::process::ExitCode;

fn main() -> ExitCode {
    mxray::serve_if_worker();
    mxray::command::main(std::env::args_os().collect()).into()
}
