// Building elements. Nothing on the page parses markup, so a customer's text stays text.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 */
export const html = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Record<string, string | number>, ...children: Child[]) => Element} */
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const control = (id) => /** @type {HTMLInputElement | HTMLSelectElement} */ (part(id));

/**
 * Replaces only what differs, so that a refresh takes away neither the focus nor a click.
 * @param {Node} parent
 * @param {Node[]} wanted
 */
export function show(parent, ...wanted) {
  wanted.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.appendChild(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) show(old, ...node.childNodes);
    else old.replaceWith(node);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * @param {Child} label
 * @param {unknown} about What the action works on. `show` keeps a button only while this is the same.
 * @param {() => unknown} action
 */
export function button(label, about, action, kind = "") {
  const attributes = { type: "button", class: kind, "data-about": JSON.stringify([String(label), about]) };
  const element = html("button", attributes, label);
  element.addEventListener("click", action);
  return element;
}

/** @type {(form: HTMLElement, action: () => unknown) => void} */
export const onSubmit = (form, action) =>
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });

/** @type {(text: string, tone?: "good" | "warn" | "bad") => HTMLElement} */
export const badge = (text, tone) => html("span", { class: `badge ${tone ?? ""}` }, text);

/** @param {string} text */
export const muted = (text) => html("span", { class: "muted" }, text);

/** @type {(fraction: number, kind: "allowed" | "denied") => HTMLElement} */
export function meter(fraction, kind) {
  const filled = html("span", {});
  filled.style.width = `${Math.min(1, fraction) * 100}%`;
  return html("span", { class: `meter ${kind}` }, filled);
}

/**
 * @param {string[]} headings One that starts with `>` is aligned to the right.
 * @param {Child[][]} rows
 * @param {string} ifEmpty
 */
export function table(headings, rows, ifEmpty) {
  if (rows.length === 0) return html("p", { class: "empty" }, ifEmpty);
  const kinds = headings.map((heading) => ({ class: heading.startsWith(">") ? "number" : "" }));
  /** @type {(tag: "th" | "td", cells: Child[]) => Node} */
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell, index) => html(tag, kinds[index] ?? {}, cell)));
  const head = row("th", headings.map((heading) => heading.replace(">", "")));
  return html("table", {}, html("thead", {}, head), html("tbody", {}, ...rows.map((cells) => row("td", cells))));
}

/**
 * @param {string} id A select.
 * @param {string} all The label of the first choice, whose value is empty.
 * @param {{name: string}[]} choices
 */
export function offer(id, all, choices) {
  show(part(id), new Option(all, ""), ...choices.map(({ name }) => new Option(name, name)));
}
