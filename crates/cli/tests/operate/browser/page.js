// Drives the admin page of a demo that has the rules in ../running.rs. ../page.rs runs it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { chromium } from "playwright-core";

const { WEIR_URL: url = "", WEIR_ADMIN_TOKEN: token = "" } = process.env;
const MARKUP = `<img src=x onerror="document.title='run'"><b>a=b</b> &amp;`;

const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

/**
 * @param {string} endpoint
 * @param {Record<string, string>} attributes
 * @returns {Promise<any>}
 */
async function check(endpoint, attributes, cost = 1) {
  const body = JSON.stringify({ endpoint, attributes, cost });
  return (await fetch(`${url}/v1/check`, { method: "POST", body })).json();
}

/**
 * A story on a fresh page, which must neither throw, break its policy nor put the token in a URL.
 * @param {string} name
 * @param {(page: import("playwright-core").Page) => Promise<void>} steps
 */
function story(name, steps, fragment = `#token=${token}`) {
  test(name, async () => {
    const page = await browser.newPage();
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => message.text().includes("Content Security") && faults.push(message.text()));
    page.on("request", (request) => {
      const sent = request.url().replace(/#.*/, "");
      if (!sent.startsWith(`${url}/admin`) || sent.includes(token)) faults.push(sent);
    });
    await page.goto(`${url}/admin${fragment}`);
    await steps(page);
    assert.deepEqual(faults, []);
    assert.equal(page.url(), `${url}/admin`);
    await page.close();
  });
}

/**
 * Presses a button, and fills in and confirms its dialog.
 * @param {import("playwright-core").Locator} within
 * @param {string} name
 * @param {Record<string, string>} fields
 */
async function change(within, name, fields = {}) {
  await within.getByRole("button", { name, exact: true }).click();
  const dialog = within.page().getByRole("dialog");
  for (const [label, value] of Object.entries(fields)) await dialog.getByLabel(label).fill(value);
  await dialog.getByRole("button", { name }).click();
  await dialog.waitFor({ state: "hidden" });
}

story(
  "signing in needs the right token, and lasts until signing out",
  async (page) => {
    const field = page.getByLabel("WEIR_ADMIN_TOKEN");
    await field.fill("wrong");
    await field.press("Enter");
    await page.getByText("does not accept that token").waitFor();
    await field.fill(token);
    await field.press("Enter");
    await page.getByText("seen from us-east").waitFor();
    await page.reload();
    await page.getByRole("button", { name: "Sign out" }).click();
    assert.equal(await page.locator("#app").isVisible(), false);
  },
  "",
);

story("regions and rules are shown, and a server that stops answering is noticed", async (page) => {
  await page.getByText("Healthy").nth(2).waitFor();
  assert.equal(await page.getByText("Lag from eu-west").count(), 2);
  const rule = await page.locator("#rules tr", { hasText: "flexible" }).innerText();
  assert.match(rule, /rollover 25.*tiers by plan: pro 1,000.*scaled by trust.*ban for 10 min.*adaptive: now 50/s);
  await page.route("**/status*", (route) => route.abort());
  await page.getByText("Out of date").waitFor();
});

story("a key with markup stays text through look-up, override, ban and reset", async (page) => {
  const peek = () => check("/global", { user_id: MARKUP }, 0);
  await check("/global", { user_id: MARKUP }, 100);
  await check("/global", { user_id: MARKUP });
  await page.locator("#chart rect.denied:not([height='0'])").first().waitFor({ state: "attached" });
  await page.locator("#throttled").getByRole("button", { name: MARKUP }).click();
  const card = page.locator("#customer article").first();
  await card.getByText("over limit").waitFor();
  assert.match(await card.innerText(), /Used in us-east\s+100/);

  await change(card, "Override", { Limit: "150", Ends: "2h", Reason: MARKUP });
  await card.getByText("50 left").waitFor();
  await change(card, "Ban", { Ends: "1h", Reason: MARKUP });
  assert.equal((await peek()).reason, "banned");
  for (const list of ["#overrides", "#bans", "#events", "#customer"]) {
    await page.locator(list).getByText(MARKUP).first().waitFor();
  }
  assert.equal(await page.locator("main img, main b, dialog img, dialog b").count(), 0);

  await change(page.locator("#bans"), "Lift");
  await change(page.locator("#overrides"), "Take back");
  await change(card, "Reset");
  const { limit, remaining } = await peek();
  assert.deepEqual([limit, remaining], [100, 100]);
  await change(card, "Reset");
  await page.getByText("There was nothing to reset.").waitFor();
});

story("a secret is searched for by its value, and shown and reset by its fingerprint", async (page) => {
  await check("/search", { api_key: "sk-secret" }, 2);
  await check("/search", { api_key: "sk-secret" });
  await page.getByPlaceholder("User, address").fill("sk-secret");
  await page.getByRole("button", { name: "Search" }).click();
  await page.locator("#events tbody tr:only-child").getByRole("button", { name: "fp:" }).click();
  await change(page.locator("#customer"), "Reset");
  assert.equal((await check("/search", { api_key: "sk-secret" })).allowed, true);
  assert.doesNotMatch(await page.content(), /sk-secret/);
});

story("a typed look-up finds each counter, and a refused change says why", async (page) => {
  await page.locator("#look-up").getByLabel("user_id", { exact: true }).fill("alice");
  await page.getByRole("button", { name: "Look up", exact: true }).click();
  await page.locator("#customer article").nth(3).getByRole("button", { name: "Ban" }).click();
  await page.getByLabel("Ends").fill("soon");
  await page.keyboard.press("Enter");
  assert.match(await page.getByRole("dialog").getByRole("alert").filter({ hasText: "end:" }).innerText(), /such as 2h/);
});

story("a customer's card explains the rule's override, and cannot take it back", async (page) => {
  await change(page.locator("#rules tr", { hasText: "flexible" }), "Override", { Limit: "70" });
  await page.locator("#look-up-by").selectOption({ label: "tenant" });
  await page.locator("#look-up").getByLabel("tenant", { exact: true }).fill("acme");
  await page.getByRole("button", { name: "Look up", exact: true }).click();
  const card = page.locator("#customer article");
  await card.getByText("The rule's override, for everyone: 70").waitFor();
  assert.match(await card.innerText(), /The rule's limit is 50; this one depends on an override/);
  assert.equal(await card.getByRole("button", { name: "Take back" }).count(), 0);
  await change(page.locator("#overrides"), "Take back");
});

story("a customer's card and a change name the regions that are out of touch", async (page) => {
  await page.route(/\/(inspect|reset)$/, async (route) => {
    const answer = await (await route.fetch()).json();
    await route.fulfill({ json: { ...answer, out_of_touch: ["eu-west"] } });
  });
  await page.locator("#look-up").getByLabel("user_id", { exact: true }).fill("carol");
  await page.getByRole("button", { name: "Look up", exact: true }).click();
  const card = page.locator("#customer article").first();
  await card.getByText("Usage in eu-west is as last heard").waitFor();
  await change(card, "Reset");
  await page.getByText("Out of touch with eu-west: this applies there only once").waitFor();
  // A change reloads the card, and that call may still be on its way.
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
