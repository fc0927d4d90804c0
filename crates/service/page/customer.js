// Looking up one customer.

/** @import { Counter, Customer, Denial, Rule, Status } from "./api.js" */
import { call, cause } from "./api.js";
import { banButton, liftButton, overrideButton, period, resetButton, takeBackButton } from "./changes.js";
import { badge, button, control, html, meter, muted, onSubmit, part, show } from "./dom.js";
import { eventTable } from "./events.js";
import { count, customerName, duration, moment, words } from "./format.js";

/** @type {Rule[]} */
let rules = [];
/** @type {?Customer} Whom the page shows. */
let current = null;

/** @returns {string[]} The attributes of the chosen key. */
const chosenKey = () => JSON.parse(control("look-up-by").value || "[]");

/** A month that turns on the customer's own date cannot be found without that date. */
function showInputs() {
  const key = chosenKey();
  const anchors = rules.flatMap((rule) => (rule.anchor && rule.key.every((name) => key.includes(name)) ? rule.anchor : []));
  /** @type {(name: string, placeholder: string, more?: {required: string}) => Node} */
  const input = (name, placeholder, more) =>
    html("input", { name, placeholder, "aria-label": name, autocomplete: "off", ...more });
  show(
    part("look-up-values"),
    ...key.map((name) => input(name, `${name}, as it is sent or as this page shows it`, { required: "" })),
    ...[...new Set(anchors)].map((name) => input(name, `${name}, the date on which their month turns`)),
  );
}

const inputs = () => [...part("look-up-values").querySelectorAll("input")];

/** @param {Status} status */
export function offerKeys(status) {
  rules = status.rules;
  const keys = new Map(rules.filter(({ key }) => key.length > 0).map(({ key }) => [JSON.stringify(key), key.join(" + ")]));
  show(part("look-up-by"), ...[...keys].map(([value, label]) => new Option(label, value)));
  showInputs();
}

/** @type {(counter: Counter, attributes: Customer, outOfTouch: string[]) => Node} */
function counterCard(counter, attributes, outOfTouch) {
  const { rule, limit, reason, ban, carried, debt, saved } = counter;
  const quota = html("small", {}, `${count(limit)} per ${duration(counter.window_ms)}`);
  const usage = Object.entries(counter.used).flatMap(([region, used]) => [
    html("span", {}, muted(`Used in ${region} `), outOfTouch.includes(region) && badge("out of touch", "warn")),
    meter((used ?? 0) / (limit || 1), reason ? "denied" : "allowed"),
    html("span", {}, used === null ? "no answer" : count(used)),
  ]);
  const facts = [
    counter.reset_ms > 0 && `resets in ${duration(counter.reset_ms)}`,
    carried > 0 && `${count(carried)} used earlier still count`,
    debt > 0 && `${count(debt)} to repay`,
    saved > 0 && `${count(saved)} saved`,
  ];
  /** @type {(...parts: (Node | string | false)[]) => Node} */
  const row = (...parts) => html("div", { class: "row" }, ...parts);
  return html(
    "article",
    { class: "card" },
    row(html("h3", { class: "grow" }, rule, quota), reason ? badge(words(reason), "bad") : badge("within limit", "good")),
    row(html("strong", {}, `${count(counter.remaining)} left`), muted(facts.filter(Boolean).join(" · "))),
    counter.limit_note && html("p", { class: "muted" }, counter.limit_note),
    html("div", { class: "facts" }, ...usage),
    outOfTouch.length > 0 &&
      html("p", { class: "muted" }, `Usage in ${outOfTouch.join(", ")} is as last heard, so less may be left than is shown.`),
    ...counter.overrides.map((each) =>
      each.customer
        ? row(badge(`Override: ${count(each.limit)}`, "warn"), period(each), takeBackButton(each))
        : row(badge(`The rule's override, for everyone: ${count(each.limit)}`), period(each)),
    ),
    ban && row(badge("Banned", "bad"), "until ", moment(ban.sentence.until), liftButton(ban)),
    row(resetButton(rule, attributes), overrideButton(rule, attributes, limit), !ban && banButton(rule, attributes)),
  );
}

export function closeCustomer() {
  current = null;
  show(part("customer"));
}

/** Not on a timer: a look-up can send an errand to every region. */
export async function showCustomer() {
  const attributes = current;
  if (!attributes) return;
  let parts;
  try {
    /** @type {{counters: Counter[], events: Denial[], out_of_touch?: string[]}} */
    const { counters, events, out_of_touch = [] } = await call("POST", "inspect", { attributes });
    const title = html("h3", { class: "grow" }, customerName(counters[0]?.customer ?? attributes));
    parts = [
      html("div", { class: "row" }, title, button("Refresh", null, showCustomer), button("Close", null, closeCustomer)),
      html("div", { class: "counters" }, ...counters.map((counter) => counterCard(counter, attributes, out_of_touch))),
      html("div", { class: "scroll" }, eventTable(events)),
    ];
  } catch (error) {
    parts = [html("p", { class: "error" }, cause(error))];
  }
  if (attributes === current) show(part("customer"), ...parts);
}

function lookUp() {
  current = Object.fromEntries(inputs().map(({ name, value }) => [name, value]).filter(([, value]) => value));
  return showCustomer();
}

export function listenForLookUps() {
  control("look-up-by").addEventListener("change", showInputs);
  onSubmit(part("look-up"), lookUp);
  addEventListener("look-up", (event) => {
    const customer = /** @type {CustomEvent<Customer>} */ (event).detail;
    const key = rules.find(({ key }) => key.length === Object.keys(customer).length && key.every((name) => name in customer))?.key;
    control("look-up-by").value = JSON.stringify(key);
    showInputs();
    for (const input of inputs()) input.value = customer[input.name] ?? "";
    // Not read back from the inputs, which drop line breaks.
    current = customer;
    showCustomer();
    scrollTo({ top: 0, behavior: "smooth" });
  });
}
