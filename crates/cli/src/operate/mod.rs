//! The commands that talk to a running server. Each is one call of its API.

mod describe;
mod remote;
mod status;
mod table;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use reqwest::Method;
use serde_json::{Value, json};
use weir_api::Decision;
use weir_core::rules::parse_amount;
use weir_service::admin::{Bans, Events, Inspection, Overrides, Removed, Reset};

use crate::usage;
use remote::Remote;

/// Apart from a failure (1) and a mistake in the arguments (2).
const DENIED: i32 = 3;
const NO_COUNTERS: &str = "no rule counts by these attributes; `weir status` shows each rule's key";

#[derive(Subcommand)]
pub enum Command {
    /// Show the regions, the rules and the most throttled customers
    Status(Remote),
    /// Ask whether a request may pass; exits with 3 if it may not
    Check {
        /// The request's path, such as /api/v1/messages
        endpoint: String,
        #[command(flatten)]
        attributes: Attributes,
        /// The request's method
        #[arg(long)]
        method: Option<String>,
        /// What to charge; 0 only asks
        #[arg(long, default_value = "1", value_parser = parse_amount)]
        cost: u64,
        /// Apply only this rule; may be repeated
        #[arg(long = "rule", value_name = "NAME")]
        rules: Option<Vec<String>>,
        #[command(flatten)]
        remote: Remote,
    },
    /// Show a customer's usage in each region, and their recent denials
    Inspect(Whose),
    /// Forgive a customer's usage in every region
    Reset(Whose),
    /// Give a customer, or a whole rule, another limit
    #[command(subcommand)]
    Override(Override),
    /// Shut a customer out, or let them back in
    #[command(subcommand)]
    Ban(Ban),
    /// Show recent denials, the newest first
    Events {
        /// Only those of this user, address, key or fingerprint
        #[arg(value_name = "VALUE")]
        customer: Option<String>,
        /// Only those of this rule
        #[arg(long, value_name = "NAME")]
        rule: Option<String>,
        #[command(flatten)]
        remote: Remote,
    },
}

#[derive(Subcommand)]
pub enum Override {
    /// Set or schedule an override; without attributes, for the whole rule
    Set {
        #[command(flatten)]
        change: Change,
        /// The limit; 0 blocks
        #[arg(long, value_parser = parse_amount)]
        limit: u64,
        /// A time such as 2027-01-31T09:00:00Z, or how long from now [default: now]
        #[arg(long, value_name = "WHEN")]
        start: Option<String>,
        /// A time, or how long after the start, such as 2h [default: never]
        #[arg(long, value_name = "WHEN")]
        end: Option<String>,
    },
    /// List the overrides that are in force or still to come
    List(Remote),
    /// Take an override back
    Remove(Withdrawal),
}

#[derive(Subcommand)]
pub enum Ban {
    /// Ban a customer from what a rule covers
    Set {
        #[command(flatten)]
        change: Change,
        /// A time such as 2027-01-31T09:00:00Z, or how long from now, such as 2h
        #[arg(long, value_name = "WHEN")]
        end: String,
    },
    /// List the bans that are in force
    List(Remote),
    /// Lift a ban, and clear the customer's record
    Lift(Lift),
}

#[derive(Args)]
pub struct Attributes {
    /// Such as user_id=alice
    #[arg(value_name = "NAME=VALUE")]
    attributes: Vec<String>,
}

#[derive(Args)]
pub struct Whose {
    #[command(flatten)]
    attributes: Attributes,
    /// Only under this rule [default: every rule that counts by the attributes]
    #[arg(long, value_name = "NAME", required_unless_present = "attributes")]
    rule: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Args)]
pub struct Change {
    #[command(flatten)]
    attributes: Attributes,
    /// The rule's name
    #[arg(long, value_name = "NAME")]
    rule: String,
    /// Why, for the log and the list
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Args)]
pub struct Withdrawal {
    /// As `list` shows it
    id: String,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Args)]
pub struct Lift {
    /// The ban's id, as `list` shows it, or the customer, such as user_id=alice
    #[arg(value_name = "ID|NAME=VALUE", required = true)]
    which: Vec<String>,
    /// Only the customer's ban under this rule [default: all their bans]
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

impl Attributes {
    /// Errors give the place and not the text, which may be a secret.
    fn by_name(&self) -> Result<BTreeMap<&str, &str>> {
        let mut all = BTreeMap::new();
        for (place, pair) in (1..).zip(&self.attributes) {
            let (name, value) = pair.split_once('=').unwrap_or_default();
            ensure!(
                !name.is_empty() && !value.is_empty(),
                usage(format!(
                    "attribute {place} needs a name and a value; write it as user_id=alice"
                ))
            );
            ensure!(
                all.insert(name, value).is_none(),
                usage(format!("the attribute {name} is given twice"))
            );
        }
        Ok(all)
    }
}

impl Whose {
    fn body(&self) -> Result<Value> {
        Ok(json!({"rule": self.rule, "attributes": self.attributes.by_name()?}))
    }
}

impl Change {
    fn body(&self, mut terms: Value) -> Result<Value> {
        terms["rule"] = json!(self.rule);
        terms["attributes"] = json!(self.attributes.by_name()?);
        terms["reason"] = json!(self.reason);
        Ok(terms)
    }
}

fn is_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

async fn withdraw(remote: &Remote, list: &str, id: &str, done: &str) -> Result<()> {
    ensure!(is_id(id), usage("that is not an id; `list` shows them"));
    let call = remote.admin(Method::DELETE, &format!("{list}/{id}"))?;
    call.show(|answer: Removed| Ok(done.to_owned() + &describe::unheard(&answer.out_of_touch)))
        .await
}

impl Lift {
    async fn run(self) -> Result<()> {
        let Self { which, rule, remote } = self;
        if let [id] = &which[..]
            && is_id(id)
        {
            ensure!(rule.is_none(), usage("an id names one ban; leave out --rule"));
            return withdraw(&remote, "bans", id, &format!("Lifted {id}.")).await;
        }
        let whose = Whose { attributes: Attributes { attributes: which }, rule, remote };
        // Only the server can tell which spellings and fingerprints are the same customer.
        let call = whose.remote.admin(Method::POST, "inspect")?.with(&whose.body()?);
        let (found, _) = call.answer::<Inspection>().await?;
        ensure!(!found.counters.is_empty(), usage(NO_COUNTERS));
        let bans: Vec<_> = found.counters.into_iter().filter_map(|counter| counter.ban).collect();
        ensure!(!bans.is_empty(), "there is no such ban; `weir ban list` shows them");
        for ban in bans {
            let done = format!("Lifted the ban under {}.", ban.entry.rule);
            withdraw(&whose.remote, "bans", &ban.id, &done).await?;
        }
        Ok(())
    }
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Status(remote) => {
                remote.admin(Method::GET, "status")?.show(|all| Ok(status::describe(&all))).await
            }
            Self::Check { endpoint, attributes, method, cost, rules, remote } => {
                ensure!(
                    endpoint.starts_with('/') || !endpoint.contains('='),
                    usage(
                        "the request's path comes first, as in `weir check /api/v1/messages user_id=alice`"
                    )
                );
                let attributes = attributes.by_name()?;
                let body = json!({"endpoint": endpoint, "method": method, "attributes": attributes, "cost": cost, "rules": rules});
                let mut allowed = false;
                let describe = |decision: Decision| {
                    allowed = decision.allowed;
                    Ok(describe::decision(&decision))
                };
                remote.check()?.with(&body).show(describe).await?;
                if allowed { Ok(()) } else { std::process::exit(DENIED) }
            }
            Self::Inspect(whose) => {
                let call = whose.remote.admin(Method::POST, "inspect")?.with(&whose.body()?);
                call.show(|found: Inspection| {
                    ensure!(!found.counters.is_empty(), usage(NO_COUNTERS));
                    Ok(describe::inspection(&found))
                })
                .await
            }
            Self::Reset(whose) => {
                let call = whose.remote.admin(Method::POST, "reset")?.with(&whose.body()?);
                call.show(|done: Reset| {
                    ensure!(!done.reset.is_empty() || !done.unused.is_empty(), usage(NO_COUNTERS));
                    Ok(describe::reset(&done))
                })
                .await
            }
            Self::Override(Override::Set { change, limit, start, end }) => {
                let body = change.body(json!({"limit": limit, "start": start, "end": end}))?;
                let call = change.remote.admin(Method::POST, "overrides")?.with(&body);
                call.show(|set| Ok(describe::override_set(set))).await
            }
            Self::Override(Override::List(remote)) => {
                let call = remote.admin(Method::GET, "overrides")?;
                call.show(|all: Overrides| Ok(describe::overrides(&all.overrides))).await
            }
            Self::Override(Override::Remove(Withdrawal { id, remote })) => {
                withdraw(&remote, "overrides", &id, &format!("Removed {id}.")).await
            }
            Self::Ban(Ban::Set { change, end }) => {
                let body = change.body(json!({"end": end}))?;
                let call = change.remote.admin(Method::POST, "bans")?.with(&body);
                call.show(|set| Ok(describe::ban_set(set))).await
            }
            Self::Ban(Ban::List(remote)) => {
                remote
                    .admin(Method::GET, "bans")?
                    .show(|all: Bans| Ok(describe::bans(&all.bans)))
                    .await
            }
            Self::Ban(Ban::Lift(which)) => which.run().await,
            Self::Events { customer, rule, remote } => {
                let body = json!({"customer": customer, "rule": rule});
                let call = remote.admin(Method::POST, "events")?.with(&body);
                call.show(|all: Events| Ok(describe::events(&all.events))).await
            }
        }
    }
}
