//! The `weir` program as its users run it, on real Redis and Kafka. `scripts/test` gets those.

mod access;
mod clock;
mod cluster;
mod commands;
mod disagreement;
mod envoy_files;
mod exact;
mod frames;
mod http;
mod kafka_faults;
mod limits;
mod lost_data;
mod membership;
mod recipes;
mod redis_faults;
mod regions;
mod reload;
mod secrets;
mod sentinel;
mod shutdown;
mod support;
mod tls;
