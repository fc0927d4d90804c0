//! What is measured, against what, and how well Weir should do.

use crate::contestant::Subject;
use crate::figures::{Measure, Target};
use crate::weir::Setup;
use crate::workload::{BATCH, CHECK, FORWARD_AUTH, Workload};

/// The entry that a case is about. Its row has only the build's name.
const MAIN: &str = "";
const PLAIN: &str = "plain";
const LIMITADOR: &str = "limitador redis";
const CACHED: &str = "limitador redis_cached";
const THROTTLECRAB: &str = "throttlecrab";
const HYPER: &str = "bare hyper";

const ON_REDIS: Subject = Subject::Weir(Setup::Redis, CHECK);
const IN_REGIONS: Subject = Subject::Weir(Setup::Regions, CHECK);

/// Each algorithm, and the name of its entry as one of three regions. The first is the default.
const ALGORITHMS: [(&str, &str); 5] = [
    ("sliding_counter", "sliding_counter, a region"),
    ("fixed_window", "fixed_window, a region"),
    ("sliding_log", "sliding_log, a region"),
    ("token_bucket", "token_bucket, a region"),
    ("leaky_bucket", "leaky_bucket, a region"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    TopSpeed,
    HalfSpeed,
    /// Top speed, through Envoy's rate limit service.
    Grpc,
    CatchUp,
    Propagation,
    Footprint,
}

pub struct Entry {
    pub name: &'static str,
    pub subject: Subject,
    pub load: Workload,
}

pub struct Case {
    pub name: &'static str,
    pub about: &'static str,
    pub method: Method,
    pub entries: Vec<Entry>,
    pub targets: Vec<Target>,
}

impl Case {
    fn new(name: &'static str, about: &'static str) -> Self {
        Self { name, about, method: Method::TopSpeed, entries: Vec::new(), targets: Vec::new() }
    }

    fn by(self, method: Method) -> Self {
        Self { method, ..self }
    }

    fn entry(mut self, name: &'static str, subject: Subject, load: Workload) -> Self {
        self.entries.push(Entry { name, subject, load });
        self
    }

    fn target(mut self, target: Target) -> Self {
        self.targets.push(target);
        self
    }

    fn against_limitador(self, load: Workload, times: f64) -> Self {
        self.entry(MAIN, ON_REDIS, load.clone())
            .entry(LIMITADOR, Subject::LimitadorRedis, load.clone())
            .entry(CACHED, Subject::LimitadorCached, load)
            .target(speed(MAIN).over(LIMITADOR).at_least(times))
            .target(speed(HYPER).over(LIMITADOR))
            .target(speed(MAIN).over(HYPER))
    }

    fn plain(self) -> Self {
        self.entry(PLAIN, ON_REDIS, Workload::plain())
    }

    fn against_plain(self, load: Workload, part: f64) -> Self {
        self.entry(MAIN, ON_REDIS, load).plain().target(speed(MAIN).over(PLAIN).at_least(part))
    }

    fn with_ceilings(self) -> Self {
        // The ceilings speak only HTTP/1, and say nothing about delay between regions or memory.
        if matches!(self.method, Method::Grpc | Method::Propagation | Method::Footprint) {
            return self;
        }
        let plain = Workload::plain;
        self.entry("bare axum", Subject::Ceiling("axum"), plain()).entry(
            HYPER,
            Subject::Ceiling("hyper"),
            plain(),
        )
    }
}

fn speed(entry: &'static str) -> Target {
    Target::of(entry, Measure::ChecksPerSecond)
}

/// Those that need Kafka come last, so that the broker disturbs none of the others.
pub fn all() -> Vec<Case> {
    let groups = [against_peers(), on_one_server(), across_regions()];
    groups.into_iter().flatten().map(Case::with_ceilings).collect()
}

fn against_peers() -> Vec<Case> {
    let redis_cpu = Target::of(MAIN, Measure::RedisCpuUs).over(LIMITADOR);
    vec![
        Case::new("many", "10,000 keys on Redis")
            .against_limitador(Workload::plain(), 2.5)
            .target(Target::of(MAIN, Measure::CpuUs).over(LIMITADOR).at_most(1.0 / 3.0))
            .target(speed(MAIN).over(CACHED).at_least(1.3)),
        Case::new("hot", "One key on Redis")
            .against_limitador(Workload::sized(1, 1_000_000_000), 3.0),
        Case::new("flood", "10,000 keys on Redis, all denied")
            .against_limitador(Workload::flood(), 3.0)
            .target(redis_cpu),
        Case::new("flood-hot", "One key on Redis, all denied")
            .against_limitador(Workload { keys: 1, ..Workload::flood() }, 3.0)
            .target(redis_cpu),
        Case::new("memory", "10,000 keys in memory")
            .entry(MAIN, Subject::Weir(Setup::Memory, CHECK), Workload::plain())
            .entry(THROTTLECRAB, Subject::Throttlecrab, Workload::plain())
            .target(speed(MAIN).over(THROTTLECRAB).at_least(1.3)),
        Case::new("batch", "100 checks to a call on Redis; p50 and p99 are a call's")
            .entry(MAIN, Subject::Weir(Setup::Redis, BATCH), Workload::plain())
            .entry(LIMITADOR, Subject::LimitadorRedis, Workload::plain())
            .target(speed(MAIN).over(LIMITADOR).at_least(8.0)),
        Case::new("grpc", "10,000 keys on Redis, as Envoy asks over gRPC")
            .by(Method::Grpc)
            .entry(MAIN, ON_REDIS, Workload::plain())
            .entry(LIMITADOR, Subject::LimitadorRedis, Workload::plain())
            .target(speed(MAIN).over(LIMITADOR).at_least(2.0)),
    ]
}

fn on_one_server() -> Vec<Case> {
    let algorithms = Case::new("algorithms", "Each other algorithm").plain();
    vec![
        Case::new("latency", "Open loop on Redis, at half of Weir's top speed")
            .by(Method::HalfSpeed)
            .entry(MAIN, ON_REDIS, Workload::plain())
            .target(Target::of(MAIN, Measure::P99Ms).at_most(2.0)),
        ALGORITHMS[1..].iter().fold(algorithms, |case, (name, _)| {
            case.entry(name, ON_REDIS, Workload::plain().with_rule("algorithm", name))
                .target(speed(name).over(PLAIN).at_least(0.8))
        }),
        Case::new("forward-auth", "The plain check, as a proxy asks it")
            .entry(MAIN, Subject::Weir(Setup::Redis, FORWARD_AUTH), Workload::behind_proxy())
            .plain()
            .target(speed(MAIN).over(PLAIN).at_least(1.0)),
        Case::new("million", "A million keys")
            .against_plain(Workload { keys: 1_000_000, ..Workload::plain() }, 0.8),
        Case::new("rules", "10,000 rules, all in use").against_plain(Workload::many_rules(), 0.8),
        Case::new("stacked", "Three rules on each check: user, address and tenant")
            .against_plain(Workload::stacked(), 0.6),
        Case::new("everything", "Other features in use on other endpoints, and an admin token")
            .entry(MAIN, ON_REDIS, Workload::everything_on())
            .plain()
            .target(speed(MAIN).over(PLAIN)),
    ]
}

fn across_regions() -> Vec<Case> {
    // The cost of the checks themselves is what they cost a server that has no other regions.
    let over_checks = |measure| Target {
        over: Some(("alone", Measure::RedisCpuUs)),
        ..Target::of(MAIN, measure)
    };
    vec![
        Case::new("exact", "`exact` with rights in hand, in one of three regions")
            .entry(MAIN, IN_REGIONS, Workload::plain().with_rule("scope", "exact"))
            .entry("global", IN_REGIONS, Workload::plain())
            .target(speed(MAIN).over("global").at_least(0.8)),
        Case::new("replication", "10,000 keys at top speed in one of three regions")
            .by(Method::CatchUp)
            .entry(MAIN, IN_REGIONS, Workload::plain())
            .entry("alone", ON_REDIS, Workload::plain())
            .target(Target { excess: true, ..over_checks(Measure::RedisCpuUs) }.at_most(1.0))
            .target(over_checks(Measure::ReceivingRedisCpuUs).at_most(1.0))
            .target(Target::of(MAIN, Measure::WireBytesPerCounter).at_most(40.0))
            .target(Target::of(MAIN, Measure::CatchUpMs)),
        Case::new("latency-replicating", "Open loop in one of three regions, at half of top speed")
            .by(Method::HalfSpeed)
            .entry(MAIN, IN_REGIONS, Workload::plain())
            .target(Target::of(MAIN, Measure::P99Ms).at_most(5.0))
            .target(Target::of(MAIN, Measure::MaxMs).at_most(5.0)),
        Case::new("propagation", "Until a count near its limit shows in another region")
            .by(Method::Propagation)
            .entry(MAIN, IN_REGIONS, Workload::sized(1, 100))
            .target(Target::of(MAIN, Measure::P99Ms).at_most(50.0)),
        footprint(),
    ]
}

fn footprint() -> Case {
    let load = Workload::sized(100_000, 100);
    let mut case = Case::new("footprint", "Redis memory for each of 100,000 keys, charged once");
    for (algorithm, in_regions) in ALGORITHMS {
        for (name, subject) in [(algorithm, ON_REDIS), (in_regions, IN_REGIONS)] {
            case = case
                .entry(name, subject, load.clone().with_rule("algorithm", algorithm))
                .target(Target::of(name, Measure::RedisBytesPerKey).at_most(170.0));
        }
    }
    case.by(Method::Footprint)
        .entry("exact, a region", IN_REGIONS, load.clone().with_rule("scope", "exact"))
        .entry(LIMITADOR, Subject::LimitadorRedis, load)
}
