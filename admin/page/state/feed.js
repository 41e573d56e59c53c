// The stream of statuses. Unlike polling, it cannot miss the report of a quick stop.
//
// A browser opens only six connections to a server, and with a stream in each of six tabs no button would work.
// So the tab that streams passes each status on, and a tab that hears from an older one closes its own stream.

import { Refusal, request } from "./api.js";
import { accept, forgetInstance, lose } from "./instance.js";
import { askForToken } from "./session.js";

/** In milliseconds: the silence that ends a stream, the silence after which a tab opens its own, and the pause between tries. */
const streamSilence = 10_000, relaySilence = 2500, pause = 1000;

const tabs = new BroadcastChannel(`lastcall ${location.pathname}`);
const opened = Date.now() + Math.random();

/** A tab listens to others only once the server has admitted it. */
let admitted = false;
let lastRelayed = -Infinity;
let ownStream = new AbortController();

/** @param {MessageEvent<{opened: number, status: import("./types.js").Status}>} message */
tabs.onmessage = ({ data }) => {
  if (!admitted) return;
  lastRelayed = performance.now();
  accept(data.status);
  if (data.opened < opened) ownStream.abort();
};

const relayed = () => performance.now() - lastRelayed < relaySilence;

/** Keeps the instance up to date for as long as the page is open. */
export async function follow() {
  for (;;) {
    try {
      if (!relayed()) await stream();
    } catch (err) {
      if (err instanceof Refusal && err.status === 401) {
        admitted = false;
        forgetInstance();
        await askForToken();
        continue;
      }
      if (!relayed()) lose(err instanceof Refusal ? `The instance answered: ${err.message}.` : "The instance does not answer.");
    }
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

async function stream() {
  const control = (ownStream = new AbortController());
  const watchdog = () => setTimeout(() => control.abort(), streamSilence);
  let timer = watchdog();
  try {
    const response = await request("status?watch=true", { signal: control.signal });
    const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      clearTimeout(timer);
      timer = watchdog();
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop() ?? "";
      for (const status of lines.map((line) => JSON.parse(line))) {
        admitted = true;
        accept(status);
        tabs.postMessage({ opened, status });
      }
    }
  } finally {
    clearTimeout(timer);
    control.abort();
  }
}
