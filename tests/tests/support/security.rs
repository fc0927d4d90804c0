//! Certificates, and Redis behind TLS with a user of Weir's own.

use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use weir_tests::{Scratch, Weir};

pub const PASSWORD: &str = "correct-horse-battery";

/// An authority, and its certificate for 127.0.0.1.
pub struct Certificates(Scratch);

pub static TRUSTED: LazyLock<Certificates> = LazyLock::new(Certificates::new);

impl Certificates {
    pub fn new() -> Self {
        let dir = Scratch::default();
        for arguments in [
            "-subj /CN=authority -keyout authority.key -out authority.pem",
            "-subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        ] {
            let common = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
            let mut openssl = Command::new("openssl");
            openssl.current_dir(dir.root()).args(common.split(' ')).args(arguments.split(' '));
            let output = openssl.output().expect("openssl is installed");
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        let read = |name| std::fs::read(dir.path(name)).unwrap();
        dir.write("keystore.pem", [read("server.key"), read("server.pem")].concat());
        Self(dir)
    }

    pub fn authority(&self) -> String {
        self.0.path("authority.pem")
    }

    /// The server's key and certificate in one file.
    pub fn keystore(&self) -> String {
        self.0.path("keystore.pem")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Security {
    Plain,
    /// Only TLS, and only the user `weir`, who may touch no keys but Weir's.
    TlsAndUser,
}

impl Security {
    pub fn redis_settings(self) -> String {
        let (authority, keystore) = (TRUSTED.authority(), TRUSTED.keystore());
        match self {
            Self::Plain => String::new(),
            Self::TlsAndUser => format!(
                "port 0\ntls-port $PORT\ntls-ca-cert-file {authority}\ntls-cert-file {keystore}\n\
                 tls-key-file {keystore}\ntls-auth-clients no\ntls-replication yes\ntls-cluster yes\n\
                 user default off\nuser weir on >{PASSWORD} ~{{w* +@all\n"
            ),
        }
    }

    /// A server on `redis{topology}://{place}`.
    pub fn server(self, rules: &[Value], topology: &str, place: &str) -> Weir {
        let url = match self {
            Self::Plain => format!("redis{topology}://{place}"),
            Self::TlsAndUser => format!("rediss{topology}://weir:{PASSWORD}@{place}"),
        };
        Weir::alone(rules, &[("WEIR_REDIS", &url), ("SSL_CERT_FILE", &TRUSTED.authority())])
    }
}
