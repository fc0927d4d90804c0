//! One story, told behind each proxy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use weir_tests::{eventually, free_port};

use crate::stage::{Stage, TOKEN, call, start};

const RULES: &str = "
- {name: posts, endpoint: /posts, method: POST, key: ip_address, limit: 2, window: 36500d,
   tiers: {by: plan, limits: {pro: 100}}, unless: {ip_address: 10.0.0.0/8}}
- {name: keys, endpoint: /keys, key: api_key, limit: 1, window: 36500d}";

/// An application that answers each request with that request's text, in lower case.
fn application() -> u16 {
    fn echo(stream: TcpStream) -> std::io::Result<()> {
        let (mut reader, mut text) = (BufReader::new(&stream), String::new());
        while reader.read_line(&mut text)? > 2 {}
        text.make_ascii_lowercase();
        let length =
            text.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        reader.take(length.unwrap_or(0)).read_to_string(&mut text)?;
        let head = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length";
        write!(&stream, "{head}: {}\r\n\r\n{text}", text.len())
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            std::thread::spawn(|| echo(stream));
        }
    });
    port
}

/// Runs `command` on the proxy's files from `deploy/`, with only the ports and the token changed.
fn story(stage: &Stage, command: &[&str]) {
    let (proxy, port, app) = (command[0], free_port(), application());
    let deploy = format!("{}/../../deploy/{proxy}", env!("CARGO_MANIFEST_DIR"));
    for file in std::fs::read_dir(deploy).unwrap().map(Result::unwrap) {
        let text = std::fs::read_to_string(file.path()).unwrap();
        // In two steps, because a new port's digits may hold an old one's.
        let ports = [("8000", "<P>", port), ("8080", "<W>", stage.port), ("3000", "<A>", app)];
        let text = ports.iter().fold(text, |text, (old, mark, _)| text.replace(old, mark));
        let text =
            ports.iter().fold(text, |text, (_, mark, new)| text.replace(mark, &new.to_string()));
        stage
            .folder
            .write(file.file_name().to_str().unwrap(), text.replace("YOUR_WEIR_API_TOKEN", TOKEN));
    }
    let mapped = ("WEIR_HEADER_ATTRIBUTES", "X-Api-Key=api_key,X-Plan=plan");
    let weir = stage.weir(RULES, &[("WEIR_API_TOKEN", TOKEN), mapped]);
    let (mut program, folder) = (Command::new("env"), stage.folder.root());
    program
        .arg("--chdir")
        .arg(folder)
        .args(command)
        .env("WEIR_API_TOKEN", TOKEN)
        .env("HOME", folder);
    let _proxy = start(proxy, program, port);
    eventually("the proxy has its routes", || call(port, "/", &[], None).status == 200);
    assert_eq!(call(port, "/", &[], None).header("ratelimit-limit"), None);

    let claims = [
        "X-Plan: pro",
        "X-Forwarded-For: 10.1.1.1",
        "X-Forwarded-Uri: /",
        "X-Forwarded-Method: GET",
        "Origin: https://shop.example",
    ];
    let post = |headers| call(port, "/posts?page=2", headers, Some("hello"));
    let first = post(&claims);
    assert!(first.status == 200 && first.body.ends_with("hello"), "{first:?}");
    assert!(!first.body.contains(TOKEN) && !first.body.contains("x-plan"), "{first:?}");
    // Traefik has no way to put them on an allowed response.
    if proxy != "traefik" {
        assert_eq!(first.header("ratelimit-remaining"), Some("1"), "{first:?}");
    }
    assert_eq!(post(&[]).status, 200);
    for denied in [post(&[]), post(&claims)] {
        assert_eq!((denied.status, denied.header("ratelimit-limit")), (429, Some("2")));
        assert!(denied.header("retry-after").unwrap().parse::<u64>().unwrap() > 0);
    }
    let padded = call(port, &format!("/posts?{}", "x".repeat(40_000)), &[], Some("hello"));
    assert!(padded.status >= 400, "a long address got past the limit");
    let garbled = format!("@{}", stage.folder.write("header", b"X-Api-Key: \xff"));
    assert_eq!(call(port, "/posts", &[&garbled], Some("hello")).status, 429);
    assert_eq!(call(port, "/posts", &[], None).status, 200, "only POST is limited");

    let with_key = |key| call(port, "/keys", &[key], None).status;
    assert_eq!(["X-Api-Key: a", "X-Api-Key: a", "X-Api-Key: b"].map(with_key), [200, 429, 200]);

    drop(weir);
    let unchecked = post(&claims);
    if proxy == "traefik" {
        assert_eq!(unchecked.status, 500, "Traefik cannot fail open");
    } else {
        assert!(unchecked.status == 200 && unchecked.body.ends_with("hello"), "{unchecked:?}");
        assert!(!unchecked.body.contains(TOKEN) && !unchecked.body.contains("x-plan"));
    }
}

#[test]
fn behind_nginx() {
    let stage = Stage::default();
    let paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let paths = paths.map(|name| format!("{name}_temp_path {name};")).concat();
    let process = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}";
    stage.folder.write(
        "nginx.conf",
        format!("{process} http {{ access_log off; {paths} include weir.conf; }}"),
    );
    story(&stage, &["nginx", "-e", "stderr", "-p", &stage.folder.path(""), "-c", "nginx.conf"]);
}

#[test]
fn behind_caddy() {
    story(&Stage::default(), &["caddy", "run", "--config", "Caddyfile"]);
}

#[test]
fn behind_traefik() {
    story(&Stage::default(), &["traefik", "--configFile", "traefik.yaml"]);
}

#[test]
fn behind_envoy() {
    let command = ["envoy", "-c", "envoy.yaml", "--disable-hot-restart", "--concurrency", "1"];
    story(&Stage::default(), &command);
}
