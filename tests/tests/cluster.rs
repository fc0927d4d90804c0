//! Redis Cluster with three primaries.

use std::ops::Range;

use serde_json::{Value, json};
use weir_api::{Check, Decision};
use weir_tests::{
    ADMIN, Redis, Weir, World, becomes, burst, check, eventually, free_port, rule, under_load,
};

use crate::support::security::Security;
use crate::support::{PLENTY, granted_without_errors, quota};

const SLOTS: [Range<u16>; 3] = [0..5461, 5461..10_923, 10_923..16_384];
/// Enough to have some on every shard.
const USERS: u64 = 300;

struct Cluster {
    nodes: Vec<Redis>,
    security: Security,
}

fn id(node: &Redis) -> String {
    node.ask("CLUSTER MYID")
}

impl Cluster {
    /// The nodes past the third have no slots. They are patient, so that on a busy machine none is
    /// taken for lost.
    fn new(security: Security, size: usize) -> Self {
        let buses: Vec<u16> = (0..size).map(|_| free_port()).collect();
        let node = |bus| {
            Redis::with(&format!(
                "{}cluster-enabled yes\ncluster-port {bus}\ncluster-node-timeout 60000\n\
                 cluster-require-full-coverage no\ncluster-replica-validity-factor 0",
                security.redis_settings(),
            ))
        };
        let nodes: Vec<Redis> = buses.iter().map(node).collect();
        for (index, node) in nodes.iter().enumerate() {
            node.tell(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            if let Some(slots) = SLOTS.get(index) {
                node.tell(&format!("CLUSTER ADDSLOTSRANGE {} {}", slots.start, slots.end - 1));
            }
            for (other, bus) in nodes.iter().zip(&buses).take(index) {
                node.tell(&format!("CLUSTER MEET 127.0.0.1 {} {bus}", other.port));
            }
        }
        for node in &nodes {
            eventually("the cluster has formed", || {
                let info: String = node.ask("CLUSTER INFO");
                info.contains("cluster_state:ok") && info.contains("cluster_slots_ok:16384")
            });
        }
        Self { nodes, security }
    }

    /// It is told of the first node alone.
    fn server(&self, rules: &[Value]) -> Weir {
        self.security.server(rules, "+cluster", &self.nodes[0].address())
    }

    /// Moves a slot a few keys at a time, as `redis-cli --cluster reshard` does.
    fn move_slot(&self, slot: u16, from: &Redis, to: &Redis) {
        to.tell(&format!("CLUSTER SETSLOT {slot} IMPORTING {}", id(from)));
        from.tell(&format!("CLUSTER SETSLOT {slot} MIGRATING {}", id(to)));
        loop {
            let keys: Vec<Vec<u8>> = from.ask(&format!("CLUSTER GETKEYSINSLOT {slot} 10"));
            if keys.is_empty() {
                break;
            }
            let mut migrate = redis::cmd("MIGRATE");
            migrate.arg(("127.0.0.1", to.port, "", 0, 5000, "AUTH2", ADMIN, ADMIN, "KEYS", keys));
            from.try_call::<()>(migrate).unwrap();
        }
        for node in [to, from].into_iter().chain(&self.nodes) {
            node.tell(&format!("CLUSTER SETSLOT {slot} NODE {}", id(to)));
        }
    }
}

fn user(number: u64) -> Check<'static> {
    check("quota", &(number % USERS).to_string())
}

/// What all the users have used, once the store answers for every one.
fn used_by_all(server: &Weir) -> Option<u64> {
    let decisions = server.batch((0..USERS).map(|number| user(number).costing(0)));
    let used = |decision: Decision| {
        (!decision.degraded).then(|| PLENTY - decision.quota.unwrap().remaining)
    };
    decisions.into_iter().map(used).sum()
}

#[test]
fn keys_spread_over_the_nodes() {
    let cluster = Cluster::new(Security::Plain, 3);
    let server = cluster.server(&quota());

    server.batch((0..1000).map(|user| check("quota", &user.to_string())));
    let keys: Vec<u64> = cluster.nodes.iter().map(Redis::keys).collect();
    assert!(keys.iter().all(|keys| (250..=480).contains(keys)), "{keys:?}");
}

#[test]
fn stacked_rules_on_different_nodes_are_all_or_nothing() {
    let cluster = Cluster::new(Security::Plain, 3);
    let rules = [
        rule("wide", 1000, json!({"endpoint": ["/both", "/wide"]})),
        rule("narrow", 10, json!({"endpoint": ["/both", "/narrow"]})),
    ];
    let servers = [cluster.server(&rules), cluster.server(&rules)];

    // Two thirds of the users have their two counters on different nodes.
    for user in (0..12).map(|user| user.to_string()) {
        assert_eq!(burst(&servers.each_ref(), &check("both", &user), 16), 10);
        servers[0].comes_to("wide", &user, 10);
    }
}

#[test]
fn resharding_under_load_fails_no_caller_and_loses_nothing() {
    let cluster = Cluster::new(Security::Plain, 3);
    let (server, from, to) = (cluster.server(&quota()), &cluster.nodes[0], &cluster.nodes[1]);
    server.batch((0..USERS).map(user));

    let answers = under_load(&[&server, &server], user, |_| {
        // Moves every slot that has keys.
        while let Some(key) = from.ask::<Option<Vec<u8>>>("RANDOMKEY") {
            let slot = from.try_call(redis::cmd("CLUSTER").arg("KEYSLOT").arg(key).clone());
            cluster.move_slot(slot.unwrap(), from, to);
        }
    });
    let granted = USERS + granted_without_errors(&answers);
    becomes("what all users have used", Some(granted), || used_by_all(&server));
}

#[test]
fn a_lost_node_is_replaced_by_its_replica_with_tls_and_an_acl_user() {
    let cluster = Cluster::new(Security::TlsAndUser, 4);
    let (lost, replica) = (&cluster.nodes[0], &cluster.nodes[3]);
    replica.tell(&format!("CLUSTER REPLICATE {}", id(lost)));
    let server = cluster.server(&quota());
    becomes("what all users have used", Some(0), || used_by_all(&server));
    server.batch((0..USERS).map(user));
    becomes("what all users have used", Some(USERS), || used_by_all(&server));
    eventually("the replica is in step", || lost.has_replica() && replica.keys() == lost.keys());

    let answers = under_load(
        &[&server, &server],
        |number| user(number).costing(0),
        |_| {
            lost.kill();
            eventually("the loss is noticed", || used_by_all(&server).is_none());
            // Each thread finds out for itself, twice a second, and a spend that it finds out with is
            // not written back.
            std::thread::sleep(std::time::Duration::from_secs(3));
            let meanwhile = server.batch((0..USERS).map(user));
            assert!(meanwhile.iter().all(|decision| decision.allowed));
            assert!(meanwhile.iter().any(|decision| !decision.degraded), "other nodes still count");
            for node in &cluster.nodes[1..] {
                node.tell("CONFIG SET cluster-node-timeout 2000");
            }
            replica.wait_for_log("Failover election won");
        },
    );
    assert_eq!(granted_without_errors(&answers), answers.len() as u64);
    becomes("what all users have used", Some(2 * USERS), || used_by_all(&server));
}

#[test]
fn a_region_on_a_cluster_replicates_and_recovers_a_flushed_node() {
    let cluster = Cluster::new(Security::Plain, 3);
    let mut world = World::planned(&quota());
    world.settings["regions"][&world.regions[0].name]["redis"] =
        format!("redis+cluster://{}", cluster.nodes[0].address()).into();
    let world = world.started();
    let all_agree = || {
        for server in world.servers() {
            becomes("what all users have used", Some(3 * USERS), || used_by_all(server));
        }
    };

    for server in world.servers() {
        server.batch((0..USERS).map(user));
    }
    all_agree();
    cluster.nodes[1].tell("FLUSHALL");
    all_agree();
}
