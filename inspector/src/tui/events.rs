//! The event loop: input, finished tasks and changed files come in, and frames go out.

use super::{
    app::{self, App, Effect},
    list::Theme,
    panes,
    session::Session,
    task::Waker,
    terminal::{self, Borrowed, Fault},
    watch::Watched,
};
use crate::{Error, Result};
use crossterm::{
    clipboard::CopyToClipboard,
    cursor::{Hide, MoveTo, Show},
    event::{self, Event},
    execute, queue,
    terminal::{BeginSynchronizedUpdate, EndSynchronizedUpdate},
};
use ratatui::{Terminal, backend::CrosstermBackend};
use std::{
    collections::VecDeque,
    io::{self, BufWriter, Stdout},
    sync::{
        Arc,
        mpsc::{Receiver, channel},
    },
    thread,
    time::{Duration, Instant},
};

/// How long a frame waits for the work that a key has started, so that it is drawn once, whole.
const GRACE: Duration = Duration::from_millis(4);

/// How long a key waits for the jump that the one before it started, so that typing ahead works.
const PATIENCE: Duration = Duration::from_millis(500);

/// How often the files are looked at while nothing happens.
const WATCH_INTERVAL: Duration = Duration::from_millis(250);

enum Message {
    Input(io::Result<Event>),
    TaskDone,
}

/// Takes over the terminal until the user quits or one of the files changes. Call it at most once.
///
/// A thread that reads past the end of a truncated file, or panics, can neither go on nor return.
/// Then the terminal is restored and `abort` is called, with no error for a panic, to end the process.
pub fn run(session: Session, abort: fn(Option<Error>) -> !) -> Result<()> {
    let files = session.files.clone();
    let (sender, messages) = channel();
    let waker: Waker = Arc::new({
        let sender = sender.clone();
        move || drop(sender.send(Message::TaskDone))
    });
    let borrowed = Borrowed::new({
        let files = files.clone();
        move |fault| match fault {
            Fault::Panic => abort(None),
            Fault::LostPage => {
                let unreadable = || Error::Changed("a file that was open can no longer be read".into());
                abort(Some(check(&files).err().unwrap_or_else(unreadable)))
            }
        }
    })?;
    let mut screen = Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))?;
    let theme = Theme { colour: std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) };
    let mut app = App::new(session, panes::ALL.iter().collect(), theme, screen.get_frame().area(), &waker)?;
    thread::spawn(move || while sender.send(Message::Input(event::read())).is_ok() {});

    let mut inbox = Inbox { messages, postponed: VecDeque::new() };
    loop {
        inbox.wait(&mut app, GRACE, |app, inbox| app.is_busy() && inbox.postponed.is_empty());
        if inbox.postponed.is_empty() {
            draw(&mut screen, &mut app)?;
        }
        let Some(event) = inbox.next(&files)? else {
            app.refresh();
            continue;
        };
        inbox.wait(&mut app, PATIENCE, |app, _| app.is_about_to_move());
        match app.handle(event) {
            Some(Effect::Quit) => return Ok(()),
            Some(Effect::Copy(text)) => {
                execute!(screen.backend_mut(), CopyToClipboard::to_clipboard_from(text))?
            }
            Some(Effect::Suspend) => {
                borrowed.suspend()?;
                let area = screen.size()?.into();
                screen.resize(area)?;
            }
            None => {}
        }
    }
}

struct Inbox {
    messages: Receiver<Message>,
    /// Input that came while we waited for tasks.
    postponed: VecDeque<io::Result<Event>>,
}

impl Inbox {
    /// Waits for input, or for a task to finish, which is `None`.
    fn next(&mut self, files: &[Watched]) -> Result<Option<Event>> {
        loop {
            let postponed = self.postponed.pop_front().map(Message::Input);
            let message = postponed.or_else(|| self.messages.recv_timeout(WATCH_INTERVAL).ok());
            check(files)?;
            match message {
                Some(Message::Input(event)) => return Ok(Some(event?)),
                Some(Message::TaskDone) => return Ok(None),
                None => {}
            }
        }
    }

    /// Takes in finished tasks while there is `reason` to wait, for at most `limit`.
    fn wait(&mut self, app: &mut App, limit: Duration, reason: impl Fn(&App, &Self) -> bool) {
        let deadline = Instant::now() + limit;
        while reason(app, self)
            && let Some(left) = deadline.checked_duration_since(Instant::now())
            && let Ok(message) = self.messages.recv_timeout(left)
        {
            match message {
                Message::Input(event) => self.postponed.push_back(event),
                Message::TaskDone => app.refresh(),
            }
        }
    }
}

fn check(files: &[Watched]) -> Result<()> {
    files.iter().find_map(Watched::change).map_or(Ok(()), |change| Err(Error::Changed(change)))
}

fn draw(screen: &mut Terminal<CrosstermBackend<BufWriter<Stdout>>>, app: &mut App) -> io::Result<()> {
    screen.autoresize()?;
    let area = screen.get_frame().area();
    if area != app.state.screen {
        app.handle(Event::Resize(area.width, area.height));
    }
    // The frame is made first, since a thread that faults on a file must not hold the terminal.
    let cursor = app::draw(app, screen.current_buffer_mut());
    let Some(_turn) = terminal::lock() else { return Ok(()) };
    queue!(screen.backend_mut(), BeginSynchronizedUpdate)?;
    screen.flush()?;
    screen.swap_buffers();
    match cursor {
        Some(position) => queue!(screen.backend_mut(), MoveTo(position.x, position.y), Show)?,
        None => queue!(screen.backend_mut(), Hide)?,
    }
    execute!(screen.backend_mut(), EndSynchronizedUpdate)
}
