//! Finds the caller's address behind trusted proxies.

use std::net::{IpAddr, SocketAddr};
use std::sync::Once;

use axum::extract::ConnectInfo;
use axum::http::request::Parts;
use ipnet::IpNet;
use weir_api::forwarded_client;

/// The nearest hop that is not a trusted proxy. The caller may have made up any hop beyond it.
pub fn of_caller(request: &Parts, trusted: &[IpNet]) -> Option<String> {
    let Some(ConnectInfo::<SocketAddr>(peer)) = request.extensions.get() else {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            tracing::warn!(
                "checks have no ip_address: serve the app with into_make_service_with_connect_info"
            );
        });
        return None;
    };
    let is_trusted = |hop: IpAddr| trusted.iter().any(|range| range.contains(&hop.to_canonical()));
    let lines = request.headers.get_all("x-forwarded-for").iter().map(|line| line.as_bytes());
    let forwarded = is_trusted(peer.ip()).then(|| forwarded_client(lines, is_trusted)).flatten();
    Some(forwarded.map_or_else(|| peer.ip().to_string(), Into::into))
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    fn caller(peer: &str, forwarded: &[&str]) -> String {
        let request =
            Request::builder().extension(ConnectInfo::<SocketAddr>(peer.parse().unwrap()));
        let request = forwarded
            .iter()
            .fold(request, |request, line| request.header("x-forwarded-for", line.as_bytes()));
        let (request, ()) = request.body(()).unwrap().into_parts();
        of_caller(&request, &["10.0.0.0/8".parse().unwrap()]).unwrap()
    }

    #[test]
    fn only_trusted_proxies_are_believed() {
        assert_eq!(caller("192.0.2.1:9", &["192.0.2.7"]), "192.0.2.1");
        assert_eq!(caller("10.0.0.1:9", &["192.0.2.6", "192.0.2.7, 10.0.0.2:80"]), "192.0.2.7");
        assert_eq!(caller("[::ffff:10.0.0.1]:9", &["é, 192.0.2.7,"]), "192.0.2.7");
        assert_eq!(caller("10.0.0.1:9", &["192.0.2.7, unknown"]), "unknown");
        assert_eq!(caller("10.0.0.1:9", &[]), "10.0.0.1");
    }
}
