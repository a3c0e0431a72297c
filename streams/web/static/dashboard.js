// Whatever the server sends goes into the page as text, never as markup.

const COLOURS = [
  "#4477aa", "#e69f00", "#228833", "#aa3377", "#33bbee", "#999933",
  "#8c6d5a", "#7f7fe0", "#e0342c", "#009988", "#ee7799", "#888888",
];
const METRICS = ["f1@5", "ndcg@10"];
const RATE_SECONDS = 5;
const MOST_ROWS = 200;

const $ = (selector) => document.querySelector(selector);
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const form = $("#try form");

const positions = new Map(); // by run: recent [seconds, position]
let chosen; // the run that the lower panels show
let drawn; // what they were drawn from
let questions = 0;

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

// Replaces only what differs, so that a refresh spoils no selection or click.
function update(parent, children) {
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) update(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
}

const cell = (...children) => element("td", {}, ...children);
const numberCell = (text) => element("td", { className: "number" }, text);

async function get(path) {
  // The page's own address may hold the token, which fetch refuses.
  const response = await fetch(new URL(path, location.origin + location.pathname));
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

function rate({ run, position }) {
  const now = performance.now() / 1000;
  const seen = (positions.get(run) ?? []).filter(([time]) => time > now - RATE_SECONDS);
  positions.set(run, [...seen, [now, position]]);
  return seen.length ? whole(Math.max(0, position - seen[0][1]) / (now - seen[0][0])) : "–";
}

function showRuns(runs) {
  $("#runs").hidden = $("#accuracy").hidden = $("#try").hidden = !runs.length;
  $("#no-runs").hidden = runs.length > 0;
  const focused = document.activeElement.hash;
  const shown = runs.filter((run, place) => place < MOST_ROWS || run.run === chosen);
  $("#more-runs").textContent = shown.length < runs.length
    ? `And ${whole(runs.length - shown.length)} more. To see one, end this page's address with #NAME.`
    : "";
  update($("#runs tbody"), shown.map((run) => element(
    "tr", { className: run.run === chosen ? "chosen" : "" },
    cell(element("a", { href: `#${run.run}` }, run.run)),
    element("td", { className: run.status }, run.error ? `${run.status}: ${run.error}` : run.status),
    cell(source(run) || "–"),
    ...run.status === "idle" ? [cell(), ...["–", "–", "–"].map(numberCell)] : [
      cell(element("progress", { max: run.total || 1, value: run.position })),
      numberCell(whole(run.position) + (run.total > run.position ? ` of ${whole(run.total)}` : "")),
      numberCell(rate(run)),
      numberCell(whole(run.lag)),
    ],
  )));
  if (focused) [...document.links].find((link) => link.hash === focused)?.focus();
}

const source = (run) => [run.data, run.simulated && "(simulated)"].filter(Boolean).join(" ");

// A round step that cuts the range into at most five.
function tickStep(range) {
  const unit = 10 ** Math.floor(Math.log10(range / 5));
  return unit * [1, 2, 5, 10].find((factor) => range / (unit * factor) <= 5);
}

function drawChart(svg, points, algorithms) {
  const metric = svg.dataset.metric;
  const [width, height, left, right, top, bottom] = [400, 230, 36, 384, 8, 196];
  const lastX = points.at(-1)?.scored ?? 1;
  const highest = Math.max(0.05, ...points.flatMap((p) => Object.values(p.results).map((it) => it[metric])));
  const [stepX, stepY] = [Math.max(1, tickStep(lastX)), tickStep(highest)];
  const lastY = Math.ceil(highest / stepY) * stepY;
  const x = (scored) => left + (right - left) * scored / lastX;
  const y = (value) => bottom - (bottom - top) * value / lastY;

  const shapes = [shape("text", { x: (left + right) / 2, y: height - 3, "text-anchor": "middle" }, "scored posts")];
  for (let value = 0; value < lastY + stepY / 2; value += stepY) {
    shapes.push(
      shape("line", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, value.toFixed(2)),
    );
  }
  for (let scored = 0; scored <= lastX; scored += stepX) {
    shapes.push(shape("text", { x: x(scored), y: bottom + 15, "text-anchor": "middle" }, short(scored)));
  }
  algorithms.forEach((algorithm, index) => {
    const line = points.filter((p) => p.results[algorithm]).map((p) => `${x(p.scored)},${y(p.results[algorithm][metric])}`);
    const attributes = { points: [...line, ...line.slice(-1)].join(" "), stroke: colour(index) };
    shapes.push(shape("polyline", attributes, shape("title", {}, algorithm)));
  });
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("aria-label", `${metric} of each algorithm, by the number of scored posts`);
  update(svg, shapes);
}

const colour = (index) => COLOURS[index % COLOURS.length];

function showAccuracy(report, curve) {
  const algorithms = Object.keys(report.results ?? {});
  const about = [report.run, source(report), report.results && `protocol ${report.protocol}`];
  $("#about").textContent = [...about, `${whole(report.scored ?? 0)} scored posts`].filter(Boolean).join(" · ");
  for (const svg of document.querySelectorAll("#charts svg")) drawChart(svg, curve.points, algorithms);

  const best = (a, b) => report.results[b]["ndcg@10"] - report.results[a]["ndcg@10"];
  update($("#results tbody"), algorithms.toSorted(best).map((algorithm) => {
    const swatch = element("span", { className: "swatch" });
    swatch.style.background = colour(algorithms.indexOf(algorithm));
    const values = [report, report.recent].flatMap((it) => METRICS.map((m) => it.results[algorithm][m]));
    return element("tr", {}, cell(swatch, algorithm), ...values.map((it) => numberCell(it.toFixed(3))));
  }));
  $("#definitions").textContent =
    "Each post is predicted before it is learned. F1@5 is the harmonic mean of mean precision and " +
    "mean recall; nDCG@10 cuts the ideal list at 10. The lines are cumulative" +
    (curve.shards > 1 ? `, over one of the ${curve.shards} shards` : "") +
    `. Recent: the last ${whole(report.recent?.scored ?? 0)} scored posts.` +
    (report.served ? ` Served: the suggestions as users saw them, over ${whole(report.served.scored)} posts.` : "");

  const options = algorithms.filter((it) => it !== "served").map((it) => new Option(it, it));
  update(form.elements.algorithm, [new Option("the run's default", ""), ...options]);
}

async function suggest() {
  const question = ++questions;
  const parameters = new URLSearchParams(new FormData(form));
  parameters.set("k", 8);
  let suggestions = [];
  let note;
  try {
    const answer = await get(`runs/${chosen}/suggest?${parameters}`);
    suggestions = answer.suggestions;
    note = suggestions.length
      ? `Ranked by ${answer.algorithm}.`
      : "Nothing to suggest. Other people's tags appear once enough people have used them.";
  } catch (error) {
    note = error.message;
  }
  if (question !== questions) return; // A later question has overtaken this one.
  $("#answered").textContent = note;
  update($("#suggestions"), suggestions.map(({ tag, score, why }) => element(
    "li", {},
    element("span", { className: "tag" }, tag),
    element("span", { className: "number" }, score.toFixed(3)),
    element("span", { className: "why" }, why),
  )));
}

async function refresh() {
  try {
    const { runs } = await get("runs");
    const run = runs.find((it) => `#${it.run}` === location.hash) ?? runs.find((it) => it.run === chosen) ?? runs[0];
    chosen = run?.run;
    showRuns(runs);
    if (run && drawn !== JSON.stringify(run)) {
      const [report, curve] = await Promise.all([
        get(`runs/${chosen}/metrics`),
        get(`runs/${chosen}/curve`).catch(() => null), // A run that has stopped has none.
      ]);
      if (run.run !== chosen) return;
      showAccuracy(report, curve ?? { points: [] });
      drawn = curve && JSON.stringify(run);
    }
    if (run) await suggest();
    $("#trouble").textContent = "";
  } catch (error) {
    $("#trouble").textContent = `Not up to date: ${error.message}`;
  }
}

$("#first-post").textContent =
  `curl ${location.origin}/runs/app/posts \\\n` +
  `  -d '{"user": "ada", "resource": "https://example.org/a", "tags": ["Python", "kafka"]}'`;
form.addEventListener("input", suggest);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", refresh);

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, 1000));
}
