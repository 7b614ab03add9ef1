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
  constructor(question, send) {
    const { inquiry, deadline, ruling = {} } = question;
    if (ruling.localOnly) this.controls = el("p", "local", "Waiting for the machine. Only it can answer this question.");
    else this.controls = inquiry ? inquiryControls(inquiry, send) : callControls(send);
    this.inquiry = inquiry;
    this.node = el(
      "section",
      "question waiting",
      ...(inquiry ? [el("h2", "", plain(inquiry.text))] : callFacts(question)),
      deadline && fact(`waits until ${new Date(deadline).toLocaleTimeString([], { timeStyle: "short" })}`),
      this.controls,
    );
  }

  settle(text) {
    if (!this.node.classList.contains("waiting")) return;
    this.node.classList.remove("waiting");
    this.controls.replaceWith(el("p", "verdict", text));
  }
}

const fact = (text) => el("p", "fact", text);

function callFacts({ summary, host, dir, diff: change, call = {}, ruling = {} }) {
  return [
    el("h2", "", host ? `Connect to ${exact(host)}?` : `Allow ${exact(call.tool)}?`),
    el("pre", "", exact(summary || call.input)),
    change && diff(change),
    dir && fact(`in ${exact(dir)}`),
    ruling.asksFor && fact(`asks for: ${exact(ruling.asksFor.join(", "))}`),
    ...(ruling.reasons ?? []).map((reason) => fact(exact(reason))),
    ruling.grants && fact(`a yes grants: ${exact(ruling.grants.join(", "))}`),
  ];
}

// controls calls fill with a maker of buttons, each of which sends what its body() gives.
function controls(send, fill) {
  const group = Object.assign(el("fieldset"), { disabled: true });
  const button = (className, label, body) =>
    Object.assign(el("button", className, label), {
      async onclick() {
        group.disabled = true;
        // After a success the buttons go when the answer's event comes, as on every other screen.
        group.disabled = await send(body());
      },
    });
  group.append(...fill(button));
  setTimeout(() => (group.disabled = false), armingDelay);
  return group;
}

function callControls(send) {
  const reason = Object.assign(el("input"), { placeholder: "If you deny: why? (optional)", ariaLabel: "Why you deny" });
  return controls(send, (button) => [
    reason,
    button("deny", "Deny", () => ({ answer: "no", reason: reason.value })),
    button("allow primary", "Allow", () => ({ answer: "yes" })),
  ]);
}

function inquiryControls({ options = [], yesOrNo }, send) {
  const no = () => ({ answer: "no" });
  if (yesOrNo) return controls(send, (button) => [button("deny", "No", no), button("allow primary", "Yes", () => ({ answer: "yes" }))]);
  const own = Object.assign(el("input"), { placeholder: "Your own answer", ariaLabel: "Your answer" });
  return controls(send, (button) => [
    ...options.map((option) => button("option", plain(option), () => ({ answer: "yes", reason: option }))),
    own,
    button("deny", "Skip", no),
    button("allow primary", "Answer", () => (own.value.trim() ? { answer: "yes", reason: own.value } : no())),
  ]);
}
