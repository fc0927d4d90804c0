//! Weir behind real proxies, with the files in `deploy/`. `scripts/test` gets the programs.

mod descriptors;
mod headers;
mod proxies;
mod stage;
