// Views: functions from the latest status to descriptions of elements.

const tones = {
  starting: "info", running: "good", finished: "good", lame_duck: "warn", draining: "warn", stopping: "warn",
  cancelled: "warn", interrupted: "bad", failed: "bad", abandoned: "bad", lost: "bad",
};
const toneOf = (state) => tones[state] ?? "idle";
const words = (state) => (state === "new" ? "not started" : state.replace("_", " "));
const alive = (service) => ["starting", "running", "stopping"].includes(service.state);
const between = (from, to) => Math.max(0, (Date.parse(to) - Date.parse(from)) / 1000);

function appState(status) {
  if (!status) return ["connecting", "idle"];
  return [words(status.state), status.state === "stopped" && status.report.exit_code ? "bad" : toneOf(status.state)];
}

const section = (title, ...body) => h("section", { key: title, "aria-label": title }, h("h2", title), body);
const note = (tone, title, text) => h(`p.note.user.${tone}`, { key: title }, h("b", title), " ", text);
const fact = (name, value) => h("div", h("dt", name), h("dd", value));
const meter = (tone, part, whole) => h(`div.meter.${tone}`, h("div", { style: { width: percent(part, whole) } }));

function overview(model, actions) {
  const { status } = model;
  const over = status.state === "stopped";
  const controls = status.exposed.includes("tasks") && !status.stop && !model.offline ? actions : null;
  const tasks = status.tasks.length > 0 &&
    section("Tasks", h("div.stack.tight", status.tasks.map((task) => taskCard(task, model, controls))));
  const work = !over && runningNow(status);
  return [
    status.stop && section("The stop", timeline(model)),
    h("div.columns", { key: "columns" },
      h("div.stack", tasks || work),
      h("div.stack", section("Phases, in starting order", phases(status)), pools(status), tasks && work)),
  ];
}

function taskState(task, status) {
  const service = status.phases.flatMap((phase) => phase.services).find((s) => s.name === task.name);
  if (service && service.state !== "running") return [words(service.state), toneOf(service.state)];
  if (status.stop) return ["finishing", "warn"];
  if (task.paused) return ["paused", "warn"];
  if (task.outage) return ["source down", "bad"];
  return task.throttled ? ["failing", "bad"] : ["running", "good"];
}

function taskCard(task, model, controls) {
  const { status } = model, { name, backlog, durations } = task;
  const [state, tone] = taskState(task, status);
  const samples = model.history.get(name) ?? [];
  const series = (field) => samples.filter((s) => s[field] !== undefined).map((s) => ({ at: s.at, value: s[field] }));
  const rates = series("rate"), pending = series("pending");
  const verb = task.paused ? "Resume" : "Pause";
  return h("article.card", { key: name, tabindex: -1, "aria-label": `Task ${name}` },
    h("div.row",
      h("h3.user", name),
      h(`span.pill.${tone}`, state),
      h("span.soft", `${count(task.in_flight)} in handlers, ${plural(task.workers, "worker")}`),
      controls && h("button.push", {
        "aria-label": `${verb} ${name}`, onclick: () => (task.paused ? controls.resume(name) : controls.pause(name)),
      }, verb)),
    task.outage && note("bad", "The source cannot be reached.", task.outage),
    task.backlog_error && !task.outage && note("warn", "The backlog could not be counted.", task.backlog_error),
    task.throttled && note("bad", "Nearly every attempt fails,", "so attempts are slowed until one succeeds."),
    task.stuck > 0 && note("bad", `${plural(task.stuck, "handler")} stuck:`, "cancelled, but still running."),
    h("div.charts", { key: "charts" },
      chart({
        label: "done per second", tone: "good", points: rates, format: perSecond,
        value: rates.length ? perSecond(rates.at(-1).value) : "–",
        aside: durations.count > 0 && `mean ${span(durations.sum_seconds / durations.count)}`,
      }),
      pending.length > 0 && chart({
        label: "pending", tone: "info", points: pending, format: count,
        value: backlog ? count(backlog.pending) + (backlog.capped ? "+" : "") : "–",
        aside: backlog?.oldest && `oldest ${span(between(backlog.oldest, status.time))}`,
      })),
    h("dl.facts", { key: "facts" },
      fact("Done", count(task.done)), fact("Retried", count(task.retried)), fact("Died", count(task.dead)),
      fact("Handed back", count(task.handed_back)), backlog && fact("Waiting to retry", count(backlog.waiting))),
    task.last_error && h("p.user", { key: "error" }, h("span.soft", "Last error "), h("code", task.last_error)),
    backlog?.dead > 0 && deadRows(task, model.dead.get(name) ?? { items: [] }, status, controls));
}

function deadRows({ name, backlog }, list, status, controls) {
  const heads = ["Key", "Error", "Tries", "Died"].map((text) => h("th", text));
  return h("div", { key: "dead" },
    h("div.row",
      h("h4.bad.toned", plural(backlog.dead, "dead row")),
      list.items.length > 0 && list.items.length < backlog.dead && h("span.soft", `the latest ${list.items.length} shown`),
      controls && h("button.push", { key: "all", "aria-label": `Retry all dead rows of ${name}`, onclick: () => controls.retry(name) }, "Retry all")),
    list.error && h("p.bad.toned.user", list.error),
    h("div.scroll", { key: "list", tabindex: 0, role: "group", "aria-label": `Dead rows of ${name}` }, h("table",
      h("thead", h("tr", heads, controls && h("th", h("span.unseen", "Action")))),
      h("tbody", list.items.map((item) => h("tr", { key: item.key },
        h("td.mono.user.key", item.key),
        h("td.mono.user.wide", item.error),
        h("td", item.attempts),
        h("td.short.soft", { title: item.died }, `${span(Math.ceil(between(item.died, status.time)) || 1)} ago`),
        controls && h("td", h("button.small", {
          "aria-label": `Retry ${item.key}`, onclick: () => controls.retry(name, item.key),
        }, "Retry"))))))));
}

function phases(status) {
  return h("ol.card", status.phases.map((phase, i) => h("li.phase", h("span", i + 1), h("div",
    phase.services.map((service) => {
      const state = status.state === "stopped" && alive(service) ? "stopped" : service.state;
      return [
        h("div.line",
          h("span.user", service.name, service.in_flight > 0 && h("span.soft", ` · ${count(service.in_flight)} in flight`)),
          h(`span.dot.toned.${toneOf(state)}`, words(state))),
        service.error && h("p.mono.user.bad.toned", service.error),
      ];
    })))));
}

// runningNow lists the oldest work. Work older than the budget would not finish in a stop.
function runningNow(status) {
  const shown = 8;
  const services = status.phases.flatMap((phase) => phase.services);
  const total = services.reduce((sum, service) => sum + service.in_flight, 0);
  const items = services
    .flatMap((service) => (service.items ?? []).map((item) => ({ ...item, service: service.name })))
    .sort((a, b) => b.age_seconds - a.age_seconds);
  return section("Running now, oldest first", h("div.card", h("div",
    total === 0 && h("p.soft", "Nothing is running."),
    items.slice(0, shown).map((item) => [
      h("div.line", h("span.user", h("span.soft", item.service), " ", h("code", item.id)), h("span", span(item.age_seconds))),
      meter(item.age_seconds > status.budget_seconds ? "warn" : "info", item.age_seconds, Math.max(1, items[0].age_seconds)),
    ]),
    total > shown && h("p.soft", `and ${count(total - shown)} more`))));
}

function pools(status) {
  return status.pools.length > 0 && section("Pools", h("div.card", status.pools.map((pool) => h("div",
    h("div.line", h("h4.user", pool.name), h("span.soft", `${count(pool.in_flight)} of ${plural(pool.workers, "worker")} busy`)),
    meter(pool.blocked > 0 ? "warn" : "info", pool.in_flight, pool.workers),
    h("dl.facts",
      fact("Queued", `${count(pool.queued)} of ${count(pool.queue_capacity)}`),
      fact("Done", count(pool.done)),
      ["Blocked", "Failed", "Rejected", "Dropped"].map((name) => {
        const n = pool[name.toLowerCase()];
        return n > 0 && fact(name, count(n));
      }))))));
}

// timeline has a lane per service, in stopping order. While the stop runs its
// axis is the budget; afterwards, the time it took.
function timeline({ status, stoppedBy, offline }) {
  const { stop, report } = status;
  const over = status.state === "stopped", now = stop.elapsed_seconds;
  const axis = over ? now : status.budget_seconds;
  const lane = (name, tone, from, to, text, details) => h("div.lane",
    h("span.user", name),
    h(`div.track.${tone}`, { "aria-hidden": true },
      from !== undefined && h("div.bar", { style: { left: `min(${percent(from, axis)}, 100% - 4px)`, width: percent(to - from, axis) } }),
      !over && h("div.tick.now", { key: "now", style: { left: percent(now, axis) } })),
    h(`span.toned.${tone}`, text),
    details);
  const listed = (items, total) => items?.length > 0 && h("p.user",
    items.slice(0, 5).map((item, i) => [
      i > 0 && ", ", h("code", item.id), h("span.soft", item.state === "running" ? " for " : ` ${item.state} after `, span(item.age_seconds)),
    ]),
    total > 5 && h("span.soft", ` and ${count(total - 5)} more`));

  const order = status.phases.toReversed();
  const lanes = order.flatMap((phase, i) => phase.services.map((service, j) => {
    const tone = service.state === "stopped" ? "good" : toneOf(service.state);
    if (!phase.stop_began) {
      if (!alive(service)) return lane(service.name, tone, undefined, 0, words(service.state));
      return lane(service.name, "idle", undefined, 0, service.in_flight > 0 ? `${count(service.in_flight)} in flight` : "waits its turn");
    }
    const from = between(stop.began, phase.stop_began), ended = report.phases[i]?.services[j];
    if (ended) {
      const text = `${words(ended.state)}, ${span(ended.took_seconds)}`;
      return lane(service.name, ended.lost > 0 ? "bad" : tone, from, from + ended.took_seconds, text, listed(ended.items, ended.items?.length));
    }
    if (over) return false; // the server that sent this
    if (alive(service)) {
      return lane(service.name, "warn", from, now, `holding, ${span(Math.max(0, now - from))}`, listed(service.items, service.in_flight));
    }
    return lane(service.name, tone, from, Math.max(from, stoppedBy.get(service.name) ?? now), words(service.state));
  }));

  const duck = order[0]?.stop_began ? between(stop.began, order[0].stop_began) : now;
  const holders = order.flatMap((phase) => phase.services).filter((s) => s.state === "stopping").map((s) => s.name);
  const verdicts = { 0: "nothing lost", 2: "bad configuration", 3: "work was cut off" };
  let headline = holders.length ? `Waiting for ${holders.join(", ")}` : "Stopping";
  if (status.state === "lame_duck") headline = "Lame duck: not ready, still serving";
  if (offline) headline = "The instance went away during its stop";
  if (over) headline = `Stopped in ${span(now)}: ${verdicts[report.exit_code] ?? "failed"}`;
  return h("div.card",
    h("div.row",
      h("h3.user", headline),
      stop.aborted && h("span.pill.bad", "aborted"),
      h("span.soft.user", stop.reason),
      over ? h(`span.push.pill.${report.exit_code ? "bad" : "good"}`, `exit code ${report.exit_code}`)
        : h("span.push", `${now.toFixed(1)} s of ${span(status.budget_seconds)}`)),
    h("div",
      status.lame_duck_seconds > 0 && lane("lame duck", "info", 0, duck, span(duck)),
      lanes,
      h("div.lane", { "aria-hidden": true }, h("span"), h("div.scale", h("span", "0"), h("span", over ? span(axis) : `budget ${span(axis)}`)))),
    over && h("dl.facts", fact("Finished", count(report.finished)), fact("Handed back", count(report.handed_back)), fact("Lost", count(report.lost))),
    (report.errors ?? []).map((error) => h("p.note.bad.user", error)));
}

