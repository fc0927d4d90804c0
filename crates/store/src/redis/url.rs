use std::fmt;
use std::str::FromStr;

use redis::{ConnectionAddr, ConnectionInfo, IntoConnectionInfo};

use super::keys::CLUSTER_SHARDS;

/// It never repeats the URL, which may hold a password.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a Redis URL: {0}")]
pub struct UrlError(&'static str);

const FORMS: UrlError = UrlError(
    "write redis://HOST:PORT, redis+sentinel://HOST:PORT,.../NAME or redis+cluster://HOST:PORT,... \
     (rediss for TLS), and percent-encode any password",
);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Topology {
    Single,
    Sentinel(String),
    Cluster,
}

/// Where a region's Redis is. It shows itself without credentials.
#[derive(Clone)]
pub struct RedisUrl {
    pub(super) topology: Topology,
    /// The server, or those that know where it is.
    pub(super) seeds: Vec<ConnectionInfo>,
}

impl RedisUrl {
    pub fn shards(&self) -> usize {
        if self.topology == Topology::Cluster { CLUSTER_SHARDS } else { 1 }
    }

    #[must_use]
    pub fn with_password(mut self, password: &str) -> Self {
        for seed in &mut self.seeds {
            *seed = seed
                .clone()
                .set_redis_settings(seed.redis_settings().clone().set_password(password));
        }
        self
    }
}

impl FromStr for RedisUrl {
    type Err = UrlError;

    fn from_str(url: &str) -> Result<Self, UrlError> {
        let (scheme, rest) = url.trim().split_once("://").ok_or(FORMS)?;
        let scheme = scheme.to_ascii_lowercase();
        let Some((plain, kind @ ("sentinel" | "cluster"))) = scheme.split_once('+') else {
            let seed = url.trim().into_connection_info().map_err(|_| FORMS)?;
            return Ok(Self { topology: Topology::Single, seeds: vec![seed] });
        };
        let (credentials, rest) = rest.split_at(rest.rfind('@').map_or(0, |at| at + 1));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (topology, port, database) = match (kind, path.split_once('/').unwrap_or((path, ""))) {
            ("cluster", ("" | "0", "")) => (Topology::Cluster, "", ""),
            ("cluster", _) => return Err(UrlError("a cluster has only database 0")),
            (_, ("", _)) => {
                return Err(UrlError(
                    "it must end with the primary's name, as in redis+sentinel://HOST:26379/mymaster",
                ));
            }
            (_, (name, database)) => (Topology::Sentinel(name.into()), ":26379", database),
        };
        let seed = |host: &str| {
            let has_port =
                host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
            let port = if has_port { "" } else { port };
            format!("{plain}://{credentials}{}{port}/{database}", host.trim())
                .into_connection_info()
                .map_err(|_| FORMS)
        };
        Ok(Self { topology, seeds: hosts.split(',').map(seed).collect::<Result<_, _>>()? })
    }
}

impl fmt::Display for RedisUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let addresses: Vec<String> =
            self.seeds.iter().map(|seed| seed.addr().to_string()).collect();
        formatter.write_str(&addresses.join(","))
    }
}

impl fmt::Debug for RedisUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// The same credentials and TLS settings, for another node.
pub(super) fn moved(seed: &ConnectionInfo, new_host: String, new_port: u16) -> ConnectionInfo {
    let mut address = seed.addr().clone();
    // A node that does not know its own address gives none, and means the one that was asked.
    if let ConnectionAddr::Tcp(host, port) | ConnectionAddr::TcpTls { host, port, .. } =
        &mut address
    {
        *port = new_port;
        if !new_host.is_empty() {
            *host = new_host;
        }
    }
    seed.clone().set_addr(address)
}
