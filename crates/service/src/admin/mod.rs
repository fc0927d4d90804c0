//! What support can see and do. `docs/admin.md` describes the calls.

mod bodies;
mod changes;
mod errand;
mod inspect;
mod status;
mod whose;

pub use bodies::{BanSet, Bans, Events, OverrideSet, Overrides, Removed, Reset, Search};
pub use changes::{Kind, Listed, SetBan, SetOverride};
pub(crate) use errand::Errand;
pub use errand::Usage;
pub use inspect::{Counter, Inspection};
pub use status::{RegionStatus, RuleStatus, Status};
pub use whose::Whose;

pub use crate::activity::Point;
pub use crate::bulletin::{BanRecord, Override};
pub use crate::privacy::Customer;
pub use crate::throttles::Event;
