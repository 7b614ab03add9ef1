// Talks to efrd. The device's key lives in this origin's storage and goes in a header.

const keyName = "efr-device-key";
// efrd sends a heartbeat every 10 seconds.
const silenceLimit = 25_000;
// A dead link says nothing, so each request has its time. A prompt may wait for MCP servers to start.
const getLimit = 8_000;
const postLimit = 20_000;
const longestPause = 5_000;

export const isPaired = () => localStorage.getItem(keyName) !== null;

async function request(path, options) {
  const key = localStorage.getItem(keyName);
  const response = await fetch(`api/${path}`, { ...options, headers: { Authorization: `Bearer ${key}` } });
  if (response.ok) return response;
  if (response.status === 401 && path !== "pair" && key === localStorage.getItem(keyName)) {
    localStorage.removeItem(keyName);
    dispatchEvent(new Event("unpaired"));
  }
  const body = await response.json().catch(() => ({}));
  // An answer that is not efrd's comes from a reverse proxy that cannot reach it.
  if (!body.error) throw new TypeError(`the server answered ${response.status}`);
  throw new Error(body.error);
}

export async function get(path, signal) {
  return (await request(path, { signal: AbortSignal.any([signal, AbortSignal.timeout(getLimit)]) })).json();
}

export async function post(path, body = {}) {
  return (await request(path, { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(postLimit) })).json();
}

// isLinkFailure tells a request that got no answer from one that efrd refused.
export const isLinkFailure = (error) => error instanceof TypeError || error instanceof DOMException;

export async function pair(code) {
  const name = navigator.userAgent.match(/iPhone|iPad|Android|Macintosh|Windows/)?.[0] ?? "browser";
  localStorage.setItem(keyName, (await post("pair", { code, name })).key);
}

// onWake calls a function whenever the page comes back into view or the phone finds a network.
function onWake(wake, signal) {
  addEventListener("online", wake, { signal });
  document.addEventListener("resume", wake, { signal });
  document.addEventListener("visibilitychange", () => document.hidden || wake(), { signal });
}

// pause waits, but not past the moment when the phone wakes or finds a network.
export function pause(milliseconds, signal) {
  const over = new AbortController();
  return new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    onWake(resolve, over.signal);
    signal.addEventListener("abort", resolve, { signal: over.signal });
  }).finally(() => over.abort());
}

// readLines calls onLine for each line until the stream ends, fails or falls silent. It also gives up when
// the page wakes: a connection seldom outlasts a sleep, and says nothing of its end.
async function readLines(path, signal, onLine) {
  const silence = new AbortController();
  const giveUp = () => silence.abort();
  let timer = setTimeout(giveUp, silenceLimit);
  signal.addEventListener("abort", giveUp, { signal: silence.signal });
  onWake(giveUp, silence.signal);
  try {
    const response = await request(path, { signal: silence.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", piece; !(piece = await reader.read()).done; ) {
      clearTimeout(timer);
      timer = setTimeout(giveUp, silenceLimit);
      const lines = (rest + piece.value).split("\n");
      rest = lines.pop();
      lines.forEach(onLine);
    }
  } finally {
    clearTimeout(timer);
    giveUp();
  }
}

// follow delivers each stored event of a conversation once and in order, across lost connections.
export async function follow(conversation, turns, signal, { onEvent, onLoss, onConnection }) {
  let after = "0";
  for (let failures = 0; !signal.aborted; failures++) {
    let problem = "";
    let opened = false;
    await readLines(`conversations/${conversation}/events?after=${after}&turns=${turns}`, signal, (line) => {
      const event = line ? JSON.parse(line) : {};
      if (event.error) {
        problem = event.error;
        return;
      }
      opened = true;
      onConnection(true);
      if (!line) return;
      after = event.seq ?? after;
      onEvent(event);
    }).catch(() => {});
    if (signal.aborted) return;
    onLoss();
    if (opened && !problem) failures = 0;
    // One lost stream is no outage yet, as the next may open at once.
    if (failures > 0 || problem) onConnection(false, problem);
    await pause(Math.min(250 * 2 ** failures, longestPause), signal);
  }
}
