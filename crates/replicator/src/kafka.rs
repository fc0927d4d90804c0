//! A link through Kafka: each region writes to a topic on its own brokers and reads the others'.
//!
//! Kafka only carries frames. Readers start at the end and keep no offsets, because whatever they
//! miss, the gap in a sender's numbers makes them ask for again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::types::RDKafkaErrorCode;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use tokio::sync::mpsc;
use weir_core::Regions;

use crate::link::CHANNEL_FRAMES;
use crate::{Link, LinkError, Outlet};

/// A peer sends five heartbeats a second. After this long without one, its reader is made anew,
/// which cures whatever the client would sit out: a missing topic, a dead socket, a wiped broker.
const READER_PATIENCE: Duration = Duration::from_secs(2);
/// That time doubles up to this, so that a slow handshake can finish.
const MAX_READER_PATIENCE: Duration = Duration::from_secs(5);

const COMMON: &[(&str, &str)] = &[
    ("reconnect.backoff.max.ms", "500"),
    ("socket.timeout.ms", "5000"),
    ("socket.connection.setup.timeout.ms", "5000"),
    ("socket.keepalive.enable", "true"),
    ("topic.metadata.propagation.max.ms", "2000"),
    ("allow.auto.create.topics", "false"),
];
const PRODUCER: &[(&str, &str)] = &[("linger.ms", "0"), ("message.timeout.ms", "3000")];
const CONSUMER: &[(&str, &str)] = &[
    // Assigning a partition needs a group's name, though no group is joined.
    ("group.id", "weir"),
    ("enable.auto.commit", "false"),
    ("auto.offset.reset", "latest"),
    ("fetch.wait.max.ms", "200"),
    ("fetch.queue.backoff.ms", "10"),
    ("fetch.error.backoff.ms", "100"),
    ("queued.max.messages.kbytes", "16384"),
];

/// How to reach one region's Kafka.
#[derive(Clone, Default)]
pub struct KafkaSettings {
    pub brokers: String,
    /// librdkafka's properties, such as `security.protocol`.
    pub options: BTreeMap<String, String>,
}

/// It names the option and never its value, which may be a password.
#[derive(Debug, thiserror::Error)]
#[error("the Kafka settings of {region} are refused: {cause}")]
pub struct KafkaError {
    region: String,
    cause: String,
}

pub fn topic(region: &str) -> String {
    format!("weir.{region}")
}

impl KafkaSettings {
    fn config(&self, role: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        let given = self.options.iter().map(|(name, value)| (&**name, &**value));
        for (name, value) in COMMON.iter().chain(role).copied().chain(given) {
            config.set(name, value);
        }
        config.set("bootstrap.servers", &self.brokers).set("client.id", "weir");
        config
    }
}

fn refused(region: &str, error: rdkafka::error::KafkaError) -> KafkaError {
    let mut cause = match error {
        rdkafka::error::KafkaError::ClientConfig(_, description, name, _) => {
            format!("{name}: {description}")
        }
        other => other.to_string(),
    };
    if !cfg!(feature = "kafka-tls") && cause.to_lowercase().contains("ssl") {
        cause += "; TLS and SCRAM need a weir built with --features kafka-tls";
    }
    KafkaError { region: region.into(), cause }
}

/// `settings` are by region index. `route` is given each peer and the end that its frames must
/// reach, and returns where to send them: that end, or a [`wire`](crate::wire) to it.
pub fn kafka_link(
    regions: &Regions,
    settings: &[KafkaSettings],
    mut route: impl FnMut(usize, mpsc::Sender<Bytes>) -> mpsc::Sender<Bytes>,
) -> Result<Link, KafkaError> {
    let (own, name) = (&settings[regions.own()], regions.name(regions.own()));
    let outlet = KafkaOutlet {
        topic: topic(name),
        brokers: own.brokers.clone(),
        producer: own.config(PRODUCER).create().map_err(|error| refused(name, error))?,
        admin: own.config(&[]).create().map_err(|error| refused(name, error))?,
        has_topic: AtomicBool::new(false),
    };
    let (end, inlet) = mpsc::channel(CHANNEL_FRAMES);
    for peer in regions.peers() {
        let reader = Reader {
            config: settings[peer].config(CONSUMER),
            peer: regions.name(peer).into(),
            end: route(peer, end.clone()),
        };
        let first = reader.open().map_err(|error| refused(&reader.peer, error))?;
        std::thread::spawn(move || reader.run(first));
    }
    Ok(Link { outlet: Arc::new(outlet), inlet })
}

struct KafkaOutlet {
    topic: String,
    brokers: String,
    producer: FutureProducer,
    admin: AdminClient<DefaultClientContext>,
    has_topic: AtomicBool,
}

impl KafkaOutlet {
    fn failure(&self, error: &rdkafka::error::KafkaError) -> LinkError {
        LinkError(format!("Kafka at {}: {error}", self.brokers))
    }

    /// One partition keeps frames in order. A replication factor of -1 is the broker's default.
    async fn create_topic(&self) -> Result<(), LinkError> {
        let topic = NewTopic::new(&self.topic, 1, TopicReplication::Fixed(-1))
            .set("retention.ms", "600000")
            .set("segment.ms", "300000");
        let options = AdminOptions::new().request_timeout(Some(Duration::from_secs(3)));
        let results = self
            .admin
            .create_topics([&topic], &options)
            .await
            .map_err(|error| self.failure(&error))?;
        match results.into_iter().next() {
            Some(Ok(_)) => tracing::info!(topic = self.topic, "created the topic"),
            Some(Err((_, RDKafkaErrorCode::TopicAlreadyExists))) | None => {}
            // Whoever denied us the right to create it may have created it.
            Some(Err((_, code))) => {
                tracing::warn!(topic = self.topic, cause = %code, "cannot create the topic")
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Outlet for KafkaOutlet {
    async fn send(&self, frame: Bytes) -> Result<(), LinkError> {
        if !self.has_topic.load(Ordering::Relaxed) {
            self.create_topic().await?;
        }
        let record = FutureRecord::<(), _>::to(&self.topic).partition(0).payload(frame.as_ref());
        let sent = self.producer.send(record, Duration::ZERO).await;
        self.has_topic.store(sent.is_ok(), Ordering::Relaxed);
        sent.map(drop).map_err(|(error, _)| self.failure(&error))
    }
}

/// Reads one peer's topic, on a thread of its own because opening and closing a consumer block.
struct Reader {
    config: ClientConfig,
    peer: String,
    end: mpsc::Sender<Bytes>,
}

impl Reader {
    fn open(&self) -> rdkafka::error::KafkaResult<BaseConsumer> {
        let consumer: BaseConsumer = self.config.create()?;
        let mut partition = TopicPartitionList::new();
        partition.add_partition_offset(&topic(&self.peer), 0, Offset::End)?;
        consumer.assign(&partition)?;
        Ok(consumer)
    }

    fn run(self, mut consumer: BaseConsumer) {
        let (mut heard, mut patience) = (Instant::now(), READER_PATIENCE);
        let (mut failure, mut reported) = (None, None);
        while !self.end.is_closed() {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => {
                    let _ = self.end.blocking_send(Bytes::copy_from_slice(
                        message.payload().unwrap_or_default(),
                    ));
                    (heard, patience, failure, reported) =
                        (Instant::now(), READER_PATIENCE, None, None);
                }
                Some(Err(error)) => failure = Some(error.to_string()),
                None => {}
            }
            if heard.elapsed() > patience {
                if let Some(cause) = failure
                    .take()
                    .filter(|_| reported.is_none_or(|at: Instant| at.elapsed().as_secs() >= 60))
                {
                    tracing::warn!(peer = self.peer, cause, "cannot read the peer's topic");
                    reported = Some(Instant::now());
                }
                consumer = self.open().unwrap_or(consumer);
                (heard, patience) = (Instant::now(), MAX_READER_PATIENCE.min(2 * patience));
            }
        }
    }
}
