// The list of runs, and which of them the other panels show.

import { showAccuracy } from "./accuracy.js";
import { $, ask, element, update, whole } from "./page.js";
import { clearTrying, showTrying } from "./trying.js";

const RATE_SECONDS = 5;
const MOST_ROWS = 200;

const positions = new Map(); // by run: recent [seconds, position]
let runs; // as last heard
let heardAt;
let outdated = false;
let chosen; // the run that the lower panels show
let drawn; // what they were drawn from, and the report
let loading; // which run's details are on their way
let refreshes = 0;

// A name can be used again once its run is deleted.
const identity = (run) => run && `${run.run}/${run.id}`;

function rate(run) {
  const now = performance.now() / 1000;
  const seen = (positions.get(identity(run)) ?? []).filter(([time]) => time > now - RATE_SECONDS);
  positions.set(identity(run), [...seen, [now, run.position]]);
  if (!["running", "live"].includes(run.status)) return 0;
  return now - seen[0]?.[0] > 0.5 ? Math.max(0, run.position - seen[0][1]) / (now - seen[0][0]) : null;
}

function row(run) {
  const status = outdated ? "unknown" : run.status;
  const known = status !== "unknown" && run.position !== null;
  const number = (label, value) =>
    element("td", { class: "number", "data-label": label }, known && value !== null ? whole(value) : "–");
  const progress = known && run.total > 0 ? [element("progress", { max: run.total, value: run.position, "aria-label": "Progress" })] : [];
  if (known && run.total > run.position) progress.push(element("small", {}, `${whole(run.position)} of ${whole(run.total)}`));
  const isChosen = run.run === chosen?.run;
  return element(
    "tr", { class: isChosen ? "chosen" : "" },
    element("td", {}, element("a", { href: `#${run.run}`, "aria-current": isChosen }, run.run)),
    element("td", { class: status }, status, ...run.error && !outdated ? [" ", element("small", {}, run.error)] : []),
    element("td", {}, element("bdi", {}, run.label || "–")),
    element("td", {}, ...progress),
    number("Posts", run.posts), number("Posts/s", known ? rate(run) : null), number("Lag", run.lag),
  );
}

function show() {
  document.body.classList.toggle("outdated", outdated);
  if (!runs) return;
  const asked = location.hash.slice(1);
  const named = (name) => runs.find((it) => it.run === name);
  const run = asked ? named(asked) : named(chosen?.run) ?? runs[0];
  if (identity(run) !== identity(chosen)) {
    drawn = undefined;
    clearTrying();
    if (run) showAccuracy(run);
  }
  chosen = run;

  $("#runs").hidden = !runs.length;
  $("#no-runs").hidden = runs.length > 0 || outdated;
  $("#accuracy").hidden = $("#try").hidden = !run;
  update($("#no-such-run"), asked && !run && !outdated ? [`There is no run named ${asked}.`] : []);
  const shown = runs.filter((it, place) => place < MOST_ROWS || it === run);
  update($("#more-runs"), shown.length < runs.length
    ? [`And ${whole(runs.length - shown.length)} more. To see one, end this page's address with #NAME.`]
    : []);
  update($("#runs tbody"), shown.map(row));
}

// Apart from the list, which must go on while a run's owner keeps these waiting.
async function showDetails(run) {
  if (loading === identity(run)) return;
  loading = identity(run);
  const isCurrent = () => identity(run) === identity(chosen);
  try {
    if (drawn?.from !== JSON.stringify(run) || drawn.failed) {
      const [report, curve] = await Promise.allSettled(["metrics", "curve"].map((it) => ask(`runs/${run.run}/${it}`)));
      if (!isCurrent()) return;
      const trouble = report.reason ? `No results: ${report.reason.message}` : curve.reason && `No charts: ${curve.reason.message}`;
      showAccuracy(run, report.value, curve.value, trouble);
      drawn = { from: JSON.stringify(run), report: report.value, failed: trouble || !report.value.results };
    }
    await showTrying(run, drawn.report);
  } finally {
    if (loading === identity(run)) loading = undefined;
  }
}

function showFirstPost(needsToken) {
  $("#token-note").hidden = !needsToken;
  update($("#first-post"), [[
    `curl ${location.origin}${location.pathname}runs/app/posts`,
    ...needsToken ? [`-H "Authorization: Bearer $TAGREUSE_TOKEN"`] : [],
    `-d '{"user": "ada", "resource": "https://example.org/a", "tags": ["Python", "kafka"]}'`,
  ].join(" \\\n  ")]);
}

async function refresh() {
  const turn = ++refreshes;
  const [list, health] = await Promise.allSettled([ask("runs"), ask("health")]);
  if (turn !== refreshes) return;
  const failure = list.reason ?? health.reason;
  outdated = Boolean(failure);
  if (failure) {
    const since = heardAt ? ` since ${heardAt.toLocaleTimeString()}` : "";
    update($("#trouble"), [`Not up to date${since}: ${failure.message}`]);
  } else {
    [runs, heardAt] = [list.value.runs, new Date()];
    update($("#trouble"), health.value.status === "ok" ? [] : [`The service's health: ${health.value.status}`]);
    showFirstPost(health.value.needs_token !== false);
  }
  show();
  if (chosen && !failure) showDetails(chosen);
}

addEventListener("hashchange", refresh);
// A hidden tab asks nothing, so what it last heard may be long past when it is shown again.
document.addEventListener("visibilitychange", () => {
  if (!document.hidden) return refresh();
  refreshes++;
  outdated = true;
  show();
});

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, 1000));
}
