//! Plays a scenario's cuts through a program of the user's.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;
use tokio::time::sleep_until;

use super::LiveError;
use super::send::Start;
use crate::{FaultKind, Scenario};

/// Refuses a scenario whose faults would silently not happen.
pub fn check_playable(scenario: &Scenario, program: Option<&Path>) -> Result<(), LiveError> {
    let mut kinds = scenario.faults.iter().map(|fault| fault.kind);
    match kinds.find(|kind| !matches!(kind, FaultKind::Cut { .. })) {
        Some(kind) => Err(LiveError::Unplayable(kind.describe(&scenario.regions))),
        None if program.is_none() && !scenario.faults.is_empty() => Err(LiveError::NoCutProgram),
        None => Ok(()),
    }
}

pub struct Cuts<'a> {
    scenario: &'a Scenario,
    program: Option<&'a Path>,
    /// From before a cut is tried until after it is healed, so that a half-made one is healed too.
    cut_off: BTreeSet<usize>,
}

impl<'a> Cuts<'a> {
    pub fn new(scenario: &'a Scenario, program: Option<&'a Path>) -> Self {
        Self { scenario, program, cut_off: BTreeSet::new() }
    }

    /// Cuts that overlap keep a region cut off until the last of them ends.
    pub async fn play(&mut self, start: Start) -> Result<(), LiveError> {
        let Scenario { faults, regions, duration_ms, .. } = self.scenario;
        let edges: BTreeSet<_> = faults.iter().flat_map(|fault| fault.edges()).collect();
        for &at_ms in edges.range(..duration_ms) {
            sleep_until(start.at(at_ms)).await;
            for region in 0..regions.len() {
                let cut = FaultKind::Cut { region };
                if faults.iter().any(|fault| fault.kind == cut && fault.is_active(at_ms)) {
                    if self.cut_off.insert(region) {
                        self.run("cut", region).await?;
                    }
                } else if self.cut_off.contains(&region) {
                    self.run("heal", region).await?;
                    self.cut_off.remove(&region);
                }
            }
        }
        Ok(())
    }

    /// A failure here is only a warning: the run's results, or its own error, matter more.
    pub async fn heal_all(self) {
        for &region in &self.cut_off {
            if let Err(error) = self.run("heal", region).await {
                eprintln!("warning: a region may still be cut off: {error}");
            }
        }
    }

    async fn run(&self, action: &str, region: usize) -> Result<(), LiveError> {
        let program = self.program.ok_or(LiveError::NoCutProgram)?;
        let region = &self.scenario.regions[region].name;
        let mut command = Command::new(program);
        // Our stdout holds the report alone.
        command.args([action, region]).stdin(Stdio::null()).stdout(io::stderr()).kill_on_drop(true);
        let cause = match command.status().await {
            Ok(status) if status.success() => return Ok(()),
            Ok(status) => status.to_string(),
            Err(error) => error.to_string(),
        };
        let command = format!("{} {action} {region}", program.display());
        Err(LiveError::CutProgram { command, cause })
    }
}
