//! The Lua script against its twin in Rust, on random operations.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use weir_core::cell::{Amendment, Ceiling, Charge, Deal, Intent, Piece, Usage, UsageKind};
use weir_core::replication::{Header, Note};
use weir_core::{Key, Meter, RegionId, Sharing, Spec};
use weir_store::{Board, Charges, MemoryShard, Shard, steady_clock};

use crate::server::{DAY, START, manual_clock};
use crate::twin::{Redis, Twin, in_real_time, programs};

struct Dice(ChaCha8Rng);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    fn upto(&mut self, most: u64) -> u64 {
        self.0.random_range(0..=most)
    }

    fn spec(&mut self, meter: Meter, window: u64) -> Spec {
        let limit = self.pick(&[1, 7, 7, 100, 100, 5000, 999_999_999_999_999]);
        let sharing = self.pick(&[Sharing::Local, Sharing::Global, Sharing::Exact]);
        let capacity = match meter {
            Meter::Bucket => self.pick(&[limit, 1, (3 * limit).min(weir_api::MAX_AMOUNT)]),
            Meter::Counter if sharing == Sharing::Local => self.pick(&[limit, limit.div_ceil(3)]),
            _ => limit,
        };
        Spec {
            meter,
            sharing,
            window,
            limit,
            capacity,
            rollover: if sharing == Sharing::Exact { 0 } else { self.pick(&[0, 0, limit]) },
        }
    }

    fn amount(&mut self, spec: &Spec) -> u64 {
        let most = self.pick(&[0, 0, spec.capacity / 100, spec.capacity / 2]);
        1 + self.upto(most)
    }

    fn charge(&mut self, (key, spec): (Key, Spec)) -> Charge {
        let waiting = self.upto(9);
        let intent = self.pick(&[
            Intent::Spend,
            Intent::Spend,
            Intent::Spend,
            Intent::Peek,
            Intent::Wait(waiting),
        ]);
        Charge { key, spec, share: spec.capacity / 2, cost: self.amount(&spec), intent }
    }

    fn amendment(&mut self, (key, spec): (Key, Spec), now: u64, revision: u64) -> Amendment {
        let (period, time) = (spec.period().min(DAY), spec.time(now));
        let usage = |_| Usage {
            kind: self.pick(&[
                UsageKind::Checked,
                UsageKind::Checked,
                UsageKind::Charged,
                UsageKind::Refunded,
            ]),
            at: time + 5 - self.upto(2 * period),
            amount: self.amount(&spec),
        };
        let usage = (0..3).map(usage).collect();
        let piece = |step| Piece {
            until: now + step * period - self.upto(period / 2),
            net: self.amount(&spec) as i64 * self.pick(&[-1, 1]),
        };
        let loans = (1..4).map(piece).collect();
        Amendment {
            share: spec.capacity / 2,
            revision: revision + self.pick(&[0, 0, 0, 1]),
            ceiling: self.pick(&[
                None,
                Some(Ceiling { slot: time / spec.slot(), total: spec.capacity / 4 }),
            ]),
            ledger: (0..self.upto(40)).map(|_| self.0.random()).collect(),
            clear: self.upto(9) == 0,
            max_debt: self.pick(&[0, 2 * spec.limit]),
            min_level: if spec.meter == Meter::Bucket {
                self.pick(&[0, 0, spec.capacity / 2])
            } else {
                0
            },
            deal: self.pick(&[
                Deal::default(),
                Deal::default(),
                Deal {
                    capacity: spec.capacity + 3,
                    share: spec.capacity / 2 + 1,
                    until: now + period,
                },
            ]),
            publish: self.0.random(),
            key,
            spec,
            usage,
            loans,
        }
    }
}

#[tokio::test]
async fn random_operations_leave_both_stores_alike() {
    let rounds = std::env::var("WEIR_TEST_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap());
    let (mut admitted, mut amended) = ([0; 2], [0; 2]);
    for (seed, program) in (0..rounds).zip(programs().iter().cycle()) {
        println!("seed {seed} on {program:?}");
        let (mut dice, (time, clock)) = (Dice(ChaCha8Rng::seed_from_u64(seed)), manual_clock());
        let twin = Twin::new(program, Arc::new(MemoryShard::new(clock, 100)));
        let window = dice.pick(&[50, 1000, 60_000, 30 * DAY]);
        let meters = [Meter::Fixed, Meter::Counter, Meter::Log, Meter::Bucket, Meter::Calendar];
        let window_of =
            |meter| if meter == Meter::Calendar { START + 100_000 * DAY } else { window };
        // Neighbours start on the same terms, which the script then reads only once.
        let specs = meters.map(|meter| dice.spec(meter, window_of(meter)));
        let mut counters: [_; 10] =
            std::array::from_fn(|index| (Key([index as u8; Key::BYTES]), specs[index / 2]));
        for _ in 0..400 {
            let most = dice.pick(&[0, 1, window / 50, window / 50, window / 3, 3 * window]);
            let now = time.fetch_add(dice.upto(most), Relaxed).max(time.load(Relaxed));
            match dice.upto(39) {
                0..4 => {
                    let first = dice.upto(9) as usize;
                    let spec = dice.spec(counters[first].1.meter, counters[first].1.window);
                    counters[first..=first | 1].iter_mut().for_each(|counter| counter.1 = spec);
                }
                4 => twin.restart(),
                5 => {
                    // What has expired must stay so when the clock goes back.
                    if twin
                        .read(&counters.map(|(key, _)| key))
                        .await
                        .unwrap()
                        .cells
                        .iter()
                        .all(Option::is_some)
                    {
                        time.fetch_sub(dice.pick(&[10, 3_600_000]), Relaxed);
                    }
                }
                6..9 => {
                    let header = twin.read(&[]).await.unwrap().header;
                    assert_eq!(
                        twin.swap_header(&header, &Header { recovered: true, ..header.clone() })
                            .await,
                        Ok(true)
                    );
                    twin.take_changed(1).await.unwrap();
                }
                9..20 => {
                    let counter = dice.pick(&counters);
                    let read = twin.read(&[counter.0]).await.unwrap();
                    let amendment = dice.amendment(
                        counter,
                        now,
                        read.cells[0].as_ref().map_or(0, |cell| cell.revision()),
                    );
                    amended
                        [usize::from(twin.amend(&read.header, &[amendment]).await.unwrap()[0])] +=
                        1;
                }
                _ => {
                    let check = |_| {
                        let (first, more) = (dice.upto(9) as usize, dice.pick(&[0, 0, 0, 1, 2]));
                        (first..=first + more)
                            .map(|index| dice.charge(counters[index % 10]))
                            .collect()
                    };
                    let checks: Vec<Charges> = (0..4).map(check).collect();
                    // The script makes equal checks together.
                    let checks = (0..8).map(|_| checks[dice.upto(3) as usize].clone()).collect();
                    for checked in twin.check_together(checks) {
                        admitted[usize::from(checked.unwrap().admitted)] += 1;
                    }
                }
            }
        }
    }
    assert!(
        admitted.iter().chain(&amended).all(|count| *count > 10 * rounds),
        "each outcome is common: {admitted:?} {amended:?}"
    );
}

#[test]
fn both_boards_keep_the_latest_note_and_refuse_past_their_room() {
    async fn exercise(shard: Arc<dyn Shard>) {
        let (board, now): (&dyn Board, _) = (shard.board(), shard.now());
        let note = |id, age: u64, body: &str| {
            Note::new(
                Key([id; Key::BYTES]),
                0,
                now - age,
                now + DAY,
                RegionId::of("a"),
                body.into(),
            )
        };
        assert_eq!(board.post(&[note(1, 5, "old"), note(2, 5, "other")], 2).await, Ok(true));
        let (_, cursor) = board.notes_after(0).await.unwrap();
        assert_eq!(
            board
                .post(&[note(1, 0, "new"), note(1, 9, "older"), note(3, 0, "one too many")], 2)
                .await,
            Ok(false)
        );
        assert_eq!(board.notes_after(cursor).await.unwrap().0, [note(1, 0, "new")]);
        assert_eq!(board.notes_after(0).await.unwrap().0, [note(2, 5, "other"), note(1, 0, "new")]);

        let key = Key([9; Key::BYTES]);
        assert_eq!(board.remember(key, b"first", DAY, false).await, Ok(None));
        assert_eq!(board.remember(key, b"second", DAY, false).await, Ok(Some(b"first".into())));
        assert_eq!(board.remember(key, b"third", DAY, true).await, Ok(Some(b"first".into())));

        let events: Vec<Vec<u8>> = (0..6000).map(|number: u32| number.to_string().into()).collect();
        board.add_events(&events).await.unwrap();
        let kept = board.events().await.unwrap();
        assert_eq!((kept.len(), &*kept[0]), (weir_store::MAX_EVENTS, b"5999".as_slice()));
    }
    in_real_time(async { exercise(Arc::new(MemoryShard::new(steady_clock(), 10))).await });
    for program in programs() {
        let redis = Redis::start(&program);
        in_real_time(exercise(redis.shard(None)));
    }
}
