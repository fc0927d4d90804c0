//! `weir status`, for people to read.

use weir_experiment::SKEW_RULES;
use weir_experiment::text::{count, time};
use weir_service::admin::{Point, RegionStatus, RuleStatus, Status};

use super::table::{customer, table};

const COUNTED_MS: u64 = 60_000;

pub fn describe(status: &Status) -> String {
    let store =
        if status.store_available { "up" } else { "DOWN, so other servers' reports are missing" };
    let mut sections = vec![
        format!(
            "Seen from {}, whose store is {store}. Checks are those of the last minute.",
            status.region
        ),
        regions(status),
        rules(status),
    ];
    let unlisted = status.rule_count - status.rules.len();
    sections.extend((unlisted > 0).then(|| format!("And {unlisted} more rules.")));
    let throttled = status.most_throttled.iter().map(|throttled| {
        vec![customer(&throttled.customer), throttled.rule.to_string(), count(throttled.denials)]
    });
    let headings = ["most throttled", "rule", ">denials in 5m"];
    sections.push(table(&headings, throttled, "Nobody was throttled in the last five minutes."));
    sections.join("\n\n")
}

/// Allowed and denied.
fn checks(status: &Status, counts: impl Fn(&Point) -> bool) -> [String; 2] {
    let recent = status.checks.iter().filter(|point| point.time_ms + COUNTED_MS > status.now_ms);
    let add = |[allowed, denied]: [u64; 2], point: &Point| {
        [allowed + point.allowed, denied + point.denied]
    };
    recent.filter(|point| counts(point)).fold([0; 2], add).map(count)
}

fn regions(status: &Status) -> String {
    let row = |region: &RegionStatus| {
        let [allowed, denied] = checks(status, |point| point.region == region.name);
        let peers = region.replicator.iter().flat_map(|report| &report.peers);
        let lag = peers.filter_map(|peer| peer.lag_ms).max().map_or("-".into(), time);
        let health = health(region, status.regions.len() > 1);
        vec![
            region.name.clone(),
            region.share.to_string(),
            region.servers.to_string(),
            allowed,
            denied,
            lag,
            health,
        ]
    };
    let headings = ["region", ">share", ">servers", ">allowed", ">denied", ">lag", "health"];
    table(&headings, status.regions.iter().map(row), "")
}

fn health(region: &RegionStatus, has_peers: bool) -> String {
    let report = region.replicator.as_ref();
    let own = [
        (region.servers == 0, "no server reports"),
        (region.store_evicts, "Redis evicts keys"),
        (has_peers && report.is_none(), "no replicator reports"),
        (report.is_some_and(|report| !report.recovered), "recovering its counts"),
    ];
    let mut troubles: Vec<String> =
        own.iter().filter(|(has, _)| *has).map(|(_, what)| (*what).into()).collect();
    for peer in report.iter().flat_map(|report| &report.peers) {
        troubles.extend((!peer.reachable).then(|| format!("out of touch with {}", peer.name)));
        troubles.extend(
            peer.differs.iter().map(|about| format!("differs from {} on {about}", peer.name)),
        );
    }
    if troubles.is_empty() { "ok".into() } else { troubles.join("; ") }
}

fn rules(status: &Status) -> String {
    let row = |rule: &RuleStatus| {
        let [allowed, denied] = checks(status, |point| point.rule == rule.name);
        let limit = format!("{} per {}", count(rule.limit), rule.window);
        vec![
            rule.name.to_string(),
            rule.key.join(", "),
            limit,
            rule.scope.clone(),
            allowed,
            denied,
            notes(rule),
        ]
    };
    let headings = ["rule", "key", "limit", "scope", ">allowed", ">denied", "notes"];
    let (idle, shown): (Vec<_>, Vec<_>) = status.rules.iter().partition(|rule| {
        rule.name.starts_with(SKEW_RULES)
            && checks(status, |point| point.rule == rule.name) == ["0", "0"]
    });
    let mut text = table(&headings, shown.into_iter().map(row), "There are no rules of your own.");
    if !idle.is_empty() {
        text += &format!("\nIdle rules for `weir skew`, which --json lists: {}.", idle.len());
    }
    text
}

fn notes(rule: &RuleStatus) -> String {
    let notes = [
        rule.shadow.then(|| "shadow".into()),
        (rule.rollover > 0).then(|| format!("rollover {}", count(rule.rollover))),
        rule.anchor.as_ref().map(|attribute| format!("months turn on {attribute}")),
        rule.tiers.as_ref().map(|tiers| {
            let limits =
                tiers.limits.iter().map(|(tier, limit)| format!("{tier} {}", count(*limit)));
            format!("tiers by {}: {}", tiers.by, limits.collect::<Vec<_>>().join(", "))
        }),
        rule.scale_by.as_ref().map(|attribute| format!("scaled by {attribute}")),
        rule.ban
            .as_ref()
            .map(|ban| format!("bans for {} after {} denials", time(ban.for_ms), ban.after)),
        rule.adaptive.as_ref().map(|adaptive| format!("adaptive, now {}", count(adaptive.limit))),
    ];
    notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
