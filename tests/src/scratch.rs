//! Directories and ports that nothing else uses.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex};

use tempfile::TempDir;
use tokio::net::TcpSocket;

/// Below the ports that Linux gives to outgoing connections, so that a server can stop and still
/// find its own port free when it starts again.
const PORTS: std::ops::Range<u16> = 12_000..32_000;

/// Statics are never dropped, and a program may be killed. So a shell removes the directory of all
/// directories when its input closes, which is when this program ends.
static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
    let root = TempDir::with_prefix("weir-tests.").unwrap().keep();
    let janitor = Command::new("sh")
        .args(["-c", r#"read -r _; rm -rf "$0" || { sleep 1; rm -rf "$0"; }"#])
        .arg(&root)
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .process_group(0)
        .spawn();
    (root, janitor.expect("sh runs"))
});

pub struct Scratch(TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self(TempDir::new_in(&ROOT.0).unwrap())
    }
}

impl Scratch {
    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> String {
        self.root().join(name).display().to_string()
    }

    /// Replaces the file in one step, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let (draft, path) = (self.path("draft"), self.path(name));
        std::fs::write(&draft, contents).unwrap();
        std::fs::rename(draft, &path).unwrap();
        path
    }
}

pub fn free_port() -> u16 {
    free_ports(1)
}

/// The first of `count` ports in a row.
pub fn free_ports(count: u16) -> u16 {
    static NEXT: LazyLock<Mutex<u16>> = LazyLock::new(|| Mutex::new(rand::random_range(PORTS)));
    let mut next = NEXT.lock().unwrap();
    loop {
        let first = if PORTS.contains(&*next) { *next } else { PORTS.start };
        *next = first + count;
        if (first..*next).all(is_free) {
            return first;
        }
    }
}

/// A socket that listened here could live on for a moment in a child that another thread is
/// starting, and keep the port from its server. One that is only bound cannot.
fn is_free(port: u16) -> bool {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], port).into()).is_ok()
}
