//! Behaviour on a clock that the tests move. Nearly all of it runs on a [`twin::Twin`], so that one
//! suite covers the memory store and real Redis, and holds the two equal at every step.

mod adapting;
mod algorithms;
mod backend;
mod calls;
mod differential;
mod regions;
mod schedules;
mod server;
mod stored;
mod twin;
