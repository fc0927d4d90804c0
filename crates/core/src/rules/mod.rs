//! Rules: reading them, matching requests to them, and naming their counters.
//!
//! ```
//! # use weir_core::{Regions, rules::{KeySecret, Request, RuleSet}};
//! let text = "- {name: messages, endpoint: /api/v1/messages, key: user_id, limit: 100, window: 60}";
//! let rules = RuleSet::parse(text, &Regions::alone(), &KeySecret::new("")).unwrap();
//!
//! let check = weir_api::Check::new("/API/v1/messages/?page=2").with("user_id", "alice");
//! let request = Request::new(&check);
//! let matched = rules.positions(&request);
//! assert_eq!(&*rules.all()[matched[0]].name, "messages");
//! ```

mod address;
mod calendar;
mod condition;
mod definition;
pub mod envoy;
mod fields;
mod path;
mod request;
mod rule;
mod set;
mod values;
mod yaml;

pub use address::key as address_key;
pub use calendar::Calendar;
pub use definition::{Algorithm, Definition, OnMissing, OnStoreFailure, Scope, Window};
pub use fields::field_names;
pub use request::Request;
pub use rule::{BadAttribute, Claim, KeySecret, Rule, Terms};
pub use set::{MAX_RULES, MAX_RULES_BYTES, RuleSet};
pub use values::{field, parse_amount, parse_choice, parse_duration, parse_latency, show_duration};
pub use yaml::{Mistake, Node, Value};
