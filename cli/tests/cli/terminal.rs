//! The real binary in a pseudo-terminal.

use crate::support::{Scratch, field, fixture, mxray};
use pty_process::{
    Size,
    blocking::{Command, Pty},
};
use rustix::{
    fs::{Mode, OFlags, open},
    process::{Pid, Signal, WaitOptions, kill_process, waitpid},
    termios::{Action, LocalModes, tcflow, tcgetattr},
};
use std::{
    fs,
    io::{Read, Write},
    os::unix::process::ExitStatusExt,
    process::{Child, ExitStatus},
    sync::{
        Arc,
        mpsc::{Receiver, channel},
    },
    thread,
    time::Duration,
};

const MXRAY: &str = env!("CARGO_BIN_EXE_mxray");
const ENCODER: &str = "mxr/encoder.gfx942.v8.mxr";

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Terminal {
    pty: Arc<Pty>,
    child: Child,
    output: Receiver<Vec<u8>>,
    written: Vec<u8>,
    parser: vt100::Parser,
}

impl Terminal {
    /// Starts the inspector.
    fn start(arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        let mut terminal = Self::spawn(arguments, environment);
        terminal.shows("q quit");
        terminal
    }

    pub fn spawn(arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        Self::of(Command::new(MXRAY).args(arguments), environment)
    }

    fn of(command: Command, environment: &[(&str, &str)]) -> Self {
        let (pty, pts) = pty_process::blocking::open().unwrap();
        pty.resize(Size::new(24, 80)).unwrap();
        let child = command.env_remove("NO_COLOR").envs(environment.iter().copied()).spawn(pts).unwrap();
        let (pty, (sender, output)) = (Arc::new(pty), channel());
        let reader = pty.clone();
        thread::spawn(move || {
            let mut buffer = [0; 1 << 14];
            while let Ok(length @ 1..) = (&*reader).read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        });
        Self { pty, child, output, written: Vec::new(), parser: vt100::Parser::default() }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Takes in more output; `false` once there will be none.
    fn read(&mut self) -> bool {
        let Ok(bytes) = self.output.recv_timeout(PATIENCE) else { return false };
        self.parser.process(&bytes);
        self.written.extend(bytes);
        true
    }

    #[track_caller]
    pub fn shows(&mut self, words: &str) -> &mut Self {
        while !self.parser.screen().contents().contains(words) {
            assert!(self.read(), "no {words:?} on this screen:\n{}", self.parser.screen().contents());
        }
        self
    }

    /// Waits until one row has all these words.
    #[track_caller]
    fn has_row(&mut self, words: &[&str]) -> &mut Self {
        let is_it = |row: String| words.iter().all(|word| row.contains(word));
        while !self.parser.screen().rows(0, u16::MAX).any(is_it) {
            assert!(
                self.read(),
                "no row with {words:?} on this screen:\n{}",
                self.parser.screen().contents()
            );
        }
        self
    }

    /// Waits until the debugger is at an empty prompt.
    #[track_caller]
    pub fn prompts(&mut self) -> &mut Self {
        while !self.parser.screen().contents().ends_with("(mxray) ") {
            assert!(self.read(), "no prompt on this screen:\n{}", self.parser.screen().contents());
        }
        self
    }

    /// Waits until the process is suspended.
    pub fn stops(&mut self) -> &mut Self {
        let (_, status) =
            waitpid(Some(Pid::from_child(&self.child)), WaitOptions::UNTRACED).unwrap().unwrap();
        assert!(status.stopped());
        self
    }

    pub fn is_raw(&self) -> bool {
        !tcgetattr(&*self.pty).unwrap().local_modes.contains(LocalModes::ICANON | LocalModes::ECHO)
    }

    fn resize(&mut self, rows: u16, columns: u16) -> &mut Self {
        self.parser.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.pty.resize(Size::new(rows, columns)).unwrap();
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Takes no output, like a slow link, while these things happen one after the other.
    fn stalls_during(&mut self, steps: [&dyn Fn(&mut Self); 2]) -> &mut Self {
        let path = format!("/proc/{}/fd/1", self.child.id());
        let line = open(path, OFlags::WRONLY | OFlags::NOCTTY, Mode::empty()).unwrap();
        // These only give a fault time to show: no outcome that is right depends on them.
        let settle = || thread::sleep(Duration::from_millis(400));
        settle();
        tcflow(&line, Action::OOff).unwrap();
        for step in steps {
            step(self);
            settle();
        }
        tcflow(&line, Action::OOn).unwrap();
        self
    }

    /// Waits for the end, and checks that the terminal is as a shell needs it.
    #[track_caller]
    pub fn ends_restored(&mut self) -> ExitStatus {
        while self.read() {}
        let screen = self.parser.screen();
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        assert!(!self.is_raw());
        self.child.wait().unwrap()
    }

    fn has_written(&self, sequence: &str) -> bool {
        String::from_utf8_lossy(&self.written).contains(sequence)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_session_goes_from_a_node_to_machine_code_and_back() {
    let mut terminal = Terminal::start(&[&fixture(ENCODER)], &[]);
    assert!(terminal.parser.screen().alternate_screen());
    terminal.press(":/encoder/layer.0/attention/Softmax\r").shows("ends in   @59");
    terminal.press("y").shows("copied");
    // `/encoder/layer.0/attention/Softmax` in Base64.
    assert!(terminal.has_written("\x1b]52;c;L2VuY29kZXIvbGF5ZXIuMC9hdHRlbnRpb24vU29mdG1heA=="));
    terminal.press("o").shows("@59 mul_add_reduce_max_sub_exp_reduce_sum_div_kernel");
    terminal.press("\r").shows("s_load").press("G").shows("s_endpgm");

    terminal.resize(40, 160).shows("┬").press("bb").shows("ends in   @59");
    assert!(terminal.has_written("38;5;"));
    assert!(terminal.press("q").ends_restored().success());
}

#[test]
fn no_color_is_obeyed_and_ctrl_c_quits() {
    let mut terminal = Terminal::start(&[&fixture(ENCODER)], &[("NO_COLOR", "1")]);
    assert!(terminal.shows("launch").press("\x03").ends_restored().success());
    assert!(!terminal.has_written("8;5;") && terminal.has_written("\x1b[7m"));
}

#[test]
fn signals_leave_the_terminal_restored() {
    for signal in [Signal::TERM, Signal::HUP, Signal::INT] {
        let status = Terminal::start(&[&fixture(ENCODER)], &[]).signal(signal).ends_restored();
        assert_eq!(status.signal(), Some(signal.as_raw()));
    }
}

#[test]
fn two_ends_at_once_leave_the_terminal_restored() {
    let scratch = Scratch::new();
    let terminate = |terminal: &mut Terminal| _ = terminal.signal(Signal::TERM);
    let quit = |terminal: &mut Terminal| _ = terminal.press("q");
    let truncate = |_: &mut Terminal| _ = scratch.write("p", "");
    for steps in [[&terminate as &dyn Fn(&mut Terminal), &quit], [&quit, &terminate], [&truncate, &terminate]]
    {
        let path = scratch.write("p", fs::read(fixture(ENCODER)).unwrap());
        Terminal::start(&[&path], &[]).shows("launch").stalls_during(steps).ends_restored();
    }
}

#[test]
fn a_suspended_session_goes_on_or_is_killed_as_the_shell_says() {
    let script = r#""$0" "$1"; job=$(jobs -p); read -p suspended; eval "$REPLY"; read -p "status $?""#;
    let suspended = || {
        let mut terminal =
            Terminal::of(Command::new("bash").args(["-mc", script, MXRAY, &fixture(ENCODER)]), &[]);
        assert!(!terminal.shows("q quit").press("\x1a").shows("suspended").is_raw());
        terminal
    };
    let mut resumed = suspended();
    assert!(resumed.press("fg\r").shows("q quit").is_raw());
    resumed.press("q").shows("status 0").press("\r").ends_restored();
    // Which thread wakes first varies.
    for _ in 0..8 {
        let kill = "kill %%; while kill -0 $job; do sleep 0.01; done\r";
        suspended().press(kill).shows("status 0").press("\r").ends_restored();
    }
}

#[test]
fn a_file_that_changes_ends_the_session_with_a_message() {
    let (scratch, contents) = (Scratch::new(), fs::read(fixture(ENCODER)).unwrap());
    let truncate = |path: &str| fs::write(path, "").unwrap();
    let replace = |path: &str| fs::rename(scratch.write("new", &contents), path).unwrap();
    for (change, words) in [(&truncate as &dyn Fn(&str), "truncated"), (&replace, "replaced")] {
        let path = scratch.write("p", &contents);
        let mut terminal = Terminal::start(&[&path], &[]);
        change(&path);
        assert_eq!(terminal.ends_restored().code(), Some(3));
        terminal.shows(&format!("was {words} while it was open"));
    }
}

#[test]
fn reading_a_lost_page_ends_the_session_with_a_message() {
    let scratch = Scratch::new();
    let path = scratch.write("p", fs::read(fixture(ENCODER)).unwrap());
    let file = fs::File::options().write(true).open(&path).unwrap();
    let mut terminal = Terminal::start(&[&path], &[]);
    // With its name gone, only a fault can tell that the file has changed.
    fs::remove_file(&path).unwrap();
    terminal.shows("launch");
    file.set_len(0).unwrap();
    assert_eq!(terminal.press("2").ends_restored().code(), Some(3));
    terminal.shows("can no longer be read");
}

#[test]
fn without_a_terminal_it_prints_info_and_says_why() {
    let path = fixture(ENCODER);
    let run = mxray(&[&path]);
    assert!(run.stderr.contains("not a terminal"), "{}", run.stderr);
    assert_eq!(run.ok(), mxray(&["info", &path]).ok());
}

/// The arguments that compare the encoder with one whose two `Erf` nodes are this operator instead.
fn comparing_with(operator: &[u8; 3], scratch: &Scratch) -> Vec<String> {
    const OP_TYPE: u8 = 4;
    let (reference, erf) = (fixture("models/encoder.onnx"), field(OP_TYPE, "Erf"));
    let mut model = fs::read(&reference).unwrap();
    while let Some(at) =
        model.windows(erf.len()).position(|bytes| bytes == erf).filter(|_| operator != b"Erf")
    {
        model[at..at + erf.len()].copy_from_slice(&field(OP_TYPE, operator));
    }
    let input = |name| format!("--input={name}={}", fixture(&format!("models/encoder.input.{name}.npy")));
    let files = ["compare".into(), reference, scratch.write("candidate.onnx", model)];
    files.into_iter().chain(["input_ids", "attention_mask"].map(input)).chain(["--inspect".into()]).collect()
}

fn words(arguments: &[String]) -> Vec<&str> {
    arguments.iter().map(String::as_str).collect()
}

#[test]
fn a_comparison_is_heat_histograms_and_a_report_that_links() {
    let scratch = Scratch::new();
    let mut terminal = Terminal::start(&words(&comparing_with(b"Neg", &scratch)), &[("NO_COLOR", "1")]);
    terminal.shows("2 causes").shows("local error").shows("compared  ! cause");
    terminal.has_row(&[">", "Erf", "! "]).has_row(&["▾ gelu", "! "]).has_row(&[" reference ", " candidate "]);
    terminal.press("c").shows("cause 2 of 2").press("jc").shows("cause 1 of 2");
    terminal.press("e").has_row(&["Add ", "7.9e-1"]).has_row(&["Nodes", "accumulated"]);
    terminal.press("eh").shows("greatest  local error 1.5e0");
    terminal.press("ssgj").has_row(&[">", "layer.0", "! "]).shows("by error");
    terminal.press("5").shows("Causes").press("/layer.1/\r\r").shows("Details  /encoder/layer.1/");
    terminal.press("o").has_row(&[">@", "intermediate", "! "]).shows("Details  @").shows("! cause");
    terminal.press("\r").has_row(&[" neg @", "! "]);
    terminal.resize(50, 160).shows("┬").press("5").shows("Accumulated error along the run");
    assert_eq!(terminal.press("q").ends_restored().code(), Some(1));
}

#[test]
fn a_comparison_that_passes_has_no_cause_to_go_to() {
    let scratch = Scratch::new();
    let mut terminal = Terminal::start(&words(&comparing_with(b"Erf", &scratch)), &[]);
    terminal.press("j").shows("c cause").press("c").shows("no node is past its tolerance");
    assert!(terminal.press("q").ends_restored().success());
}

#[test]
fn without_a_terminal_a_comparison_is_its_report() {
    let scratch = Scratch::new();
    let arguments = comparing_with(b"Neg", &scratch);
    let run = mxray(&words(&arguments)).fails(1, "so this is the report");
    assert!(run.stdout.contains("Causes"), "{}", run.stdout);
    mxray(&[words(&arguments), vec!["--json"]].concat()).fails(2, "cannot be used with");
}
