// The page's state: the stream of statuses, the token, and what the buttons do.

const $ = (id) => document.getElementById(id);

const model = {
  status: null, // the latest
  history: new Map(), // task name → samples for its charts
  dead: new Map(), // task name → {items, error, count, at}
  stoppedBy: new Map(), // service name → seconds into the stop at which it was first seen stopped
  offline: "", // why the status is out of date
  failure: "", // why the last button did not work
};

// Browsers may forbid storage; the page then forgets on reload.
function stored(area, name, value) {
  try {
    const key = `lastcall.${name} ${location.pathname}`;
    if (value !== undefined) window[area].setItem(key, value);
    return window[area].getItem(key) ?? "";
  } catch {
    return value ?? "";
  }
}

let token = stored("sessionStorage", "token");

async function request(path, options = {}) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw Object.assign(new Error(body.message ?? `HTTP ${response.status}`), { status: response.status });
}

const taskPath = (name, rest) => `tasks/${encodeURIComponent(name)}/${rest}`;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// follow shows each line of the status stream until that ends or goes silent.
async function follow() {
  const silence = new AbortController();
  const countdown = () => setTimeout(() => silence.abort(), 10_000);
  let timer = countdown();
  try {
    const response = await request("status?watch=true", { signal: silence.signal });
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
      clearTimeout(timer);
      timer = countdown();
      const lines = (rest + chunk.value).split("\n");
      rest = lines.pop();
      for (const line of lines) accept(JSON.parse(line));
      render();
    }
  } finally {
    clearTimeout(timer);
  }
}

function accept(status) {
  if (status.uptime_seconds < model.status?.uptime_seconds || (model.status?.stop && !status.stop)) {
    for (const map of [model.history, model.dead, model.stoppedBy]) map.clear(); // a new process
  }
  if (status.stop && !model.status?.stop) scrollTo(0, 0); // to the timeline
  model.status = status;
  model.offline = "";
  for (const task of status.tasks) {
    remember(task, status.uptime_seconds);
    if (!status.stop) loadDead(task);
  }
  for (const service of status.phases.flatMap((phase) => phase.services)) {
    if (status.stop && !alive(service) && !model.stoppedBy.has(service.name)) {
      model.stoppedBy.set(service.name, status.stop.elapsed_seconds);
    }
  }
}

// remember adds a sample whose rate is the mean of the last few seconds.
function remember(task, at) {
  const samples = (model.history.get(task.name) ?? []).filter((s) => s.at >= at - chartSeconds);
  const base = samples.find((s) => s.at >= at - 3.5) ?? samples.at(-1);
  const rate = base && at - base.at >= 0.5 ? (task.done - base.done) / (at - base.at) : undefined;
  samples.push({ at, done: task.done, rate, pending: task.backlog?.pending });
  model.history.set(task.name, samples);
}

// loadDead asks for the list when the count has changed, and otherwise rarely.
async function loadDead({ name, backlog }) {
  if (!backlog?.dead) return model.dead.delete(name);
  const list = model.dead.get(name) ?? { items: [] };
  if (list.loading || (list.count === backlog.dead && Date.now() - list.at < 10_000)) return;
  model.dead.set(name, Object.assign(list, { loading: true, count: backlog.dead, at: Date.now() }));
  try {
    list.items = (await (await request(taskPath(name, "dead?limit=50"))).json()).items;
    list.error = "";
  } catch (err) {
    list.error = err.message;
  }
  list.loading = false;
  render();
}

async function act(what, path, body) {
  try {
    await request(path, { method: "POST", body: body && JSON.stringify(body) });
    model.failure = "";
    $("said").textContent = `Done: ${what}`;
  } catch (err) {
    model.failure = `Could not ${what}: ${err.message}`;
  }
  render();
}

const actions = {
  pause: (name) => act(`pause ${name}`, taskPath(name, "pause")),
  resume: (name) => act(`resume ${name}`, taskPath(name, "resume")),
  async retry(name, key) {
    if (key === undefined) await act(`retry the dead rows of ${name}`, taskPath(name, "dead/retry"));
    else await act(`retry ${key}`, taskPath(name, "dead/retry"), { keys: [key] });
    const list = model.dead.get(name);
    if (list) list.at = 0;
  },
};

function render() {
  const { status, offline, failure } = model;
  const over = status?.state === "stopped";
  const [state, tone] = offline && !over ? ["unreachable", "bad"] : appState(status);
  const notice = over ? "" : offline || failure;
  const card = document.activeElement.closest("article");
  document.title = `${state} · lastcall`;
  document.body.classList.toggle("stale", Boolean(offline) && !over);
  $("state").className = `pill ${tone}`;
  draw($("state"), [state]);
  draw($("instance"), [location.host, status && !over && ` · up ${span(Math.floor(status.uptime_seconds) || 1)}`]);
  draw($("notice"), [notice]);
  $("notice").hidden = !notice;
  $("stop").hidden = !status?.exposed.includes("shutdown") || Boolean(status.stop || offline);
  $("forget").hidden = !token || !status;
  draw($("view"), status ? overview(model, actions) : []);
  // When a retried row takes its button with it, keep the keyboard nearby.
  if (card && document.activeElement === document.body) card.focus({ preventScroll: true });
}

function askForToken() {
  Object.assign(model, { status: null, offline: "" });
  render();
  draw($("state"), ["locked"]);
  $("refused").hidden = !token;
  $("login").hidden = false;
  $("token").value = "";
  $("token").focus();
  return new Promise((resolve) => {
    $("login").onsubmit = (event) => {
      event.preventDefault();
      token = stored("sessionStorage", "token", $("token").value.trim());
      $("login").hidden = true;
      resolve();
    };
  });
}

function setTheme(theme) {
  document.documentElement.dataset.theme = stored("localStorage", "theme", theme);
  $("theme").textContent = `Theme: ${theme}`;
}

const nextTheme = { auto: "dark", dark: "light", light: "auto" };
setTheme(stored("localStorage", "theme") || "auto");
$("theme").onclick = () => setTheme(nextTheme[document.documentElement.dataset.theme] ?? "auto");
$("stop").onclick = () => $("confirm").showModal();
$("really").onclick = () => act("stop", "shutdown");
$("forget").onclick = () => {
  stored("sessionStorage", "token", "");
  location.reload();
};

for (;;) {
  try {
    await follow();
  } catch (err) {
    if (err.status === 401) {
      await askForToken();
      continue;
    }
    const cause = err.status ? `The instance answered: ${err.message}.` : "The instance does not answer.";
    model.offline = `${cause} ${model.status ? "This is the last that was seen of it. " : ""}Trying again…`;
    render();
  }
  await sleep(1000);
}
