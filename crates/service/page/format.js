// Numbers, times and customers, for people to read.

/** @import { Customer } from "./api.js" */
import { button, html } from "./dom.js";

/** @param {number} number */
export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: number < 10 ? 1 : 0 });

/** @param {string} name Such as `over_limit`. */
export const words = (name) => name.replaceAll("_", " ");

/** @param {number} ms */
export function duration(ms) {
  /** @type {[number, string][]} */
  const units = [[86_400_000, "d"], [3_600_000, "h"], [60_000, "min"], [1000, "s"]];
  const [length, unit] = units.find(([length]) => ms >= length) ?? [1, "ms"];
  return `${count(ms / length)} ${unit}`;
}

/** @param {number} ms In the browser's zone, with the date unless that is today's. */
export function moment(ms) {
  const date = new Date(ms);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = date.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "medium" });
  return html("time", { title: date.toISOString() }, text);
}

/** @param {?Customer} customer */
export function customerName(customer) {
  const pairs = Object.entries(customer ?? {});
  const title = pairs.map(([name]) => name).join(", ");
  return html("bdi", { title }, pairs.map(([, value]) => value).join(" · ") || "everyone");
}

/** @param {?Customer} customer A click looks them up. */
export function customerLink(customer) {
  if (Object.keys(customer ?? {}).length === 0) return customerName(customer);
  const lookUp = () => dispatchEvent(new CustomEvent("look-up", { detail: customer }));
  return button(customerName(customer), customer, lookUp, "link");
}
