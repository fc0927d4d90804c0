// Signing in, and keeping the page up to date.

/** @import { Status } from "./api.js" */
import { Refused, call, cause, token } from "./api.js";
import { showChanges } from "./changes.js";
import { closeCustomer, listenForLookUps, offerKeys, showCustomer } from "./customer.js";
import { badge, control, muted, onSubmit, part, show } from "./dom.js";
import { showEvents } from "./events.js";
import { showOverview } from "./overview.js";
import { showRules } from "./rules.js";

const POLL_MS = 1000;
/** The lists cost the server more than the status does. */
const POLLS_PER_LIST = 3;
const HISTORY_MS = 300_000;
/** Reports of these last seconds may have come since the previous poll. */
const OVERLAP_MS = 10_000;

/** @type {?Status} */
let status = null;

function draw() {
  if (!status) return;
  showOverview(status);
  showRules(status);
  offerKeys(status);
}

/** @param {boolean} isIn */
function showSignedIn(isIn) {
  part("app").hidden = part("sign-out").hidden = !isIn;
  part("sign-in").hidden = isIn;
}

function signOut(why = "") {
  token.forget();
  status = null;
  closeCustomer();
  show(part("connection"));
  showSignedIn(false);
  part("sign-in-error").textContent = why;
  part("token").focus();
}

async function refresh(withLists = true) {
  const used = token.get();
  if (used === null) return;
  try {
    const since = status ? status.now_ms - OVERLAP_MS : 0;
    /** @type {Status} */
    const fresh = await call("GET", `status?since_ms=${since}`);
    if (token.get() !== used) return;
    const kept = status?.checks.filter(({ time_ms }) => time_ms < since && time_ms > since - HISTORY_MS) ?? [];
    status = { ...fresh, checks: kept.concat(fresh.checks) };
    showSignedIn(true);
    draw();
    if (!fresh.store_available) throw new Error(`the store of ${fresh.region} is down`);
    show(part("connection"), badge("Live", "good"), muted(`seen from ${fresh.region}`));
    if (withLists) await Promise.all([showChanges(), showEvents(fresh)]);
  } catch (error) {
    if (token.get() !== used) return;
    if (error instanceof Refused) signOut(error.message);
    else show(part("connection"), badge("Out of date", "bad"), muted(cause(error)));
  }
}

/** A fragment is never sent to a server. It is taken out of the address, so that it is not shared. */
function takeTokenFromLink() {
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (given === null) return;
  token.set(given);
  history.replaceState(null, "", location.pathname);
}

onSubmit(part("sign-in"), () => {
  token.set(control("token").value);
  control("token").value = "";
  refresh();
});
part("sign-out").addEventListener("click", () => signOut());
for (const id of ["chart-rule", "chart-region", "chart-span", "rule-filter"]) part(id).addEventListener("input", draw);
onSubmit(part("event-search"), refresh);
part("event-rule").addEventListener("change", () => refresh());
addEventListener("changed", () => Promise.all([refresh(), showCustomer()]));
addEventListener("hashchange", takeTokenFromLink);
listenForLookUps();

takeTokenFromLink();
if (token.get() === null) signOut();
for (let poll = 0; ; poll++) {
  if (!document.hidden) await refresh(poll % POLLS_PER_LIST === 0);
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
