// Throttle events, and searching them.

/** @import { Denial, Status } from "./api.js" */
import { call } from "./api.js";
import { badge, control, html, muted, offer, part, show, table } from "./dom.js";
import { count, customerLink, moment, words } from "./format.js";

/** @param {Denial[]} events */
export function eventTable(events) {
  const rows = events.map((event) => [
    moment(event.time_ms),
    customerLink(event.customer),
    event.rule,
    muted(event.region),
    html("bdi", { class: "muted" }, event.endpoint),
    event.shadow ? badge(`shadow: ${words(event.reason)}`) : badge(words(event.reason), "bad"),
    `${count(event.count)} / ${count(event.limit)}`,
    count(event.denials),
  ]);
  const headings = ["Time", "Customer", "Rule", "Region", "Endpoint", "Reason", ">Used", ">Denials"];
  return table(headings, rows, "No recent denials.");
}

const search = () => ({
  customer: control("event-customer").value.trim() || null,
  rule: control("event-rule").value || null,
});

/** @param {Status} status */
export async function showEvents(status) {
  offer("event-rule", "All rules", status.rules);
  const asked = search();
  const { events } = await call("POST", "events", asked);
  if (JSON.stringify(asked) === JSON.stringify(search())) show(part("events"), eventTable(events));
}
