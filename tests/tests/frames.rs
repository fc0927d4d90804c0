//! Records on a topic that are not frames of this release.

use weir_tests::World;

use crate::support::kafka::publish;
use crate::support::{assert_says, quota};

#[test]
fn bad_frames_are_counted_and_skipped_and_do_not_stop_a_restart() {
    let world = World::running(&quota());
    let [sender, reader, _] = world.three();
    // Version 1, and then a number that claims to be enormous.
    let huge_length = [[1, 253].as_slice(), &[0xff; 8]].concat();
    let corrupt: [&[u8]; 3] = [b"", b"\x01not a frame", &huge_length];

    publish(sender, &[&corrupt[..], &[&[200, 1, 2, 3], &[1; 600_000]]].concat());
    for (cause, count) in [("corrupt", 3), ("version", 1), ("oversized", 1)] {
        let metric = format!("weir_replication_skipped_frames_total{{cause=\"{cause}\"}}");
        reader.replicator.shows(&metric, count);
        assert_says(&reader.replicator.log(), &format!("skipped a frame cause=\"{cause}\""));
    }
    sender.server.grant("quota", "alice", 3);
    world.agrees_on("quota", "alice", 3);

    reader.replicator.restart();
    sender.server.grant("quota", "alice", 4);
    world.agrees_on("quota", "alice", 7);
}
