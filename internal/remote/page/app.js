// The page's three screens: pairing, the list and one conversation. The address's fragment picks one.

import { follow, get, isLinkFailure, isPaired, pair, pause, post } from "./client.js";
import { ago, baseName, el, exact, plain } from "./text.js";
import { Transcript } from "./transcript.js";

const listRefresh = 3_000;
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

const showConnection = (up, problem) => say("offline", up ? "" : problem || "No connection. Trying again…");

// attempt shows why an action failed, and reports whether it worked.
async function attempt(action) {
  say("problem", "");
  try {
    await action();
    return true;
  } catch (error) {
    say("problem", isLinkFailure(error) ? "No connection. Check whether it arrived before you try again." : error.message);
    return false;
  }
}

function show(screen, title, content) {
  leaving.abort();
  leaving = new AbortController();
  setTitles(title, "");
  $("back").hidden = $("composer").hidden = screen !== "conversation";
  $("waits").hidden = true;
  $("new").hidden = screen !== "list";
  say("offline", "");
  say("problem", "");
  $("screen").replaceChildren(content);
  return leaving.signal;
}

function setTitles(title, subtitle) {
  $("title").textContent = title;
  $("subtitle").textContent = subtitle;
}

function showUnpaired(heading) {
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
  for (let shown; !signal.aborted; await pause(listRefresh, signal)) {
    if (document.hidden) continue;
    const result = await get("conversations", signal).catch(() => null);
    if (signal.aborted) return;
    showConnection(result !== null);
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

// openComposer gives a conversation, or with "" a new one, the text that was left unsent in it.
function openComposer(id, place = () => undefined) {
  const key = `unsent:${id}`;
  const signal = leaving.signal;
  $("text").value = sessionStorage.getItem(key) ?? "";
  $("text").oninput = () => sessionStorage.setItem(key, $("text").value);
  $("send").disabled = false;
  $("stop").onclick = () => attempt(() => post(`conversations/${id}/interrupt`));
  setRunning(false);
  $("composer").onsubmit = async (event) => {
    event.preventDefault();
    const text = $("text").value;
    if (!text.trim()) return;
    $("send").disabled = true;
    await attempt(async () => {
      const verb = $("stop").hidden ? "send" : "steer";
      const sent = await post(id ? `conversations/${id}/${verb}` : "conversations", { text, place: place() });
      sessionStorage.removeItem(key);
      if (signal.aborted) return;
      $("text").value = "";
      if (!id) location.replace(`#c=${encodeURIComponent(sent.conversation)}`);
    });
    $("send").disabled = false;
  };
}

function setRunning(running) {
  $("stop").hidden = !running;
  $("text").placeholder = running ? "Steer the turn" : "Ask efr";
}

async function showNew() {
  const choice = Object.assign(el("select"), { id: "place" });
  const content = el("div", "empty", el("label", "", "Runs in", choice), el("p", "", "A turn from the phone runs with at most cautious."));
  const signal = show("conversation", "New conversation", content);
  openComposer("", () => choice.value);
  $("text").focus();
  $("send").disabled = true;
  await attempt(async () => {
    const [{ places }, { conversations = [] }] = await Promise.all([get("places", signal), get("conversations", signal)]);
    const lastDir = `${conversations[0]?.dir}/`;
    choice.append(...places.map((path) => new Option(`${baseName(path)} · ${exact(path)}`, path)));
    const around = places.filter((path) => lastDir.startsWith(`${path}/`)).sort((a, b) => b.length - a.length);
    choice.value = around[0] ?? places[0];
    $("send").disabled = false;
  });
}

// pointAtQuestion shows a button while the controls of a question are out of view.
function pointAtQuestion(transcript, signal) {
  const watcher = new IntersectionObserver((entries) => ($("waits").hidden = !watched || entries.at(-1).isIntersecting));
  let watched;
  signal.addEventListener("abort", () => watcher.disconnect());
  $("waits").onclick = () => watched.scrollIntoView({ block: "end" });
  return () => {
    if (watched === transcript.waiting) return;
    watcher.disconnect();
    $("waits").hidden = true;
    if ((watched = transcript.waiting)) watcher.observe(watched);
  };
}

function showConversation(id, turns = turnsAtOnce) {
  const signal = show("conversation", "Conversation", "");
  const transcript = new Transcript({
    signal,
    answer: (question, body) => attempt(() => post(`questions/${encodeURIComponent(question)}/answer`, body)),
    showEarlier: () => showConversation(id, 2 * turns),
  });
  $("screen").replaceChildren(transcript.node);
  const lookForQuestion = pointAtQuestion(transcript, signal);
  let title;
  openComposer(id);
  follow(id, turns, signal, {
    onConnection(up, problem) {
      showConnection(up, problem);
      if (!up) transcript.dropDraft();
    },
    onEvent(event) {
      transcript.add(event);
      setRunning(transcript.running);
      lookForQuestion();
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
