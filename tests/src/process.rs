//! A program that can be killed, frozen and started again, and that cannot be left behind.

use std::fs::File;
use std::io;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::{PATIENCE, Scratch, eventually, poll};

/// How much of its output a process shows when a test fails.
const LAST_LINES: usize = 15;

pub struct Process {
    name: String,
    command: Command,
    child: Mutex<Option<Child>>,
    dir: Scratch,
}

/// Linux sends the parent-death signal when the *thread* that started a child ends. This one lasts
/// as long as the program.
fn spawn(command: Command) -> io::Result<Child> {
    type Order = (Command, Sender<io::Result<Child>>);
    static PARENT: LazyLock<Sender<Order>> = LazyLock::new(|| {
        let (sender, orders) = channel::<Order>();
        std::thread::spawn(move || {
            for (mut command, reply) in orders {
                reply.send(command.spawn()).unwrap();
            }
        });
        sender
    });
    let (reply, child) = channel();
    PARENT.send((command, reply)).unwrap();
    child.recv().unwrap()
}

impl Process {
    /// It does not run until [`Process::start`].
    pub fn new(name: &str, command: Command) -> Self {
        let dir = Scratch::default();
        dir.write("log", "");
        Self { name: name.into(), command, child: Mutex::default(), dir }
    }

    fn child(&self) -> MutexGuard<'_, Option<Child>> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn start(&self) {
        assert!(!self.is_running(), "{} is running already", self.name);
        let log = File::options().append(true).open(self.dir.path("log")).unwrap();
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]);
        command.arg(self.command.get_program()).args(self.command.get_args());
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        *self.child() = Some(spawn(command).expect("setpriv, of util-linux, is installed"));
    }

    pub fn is_running(&self) -> bool {
        self.child().as_mut().is_some_and(|child| child.try_wait().unwrap().is_none())
    }

    /// Like [`eventually`], but fails at once if the process has stopped.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        let in_time = poll(PATIENCE, || holds() || !self.is_running());
        assert!(self.is_running(), "{} has stopped", self.name);
        assert!(in_time, "waited {PATIENCE:?} in vain until {} {what}", self.name);
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        self.wait_until(&format!("logs {text:?}"), || self.log().contains(text));
    }

    /// Its standard output and error, over all its runs.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.dir.path("log")).unwrap()).into_owned()
    }

    fn id(&self) -> u32 {
        assert!(self.is_running(), "{} has stopped", self.name);
        self.child().as_ref().unwrap().id()
    }

    /// `name` is as `kill` takes it, such as `STOP`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("kill").args(["-s", name, &self.id().to_string()]).status();
        assert!(sent.expect("kill, of procps, is installed").success());
    }

    pub fn kill(&self) {
        if let Some(mut child) = self.child().take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    #[track_caller]
    pub fn exit_status(&self) -> ExitStatus {
        eventually(&format!("{} exits", self.name), || !self.is_running());
        self.child().as_mut().unwrap().wait().unwrap()
    }

    /// Sends SIGTERM, and requires a clean exit.
    #[track_caller]
    pub fn terminate(&self) {
        self.signal("TERM");
        let status = self.exit_status();
        assert!(status.success(), "{} ended with {status}", self.name);
    }

    /// The most memory that this run has had resident.
    pub fn peak_mib(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let last = &lines[lines.len().saturating_sub(LAST_LINES)..];
            eprintln!("--- {}\n{}", self.name, last.join("\n"));
        }
    }
}
