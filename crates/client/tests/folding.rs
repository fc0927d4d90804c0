mod server;
mod stand_in;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use futures_util::future::join_all;
use serde_json::{Value, json};
use server::Weir;
use weir_client::{Check, Client, Decision, Error};

fn message(user: impl ToString) -> Check<'static> {
    Check::new("/messages").with("user_id", user.to_string())
}

async fn at_once(client: &Client, checks: &[Check<'_>]) -> Vec<Result<Decision, Error>> {
    join_all(checks.iter().map(|check| client.check(check))).await
}

/// A server that denies everything, and the number of checks in each call that it got.
async fn counting() -> (Client, Arc<Mutex<Vec<usize>>>) {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let seen = calls.clone();
    let deny = async move |body: String| {
        let size = serde_json::from_str::<Value>(&body).unwrap()["checks"].as_array().map(Vec::len);
        seen.lock().unwrap().push(size.unwrap_or(1));
        let denial = json!({"allowed": false, "retry_after_ms": 60_000, "rules": {}});
        size.map_or(denial.clone(), |size| json!({"results": vec![denial; size]})).to_string()
    };
    (Client::new(&stand_in::serve(Router::new().fallback(deny)).await).unwrap(), calls)
}

#[tokio::test]
async fn concurrent_checks_share_a_call_only_when_folding() {
    let ((client, calls), checks) = (counting().await, vec![message("alice"); 20]);
    at_once(&client, &checks).await;
    at_once(&client.folding(), &checks).await;
    assert_eq!(*calls.lock().unwrap(), [vec![1; 20], vec![20]].concat());
}

#[tokio::test]
async fn a_check_whose_caller_has_gone_is_not_sent() {
    let (client, calls) = counting().await;
    let client = client.folding();
    assert!(futures_util::poll!(Box::pin(client.check(&message("gone")))).is_pending());
    at_once(&client, &[message("alice"), message("bob")]).await;
    assert_eq!(*calls.lock().unwrap(), [2]);
}

#[tokio::test]
async fn a_denial_is_remembered_until_a_refund() {
    let (client, calls) = counting().await;
    let client = client.remembering_denials();
    client.check(&message("alice")).await.unwrap();
    tokio::time::pause();
    assert!(!client.check(&message("alice")).await.unwrap().allowed);
    tokio::time::resume();
    assert_eq!(calls.lock().unwrap().len(), 1);

    client.refund(&message("alice")).await.unwrap();
    client.check(&message("alice")).await.unwrap();
    assert_eq!(calls.lock().unwrap().len(), 3);
}

#[tokio::test(start_paused = true)]
async fn behind_a_silent_server_the_queue_is_bounded_and_every_check_ends() {
    let url = stand_in::serve(Router::new().fallback(std::future::pending::<()>)).await;
    let client = Client::new(&url).unwrap().folding();
    let results = at_once(&client, &vec![Check::default(); 20_000]).await;
    assert!(matches!(results[0], Err(Error::Deadline(_))));
    assert!(matches!(results[19_999], Err(Error::Backlog(_))));
}

#[tokio::test]
async fn a_bad_check_fails_alone_and_its_neighbours_are_charged_once() {
    let weir = Weir::start().await;
    let client = Client::new(&weir.url).unwrap().folding();
    let bad = Check { rules: vec!["unknown".into()], ..message("bob") };

    let results = at_once(&client, &[message("alice"), bad, message("carol").costing(2)]).await;
    let remaining = |at: usize| results[at].clone().unwrap().quota.unwrap().remaining;
    assert_eq!((remaining(0), remaining(2)), (1, 0));
    assert!(matches!(&results[1], Err(Error::Refused(problem)) if problem.status == 400));
}

#[tokio::test]
async fn more_checks_and_bytes_than_one_batch_takes_are_all_answered() {
    let weir = Weir::start().await;
    let client = Client::new(&weir.url).unwrap().with_deadline(Duration::from_secs(60)).folding();
    let padded = |n: usize| message(n / 3).with("note", "x".repeat(4000 + n % 150));

    let results = at_once(&client, &(0..1200).map(padded).collect::<Vec<_>>()).await;
    let allowed = results.into_iter().filter(|result| result.as_ref().unwrap().allowed);
    assert_eq!(allowed.count(), 800);
}

#[tokio::test]
async fn a_batch_is_decided_in_order() {
    let weir = Weir::start().await;
    let decisions =
        Client::new(&weir.url).unwrap().batch(&vec![message("alice"); 3]).await.unwrap();
    assert_eq!(decisions.iter().map(|one| one.allowed).collect::<Vec<_>>(), [true, true, false]);
}
