// @ts-check

import { get } from "./client.js";
import { Question } from "./question.js";

/**
 * A question as efrd lists it. It comes without `title` and `question` if the page has its card.
 * @typedef {{id: string, conversation: string, takesWords: boolean, title: string | undefined, question: object | undefined}} Waiting
 */

/** WaitingQuestions shows the questions of all conversations, and counts them in the page's title. */
export class WaitingQuestions {
  /** @type {Map<string, Question>} */
  #cards = new Map();
  #conversation = "";
  /** @type {Promise<boolean>} */
  #latest = Promise.resolve(true);
  #queued = false;
  #tray;
  #answer;

  /**
   * @param {HTMLElement} tray
   * @param {(id: string, body: object) => Promise<boolean>} answer
   */
  constructor(tray, answer) {
    this.#tray = tray;
    this.#answer = answer;
  }

  /**
   * refresh asks efrd what waits now. Requests go one at a time, so that no older list replaces a newer one.
   * @returns {Promise<boolean>} whether efrd has answered
   */
  refresh() {
    if (this.#queued) return this.#latest;
    this.#queued = true;
    this.#latest = this.#latest.then(() => {
      this.#queued = false;
      return this.#fetch();
    });
    return this.#latest;
  }

  async #fetch() {
    const have = new URLSearchParams([...this.#cards.keys()].map((id) => ["have", id]));
    try {
      this.show(await get(`questions?${have}`, new AbortController().signal));
      return true;
    } catch {
      return false;
    }
  }

  /** @param {Waiting[]} waiting */
  show(waiting) {
    const gone = [...this.#cards].filter(([id]) => !waiting.some((entry) => entry.id === id));
    const added = waiting.filter((entry) => entry.question);
    if (gone.length + added.length === 0) return;
    for (const [id, card] of gone) {
      card.node.remove();
      this.#cards.delete(id);
    }
    for (const entry of added) {
      const card = new Question(entry, (/** @type {object} */ body) => this.#answer(entry.id, body).then(() => this.refresh()));
      this.#cards.set(entry.id, card);
      this.#tray.append(card.node);
    }
    for (const card of this.#cards.values()) card.arm();
    if (!this.#tray.querySelector("[open]")) this.focusOn(this.#conversation);
    document.title = waiting.length ? `(${waiting.length}) waiting · efr` : "efr";
  }

  /**
   * focusOn opens the first question of a conversation, and folds the others.
   * @param {string} conversation
   */
  focusOn(conversation) {
    this.#conversation = conversation;
    const cards = [...this.#cards.values()];
    const first = cards.find((card) => card.conversation === conversation);
    for (const card of cards) card.node.open = card === first;
    first?.node.scrollIntoView({ block: "start" });
  }
}
