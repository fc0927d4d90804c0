// Checks over time, as stacked bars.

/** @import { Point, Status } from "./api.js" */
import { html, svg } from "./dom.js";
import { count, duration } from "./format.js";

/** @typedef {{time: number, allowed: number, denied: number, degraded: number}} Bar Rates a second. */

/** Until then, some servers' reports of a second are still on their way. */
const SETTLES_MS = 2000;
const OUTCOMES = /** @type {const} */ (["allowed", "denied", "degraded"]);

/**
 * @param {Status} status
 * @param {(point: Point) => boolean} counts
 * @returns {Bar[]} About `most` of them.
 */
export function bars(status, counts, seconds = 60, most = 60) {
  const each = Math.ceil(seconds / most);
  const step = each * 1000;
  const length = Math.floor(seconds / each);
  const start = (Math.floor((status.now_ms - SETTLES_MS) / step) - length) * step;
  const all = Array.from({ length }, (_, index) => ({ time: start + index * step, allowed: 0, denied: 0, degraded: 0 }));
  for (const point of status.checks) {
    const bar = all[Math.floor((point.time_ms - start) / step)];
    if (bar && counts(point)) for (const outcome of OUTCOMES) bar[outcome] += point[outcome] / each;
  }
  return all;
}

/** @type {(all: Bar[], outcome: typeof OUTCOMES[number]) => number} The mean of the last few bars. */
export const lately = (all, outcome) => all.slice(-5).reduce((sum, bar) => sum + bar[outcome], 0) / 5;

/** @param {Bar[]} all A round number at or above the highest. */
export function ceiling(all) {
  const highest = Math.max(2, ...all.map((bar) => bar.allowed + bar.denied));
  const power = 10 ** Math.floor(Math.log10(highest));
  return power * ([1, 1.6, 2, 3, 4, 6, 8].find((factor) => factor * power >= highest) ?? 10);
}

/**
 * @param {Bar[]} all
 * @param {number[]} lines The heights of the grid's lines, as fractions.
 */
export function plot(all, top = ceiling(all), lines = [0]) {
  const grid = lines.map((at) => svg("line", { x2: all.length, y1: top * (1 - at), y2: top * (1 - at) }));
  const columns = all.map(({ time, allowed, denied }, index) => {
    const place = { x: index + 0.12, width: 0.76 };
    return svg(
      "g",
      {},
      svg("title", {}, `${new Date(time).toLocaleTimeString()}: ${count(allowed)} allowed, ${count(denied)} denied`),
      svg("rect", { ...place, class: "allowed", y: top - allowed, height: allowed }),
      svg("rect", { ...place, class: "denied", y: top - allowed - denied, height: denied }),
    );
  });
  const frame = { class: "plot", viewBox: `0 0 ${all.length} ${top}`, preserveAspectRatio: "none" };
  return svg("svg", { ...frame, role: "img", "aria-label": "Allowed and denied checks" }, ...grid, ...columns);
}

/** @type {(all: Bar[], seconds: number) => Element[]} A plot between its axes. */
export function chart(all, seconds) {
  const top = ceiling(all);
  /** @type {(way: string, labels: string[]) => Element} */
  const axis = (way, labels) => html("div", { class: `axis ${way}` }, ...labels.map((label) => html("span", {}, label)));
  return [
    axis("up", [top, top / 2, 0].map(count)),
    plot(all, top, [0, 0.5, 1]),
    axis("across", [`${duration(seconds * 1000)} ago`, `${duration(seconds * 500)} ago`, "now"]),
  ];
}
