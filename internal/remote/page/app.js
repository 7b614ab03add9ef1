// The page's three screens: pairing, the list and one conversation. The address's fragment picks one.

import { Composer } from "./composer.js";
import { follow, get, isLinkFailure, isPaired, pair, pause, post } from "./client.js";
import { ago, baseName, el, exact, plain } from "./text.js";
import { Transcript } from "./transcript.js";
import { WaitingQuestions } from "./waiting.js";

const refreshEvery = 2_000;
const turnsAtOnce = 30;
// efrd lists no more conversations than this.
const longestList = 100;
const $ = (id) => document.getElementById(id);

// leaving ends all that the current screen has started.
let leaving = new AbortController();

function say(id, text) {
  $(id).textContent = plain(text);
  $(id).hidden = !text;
}

// outages has the reason for each part of the page that cannot reach efrd now.
const outages = new Map();

function showConnection(part, up, problem) {
  if (!up) outages.set(part, problem || "No connection. Trying again…");
  else if (outages.delete(part)) {
    outages.delete("questions"); // efrd is back, though their next request has yet to go out
    say("problem", "");
  }
  say("offline", outages.get("screen") ?? outages.get("questions"));
}

// attempt shows why an action failed, and reports whether it worked.
async function attempt(action) {
  say("problem", "");
  try {
    await action();
    return true;
  } catch (error) {
    say("problem", isLinkFailure(error) ? "That may not have arrived. Check before you try again." : error.message);
    return false;
  }
}

const questions = new WaitingQuestions($("questions"), (id, body) => attempt(() => post(`questions/${encodeURIComponent(id)}/answer`, body)));

async function watchQuestions() {
  for (const forever = new AbortController().signal; ; await pause(refreshEvery, forever)) {
    if (!isPaired()) continue;
    const reached = await questions.refresh();
    showConnection("questions", reached || !isPaired());
  }
}

function show(screen, title, content) {
  leaving.abort();
  leaving = new AbortController();
  setTitles(title, "");
  questions.focusOn("");
  $("back").hidden = $("composer").hidden = screen !== "conversation";
  $("new").hidden = screen !== "list";
  showConnection("screen", true);
  say("problem", "");
  $("screen").replaceChildren(content);
  return leaving.signal;
}

function setTitles(title, subtitle) {
  $("title").textContent = title;
  $("subtitle").textContent = subtitle;
}

function showUnpaired(heading) {
  questions.show([]);
  const how = el("p", "", "On your machine, run ", el("code", "", "efr phone pair"), " and scan the code.");
  show("unpaired", "efr", el("div", "empty unpaired", el("h2", "", heading), how));
}

function row({ id, title, dir, updated, running, waiting, paused }) {
  let badge = running && el("span", "badge", "running");
  if (waiting || paused) badge = el("span", "badge asks", paused && !running ? "paused" : "question");
  const link = el("a", "row", el("strong", "", plain(title) || "Untitled"), badge, el("small", "", `${baseName(dir)} · ${ago(updated)}`));
  link.href = `#c=${encodeURIComponent(id)}`;
  return link;
}

async function showList() {
  const list = el("div", "list");
  const signal = show("list", "Conversations", list);
  for (let shown; !signal.aborted; await pause(refreshEvery, signal)) {
    if (document.hidden) continue;
    const result = await get("conversations", signal).catch(() => null);
    if (signal.aborted) return;
    showConnection("screen", result !== null);
    if (!result) continue;
    const rows = (result.conversations ?? []).map(row);
    // Rows that have not changed stay, or a tap could land on one that is just being replaced.
    const current = rows.map((link) => link.href + link.textContent).join("\n");
    if (current === shown) continue;
    shown = current;
    if (rows.length >= longestList) rows.push(el("p", "note", `These are the latest ${longestList}. efr history lists all.`));
    list.replaceChildren(...(rows.length ? rows : [el("div", "empty", el("h2", "", "No conversations yet"))]));
  }
}

async function showNew() {
  const choice = Object.assign(el("select"), { id: "place" });
  const content = el("div", "empty", el("label", "", "Runs in", choice), el("p", "", "A turn from the phone runs with at most cautious."));
  const signal = show("conversation", "New conversation", content);
  const composer = new Composer("", signal, attempt);
  $("text").focus();
  for (; !signal.aborted; await pause(refreshEvery, signal)) {
    const answers = await Promise.all([get("places", signal), get("conversations", signal)]).catch((error) => error);
    if (signal.aborted) return;
    const failed = !Array.isArray(answers);
    showConnection("screen", !failed, failed && !isLinkFailure(answers) && answers.message);
    if (failed) continue;
    const [{ places }, { conversations = [] }] = answers;
    const lastDir = `${conversations[0]?.dir}/`;
    choice.append(...places.map((path) => new Option(`${baseName(path)} · ${exact(path)}`, path)));
    const around = places.filter((path) => lastDir.startsWith(`${path}/`)).sort((a, b) => b.length - a.length);
    choice.value = around[0] ?? places[0];
    return composer.startIn(() => choice.value);
  }
}

// keepAtEnd keeps the newest line in view, until the reader scrolls up.
function keepAtEnd(view, content, signal) {
  let follows = true;
  let lastTop = 0;
  const onScroll = () => {
    const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 8;
    follows = atEnd || (follows && view.scrollTop >= lastTop);
    lastTop = view.scrollTop;
  };
  view.addEventListener("scroll", onScroll, { signal });
  // A reader who opens a call wants to read that.
  view.addEventListener("click", (event) => (follows &&= !event.target.closest("summary")), { signal });
  const sizes = new ResizeObserver(() => {
    if (follows) view.scrollTop = view.scrollHeight;
  });
  sizes.observe(view);
  sizes.observe(content);
  signal.addEventListener("abort", () => sizes.disconnect());
}

function showConversation(id, turns = turnsAtOnce) {
  const signal = show("conversation", "Conversation", "");
  const transcript = new Transcript({ signal, showEarlier: () => showConversation(id, 2 * turns) });
  const composer = new Composer(id, signal, attempt);
  let title;
  $("screen").replaceChildren(transcript.node);
  keepAtEnd($("screen"), transcript.node, signal);
  questions.focusOn(id);
  follow(id, turns, signal, {
    onConnection: (up, problem) => showConnection("screen", up, problem),
    onLoss: () => transcript.dropDraft(),
    onEvent(event) {
      transcript.add(event);
      composer.setTurn(transcript.running);
      if (event.question || event.answered?.questionId) questions.refresh();
      const started = event.turnStarted;
      if (started) setTitles((title ||= plain(started.prompt)) || "Conversation", exact(started.project || started.dir));
    },
  });
}

async function route() {
  const at = new URLSearchParams(location.hash.slice(1));
  if (at.has("pair")) {
    // The code is not to stay in the browser's history.
    history.replaceState(null, "", location.pathname);
    const failure = await pair(at.get("pair")).catch((error) => error);
    if (failure && !isPaired()) return showUnpaired(`Not paired: ${failure.message}`);
  }
  if (!isPaired()) showUnpaired("This device is not paired");
  else if (at.has("c")) showConversation(encodeURIComponent(at.get("c")));
  else if (at.has("new")) showNew();
  else showList();
}

addEventListener("hashchange", route);
addEventListener("unpaired", () => showUnpaired("This device is no longer paired"));
route();
watchQuestions();
