import { changes } from "./changes.js";
import { verdict } from "./question.js";
import { diff, el, exact, plain, prose, word } from "./text.js";

const liveOutputLimit = 4_000;

// Transcript shows a conversation's events. It has one method for each kind that it shows.
export class Transcript {
  node = el("div", "transcript");
  // #turns has each open turn of a model: whether it is steerable, and its note while it is paused.
  #turns = new Map();
  #calls = new Map();
  #questions = new Map();
  // #steps has the number of the current step of each wrapped program.
  #steps = new Map();
  #draft = null;
  #checklist = null;
  #page;

  // page.showEarlier() asks for more turns, and page.signal ends the transcript's requests.
  constructor(page) {
    this.#page = page;
  }

  // running is the model's turn that runs now, if one does.
  get running() {
    return [...this.#turns.values()].find((turn) => !turn.paused);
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
    return this.node.appendChild(el("p", `note ${className}`, plain(text)));
  }

  earlier(count) {
    const label = `Show earlier turns (${count} more)`;
    if (!this.node.hasChildNodes()) this.node.append(Object.assign(el("button", "earlier", label), { onclick: this.#page.showEarlier }));
  }

  turnStarted({ prompt, origin, settings = {}, notes = [] }, { turnId, turn, steerable }) {
    // A line of efr run, or another agent's call, is not the phone's to stop or steer.
    const hasModel = !["run", "agent"].includes(word(origin));
    if (hasModel) this.#turns.set(turnId, { steerable });
    this.#checklist = null;
    if (prompt) this.node.append(el("p", "prompt", plain(prompt)));
    const from = { terminal: "terminal", phone: "phone", job: "job notice", run: "command", agent: "another agent" }[word(origin)];
    this.#note([`turn ${turn}`, from, word(settings.mode), hasModel && settings.model].filter(Boolean).join(" · "), `tag ${word(settings.mode)}`);
    for (const note of notes) this.#note(note);
  }

  steered({ text }) {
    this.node.append(el("p", "prompt", plain(text)));
  }

  textDelta({ text = "", reasoning }, { delegate, joined }) {
    if (reasoning || delegate) return;
    if (!this.#draft) {
      const missed = joined && el("p", "note", "… This reply is under way. Its start shows when it is whole.");
      const words = el("p");
      this.#draft = { text: "", words, node: this.node.appendChild(el("div", "reply", missed, words)) };
    }
    this.#draft.text += text;
    this.#draft.words.textContent = plain(this.#draft.text);
  }

  retrying({ reason, waitMs = 0 }, { delegate }) {
    if (!delegate) this.dropDraft();
    this.#note(`${reason}; trying again in ${Math.ceil(waitMs / 1000)} s`, "bad");
  }

  modelReplied(_, { delegate, rendered }) {
    if (delegate) return;
    this.dropDraft();
    if (rendered) this.node.append(el("div", "reply", ...prose(rendered)));
  }

  compacted() {
    this.#note("The start of the conversation was summarised for the model.");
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

  callFinished({ callId, outcome, result, exitCode, diff: change, checklist }) {
    const call = this.#calls.get(callId);
    if (!call) return;
    this.#calls.delete(callId);
    if (checklist) return this.#showChecklist(checklist, call.node);
    call.state.textContent = exitCode ? `exit ${exitCode}` : word(outcome);
    call.state.classList.add(word(outcome) === "ok" && !exitCode ? "good" : "bad");
    call.output.replaceWith(change ? diff(change) : el("pre", "output", plain(result)));
    call.node.open = false;
  }

  // A turn has one list, which moves down to where it was last changed.
  #showChecklist(items, place) {
    this.#checklist?.remove();
    this.#checklist = el("ul", "checklist", ...items.map(({ text, state }) => el("li", word(state), plain(text))));
    place.replaceWith(this.#checklist);
  }

  // The question itself is shown on every screen. This is the place for its answer.
  question({ id, inquiry }, { turnId }) {
    this.#questions.get(id)?.note.remove();
    this.#questions.set(id, { inquiry, turnId, note: this.#note("Waits for an answer", "asked") });
  }

  #settle(id, text) {
    this.#questions.get(id).note.replaceWith(el("p", "note", text));
    this.#questions.delete(id);
  }

  turnPaused(_, { turnId }) {
    this.#unpause(turnId);
    this.dropDraft();
    this.#turns.set(turnId, { ...this.#turns.get(turnId), paused: this.#note("Paused until its question is answered.", "paused") });
  }

  #unpause(turnId) {
    const turn = this.#turns.get(turnId);
    turn?.paused?.remove();
    delete turn?.paused;
  }

  answered(answer, { turnId }) {
    this.#unpause(turnId);
    const asked = this.#questions.get(answer.questionId);
    if (asked) this.#settle(answer.questionId, verdict(answer, asked.inquiry));
    else this.#note(verdict(answer));
  }

  stepStarted({ turn: next }, { turnId, turn }) {
    this.node.append(changes(this.#steps.get(turnId) ?? turn, this.#page.signal));
    this.#steps.set(turnId, next);
  }

  passwordPrompt() {
    this.#note("The command waits for a password at the machine.");
  }

  hostReached({ host, allowed }) {
    if (!allowed) this.#note(`Refused a connection to ${host}`);
  }

  loginUsed({ login, destination, allowed, reason }) {
    if (!allowed) this.#note(`Refused ${login} for ${destination}: ${reason}`, "bad");
  }

  notice({ text, warning }) {
    this.#note(text, warning ? "bad" : "");
  }

  undone({ turn, redo }) {
    this.#note(redo ? `The changes of turn ${turn} are back.` : `Turn ${turn} was undone.`);
  }

  rewound({ beforeTurn, redo }) {
    this.#note(redo ? "The rewind was taken back." : `Rewound to before turn ${beforeTurn}. The agent has forgotten that turn and the later ones.`);
  }

  turnEnded({ ending, error, notes = [], changes: changed }, { turnId, turn }) {
    this.#unpause(turnId);
    this.#turns.delete(turnId);
    this.#draft = null;
    for (const [id, asked] of this.#questions) {
      if (asked.turnId === turnId) this.#settle(id, "Not answered");
    }
    if (word(ending) === "interrupted") this.#note("Interrupted");
    if (error) this.#note(error, "bad");
    for (const note of notes) this.#note(note);
    // The last step of a wrapped program has often changed nothing.
    if (changed) this.node.append(changes(this.#steps.get(turnId) ?? turn, this.#page.signal, this.#steps.has(turnId)));
  }
}
