// The main chart, the most throttled customers, and a card for each region.

/** @import { Peer, Point, Region, Status } from "./api.js" */
import { bars, ceiling, chart, lately, plot } from "./chart.js";
import { badge, control, html, meter, muted, offer, part, show, table } from "./dom.js";
import { count, customerLink, duration, words } from "./format.js";

/** A lag that fills its meter. */
const LONG_LAG_MS = 1000;

/** @param {Status} status */
export function showOverview(status) {
  offer("chart-rule", "All rules", status.rules);
  offer("chart-region", "All regions", status.regions);
  const [rule, region] = [control("chart-rule").value, control("chart-region").value];
  const seconds = Number(control("chart-span").value);
  /** @type {(region: string) => (point: Point) => boolean} */
  const within = (region) => (point) => (!rule || point.rule === rule) && (!region || point.region === region);

  show(part("chart"), ...chart(bars(status, within(region), seconds, 100), seconds));
  const recent = bars(status, within(region));
  const [allowed, denied] = [lately(recent, "allowed"), lately(recent, "denied")];
  show(
    part("totals"),
    total("Allowed", count(allowed), "allowed"),
    total("Denied", count(denied), "denied"),
    total("Share denied", `${count((100 * denied) / (allowed + denied || 1))}%`),
    total("Without the store", count(lately(recent, "degraded"))),
  );

  // On one scale, so that the regions can be compared.
  const charted = status.regions.map((each) => ({ each, all: bars(status, within(each.name), seconds) }));
  const top = ceiling(charted.flatMap(({ all }) => all));
  show(part("regions"), ...charted.map(({ each, all }) => regionCard(status, each, plot(all, top))));

  const most = status.most_throttled[0]?.denials ?? 1;
  const rows = status.most_throttled.map(({ customer, rule, denials }) => [
    customerLink(customer),
    muted(rule),
    meter(denials / most, "denied"),
    count(denials),
  ]);
  show(part("throttled"), table(["Customer", "Rule", "", ">Denials"], rows, "Nobody is being throttled."));
}

/** @type {(label: string, value: string, kind?: string) => Node} */
const total = (label, value, kind = "") =>
  html("div", { class: `total ${kind}` }, html("small", {}, label), html("strong", {}, value));

/** @type {(status: Status, region: Region) => Node[]} */
function health(status, { name, servers, store_evicts, replicator }) {
  const isDown = name === status.region && !status.store_available;
  const troubles = [
    isDown && badge("Store is down", "bad"),
    !isDown && servers === 0 && badge("No reports", "bad"),
    store_evicts && badge("Redis evicts keys", "warn"),
    status.regions.length > 1 && !replicator && badge("No replicator heard", "bad"),
    replicator?.recovered === false && badge("Recovering", "warn"),
    replicator?.peers.some((peer) => !peer.reachable) && badge("Out of touch", "bad"),
    ...(replicator?.peers ?? []).flatMap((peer) =>
      peer.differs.map((about) => badge(`Differs from ${peer.name} on ${words(about)}`, "warn")),
    ),
  ].filter((trouble) => trouble instanceof Node);
  return troubles.length > 0 ? troubles : [badge("Healthy", "good")];
}

/** @param {Peer} peer */
function lag({ name, reachable, lag_ms }) {
  const fraction = reachable ? (lag_ms ?? 0) / LONG_LAG_MS : 1;
  const text = !reachable ? "unreachable" : lag_ms === null ? "unknown" : duration(lag_ms);
  return [muted(`Lag from ${name}`), meter(fraction, fraction < 1 ? "allowed" : "denied"), html("span", {}, text)];
}

/** @type {(status: Status, region: Region, checks: Node) => Node} */
function regionCard(status, region, checks) {
  const share = (100 * region.share) / status.regions.reduce((sum, { share }) => sum + share, 0);
  const facts = `${count(share)}% share · ${region.servers} ${region.servers === 1 ? "server" : "servers"}`;
  const title = html("h3", { class: "grow" }, region.name, html("small", {}, facts));
  return html(
    "article",
    { class: "card" },
    html("div", { class: "row" }, title, ...health(status, region)),
    checks,
    html("div", { class: "facts" }, ...(region.replicator?.peers ?? []).flatMap(lag)),
  );
}
