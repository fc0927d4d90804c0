use std::borrow::Cow;

use weir_api::Check;

use super::path;

/// A check, with its endpoint in the one spelling that rules compare.
#[derive(Debug)]
pub struct Request<'a> {
    pub check: &'a Check<'a>,
    pub(super) path: Option<Cow<'a, str>>,
}

impl<'a> Request<'a> {
    pub fn new(check: &'a Check<'a>) -> Self {
        let endpoint = check.endpoint.as_deref().filter(|endpoint| !endpoint.is_empty());
        Self { check, path: endpoint.map(path::normalise) }
    }

    /// The endpoint as it is compared: without the query, which may hold secrets.
    pub fn path(&self) -> Option<&str> {
        self.path.as_deref().map(|path| if path.is_empty() { "/" } else { path })
    }
}
