//! What goes over Weir's HTTP API: requests, answers and rate limit headers.

mod address;
mod decision;
mod headers;
mod read;
mod request;
#[cfg(feature = "openapi")]
mod schema;

pub use address::{forwarded_client, parse_address};
pub use decision::{Adjustment, Decision, Problem, Quota, Reason};
pub use headers::{HEADER_NAMES, write_headers};
pub use request::{Attributes, Batch, Check, Feedback};

/// The largest limit, burst or cost. Sums of a few stay exact in Redis's Lua, which has only doubles.
pub const MAX_AMOUNT: u64 = 999_999_999_999_999;
/// The most attributes in one check.
pub const MAX_ATTRIBUTES: usize = 64;
/// The longest endpoint, method, attribute name or attribute value, in bytes.
pub const MAX_TEXT_BYTES: usize = 8192;
/// The most checks in one batch.
pub const MAX_BATCH: usize = 1000;
/// The largest body of a batch call.
pub const MAX_BATCH_BYTES: usize = 1 << 20;
