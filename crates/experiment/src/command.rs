//! The parts of a command line that `weir skew` and `weir simulate` share.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::report::text_table;
use crate::{LiveError, LoadError, Overrides, Report, Scenario, built_in_names};

/// Why a command failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    Live(#[from] LiveError),
    #[error("cannot write {target}: {error}")]
    Write { target: String, error: io::Error },
}

/// Chooses a scenario.
#[derive(Clone, Debug, clap::Args)]
pub struct ScenarioArgs {
    /// A scenario file, or the name of a built-in scenario [default: surge]
    pub scenario: Option<String>,
    /// List the built-in scenarios
    #[arg(long)]
    pub list: bool,
    #[command(flatten, next_help_heading = "Changes to the scenario")]
    pub overrides: Overrides,
}

impl ScenarioArgs {
    /// The scenario to run. With `--list` there is none, and the list has been printed.
    pub fn choose(&self) -> Result<Option<Scenario>, Error> {
        self.choose_or_list(&[])
    }

    /// The same, and the list also has these names and descriptions.
    pub fn choose_or_list(
        &self,
        simulated: &[[&'static str; 2]],
    ) -> Result<Option<Scenario>, Error> {
        if !self.list {
            let mut loaded = self.load(&self.overrides);
            if let Err(LoadError::Unknown { names, .. }) = &mut loaded {
                names.extend(simulated.iter().map(|[name, _]| name));
            }
            return Ok(Some(loaded?));
        }
        let mut rows = vec![vec!["scenario".to_owned(), "what happens".to_owned()]];
        for name in built_in_names() {
            rows.push(vec![name.into(), Scenario::load(name, &Overrides::default())?.description]);
        }
        rows.extend(simulated.iter().map(|row| row.map(String::from).into()));
        print(&text_table(rows, 2)).map(|()| None)
    }

    pub(crate) fn load(&self, overrides: &Overrides) -> Result<Scenario, LoadError> {
        let name = self.scenario.as_deref().or(built_in_names().next());
        Scenario::load(name.expect("there are built-in scenarios"), overrides)
    }
}

/// Chooses where a report goes.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// Print JSON in place of the table
    #[arg(long, conflicts_with = "csv")]
    pub json: bool,
    /// Print CSV in place of the table
    #[arg(long)]
    pub csv: bool,
    /// Also write a self-contained report with charts
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Also write the report's main chart
    #[arg(long, value_name = "FILE")]
    pub svg: Option<PathBuf>,
}

/// The forms in which a report is written.
pub trait Render {
    fn table(&self) -> String;
    fn json(&self) -> String;
    fn csv(&self) -> String;
    fn html(&self) -> String;
    fn svg(&self) -> String;
}

impl Render for Report {
    fn table(&self) -> String {
        Report::table(self)
    }
    fn json(&self) -> String {
        Report::json(self)
    }
    fn csv(&self) -> String {
        Report::csv(self)
    }
    fn html(&self) -> String {
        Report::html(self)
    }
    fn svg(&self) -> String {
        Report::svg(self)
    }
}

impl OutputArgs {
    /// Prints before it writes files, so that a bad path does not cost the results of a long run.
    pub fn write(&self, report: &impl Render) -> Result<(), Error> {
        print(&match (self.json, self.csv) {
            (true, _) => report.json(),
            (_, true) => report.csv(),
            _ => report.table(),
        })?;
        let save = |path: &PathBuf, text: String| {
            let target = path.display().to_string();
            (fs::write(path, text).inspect(|()| eprintln!("Wrote {target}")))
                .map_err(|error| Error::Write { target, error })
        };
        self.html.iter().try_for_each(|path| save(path, report.html()))?;
        self.svg.iter().try_for_each(|path| save(path, report.svg()))
    }
}

/// A reader that has seen enough, such as `head`, is no error.
pub(crate) fn print(text: &str) -> Result<(), Error> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::Write { target: "to standard output".into(), error })
        }
        _ => Ok(()),
    }
}

/// A bar of `steps` steps on stderr. It shows only on a terminal, and goes away when dropped.
pub fn progress(label: &str, steps: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:40.cyan/blue} {percent:>3}%  {eta} left");
    ProgressBar::new(steps)
        .with_style(style.expect("the template is valid").progress_chars("━╸─"))
        .with_message(crate::text::plain(label))
        .with_finish(ProgressFinish::AndClear)
}
