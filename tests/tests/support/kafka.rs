//! Meddling with a region's topic.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;
use rdkafka::config::FromClientConfig;
use rdkafka::producer::{FutureProducer, FutureRecord};
use tokio::runtime::Runtime;
use weir_tests::Region;

fn client<T: FromClientConfig>(region: &Region) -> T {
    ClientConfig::new().set("bootstrap.servers", &region.broker.address).create().unwrap()
}

pub fn publish(region: &Region, frames: &[&[u8]]) {
    let (producer, topic): (FutureProducer, _) = (client(region), region.topic());
    Runtime::new().unwrap().block_on(async {
        for frame in frames {
            let record = FutureRecord::<(), _>::to(&topic).payload(*frame);
            producer.send(record, Duration::ZERO).await.unwrap();
        }
    });
}

pub fn delete_topic(region: &Region) {
    let admin: AdminClient<DefaultClientContext> = client(region);
    let deletion = admin.delete_topics(&[&region.topic()], &AdminOptions::new());
    Runtime::new().unwrap().block_on(deletion).unwrap().remove(0).unwrap();
}

/// The files in which the broker keeps the region's frames, which are not compressed.
pub fn stored_bytes(region: &Region) -> Vec<u8> {
    let partition = region.broker.data().join(format!("{}-0", region.topic()));
    let files = std::fs::read_dir(partition).unwrap().map(|entry| entry.unwrap().path());
    let segments = files.filter(|path| path.extension().is_some_and(|ending| ending == "log"));
    segments.flat_map(|path| std::fs::read(path).unwrap()).collect()
}
