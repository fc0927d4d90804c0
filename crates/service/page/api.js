// The admin API: its answers, and the token that it needs.

/**
 * @typedef {Record<string, string>} Customer
 * @typedef {{time_ms: number, region: string, rule: string, allowed: number, denied: number, degraded: number}} Point
 * @typedef {{name: string, reachable: boolean, lag_ms: ?number, differs: string[]}} Peer
 * @typedef {{name: string, share: number, servers: number, store_evicts: boolean,
 *   replicator: ?{recovered: boolean, peers: Peer[]}}} Region
 * @typedef {{name: string, key: string[], anchor: ?string, limit: number, window: string, algorithm: string,
 *   scope: string, shadow: boolean, rollover: number, scale_by: ?string,
 *   tiers: ?{by: string, limits: Record<string, number>},
 *   ban: ?{after: number, within_ms: number, for_ms: number},
 *   adaptive: ?{limit: number, floor: number, target_latency_ms: number}}} Rule
 * @typedef {{region: string, now_ms: number, store_available: boolean, regions: Region[], rule_count: number,
 *   rules: Rule[], checks: Point[], most_throttled: {rule: string, customer: Customer, denials: number}[]}} Status
 * @typedef {{time_ms: number, region: string, rule: string, customer: Customer, endpoint: ?string,
 *   reason: string, count: number, limit: number, denials: number, shadow: boolean}} Denial
 * @typedef {{id: string, rule: string, customer: ?Customer, limit: number, start_ms: ?number, end_ms: ?number,
 *   reason: ?string}} Override
 * @typedef {{id: string, rule: string, customer: Customer, sentence: {until: number, offences: number},
 *   reason: ?string}} Ban
 * @typedef {{rule: string, customer: Customer, limit: number, window_ms: number, remaining: number,
 *   reset_ms: number, reason: ?string, used: Record<string, ?number>, carried: number, debt: number, saved: number,
 *   limit_note: ?string, overrides: Override[], ban: ?Ban}} Counter
 */

const STORED_AS = "weir-admin-token";
const DEADLINE_MS = 10_000;

/** The server does not accept the token. */
export class Refused extends Error {}

/** The token lasts as long as the tab. */
export const token = {
  get: () => sessionStorage.getItem(STORED_AS),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(STORED_AS, value.trim()),
  forget: () => sessionStorage.removeItem(STORED_AS),
};

/**
 * @param {"GET" | "POST" | "DELETE"} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(method, path, body) {
  // A header's characters are bytes, and the server compares them with the token's UTF-8.
  const bytes = String.fromCharCode(...new TextEncoder().encode(token.get() ?? ""));
  const response = await fetch(`/admin/api/${path}`, {
    method,
    headers: { "X-Weir-Token": bytes },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(DEADLINE_MS),
  });
  if (response.status === 401) throw new Refused("The server does not accept that token.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/** @param {unknown} error */
export const cause = (error) => (error instanceof Error ? error.message : String(error));
