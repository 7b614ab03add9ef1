// The page's three screens: pairing, the list and one conversation. The address's fragment picks one.

import { follow, get, isPaired, pair, pause, post } from "./client.js";
import { ago, baseName, el, exact, plain } from "./text.js";
import { Transcript } from "./transcript.js";

const listRefresh = 3_000;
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
    say("problem", error instanceof TypeError ? "No connection. Check whether it arrived before you try again." : error.message);
    return false;
  }
}

function show(screen, title, content) {
  leaving.abort();
  leaving = new AbortController();
  setTitles(title, "");
  $("back").hidden = $("composer").hidden = screen !== "conversation";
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

function row({ id, title, dir, updated, running, waiting }) {
  const badge = waiting ? el("span", "badge asks", "question") : running && el("span", "badge", "running");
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
    list.replaceChildren(...(rows.length ? rows : [el("div", "empty", el("h2", "", "No conversations yet"))]));
  }
}

function setComposer(id, running) {
  $("stop").hidden = !running;
  $("text").placeholder = running ? "Steer the turn" : "Ask efr";
  $("stop").onclick = () => attempt(() => post(`conversations/${id}/interrupt`));
  $("composer").onsubmit = async (event) => {
    event.preventDefault();
    const text = $("text").value;
    if (!text.trim()) return;
    $("send").disabled = true;
    await attempt(async () => {
      const sent = await post(id ? `conversations/${id}/${running ? "steer" : "send"}` : "conversations", { text });
      $("text").value = "";
      if (!id) location.replace(`#c=${encodeURIComponent(sent.conversation)}`);
    });
    $("send").disabled = false;
  };
}

function showNew() {
  show("conversation", "New conversation", el("div", "empty", el("p", "", "A turn from the phone runs with at most cautious.")));
  setComposer("", false);
  $("text").focus();
}

function showConversation(id) {
  const transcript = new Transcript((question, body) => attempt(() => post(`questions/${encodeURIComponent(question)}/answer`, body)));
  const signal = show("conversation", "Conversation", transcript.node);
  let title;
  setComposer(id, false);
  follow(id, signal, {
    onConnection(up, problem) {
      showConnection(up, problem);
      if (!up) transcript.dropDraft();
    },
    onEvent(event) {
      transcript.add(event);
      setComposer(id, transcript.running);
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
