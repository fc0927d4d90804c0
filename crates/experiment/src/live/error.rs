use std::io;

use crate::Scope;

const GET_RULES: &str = "To get the right rules, run this command again with `--print-rules > \
    skew-rules.yaml`, as in `weir skew SCENARIO --print-rules > skew-rules.yaml`, and start the \
    set-up with `--rules skew-rules.yaml`.";

/// Why a live run could not start or finish.
#[derive(Debug, thiserror::Error)]
pub enum LiveError {
    #[error("--url: {0}")]
    Url(String),
    #[error("only the first three regions have a default address; add --url {0}=URL")]
    NoUrl(String),
    #[error(
        "{region} does not answer at {url}.\nStart the regions with `weir demo`, \
         `scripts/local-regions` or `docker compose -f docker-compose.multi-region.yml up`, or \
         say where they are with --port or --url.\nThe cause"
    )]
    Unreachable { region: String, url: String, source: weir_client::Error },
    #[error("{region} at {url} is not ready; try again once it has started")]
    NotReady { region: String, url: String },
    #[error("{region} at {url} wants a token; set WEIR_API_TOKEN to the one that it was given")]
    Unauthorized { region: String, url: String },
    #[error("{region} at {url}: {error}")]
    Refused { region: String, url: String, error: weir_client::Error },
    #[error("{region} has no rule for {endpoint}.\n{GET_RULES}")]
    NoRule { region: String, endpoint: String },
    #[error(
        "the regions' {scope} rule allows {found}, but the scenario needs {wanted}.\n{GET_RULES}"
    )]
    OtherRule { scope: Scope, found: String, wanted: String },
    #[error(
        "a live run can play no fault but a cut, and this scenario has \"{0}\"; use `weir simulate`"
    )]
    Unplayable(String),
    #[error(
        "this scenario cuts a region off; add `--cut-with scripts/region`, or use `weir simulate`"
    )]
    NoCutProgram,
    #[error("`{command}` failed: {cause}")]
    CutProgram { command: String, cause: String },
    #[error("no check was answered: {0}")]
    NoAnswers(String),
    #[error("cannot listen for signals: {0}")]
    Signals(io::Error),
    #[error("interrupted")]
    Interrupted,
}
