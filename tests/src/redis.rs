//! One Redis process, and the ways in which it fails.

use std::fmt;
use std::ops::Deref;
use std::process::Command;

use redis::{Client, FromRedisValue, RedisResult};

use crate::{PATIENCE, Process, Scratch, free_port};

/// The name and the password of the user that the tests themselves are.
pub const ADMIN: &str = "admin";

/// The programs in `WEIR_TEST_REDIS_SERVERS`, or else the one on `PATH`.
pub fn redis_programs() -> Vec<String> {
    let programs = std::env::var("WEIR_TEST_REDIS_SERVERS").unwrap_or("redis-server".into());
    programs.split(':').map(Into::into).collect()
}

pub struct Redis {
    process: Process,
    pub port: u16,
    dir: Scratch,
}

impl Deref for Redis {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl Redis {
    /// One that loses its data when it is killed, unless it has been told to `SAVE`.
    pub fn volatile() -> Self {
        Self::with("")
    }

    /// One that keeps its data when it is killed.
    pub fn durable() -> Self {
        Self::with("appendonly yes\nappendfsync no")
    }

    /// `settings` are lines of `redis.conf`, in which `$PORT` is the server's port.
    pub fn with(settings: &str) -> Self {
        Self::run(Command::new(&redis_programs()[0]), settings, &[])
    }

    pub fn run(mut program: Command, settings: &str, arguments: &[&str]) -> Self {
        let (dir, port) = (Scratch::default(), free_port());
        // The tests come in by the socket, whatever TLS and users the port has.
        let settings = format!(
            "bind 127.0.0.1\nport $PORT\nunixsocket {}\ndir {}\nsave \"\"\n\
             user {ADMIN} on >{ADMIN} ~* &* +@all\nmasteruser {ADMIN}\nmasterauth {ADMIN}\n\
             repl-diskless-sync-delay 0\n{settings}\n",
            dir.path("socket"),
            dir.root().display(),
        );
        program.arg(dir.write("redis.conf", settings.replace("$PORT", &port.to_string())));
        program.args(arguments);
        let redis = Self { process: Process::new(&format!("Redis {port}"), program), port, dir };
        redis.start();
        redis
    }

    /// Returns when it answers.
    pub fn start(&self) {
        self.process.start();
        self.wait_until("answers", || self.try_call::<()>(redis::cmd("PING")).is_ok());
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    pub fn try_call<T: FromRedisValue>(&self, command: redis::Cmd) -> RedisResult<T> {
        let url = format!("redis+unix://{}?user={ADMIN}&pass={ADMIN}", self.dir.path("socket"));
        let mut connection = Client::open(url)?.get_connection()?;
        connection.set_read_timeout(Some(PATIENCE))?;
        command.query(&mut connection)
    }

    /// Runs a command whose words have spaces between them.
    #[track_caller]
    pub fn ask<T: FromRedisValue>(&self, line: &str) -> T {
        let mut command = redis::Cmd::new();
        command.arg(line.split(' ').collect::<Vec<_>>());
        self.try_call(command).expect(line)
    }

    #[track_caller]
    pub fn tell(&self, line: &str) {
        self.ask(line)
    }

    pub fn keys(&self) -> u64 {
        self.ask("DBSIZE")
    }

    /// Whether it is a primary with a replica that has caught up.
    pub fn has_replica(&self) -> bool {
        let info: String = self.ask("INFO replication");
        info.contains("role:master") && info.contains("state=online")
    }

    /// Saves all its data, and returns the file's contents.
    pub fn snapshot(&self) -> Vec<u8> {
        self.tell("SAVE");
        std::fs::read(self.dir.path("dump.rdb")).unwrap()
    }

    /// Goes back to its last `SAVE`, or to nothing.
    pub fn crash(&self) {
        self.kill();
        self.start();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outage {
    Down,
    Frozen,
    OutOfMemory,
}

impl fmt::Display for Outage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Down => "down",
            Self::Frozen => "frozen",
            Self::OutOfMemory => "out of memory",
        })
    }
}

impl Outage {
    pub const ALL: [Self; 3] = [Self::Down, Self::Frozen, Self::OutOfMemory];

    pub fn begin(self, redis: &Redis) {
        match self {
            Self::Down => redis.kill(),
            Self::Frozen => redis.signal("STOP"),
            Self::OutOfMemory => redis.tell("CONFIG SET maxmemory 1"),
        }
    }

    pub fn end(self, redis: &Redis) {
        match self {
            Self::Down => redis.start(),
            Self::Frozen => redis.signal("CONT"),
            Self::OutOfMemory => redis.tell("CONFIG SET maxmemory 0"),
        }
    }
}
