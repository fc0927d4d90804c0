use crdts::{CmRDT, Dot, GCounter};
use proptest::prelude::*;
use weir_core::cell::{Cell, Demand, Moment, Usage, UsageKind};
use weir_core::replication::{
    Delta, Draft, Envelope, Frame, FrameError, Ledger, Loan, MAX_FRAME_BYTES, Note, Report, Source,
    View,
};
use weir_core::{Key, Meter, Origin, RegionId, RegionSet, Sharing, Spec};

use crate::{mutate, regions, seeded};

const NOW: u64 = 1_800_000_030_000;
const MOMENT: Moment = Moment { now: NOW, incarnation: 1, recovered: true };

fn origin(region: &str, incarnation: u64) -> Origin {
    Origin { region: RegionId::of(region), incarnation }
}

fn envelope() -> Envelope {
    let Origin { region, incarnation } = origin("eu-west", 7);
    let (fingerprint, hears, requests, answers) = Default::default();
    Envelope {
        region,
        session: 5,
        sequence: 9,
        sent_at: NOW,
        view: View([(region, incarnation)].into()),
        fingerprint,
        hears,
        requests,
        answers,
    }
}

fn delta(meter: Meter, sharing: Sharing, from: Origin, amount: u64) -> Delta {
    let spec = Spec { meter, sharing, window: 60_000, limit: 1000, capacity: 1000, rollover: 0 };
    let mut ledger = Ledger::default();
    ledger.record(from, Usage { kind: UsageKind::Checked, at: NOW - 20, amount }, &spec);
    Delta {
        key: Key([0xab; Key::BYTES]),
        spec,
        level: 0,
        ledger,
        whole: sharing == Sharing::Exact,
        deal: (0, 0),
    }
}

/// One of each thing that a frame can hold.
fn sample() -> Frame {
    let from = origin("eu-west", 7);
    let mut exact = delta(Meter::Bucket, Sharing::Exact, from, 4);
    exact.ledger.lent.apply(Dot::new(
        Loan { from, to: RegionId::of("us-east"), start: NOW - 30_000, end: NOW + 30_000 },
        12,
    ));
    exact.ledger.reports.insert(
        from,
        Report {
            at: NOW,
            level: 4,
            demand: Demand { recent: 4.0, asked_at: NOW, waiting: 600, waiting_at: NOW },
        },
    );
    let note = Note::new(Key([1; Key::BYTES]), 0, NOW, NOW + 1000, from.region, b"{}".into());
    Frame {
        envelope: envelope(),
        deltas: vec![delta(Meter::Counter, Sharing::Global, from, 3), exact],
        notes: vec![note],
    }
}

fn encode(frame: &Frame) -> Vec<u8> {
    Frame::encode(&frame.envelope, &frame.deltas, &frame.notes).unwrap()
}

/// Merges a delta as a replicator and a store would between them.
fn merge(cell: Option<Cell>, delta: &Delta) -> Option<Cell> {
    let regions = regions();
    let mut draft = Draft::new(delta.key, cell.clone(), delta.spec, MOMENT, &regions);
    draft.merge(Source { delta, sent_at: NOW });
    draft.lend(RegionSet(u32::MAX));
    let Some(amendment) = draft.finish() else { return cell };
    let mut cell = cell.unwrap_or_else(|| Cell::new(delta.spec, NOW));
    cell.amend(&amendment, MOMENT);
    Some(cell)
}

/// If this fails, an earlier release's frames and ledgers no longer open: add a version.
#[test]
fn a_frame_has_these_bytes() {
    let golden = include_str!("frame-v1.hex").replace('\n', "");
    let bytes: Vec<u8> = (0..golden.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&golden[at..at + 2], 16).unwrap())
        .collect();
    assert_eq!(
        encode(&sample()).iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
        golden
    );
    assert_eq!(Frame::decode(&bytes), Ok(sample()));
}

#[test]
fn a_bad_frame_says_what_is_wrong_with_it() {
    let good = encode(&sample());
    assert_eq!(Frame::decode(&[&[2], &good[1..]].concat()), Err(FrameError::Version(2)));
    assert_eq!(Frame::decode(&[good.as_slice(), &[0]].concat()), Err(FrameError::Corrupt));
    assert_eq!(Frame::decode(&[]), Err(FrameError::Corrupt));
    assert_eq!(Frame::decode(&vec![1; MAX_FRAME_BYTES + 1]), Err(FrameError::Oversized));
}

#[test]
fn the_largest_frame_that_can_be_written_can_be_read() {
    let deltas = vec![delta(Meter::Fixed, Sharing::Global, origin("eu-west", 7), 1); 32_700];
    let bytes = Frame::encode(&envelope(), &deltas, &[]).unwrap();
    assert!(
        bytes.len() > MAX_FRAME_BYTES * 99 / 100 && bytes.len() / deltas.len() <= 40,
        "{}",
        bytes.len()
    );
    assert_eq!(Frame::decode(&bytes).unwrap().deltas.len(), deltas.len());
    assert_eq!(
        Frame::encode(&envelope(), &[deltas.clone(), deltas].concat(), &[]),
        Err(FrameError::Oversized)
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_order_and_repetition_of_deltas_counts_what_a_g_counter_does(
        meter in prop::sample::select(vec![Meter::Fixed, Meter::Counter, Meter::Log]),
        totals in prop::collection::vec((prop::sample::select(vec!["us-west", "eu-west"]), 1..3_u64, 1..200_u64), 1..20),
    ) {
        let (mut oracle, mut cell) = (GCounter::new(), None);
        for (region, incarnation, total) in totals.iter().chain(totals.iter().rev()) {
            oracle.apply(Dot::new(origin(region, *incarnation), *total));
            cell = merge(cell, &delta(meter, Sharing::Global, origin(region, *incarnation), *total));
            prop_assert_eq!(oracle.read(), cell.as_ref().unwrap().load(1000).into());
        }
    }

    #[test]
    fn a_damaged_frame_is_refused_or_merges_within_bounds(edits in prop::collection::vec((any::<prop::sample::Index>(), prop::option::weighted(0.97, prop_oneof![any::<u8>(), 0..5_u8, 250..=255_u8])), 1..4)) {
        for delta in Frame::decode(&mutate(encode(&sample()), &edits)).iter().flat_map(|frame| &frame.deltas) {
            let cell = merge(None, delta);
            prop_assert!(cell.is_none_or(|cell| cell.current <= weir_core::cell::MAX_TOTAL && cell.room() <= (cell.spec.capacity + cell.saved) as i64 && cell.expires_at() < 1 << 53));
        }
    }
}
