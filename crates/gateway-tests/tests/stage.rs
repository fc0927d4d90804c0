//! A folder, programs that run in it on loopback, and calls to them.

use std::net::TcpStream;
use std::process::Command;

use serde_json::Value;
use weir_tests::{Process, Scratch, free_port, weir_command};

pub const TOKEN: &str = "secret-token";

pub struct Stage {
    pub folder: Scratch,
    /// Weir's.
    pub port: u16,
}

impl Default for Stage {
    fn default() -> Self {
        let folder = Scratch::default();
        std::fs::create_dir(folder.path("envoy")).unwrap();
        Self { folder, port: free_port() }
    }
}

impl Stage {
    /// Weir with `rules`, the files in `envoy/`, and the settings in `variables`.
    pub fn weir(&self, rules: &str, variables: &[(&str, &str)]) -> Process {
        let mut weir = weir_command(&["serve", "--rules", &self.folder.write("rules.yaml", rules)]);
        weir.args(["--envoy-config", &self.folder.path("envoy")]);
        weir.args(["--listen", &format!("127.0.0.1:{}", self.port)])
            .envs(variables.iter().copied());
        start("weir", weir, self.port)
    }
}

/// Returns once it listens on `port`.
pub fn start(name: &str, command: Command, port: u16) -> Process {
    let process = Process::new(name, command);
    process.start();
    process.wait_until("listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    process
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    head: String,
    pub body: String,
}

impl Answer {
    pub fn header(&self, wanted: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

/// A GET, or a POST of `body`.
pub fn call(port: u16, path: &str, headers: &[&str], body: Option<&str>) -> Answer {
    let output = Command::new("curl")
        .args(["--silent", "--show-error", "--include", "--noproxy", "*", "--max-time", "30"])
        .args(headers.iter().flat_map(|header| ["--header", header]))
        .args(body.into_iter().flat_map(|body| ["--data-binary", body]))
        .arg(format!("http://127.0.0.1:{port}{path}"))
        .output()
        .expect("curl is installed");
    let text = String::from_utf8(output.stdout).unwrap();
    let failed = || panic!("{}", String::from_utf8_lossy(&output.stderr));
    let (head, body) = text.split_once("\r\n\r\n").unwrap_or_else(failed);
    Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
}
