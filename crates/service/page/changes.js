// Resets, overrides and bans: making them, listing them and taking them back.

/** @import { Ban, Customer, Override } from "./api.js" */
import { call, cause } from "./api.js";
import { button, html, muted, onSubmit, part, show, table } from "./dom.js";
import { count, customerLink, customerName, moment } from "./format.js";

/** @typedef {{name: string, label: string} & Record<string, string>} Field An input's attributes. */

const NOTICE_MS = 5000;
const WARNING_MS = 20_000;
const WHEN = "2h, or 2027-01-31T09:00:00Z";
/** @type {Field} */
const REASON = { name: "reason", label: "Reason", placeholder: "For the log and the list" };
let noticeTimer = 0;

/**
 * A button that asks before it changes anything.
 * @param {string} verb
 * @param {{rule: string, customer: ?Customer, effect: string, done: string | ((answer: any) => string),
 *   fields?: Field[]}} change
 * @param {(values: Record<string, string>) => Promise<any>} send Gets the fields that were filled in.
 */
function changeButton(verb, change, send) {
  const { rule, customer, effect, done, fields = [] } = change;
  return button(verb, change, () => {
    const dialog = /** @type {HTMLDialogElement} */ (part("change"));
    const error = html("p", { class: "error", role: "alert" });
    const confirm = html("button", { class: "primary" }, verb);
    const form = html(
      "form",
      { class: "stack" },
      html("h2", { id: "change-title" }, `${verb}: `, customerName(customer), html("small", {}, `under ${rule}`)),
      html("p", { class: "muted" }, effect),
      ...fields.map(({ label, ...input }) => html("label", {}, label, html("input", { autocomplete: "off", ...input }))),
      error,
      html("div", { class: "row" }, confirm, button("Cancel", null, () => dialog.close())),
    );
    onSubmit(form, async () => {
      const filled = [...form.querySelectorAll("input")].filter((input) => input.value.trim());
      confirm.disabled = true;
      try {
        const answer = await send(Object.fromEntries(filled.map((input) => [input.name, input.value])));
        dialog.close();
        announce(typeof done === "string" ? done : done(answer), answer.out_of_touch);
      } catch (failure) {
        error.textContent = cause(failure);
        confirm.disabled = false;
      }
    });
    dialog.replaceChildren(form);
    dialog.showModal();
  });
}

/**
 * @param {string} text
 * @param {string[]} [outOfTouch] The regions that cannot hear of the change.
 */
function announce(text, outOfTouch) {
  const warning = outOfTouch && ` Out of touch with ${outOfTouch.join(", ")}: this applies there only once the link is back.`;
  part("notice").textContent = text + (warning ?? "");
  clearTimeout(noticeTimer);
  noticeTimer = window.setTimeout(() => part("notice").replaceChildren(), warning ? WARNING_MS : NOTICE_MS);
  dispatchEvent(new Event("changed"));
}

/** @type {(rule: string, attributes: Customer) => Node} */
export function resetButton(rule, attributes) {
  const effect = "Forgives what they have used, in every region. It cannot be undone.";
  /** @param {{reset: string[], banned?: string[]}} answer */
  const done = ({ reset, banned }) =>
    (reset.length > 0 ? "The counter is reset." : "There was nothing to reset.") + (banned ? " The ban stays until it ends or is lifted." : "");
  const change = { rule, customer: attributes, effect, done };
  return changeButton("Reset", change, () => call("POST", "reset", { rule, attributes }));
}

/** @type {(rule: string, attributes: Customer, limit: number) => Node} */
export function overrideButton(rule, attributes, limit) {
  /** @type {Field[]} */
  const fields = [
    { name: "limit", label: "Limit", type: "number", min: "0", required: "", placeholder: `Now ${count(limit)}` },
    { name: "start", label: "Starts (at once, if empty)", placeholder: WHEN },
    { name: "end", label: "Ends (never, if empty)", placeholder: WHEN },
    REASON,
  ];
  const effect = "Sets another limit in every region. Until it starts, the present limit stays. Counts are kept.";
  /** @param {{replaced: ?{limit: number}}} answer */
  const done = ({ replaced }) => `The override is set${replaced ? `, in place of the one of ${count(replaced.limit)}` : ""}.`;
  return changeButton("Override", { rule, customer: attributes, effect, done, fields }, (values) =>
    call("POST", "overrides", { ...values, rule, attributes, limit: Number(values.limit) }),
  );
}

/** @type {(rule: string, attributes: Customer) => Node} */
export function banButton(rule, attributes) {
  const fields = [{ name: "end", label: "Ends", required: "", placeholder: WHEN }, REASON];
  const effect = "Denies all that this rule covers, in every region.";
  return changeButton("Ban", { rule, customer: attributes, effect, done: "The ban is set.", fields }, (values) =>
    call("POST", "bans", { ...values, rule, attributes }),
  );
}

/** @param {Override} override */
export function takeBackButton({ id, rule, customer }) {
  const change = { rule, customer, effect: "Ends this override in every region.", done: "The override is taken back." };
  return changeButton("Take back", change, () => call("DELETE", `overrides/${id}`));
}

/** @param {Ban} ban */
export function liftButton({ id, rule, customer }) {
  const change = { rule, customer, effect: "Ends the ban and clears their record.", done: "The ban is lifted." };
  return changeButton("Lift", change, () => call("DELETE", `bans/${id}`));
}

/** @param {Override} override */
export const period = ({ start_ms, end_ms }) =>
  html("span", {}, ...(start_ms ? ["from ", moment(start_ms), " "] : []), "until ", end_ms ? moment(end_ms) : "taken back");

/** Each list has up to ten thousand, which the commands can print. */
const MAX_SHOWN = 200;

export async function showChanges() {
  /** @type {[{overrides: Override[]}, {bans: Ban[]}]} */
  const [{ overrides }, { bans }] = await Promise.all([call("GET", "overrides"), call("GET", "bans")]);
  const overrideRows = overrides.slice(0, MAX_SHOWN).map((each) => [
    customerLink(each.customer),
    each.rule,
    count(each.limit),
    period(each),
    html("bdi", { class: "muted" }, each.reason),
    takeBackButton(each),
  ]);
  const banRows = bans.slice(0, MAX_SHOWN).map((each) => [
    customerLink(each.customer),
    each.rule,
    moment(each.sentence.until),
    count(each.sentence.offences),
    html("bdi", { class: "muted" }, each.reason),
    liftButton(each),
  ]);
  /** @param {unknown[]} all */
  const more = (all) => muted(all.length > MAX_SHOWN ? `The newest ${MAX_SHOWN} of ${count(all.length)}.` : "");
  const overrideHeadings = ["Customer", "Rule", ">Limit", "When", "Reason", ">"];
  show(part("overrides"), table(overrideHeadings, overrideRows, "No overrides."), more(overrides));
  show(part("bans"), table(["Customer", "Rule", "Ends", ">Offences", "Reason", ">"], banRows, "No bans."), more(bans));
}
