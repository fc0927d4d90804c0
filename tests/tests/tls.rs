//! Redis and Kafka behind TLS and passwords.

use serde_json::json;
use weir_tests::{Broker, Redis, Weir, World, free_port};

use crate::support::quota;
use crate::support::security::{Certificates, PASSWORD, Security, TRUSTED};

fn guarded_redis() -> Redis {
    Redis::with(&Security::TlsAndUser.redis_settings())
}

#[test]
fn redis_works_with_tls_and_an_acl_user() {
    let redis = guarded_redis();
    let in_url = Security::TlsAndUser.server(&quota(), "", &redis.address());
    let in_variable = Weir::alone(
        &quota(),
        &[
            ("WEIR_REDIS", &format!("rediss://weir@{}", redis.address())),
            ("WEIR_REDIS_PASSWORD", PASSWORD),
            ("SSL_CERT_FILE", &TRUSTED.authority()),
        ],
    );

    in_url.grant("quota", "alice", 7);
    assert_eq!(in_variable.used("quota", "alice"), Some(7));
}

#[test]
fn a_redis_whose_certificate_is_not_trusted_is_not_used() {
    let (redis, others) = (guarded_redis(), Certificates::new());
    let server = Weir::alone(
        &quota(),
        &[
            ("WEIR_REDIS", &format!("rediss://weir:{PASSWORD}@{}", redis.address())),
            ("SSL_CERT_FILE", &others.authority()),
        ],
    );

    server.wait_for_log("certificate");
    assert!(server.spend("quota", "alice", 1).degraded);
    assert_eq!(redis.keys(), 0);
}

/// Needs a `weir` with the feature `kafka-tls`.
#[test]
fn kafka_works_with_tls_and_scram() {
    let guarded = format!("127.0.0.1:{}", free_port());
    let broker = Broker::with(|port, controller| {
        let listeners = format!("PLAINTEXT://127.0.0.1:{port},SASL_SSL://{guarded}");
        vec![
            format!("SCRAM-SHA-256=[name=weir,password={PASSWORD}]"),
            format!("listeners={listeners},CONTROLLER://127.0.0.1:{controller}"),
            format!("advertised.listeners={listeners}"),
            format!("ssl.keystore.location={}", TRUSTED.keystore()),
            "ssl.keystore.type=PEM".into(),
            "listener.security.protocol.map=\
             PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
                .into(),
            "sasl.enabled.mechanisms=SCRAM-SHA-256".into(),
            "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=\
             org.apache.kafka.common.security.scram.ScramLoginModule required;"
                .into(),
        ]
    });
    let mut world = World::empty(&quota(), &[("WEIR_KAFKA_PASSWORD", PASSWORD)])
        .with_three(|_| (Redis::volatile(), broker.clone()));
    world.settings["kafka_options"] = json!({
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-256",
        "sasl.username": "weir",
        "ssl.ca.location": TRUSTED.authority(),
    });
    for region in &world.regions {
        world.settings["regions"][&region.name]["kafka"] = json!(guarded);
    }
    let world = world.started();

    world.regions[0].server.grant("quota", "alice", 7);
    world.agrees_on("quota", "alice", 7);
    assert!(!world.regions[0].replicator.log().contains(PASSWORD));
}
