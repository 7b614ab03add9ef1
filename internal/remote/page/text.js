// Turns untrusted text into nodes. Nothing here, or anywhere in the page, parses markup.

// el makes an element. A string child becomes a text node; an empty one is left out.
export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const escapeCode = (c) => `\\u{${c.codePointAt(0).toString(16)}}`;

// exact shows every character that could hide or reorder a part of a line that is being approved.
export const exact = (text = "") => text.replace(/[^\n\t\P{C}]|[^ \P{Z}]|\p{Default_Ignorable_Code_Point}/gu, escapeCode);

// plain drops a terminal's colours from output, and shows other control characters.
export const plain = (text = "") =>
  text
    .replace(/\x1b\[[0-?]*[ -/]*[@-~]/g, "")
    .replace(/\r\n?/g, "\n")
    .replace(/[^\n\t\P{Cc}]|\p{Bidi_Control}/gu, escapeCode);

// word gives "auto" for "MODE_AUTO".
export const word = (name = "") => name.slice(name.indexOf("_") + 1).toLowerCase();

export const baseName = (path = "") => exact(path.split("/").pop() || path);

export function diff(text) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = exact(text).replace(/\n$/, "").split("\n");
  const block = el("pre", "diff");
  for (const line of lines) block.append(el("span", kinds[line[0]], line));
  return block;
}

function inline(text) {
  return text.split(/(`[^`\n]+`|\*\*[^*\n]+\*\*|^#{1,6} .*)/m).map((part, i) => {
    if (i % 2 === 0) return part;
    if (part[0] === "`") return el("code", "", part.slice(1, -1));
    return el("strong", "", part.replace(/^#+ |^\*\*|\*\*$/g, ""));
  });
}

// prose sets a reply's code, bold text and headings apart. Links and images stay text, since
// following one could carry data away.
export function prose(text) {
  return plain(text)
    .split(/^```.*$/m)
    .map((part, i) => [part.replace(/^\n+|\n+$/g, ""), i % 2 === 1])
    .filter(([part]) => part)
    .map(([part, isCode]) => (isCode ? el("pre", "", part) : el("p", "", ...inline(part))));
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (!(minutes >= 1)) return "now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString([], { month: "short", day: "numeric" });
}
