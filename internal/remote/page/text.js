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

// lineEnds drops the carriage returns of a CRLF file. Where only some lines have one, a sign shows which.
function lineEnds(text) {
  const someLackIt = /^(?!--- |\+\+\+ )[-+ ][^\r\n]*\n(?!\\)/m.test(text);
  return text.replaceAll("\r\n", someLackIt ? "␍\n" : "\n");
}

export function diff(text) {
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  const lines = exact(lineEnds(text)).replace(/\n$/, "").split("\n");
  const block = el("pre", "diff");
  for (const line of lines) block.append(el("span", kinds[line[0]], line));
  return block;
}

// prose builds a reply from the nodes that efrd has rendered it into.
export const prose = (nodes = []) =>
  nodes.map(({ tag, text, marker, children }) => {
    if (!tag) return plain(text);
    const node = el(tag, "", plain(text), ...prose(children));
    if (marker) node.style.listStyleType = `"${marker} "`;
    return node;
  });

export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (!(minutes >= 1)) return "now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(time).toLocaleDateString([], { month: "short", day: "numeric" });
}
