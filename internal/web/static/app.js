// Every page works without this script. It adds live updates, keyboard shortcuts and selection.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const same = (a, b) => a.nodeName === b.nodeName && (a.id || "") === (b.id || "");

// morph makes one node look like another, and keeps the nodes that stay. Focus, typed text and
// opened details therefore survive an update.
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const wanted = [...fresh.childNodes];
  const ids = new Set(wanted.map((node) => node.id));
  for (const child of [...old.children]) if (child.id && !ids.has(child.id)) child.remove();
  let at = old.firstChild;
  for (const node of wanted) {
    let match = at;
    while (node.id && match && !same(match, node)) match = match.nextSibling;
    if (!match || !same(match, node)) {
      old.insertBefore(node, at);
      continue;
    }
    while (at !== match) at = drop(at);
    morph(match, node);
    at = match.nextSibling;
  }
  while (at) at = drop(at);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

// follow reloads the page's content for as long as the server marks it as live.
async function follow() {
  const content = document.getElementById("content");
  while (content?.dataset.live) {
    await new Promise((wake) => setTimeout(wake, content.dataset.live * 1000));
    if (document.hidden || !getSelection().isCollapsed) continue;
    const response = await fetch(location.href, { headers: { "X-Refresh": "1" } }).catch(() => null);
    if (response?.redirected) return location.reload();
    const text = response?.ok ? await response.text().catch(() => "") : "";
    const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("content");
    document.getElementById("offline").hidden = Boolean(fresh);
    if (fresh) morph(content, fresh);
  }
}

function step(by) {
  const links = all("main [data-row]");
  const row = document.activeElement.closest("tr, .item");
  const at = links.findIndex((link) => row?.contains(link));
  links[at < 0 ? 0 : at + by]?.focus();
}

const help = () => document.getElementById("help")?.showModal();
const shortcuts = {
  "/": () => document.querySelector("input[type=search]")?.focus(),
  "?": help,
  j: () => step(1),
  k: () => step(-1),
  x: () => document.activeElement.closest("tr")?.querySelector("input[type=checkbox]")?.click(),
};

let previous = "";
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox])")) return;
  const going = previous === "g" && all("nav [data-key]").find((link) => link.dataset.key === event.key);
  const action = going ? () => going.click() : shortcuts[event.key];
  previous = event.key;
  if (!action) return;
  event.preventDefault();
  action();
});

document.addEventListener("click", (event) => {
  if (event.target.matches("[data-help]")) help();
});

document.addEventListener("change", ({ target }) => {
  if (!target.form) return;
  const boxes = all("tbody input[type=checkbox]", target.form);
  if (target.matches("[data-all]")) for (const box of boxes) box.checked = target.checked;
  for (const count of all("[data-selected]", target.form)) count.textContent = `${boxes.filter((box) => box.checked).length} selected`;
});

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// Empty filters stay out of the address.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method === "get") for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
}, true);

follow();
