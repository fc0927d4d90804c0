use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::{mpsc, watch};

use crate::{Conditions, wire};

/// How many frames may wait between two stages.
pub(crate) const CHANNEL_FRAMES: usize = 64;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct LinkError(pub String);

/// Where a region publishes.
#[async_trait]
pub trait Outlet: Send + Sync {
    /// Returns once the frame is on its way to every peer.
    async fn send(&self, frame: Bytes) -> Result<(), LinkError>;
}

/// A region's connection to all the others.
pub struct Link {
    pub outlet: Arc<dyn Outlet>,
    pub inlet: mpsc::Receiver<Bytes>,
}

struct Wires(Vec<mpsc::Sender<Bytes>>);

#[async_trait]
impl Outlet for Wires {
    async fn send(&self, frame: Bytes) -> Result<(), LinkError> {
        for wire in &self.0 {
            // A wire ends only with the region at its other end.
            let _ = wire.send(frame.clone()).await;
        }
        Ok(())
    }
}

/// Links between regions in this process, under the `conditions` from one to another.
pub fn local_links(
    regions: usize,
    seed: u64,
    mut conditions: impl FnMut(usize, usize) -> watch::Receiver<Conditions>,
) -> Vec<Link> {
    let (ends, inlets): (Vec<_>, Vec<_>) =
        (0..regions).map(|_| mpsc::channel(CHANNEL_FRAMES)).unzip();
    let link = |(from, inlet)| {
        let mut wire_to = |to: usize| {
            wire(
                conditions(from, to),
                seed.wrapping_add((from * regions + to) as u64),
                ends[to].clone(),
            )
        };
        Link {
            outlet: Arc::new(Wires(
                (0..regions).filter(|to| *to != from).map(&mut wire_to).collect(),
            )),
            inlet,
        }
    };
    inlets.into_iter().enumerate().map(link).collect()
}
