//! The admin page, in Chromium.

use std::process::Command;

use crate::running::{Running, TOKEN, in_checkout, run};

#[test]
fn support_can_do_its_work_on_the_page() {
    let demo = Running::demo();
    let mut node = Command::new("node");
    node.arg(in_checkout("crates/cli/tests/operate/browser/page.js"));
    let ran = run(node.env("WEIR_URL", demo.at().url()).env("WEIR_ADMIN_TOKEN", TOKEN));
    assert_eq!(ran.code, 0, "{}{}", ran.out, ran.err);
}
