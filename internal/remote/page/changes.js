import { get, isLinkFailure } from "./client.js";
import { diff, el, exact } from "./text.js";

// With more files than this, their diffs start folded.
const mostOpen = 3;

// changes lists the files that a turn changed. It fetches them once it comes into view.
export function changes(turn, signal, mayBeNone) {
  const node = el("div", "changes", el("p", "note", "Changed files…"));
  async function load() {
    try {
      const files = (await get(`turns/${turn}/changes`, signal)).files ?? [];
      node.replaceChildren(...files.map((changed) => file(changed, turn, files.length <= mostOpen)));
    } catch (error) {
      if (mayBeNone && !isLinkFailure(error)) return node.remove();
      const again = Object.assign(el("button", "", "Show the changed files"), { onclick: load });
      node.replaceChildren(isLinkFailure(error) ? again : el("p", "note", `No diff: ${exact(error.message)}`));
    }
  }
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    load();
  });
  watcher.observe(node);
  return node;
}

function file({ name, change, diff: text, cut }, turn, open) {
  const node = el("details", "call file", el("summary", "", el("code", "", exact(name)), el("span", "state", change)));
  const fill = () => node.append(text && diff(text), cut ? el("p", "note", `The rest: efr diff --turn ${turn}`) : "");
  node.addEventListener("toggle", fill, { once: true });
  node.open = open;
  return node;
}
