//! Real Redis, Kafka and `weir` processes on loopback, for the tests and for `scripts/chaos`.
//!
//! Whatever goes wrong here panics, a missing program included. Nothing outlives the program that
//! started it.

mod calls;
mod kafka;
mod load;
mod process;
mod redis;
mod rules;
mod scratch;
mod wait;
mod weir;
mod world;

pub use self::kafka::Broker;
pub use self::load::{Answer, Progress, burst, count, under_load};
pub use self::process::Process;
pub use self::redis::{ADMIN, Outage, Redis, redis_programs};
pub use self::rules::{ALGORITHMS, check, each_algorithm, rule, scoped};
pub use self::scratch::{Scratch, free_port, free_ports};
pub use self::wait::{PATIENCE, becomes, eventually, poll};
pub use self::weir::{Weir, weir_command};
pub use self::world::{Region, World};
