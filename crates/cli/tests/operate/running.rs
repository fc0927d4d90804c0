//! Starts servers, and runs commands against them.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const TOKEN: &str = "admin-token-of-the-tests";
pub const SCOPES: [&str; 4] = ["global", "exact", "regional_share", "per_region"];
/// No window ends during a test.
pub const RULES: &str = "
- {name: global, endpoint: /global, key: user_id, limit: 100, window: 10000d}
- {name: exact, endpoint: /exact, key: user_id, limit: 100, window: 10000d, scope: exact}
- {name: regional_share, endpoint: /regional_share, key: user_id, limit: 100, window: 10000d, scope: regional_share}
- {name: per_region, endpoint: /per_region, key: user_id, limit: 100, window: 10000d, scope: per_region}
- {name: search, endpoint: /search, key: api_key, limit: 2, window: 10000d}
- name: flexible
  endpoint: /flexible
  key: tenant
  limit: 50
  window: 60
  rollover: 25
  tiers: {by: plan, limits: {pro: 1000}}
  scale_by: trust
  ban: {after: 20, within: 60, for: 10m}
  adaptive: {target_latency: 200ms, floor: 10}
";

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The deadline only ends a test that would otherwise hang.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The first of three in a row, below those that the system hands out.
pub fn free_ports() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 20_000 + (std::process::id() % 100) as u16 * 100;
    std::iter::repeat_with(|| first + TAKEN.fetch_add(3, Ordering::Relaxed))
        .find(|port| (0..3).all(|next| TcpListener::bind(("127.0.0.1", port + next)).is_ok()))
        .unwrap()
}

/// The binary, without the variables of whoever runs the tests.
pub fn weir() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
    command.env_clear().env("WEIR_ADMIN_TOKEN", TOKEN);
    command
}

/// A server, which ends with the test.
pub struct Running {
    child: Child,
    folder: TempDir,
    pub port: u16,
}

impl Running {
    /// `command` runs in a folder that has `rules.yaml`, and is given its port last.
    fn start(command: &mut Command, rules: &str, port_prefix: &str) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_ports());
        fs::write(folder.path().join("rules.yaml"), rules).unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        command.arg(format!("{port_prefix}{port}")).current_dir(&folder);
        let child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn();
        let child = child.expect("the server is installed; scripts/test gets it");
        let mut running = Self { child, folder, port };
        eventually("the server listens", || {
            assert!(running.child.try_wait().unwrap().is_none(), "{}", running.log());
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        running
    }

    pub fn demo() -> Self {
        Self::demo_with(&mut weir(), RULES, &[])
    }

    pub fn demo_with(weir: &mut Command, rules: &str, more: &[&str]) -> Self {
        let demo =
            Self::start(weir.args(["demo", "--rules", "rules.yaml"]).args(more), rules, "--port=");
        eventually("the demo is ready", || demo.log().contains("Ctrl-C"));
        demo
    }

    pub fn server(weir: &mut Command, more: &[&str]) -> Self {
        Self::start(
            weir.args(["serve", "--rules", "rules.yaml"]).args(more),
            RULES,
            "--listen=127.0.0.1:",
        )
    }

    pub fn redis() -> Self {
        let options = ["--bind", "127.0.0.1", "--save", "", "--rdbcompression", "no", "--port"];
        Self::start(Command::new("redis-server").args(options), "", "")
    }

    pub fn file(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join(name)).unwrap()).into()
    }

    pub fn log(&self) -> String {
        self.file("log")
    }

    /// The only server, or the demo's first.
    pub fn at(&self) -> At {
        At(self.port)
    }

    pub fn regions(&self) -> [At; 3] {
        [0, 1, 2].map(|next| At(self.port + next))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// Where commands are sent.
#[derive(Clone, Copy)]
pub struct At(pub u16);

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn run(command: &mut Command) -> Ran {
    let output = command.output().expect("the program is installed; scripts/test gets it");
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

impl At {
    pub fn url(self) -> String {
        format!("http://127.0.0.1:{}", self.0)
    }

    /// `line` is split at spaces.
    pub fn command(self, line: &str) -> Command {
        let mut command = weir();
        command.args(line.split(' ')).env("WEIR_URL", self.url());
        command
    }

    pub fn run(self, line: &str) -> Ran {
        run(&mut self.command(line))
    }

    /// What a command that must succeed prints, with single spaces between its columns.
    #[track_caller]
    pub fn text(self, line: &str) -> String {
        let ran = self.run(line);
        assert_eq!((ran.code, &*ran.err), (0, ""), "{line}: {}", ran.out);
        let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
        ran.out.lines().map(squeeze).collect()
    }

    #[track_caller]
    pub fn json(self, line: &str) -> Value {
        let ran = self.run(&format!("{line} --json"));
        serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{line}: {ran:?}"))
    }

    /// How a user stands under a rule, at no cost.
    pub fn peek(self, rule: &str, user: &str) -> Value {
        self.json(&format!("check /{rule} user_id={user} --cost 0"))
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

pub fn id(listed: &Value) -> &str {
    listed["id"].as_str().unwrap()
}
