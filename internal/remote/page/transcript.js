import { Question, verdict } from "./question.js";
import { diff, el, exact, plain, prose, word } from "./text.js";

const liveOutputLimit = 4_000;

// Transcript shows a conversation's events. It has one method for each kind that it shows.
export class Transcript {
  node = el("div", "transcript");
  #turns = new Set();
  #calls = new Map();
  #questions = new Map();
  #draft = null;
  #answer;

  // answer(id, body) resolves to whether the answer was taken.
  constructor(answer) {
    this.#answer = answer;
  }

  get running() {
    return this.#turns.size > 0;
  }

  add(event) {
    for (const kind of Object.keys(event)) {
      if (Object.hasOwn(Transcript.prototype, kind)) this[kind](event[kind], event);
    }
  }

  // dropDraft forgets a reply that was streaming, whose rest was lost. It comes again whole.
  dropDraft() {
    this.#draft?.node.remove();
    this.#draft = null;
  }

  #note(text, className = "") {
    this.node.append(el("p", `note ${className}`, plain(text)));
  }

  turnStarted({ prompt, origin, settings = {}, notes = [] }, { turnId }) {
    this.#turns.add(turnId);
    if (prompt) this.node.append(el("p", "prompt", plain(prompt)));
    const from = { terminal: "terminal", phone: "phone", job: "job notice", run: "efr run", agent: "another agent" }[word(origin)];
    this.#note([from, word(settings.mode), settings.model].filter(Boolean).join(" · "), `tag ${word(settings.mode)}`);
    for (const note of notes) this.#note(note);
  }

  steered({ text }) {
    this.node.append(el("p", "prompt", plain(text)));
  }

  textDelta({ text = "", reasoning }, { delegate }) {
    if (reasoning || delegate) return;
    this.#draft ??= { text: "", node: this.node.appendChild(el("div", "reply")) };
    this.#draft.text += text;
    this.#draft.node.replaceChildren(...prose(this.#draft.text));
  }

  modelReplied({ text }, { delegate }) {
    if (delegate) return;
    this.dropDraft();
    if (text) this.node.append(el("div", "reply", ...prose(text)));
  }

  callDecided({ call, summary }, { delegate }) {
    const state = el("span", "state");
    const output = el("pre", "output");
    const head = el("summary", "", el("span", "tool", exact(call.tool)), el("code", "", exact(summary)), state);
    const node = el("details", delegate ? "call delegated" : "call", head, output);
    this.#calls.get(call.id)?.node.remove();
    this.#calls.set(call.id, { node, state, output, decoder: new TextDecoder(), live: "" });
    this.node.append(node);
  }

  callStarted({ callId }) {
    this.#calls.get(callId)?.state.replaceChildren("running");
  }

  callOutput({ callId, data = "" }) {
    const call = this.#calls.get(callId);
    if (!call) return;
    const bytes = Uint8Array.from(atob(data), (c) => c.charCodeAt(0));
    call.live = (call.live + call.decoder.decode(bytes, { stream: true })).slice(-liveOutputLimit);
    call.output.textContent = plain(call.live);
    call.node.open = true;
    call.output.scrollTop = call.output.scrollHeight;
  }

  callFinished({ callId, outcome, result, exitCode, diff: change }) {
    const call = this.#calls.get(callId);
    if (!call) return;
    this.#calls.delete(callId);
    call.state.textContent = exitCode ? `exit ${exitCode}` : word(outcome);
    call.state.classList.add(word(outcome) === "ok" && !exitCode ? "good" : "bad");
    call.output.replaceWith(change ? diff(change) : el("pre", "output", plain(result)));
    call.node.open = false;
  }

  question(question, { turnId }) {
    const card = new Question(question, (body) => this.#answer(question.id, body));
    this.#questions.get(question.id)?.card.node.remove();
    this.#questions.set(question.id, { card, turnId });
    this.node.append(card.node);
  }

  answered(answer) {
    const asked = this.#questions.get(answer.questionId);
    if (asked) asked.card.settle(verdict(answer));
    else this.#note(verdict(answer));
  }

  passwordPrompt() {
    this.#note("The command waits for a password at the machine.");
  }

  hostReached({ host, allowed }) {
    if (!allowed) this.#note(`Refused a connection to ${host}`);
  }

  notice({ text, warning }) {
    this.#note(text, warning ? "bad" : "");
  }

  undone({ summary }) {
    this.#note(summary);
  }

  turnEnded({ ending, error, notes = [] }, { turnId }) {
    this.#turns.delete(turnId);
    this.#draft = null;
    for (const asked of this.#questions.values()) {
      if (asked.turnId === turnId) asked.card.settle("Not answered");
    }
    if (word(ending) === "interrupted") this.#note("Interrupted");
    if (error) this.#note(error, "bad");
    for (const note of notes) this.#note(note);
  }
}
