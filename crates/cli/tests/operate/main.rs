//! The tools for operating Weir, tested from outside the built binary.

mod commands;
mod monitoring;
mod page;
mod regions;
mod running;
mod schema;
mod shared_redis;
