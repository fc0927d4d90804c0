//! A server process: started on a free port, watched through `/proc`, and killed when dropped.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

pub const PATIENCE: Duration = Duration::from_secs(90);
pub const POLL: Duration = Duration::from_millis(10);

pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

pub fn address(port: u16) -> String {
    format!("{}:{port}", Ipv4Addr::LOCALHOST)
}

pub fn listens(port: u16) -> bool {
    TcpStream::connect(address(port)).is_ok()
}

/// Asks until the answer is yes, with a pause after each no.
pub async fn until(
    what: &str,
    pause: Duration,
    mut holds: impl AsyncFnMut() -> Result<bool>,
) -> Result<()> {
    let started = Instant::now();
    while !holds().await? {
        ensure!(started.elapsed() < PATIENCE, "waited {PATIENCE:?} in vain until {what}");
        tokio::time::sleep(pause).await;
    }
    Ok(())
}

pub struct Process {
    child: Child,
    pub port: u16,
}

impl Process {
    /// Returns once `command` listens on `port`.
    pub async fn start(command: &mut Command, port: u16, log: PathBuf) -> Result<Self> {
        let name = command.get_program().display().to_string();
        let output = File::create(&log)?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let child = command.spawn().with_context(|| format!("cannot run {name}"))?;
        let mut process = Self { child, port };
        until(&format!("{name} listens"), POLL, async || {
            if let Some(status) = process.child.try_wait()? {
                bail!("{name} stopped ({status}): {}", fs::read_to_string(&log)?.trim());
            }
            Ok(listens(port))
        })
        .await?;
        Ok(process)
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}", address(self.port))
    }

    /// User and system time so far, over all threads.
    pub fn cpu_micros(&self) -> Result<f64> {
        let stat = self.proc_file("stat")?;
        // The fields are counted from the name's end, because it may hold spaces.
        let (_, fields) = stat.rsplit_once(')').context("a process has no name")?;
        let times = fields.split_whitespace().skip(11).take(2);
        let ticks: f64 = times.map(str::parse::<f64>).sum::<Result<_, _>>()?;
        Ok(ticks * 1e6 / rustix::param::clock_ticks_per_second() as f64)
    }

    pub fn peak_mebibytes(&self) -> Result<f64> {
        let status = self.proc_file("status")?;
        let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
        Ok(peak.context("a server has stopped")?.parse::<f64>()? / 1024.0)
    }

    fn proc_file(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(format!("/proc/{}/{name}", self.child.id()))?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Its data is scratch, so there is nothing for a clean shutdown to save.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
