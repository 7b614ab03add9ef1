import { diff, el, exact, plain, word } from "./text.js";

// A tap that was aimed at what stood there before must not answer.
const armingDelay = 600;

const answerers = {
  user: "at the machine", phone: "from a phone", reviewer: "by the reviewer", hook: "by a hook", agent: "in the other agent",
};

// verdict words an Answered event.
export function verdict({ answer, by, reason }, inquiry) {
  const who = answerers[word(by)];
  const words = inquiry ? { no: "Declined", yes: "Answered" } : { no: "Denied", edit: "Edited", defer: "Left to you" };
  const what = words[word(answer)] ?? "Allowed";
  return (who ? `${what} ${who}` : "Not answered") + (reason ? `: ${exact(reason)}` : "");
}

// Question is the card of a call that waits, or of a question of the agent's.
// It shows the whole line or diff, never a part.
export class Question {
  #controls = el("fieldset");
  #arming;

  // send(body) resolves when efrd has taken or refused the answer.
  constructor({ question, conversation, title, takesWords }, send) {
    const { inquiry, deadline, ruling = {} } = question;
    const button = (className, label, body) =>
      Object.assign(el("button", className, label), {
        onclick: async () => {
          this.#controls.disabled = true;
          await send(body());
          this.arm();
        },
      });
    this.#controls.append(...(inquiry ? inquiryControls(inquiry, takesWords, button) : callControls(takesWords, button)));
    this.conversation = conversation;
    this.node = el(
      "details",
      "question",
      el("summary", "", heading(question)),
      Object.assign(el("a", "fact", `In “${plain(title) || "Untitled"}”`), { href: `#c=${encodeURIComponent(conversation)}` }),
      question.dir && fact(exact(question.dir)),
      ...(inquiry ? [el("p", "", plain(inquiry.text))] : callFacts(question)),
      deadline && fact(`waits until ${new Date(deadline).toLocaleTimeString([], { timeStyle: "short" })}`),
      ruling.localOnly ? el("p", "local", "Waiting for the machine. Only it can answer this question.") : this.#controls,
    );
    // Cards of one name open one at a time.
    this.node.name = "question";
    this.node.ontoggle = () => this.arm();
    this.arm();
  }

  // arm makes the buttons wait a moment, as they must whenever they have moved.
  arm() {
    const buttons = this.#controls;
    buttons.disabled = !buttons.querySelector("input:focus");
    clearTimeout(this.#arming);
    this.#arming = setTimeout(() => (buttons.disabled = false), armingDelay);
  }
}

const fact = (text) => el("p", "fact", text);

function heading({ inquiry, host, summary, call = {} }) {
  if (inquiry) return `The agent asks: ${plain(inquiry.text)}`;
  return host ? `Connect to ${exact(host)}?` : `Allow ${exact(call.tool)}? ${exact(summary)}`;
}

function callFacts({ summary, undo, diff: change, call = {}, ruling = {} }) {
  const { description, verdicts = [], reasons = [], grants } = ruling;
  const isRoutine = (reason) => description && verdicts.some((found) => found.routine && found.reason === reason);
  return [
    el("pre", "", exact(summary || call.input)),
    change && diff(change),
    description && el("p", ruling.dangerous ? "bad" : "", exact([description, undo].filter(Boolean).join("; "))),
    ...reasons.filter((reason) => !isRoutine(reason)).map((reason) => fact(exact(reason))),
    grants && fact(`a yes grants: ${exact(grants.join(", "))}`),
  ];
}

function callControls(takesWords, button) {
  const reason = Object.assign(el("input"), { placeholder: "Why not? (optional)", ariaLabel: "Why you deny", hidden: !takesWords });
  return [reason, button("deny", "Deny", () => ({ answer: "no", reason: reason.value })), button("allow primary", "Allow", () => ({ answer: "yes" }))];
}

function inquiryControls({ options = [], yesOrNo }, takesWords, button) {
  const no = () => ({ answer: "no" });
  if (yesOrNo) return [button("deny", "No", no), button("allow primary", "Yes", () => ({ answer: "yes" }))];
  const choices = options.map((option) => button("option", plain(option), () => ({ answer: "yes", reason: option })));
  if (!takesWords) return [...choices, button("deny", "Skip", no), fact("In full mode, only the machine can answer in its own words.")];
  const own = Object.assign(el("input"), { placeholder: "Your own answer", ariaLabel: "Your answer" });
  const answer = Object.assign(button("allow primary", "Answer", () => ({ answer: "yes", reason: own.value })), { disabled: true });
  own.oninput = () => (answer.disabled = !own.value.trim());
  return [...choices, own, button("deny", "Skip", no), answer];
}
