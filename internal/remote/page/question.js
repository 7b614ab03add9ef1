import { diff, el, exact, word } from "./text.js";

// A tap that was aimed at what stood there before must not answer.
const armingDelay = 600;

const answerers = {
  user: "at the machine", phone: "from a phone", reviewer: "by the reviewer", hook: "by a hook", agent: "in the other agent",
};

// verdict words an Answered event.
export function verdict({ answer, by, reason }) {
  const who = answerers[word(by)];
  const what = { no: "Denied", edit: "Edited", defer: "Left to you" }[word(answer)] ?? "Allowed";
  return (who ? `${what} ${who}` : "Not answered") + (reason ? `: ${exact(reason)}` : "");
}

// Question is the card of a call that waits. It shows the whole line or diff, never a part.
export class Question {
  constructor(question, send) {
    const { summary, host, dir, deadline, call = {}, ruling = {} } = question;
    const fact = (text) => el("p", "fact", text);
    this.controls = ruling.localOnly ? el("p", "local", "Waiting for the machine. Only it can answer this question.") : controls(send);
    this.node = el(
      "section",
      "question waiting",
      el("h2", "", host ? `Connect to ${exact(host)}?` : `Allow ${exact(call.tool)}?`),
      el("pre", "", exact(summary || call.input)),
      question.diff && diff(question.diff),
      dir && fact(`in ${exact(dir)}`),
      ruling.asksFor && fact(`asks for: ${exact(ruling.asksFor.join(", "))}`),
      ...(ruling.reasons ?? []).map((reason) => fact(exact(reason))),
      ruling.grants && fact(`a yes grants: ${exact(ruling.grants.join(", "))}`),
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

function controls(send) {
  const reason = Object.assign(el("input"), { placeholder: "If you deny: why? (optional)", ariaLabel: "Why you deny" });
  const deny = el("button", "deny", "Deny");
  const allow = el("button", "allow primary", "Allow");
  const group = Object.assign(el("fieldset", "", reason, deny, allow), { disabled: true });
  const answer = async (body) => {
    group.disabled = true;
    // After a success the buttons go when the answer's event comes, as on every other screen.
    group.disabled = await send(body);
  };
  deny.onclick = () => answer({ answer: "no", reason: reason.value });
  allow.onclick = () => answer({ answer: "yes" });
  setTimeout(() => (group.disabled = false), armingDelay);
  return group;
}
