//! Redis behind Sentinel.

use std::process::Command;

use weir_tests::{ADMIN, Redis, Weir, eventually, redis_programs, under_load};

use crate::support::security::Security;
use crate::support::{alice, granted_without_errors, quota};

struct Watched {
    server: Weir,
    sentinel: Redis,
    primary: Redis,
    replica: Redis,
}

impl Watched {
    /// Bob has spent 40, and the replica has that.
    fn new(security: Security) -> Self {
        let settings = security.redis_settings();
        let primary = Redis::with(&settings);
        let replica = Redis::with(&format!("{settings}replicaof 127.0.0.1 {}", primary.port));
        eventually("the replica is in step", || primary.has_replica());
        let settings = format!(
            "{settings}sentinel monitor main 127.0.0.1 {} 1\nsentinel auth-user main {ADMIN}\n\
             sentinel auth-pass main {ADMIN}\nsentinel down-after-milliseconds main 60000\n\
             sentinel failover-timeout main 20000",
            primary.port,
        );
        let sentinel = Redis::run(Command::new(&redis_programs()[0]), &settings, &["--sentinel"]);
        sentinel.wait_for_log("+slave");

        let server =
            security.server(&quota(), "+sentinel", &format!("{}/main", sentinel.address()));
        let before = primary.keys();
        server.grant("quota", "bob", 40);
        eventually("the replica has Bob's counter", || replica.keys() > before);
        Self { server, sentinel, primary, replica }
    }

    fn moves_to_the_replica_when(&self, fail_over: impl FnOnce()) {
        let Self { server, replica, .. } = self;
        let answers = under_load(&[server, server], alice, |_| {
            fail_over();
            self.sentinel.wait_for_log("+switch-master");
            eventually("the server calls the new primary", || {
                replica.ask::<String>("INFO commandstats").contains("cmdstat_evalsha")
            });
        });
        let granted = granted_without_errors(&answers);
        server.comes_to("quota", "bob", 40);
        let used = server.used("quota", "alice");
        assert!(used.is_some_and(|used| (100..=granted).contains(&used)), "{used:?} of {granted}");
    }
}

#[test]
fn counts_outlive_a_killed_primary_with_tls_and_an_acl_user() {
    let watched = Watched::new(Security::TlsAndUser);
    watched.moves_to_the_replica_when(|| {
        watched.primary.kill();
        // Only now, so that on a busy machine it is not taken for dead before.
        watched.sentinel.tell("SENTINEL SET main down-after-milliseconds 2000");
    });
}

#[test]
fn a_planned_failover_is_followed_though_the_old_primary_still_answers() {
    let watched = Watched::new(Security::Plain);
    watched.moves_to_the_replica_when(|| {
        let mut failover = redis::cmd("SENTINEL");
        failover.arg("FAILOVER").arg("main");
        eventually("the Sentinel has a good replica", || {
            watched.sentinel.try_call::<()>(failover.clone()).is_ok()
        });
    });
}
