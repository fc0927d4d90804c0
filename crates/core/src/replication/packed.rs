use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{Delta, Envelope, Ledger, Report};
use crate::cell::{Demand, Usage, UsageKind};
use crate::{Key, Millis, Sharing, Spec};

/// A delta on the wire, where counters with the same terms stand together.
#[derive(Serialize, Deserialize)]
pub enum Packed {
    /// The sender's totals alone, each with its age: the common case, in about 30 bytes.
    Own {
        key: Key,
        level: u64,
        totals: Totals,
    },
    Whole {
        key: Key,
        level: u64,
        ledger: Ledger,
        deal: (u64, Millis),
    },
    /// An `exact` counter that only the sender has used, and that nobody waits for.
    Unshared {
        key: Key,
        totals: Totals,
        report_age: Millis,
        level: u64,
        demand: f32,
        asked_age: Millis,
    },
}

type Totals = SmallVec<[(Millis, u64); 2]>;

impl Packed {
    pub fn new(delta: &Delta, sender: &Envelope) -> Self {
        let Delta { key, level, ref ledger, deal, .. } = *delta;
        Self::short(delta, sender).unwrap_or_else(|| Self::Whole {
            key,
            level,
            ledger: ledger.clone(),
            deal,
        })
    }

    fn short(
        Delta { key, spec, level, ledger, whole, deal }: &Delta,
        sender: &Envelope,
    ) -> Option<Self> {
        let age = |at| sender.sent_at.checked_sub(at);
        let own = |(origin, Usage { kind, at, amount })| {
            (origin == sender.origin() && kind == UsageKind::Checked).then_some((age(at)?, amount))
        };
        let totals =
            ledger.totals().map(own).collect::<Option<_>>().filter(|_| ledger.reset_at == 0)?;
        if spec.sharing == Sharing::Global {
            // A bucket's level can be taken over only if it is known to be whole.
            return (!*whole || *level == 0).then_some(Self::Own {
                key: *key,
                level: *level,
                totals,
            });
        }
        let Report { at, level, demand } = *ledger.reports.get(&sender.origin())?;
        let is_plain = ledger.reports.len() == 1
            && ledger.lent.is_empty()
            && deal.1 == 0
            && demand.waiting == 0;
        is_plain.then_some(Self::Unshared {
            key: *key,
            totals,
            report_age: age(at)?,
            level,
            demand: demand.recent as f32,
            asked_age: age(demand.asked_at)?,
        })
    }

    pub fn unpack(self, spec: Spec, sender: &Envelope) -> Delta {
        let time = |age| sender.sent_at.saturating_sub(age);
        let ledger_of = |totals: Totals| {
            let mut ledger = Ledger::default();
            for (age, amount) in totals {
                ledger.record(
                    sender.origin(),
                    Usage { kind: UsageKind::Checked, at: time(age), amount },
                    &spec,
                );
            }
            ledger
        };
        match self {
            Self::Whole { key, level, ledger, deal } => {
                Delta { key, spec, level, ledger, whole: true, deal }
            }
            Self::Own { key, level, totals } => {
                Delta { key, spec, level, ledger: ledger_of(totals), whole: false, deal: (0, 0) }
            }
            Self::Unshared { key, totals, report_age, level, demand, asked_age } => {
                let demand = Demand {
                    recent: demand.into(),
                    asked_at: time(asked_age),
                    ..Demand::default()
                };
                let reports =
                    [(sender.origin(), Report { at: time(report_age), level, demand })].into();
                Delta {
                    key,
                    spec,
                    level: 0,
                    ledger: Ledger { reports, ..ledger_of(totals) },
                    whole: true,
                    deal: (0, 0),
                }
            }
        }
    }
}
