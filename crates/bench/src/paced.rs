//! Open-loop load: requests fall due at a fixed rate, however slow the answers are.
//!
//! It waits in `poll` on one thread, because an async timer's millisecond is too coarse a tick.

use std::collections::{BTreeMap, VecDeque};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};

use crate::process::address;
use crate::wrk::CONNECTIONS;

const SILENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub struct Pace {
    calls: usize,
    per_second: f64,
    connections: usize,
}

impl Pace {
    pub fn steady(per_second: f64, seconds: u64) -> Self {
        let calls = (per_second * seconds as f64).ceil() as usize;
        Self { calls, per_second, connections: CONNECTIONS }
    }

    /// Without pauses, but on too few connections to overload a server.
    pub fn gentle(calls: usize) -> Self {
        Self { calls, per_second: f64::INFINITY, connections: 8 }
    }
}

#[derive(Default)]
pub struct Answers {
    /// From when each request was due, so that a stall counts against all that it holds up.
    pub latencies: Vec<Duration>,
    pub statuses: BTreeMap<u16, u64>,
    pub elapsed: Duration,
}

struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
}

impl Connection {
    fn open(port: u16) -> Result<Self> {
        let stream = TcpStream::connect(address(port))?;
        stream.set_nodelay(true)?;
        stream.set_write_timeout(Some(SILENCE))?;
        Ok(Self { stream, received: Vec::new() })
    }

    /// The answer's status, once all of it has come.
    fn read(&mut self, buffer: &mut [u8]) -> Result<Option<u16>> {
        let length = self.stream.read(buffer)?;
        ensure!(length > 0, "the server closed a connection");
        self.received.extend_from_slice(&buffer[..length]);

        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut answer = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head) = answer.parse(&self.received)? else {
            return Ok(None);
        };
        let mut headers = answer.headers.iter();
        let body = headers.find(|header| header.name.eq_ignore_ascii_case("content-length"));
        let body: usize =
            str::from_utf8(body.context("an answer has no length")?.value)?.parse()?;
        let status = answer.code.filter(|_| self.received.len() >= head + body);
        Ok(status.inspect(|_| self.received.clear()))
    }
}

/// Sends `requests` in turn, starting again when they run out.
pub fn send(port: u16, requests: &[String], pace: Pace) -> Result<Answers> {
    let mut idle: VecDeque<Connection> =
        (0..pace.connections).map(|_| Connection::open(port)).collect::<Result<_>>()?;
    let mut busy: Vec<(Connection, Instant)> = Vec::new();
    let (mut answers, mut buffer, mut sent) = (Answers::default(), vec![0; 65_536], 0);
    let started = Instant::now();
    let due = |call: usize| started + Duration::from_secs_f64(call as f64 / pace.per_second);

    while answers.latencies.len() < pace.calls {
        let now = Instant::now();
        while sent < pace.calls
            && due(sent) <= now
            && let Some(mut connection) = idle.pop_front()
        {
            connection.stream.write_all(requests[sent % requests.len()].as_bytes())?;
            busy.push((connection, due(sent)));
            sent += 1;
        }

        let can_send = sent < pace.calls && !idle.is_empty();
        let wait = if can_send { due(sent).duration_since(Instant::now()) } else { SILENCE };
        let mut watched: Vec<PollFd> =
            busy.iter().map(|(busy, _)| PollFd::new(&busy.stream, PollFlags::IN)).collect();
        let events = poll(&mut watched, Some(&wait.try_into()?))?;
        ensure!(events > 0 || can_send, "no answer came for {SILENCE:?}");

        // From the last, so that a removal moves none that is still to be read.
        let readable: Vec<usize> =
            (0..busy.len()).rev().filter(|index| !watched[*index].revents().is_empty()).collect();
        for index in readable {
            if let Some(status) = busy[index].0.read(&mut buffer)? {
                let (connection, was_due) = busy.swap_remove(index);
                answers.latencies.push(was_due.elapsed());
                *answers.statuses.entry(status).or_default() += 1;
                idle.push_back(connection);
            }
        }
    }
    answers.elapsed = started.elapsed();
    Ok(answers)
}
