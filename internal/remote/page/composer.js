// @ts-check

import { post } from "./client.js";

const form = /** @type {HTMLFormElement} */ (document.getElementById("composer"));
const box = /** @type {HTMLTextAreaElement} */ (document.getElementById("text"));
const sendButton = /** @type {HTMLButtonElement} */ (document.getElementById("send"));
const stopButton = /** @type {HTMLButtonElement} */ (document.getElementById("stop"));

/** @param {string} conversation */
const unsentKey = (conversation) => `unsent:${conversation}`;

/** Composer is the message box of one conversation. It keeps what is left unsent there. */
export class Composer {
  /** @type {{steerable?: boolean} | undefined} */
  #turn;
  /** @type {(() => string) | undefined} */
  #place;
  #sending = false;
  #id;
  #signal;

  /**
   * @param {string} id the conversation, or "" for a new one
   * @param {AbortSignal} signal ends when another screen takes the box
   * @param {(action: () => Promise<unknown>) => Promise<boolean>} attempt shows why an action has failed
   */
  constructor(id, signal, attempt) {
    this.#id = id;
    this.#signal = signal;
    box.value = sessionStorage.getItem(unsentKey(id)) ?? "";
    box.oninput = () => sessionStorage.setItem(unsentKey(id), box.value);
    stopButton.onclick = () => attempt(() => post(`conversations/${id}/interrupt`));
    form.onsubmit = async (event) => {
      event.preventDefault();
      if (!box.value.trim()) return;
      this.#sending = true;
      this.#draw();
      await attempt(() => this.#send(box.value));
      this.#sending = false;
      this.#draw();
    };
    this.#draw();
  }

  /** @param {() => string} place gives the folder of the new conversation */
  startIn(place) {
    this.#place = place;
    this.#draw();
  }

  /** @param {{steerable?: boolean} | undefined} turn the turn that runs now */
  setTurn(turn) {
    this.#turn = turn;
    this.#draw();
  }

  #draw() {
    if (this.#signal.aborted) return;
    const mustWait = this.#turn !== undefined && !this.#turn.steerable;
    const lacksPlace = !this.#id && !this.#place;
    stopButton.hidden = !this.#turn;
    sendButton.disabled = this.#sending || mustWait || lacksPlace;
    if (mustWait) box.placeholder = "Stop it, or wait";
    else box.placeholder = this.#turn ? "Steer the turn" : "Ask efr";
  }

  /** @param {string} text */
  async #send(text) {
    const path = this.#id ? `conversations/${this.#id}/${this.#turn ? "steer" : "send"}` : "conversations";
    const sent = await post(path, { text, place: this.#place?.() });
    // What was typed meanwhile stays, and follows a new conversation to its screen.
    const typed = sessionStorage.getItem(unsentKey(this.#id)) ?? "";
    const rest = typed.startsWith(text) ? typed.slice(text.length).trimStart() : typed;
    sessionStorage.removeItem(unsentKey(this.#id));
    sessionStorage.setItem(unsentKey(this.#id || sent.conversation), rest);
    if (this.#signal.aborted) return;
    box.value = rest;
    if (!this.#id) location.replace(`#c=${encodeURIComponent(sent.conversation)}`);
  }
}
