// The table of rules.

/** @import { Rule, Status } from "./api.js" */
import { overrideButton } from "./changes.js";
import { bars, plot } from "./chart.js";
import { badge, control, html, muted, part, show, table } from "./dom.js";
import { count, duration, words } from "./format.js";

/** The filter finds the rest. */
const MAX_SHOWN = 50;

/** @param {Rule} rule */
function features({ shadow, rollover, tiers, scale_by, ban, adaptive, limit }) {
  const tierLimits = Object.entries(tiers?.limits ?? {}).map(([tier, limit]) => `${tier} ${count(limit)}`);
  const banning = ban && `${count(ban.after)} denials in ${duration(ban.within_ms)} ban for ${duration(ban.for_ms)}`;
  const adapting =
    adaptive &&
    `adaptive: now ${count(adaptive.limit)}, floor ${count(adaptive.floor)}, target ${duration(adaptive.target_latency_ms)}`;
  return html(
    "span",
    {},
    shadow && badge("shadow"),
    rollover > 0 && badge(`rollover ${count(rollover)}`),
    tiers && badge(`tiers by ${tiers.by}: ${tierLimits.join(", ")}`),
    scale_by && badge(`scaled by ${scale_by}`),
    banning && badge(banning),
    adapting && badge(adapting, adaptive.limit < limit ? "warn" : undefined),
  );
}

/** @param {Status} status */
export function showRules(status) {
  const filter = control("rule-filter").value.toLowerCase();
  const busy = new Set(status.checks.map((point) => point.rule));
  const rules = status.rules
    .filter((rule) => rule.name.toLowerCase().includes(filter))
    .sort((a, b) => Number(busy.has(b.name)) - Number(busy.has(a.name)))
    .slice(0, MAX_SHOWN);
  const rows = rules.map((rule) => [
    html("bdi", {}, rule.name),
    rule.key.join(", ") || muted("one counter"),
    `${count(rule.limit)} per ${rule.window}`,
    muted(words(`${rule.scope} · ${rule.algorithm}`)),
    features(rule),
    busy.has(rule.name) ? plot(bars(status, (point) => point.rule === rule.name, 60, 30)) : muted("idle"),
    overrideButton(rule.name, {}, rule.limit),
  ]);
  part("rule-count").textContent = `${rules.length} of ${count(status.rule_count)}`;
  show(part("rules"), table(["Rule", "Key", "Limit", "Counting", "", "Last minute", ">"], rows, "No rule matches."));
}
