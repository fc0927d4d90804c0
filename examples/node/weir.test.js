import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import test from "node:test";
import express from "express";
import { rateLimit } from "./weir.mjs";

const weir = { url: String(process.env.WEIR_URL), timeoutMs: 60_000 };

/**
 * @param {import("node:test").TestContext} context
 * @param {import("node:http").RequestListener} listener
 */
async function serve(context, listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  context.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** @param {Parameters<typeof rateLimit>[0]} options */
const app = (options) => express().use(rateLimit(options), (_, response) => response.send("hello"));

test("the third request is denied", async (context) => {
  const url = `${await serve(context, app(weir))}/hello`;
  const answers = [await fetch(url), await fetch(url), await fetch(url)];
  assert.deepEqual(answers.map((answer) => answer.status), [200, 200, 429]);
  assert.equal(answers[0].headers.get("ratelimit-remaining"), "1");
  assert.ok(answers[2].headers.has("retry-after"));
});

test("each user has a limit of their own", async (context) => {
  const limited = app({ ...weir, attributes: (request) => ({ user_id: request.get("x-user") }) });
  const url = `${await serve(context, limited)}/messages`;
  /** @param {string} user */
  const status = async (user) => (await fetch(url, { headers: { "x-user": user } })).status;
  assert.deepEqual([await status("alice"), await status("alice"), await status("bob")], [200, 429, 200]);
});

test("a request whose attributes cannot be had does not pass", async (context) => {
  const broken = app({ ...weir, attributes: () => Promise.reject(new Error("no session")) }).set("env", "test");
  assert.equal((await fetch(`${await serve(context, broken)}/messages`)).status, 500);
});

test("an overlong path does not pass", async (context) => {
  const answer = await fetch(`${await serve(context, app(weir))}/${"a".repeat(9000)}`);
  assert.equal(answer.status, 400);
});

test("requests pass when Weir is silent", async (context) => {
  const silent = { url: await serve(context, () => {}), timeoutMs: 50 };
  const answer = await fetch(`${await serve(context, app(silent))}/hello`);
  assert.equal(await answer.text(), "hello");
});
