//! Where a scenario's text comes from: a file, or a copy embedded in the binary.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_saphyr::Spanned;

use super::LoadError;
use super::file::Text;

macro_rules! embed {
    ($($file:literal),+ $(,)?) => {
        &[$(($file, include_str!(concat!("../../../../scripts/scenarios/", $file)))),+]
    };
}

const BUILT_IN: &[(&str, &str)] = embed![
    "surge.yaml",
    "small-region.yaml",
    "skewed.yaml",
    "overload.yaml",
    "moving.yaml",
    "burst.yaml",
    "many-keys.yaml",
    "twenty-regions.yaml",
    "trace.yaml",
    "trace.csv",
    "cut.yaml",
    "wiped-store.yaml",
    "bad-network.yaml",
    "changed-limit.yaml",
];

/// The scenarios that the binary carries. The first one is the default.
pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().filter_map(|(file, _)| file.strip_suffix(".yaml"))
}

#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    built_in: bool,
}

impl Source {
    /// A built-in name comes first, so that it means the same in every directory.
    pub fn find(name_or_path: &str) -> Result<Self, LoadError> {
        let name = name_or_path.replace('_', "-");
        if let Some(name) = built_in_names().find(|other| other.eq_ignore_ascii_case(&name)) {
            return Ok(Self { path: format!("{name}.yaml").into(), built_in: true });
        }
        if !Path::new(name_or_path).exists() {
            return Err(LoadError::Unknown {
                given: name_or_path.to_owned(),
                names: built_in_names().collect(),
            });
        }
        Ok(Self { path: name_or_path.into(), built_in: false })
    }

    /// A file that this one names.
    pub fn beside(&self, relative: &str) -> Self {
        Self { path: self.path.parent().unwrap_or(&self.path).join(relative), ..*self }
    }

    pub fn text(&self, max_mib: u64) -> io::Result<String> {
        if self.built_in {
            let embedded = BUILT_IN.iter().find(|(file, _)| Path::new(file) == self.path);
            return embedded.map(|&(_, text)| text.into()).ok_or(io::ErrorKind::NotFound.into());
        }
        let mut bytes = Vec::new();
        File::open(&self.path)?.take((max_mib << 20) + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > max_mib << 20 {
            return Err(io::Error::other(format!("larger than the limit of {max_mib} MiB")));
        }
        String::from_utf8(bytes).map_err(|_| io::Error::other("not UTF-8 text; save it as UTF-8"))
    }

    pub fn mistake(&self, line: u64, cause: impl Into<String>) -> LoadError {
        LoadError::Mistake { path: self.path.clone(), line, cause: cause.into() }
    }

    pub fn mistake_at<T>(&self, place: &Spanned<T>, cause: impl Into<String>) -> LoadError {
        self.mistake(place.referenced.line(), cause)
    }

    pub fn read<T>(
        &self,
        text: &Text,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, LoadError> {
        parse(&text.value).map_err(|cause| self.mistake_at(text, cause))
    }

    pub fn optional<T>(
        &self,
        text: &Option<Text>,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, LoadError> {
        text.as_ref().map(|text| self.read(text, parse)).transpose()
    }
}
