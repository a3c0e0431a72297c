// The charts and the table of results.

import { $, counted, element, shape, update } from "./page.js";

const COLOURS = new Map(Object.entries({
  adaptive: "#e0342c", served: "#009988", frequency: "#4477aa", recency: "#e69f00",
  semcon: "#228833", girp: "#aa3377", bll: "#33bbee", bll_ac: "#999933", mp_r: "#8c6d5a",
  bll_ac_mp_r: "#8855ee", mp: "#888888", mp_u_r: "#ee7799", girptm: "#66cc44",
  bll_mp_r: "#2255ff", cf_u: "#c75b00", cf: "#dd33dd", apr: "#44d0b0", folkrank: "#b39ddb",
  pitf: "#d4c400",
}));
const DASHES = ["6 3", "1 4", "9 4 1 4", "3 4", "12 5"];
const NAMES = { "f1@5": "F1@5", "ndcg@10": "nDCG@10", "ndcg@10_paper": "nDCG@10 (paper)" };
const NDCG = {
  "ndcg@10": "nDCG@10 cuts the ideal list at 10.",
  "ndcg@10_paper": "nDCG@10 (paper) has all of the post's tags in the ideal list.",
};
const [HEIGHT, LEFT, RIGHT_MARGIN, TOP, BOTTOM] = [230, 36, 16, 8, 196];

const short = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 }).format;
const figures = [...document.querySelectorAll("#charts figure")];
const picked = new Set();
let shown; // the report and the curve
let pointedAt; // an algorithm in the table
let reading; // a figure, and how far along it the reader is, from 0 to 1

// It goes by the name alone, so it is the same in every run. Variants and plug-ins are dashed.
function stroke(algorithm) {
  if (COLOURS.has(algorithm)) return { stroke: COLOURS.get(algorithm) };
  let hash = 0;
  for (const letter of algorithm) hash = Math.imul(hash ^ letter.codePointAt(0), 0x9e3779b1) >>> 0;
  const colour = `oklch(${58 + hash % 13}% 0.15 ${(hash / 2 ** 32 * 360).toFixed(1)})`;
  return { stroke: colour, "stroke-dasharray": DASHES[(hash >>> 8) % DASHES.length] };
}

const swatch = (algorithm) => shape(
  "svg", { class: "swatch", "aria-hidden": true }, shape("path", { d: "M1 4h18", ...stroke(algorithm) }),
);

// A round step that cuts the range into at most five.
function tickStep(range) {
  const unit = 10 ** Math.floor(Math.log10(range / 5));
  return unit * [1, 2, 5, 10].find((factor) => range / (unit * factor) <= 5);
}

function drawChart(figure, metric, points, algorithms) {
  const svg = figure.querySelector("svg");
  const width = Math.max(200, figure.clientWidth);
  const right = width - RIGHT_MARGIN;
  const chosen = algorithms.filter((it) => picked.has(it) || it === pointedAt);
  const isFaint = (algorithm) => chosen.length > 0 && !chosen.includes(algorithm);
  const lastX = points.at(-1)?.scored ?? 1;
  const highest = Math.max(0.05, ...points.flatMap((p) => Object.values(p.results).map((it) => it[metric])));
  const [stepX, stepY] = [Math.max(1, tickStep(lastX)), tickStep(highest)];
  const lastY = Math.ceil(highest / stepY) * stepY;
  const x = (scored) => LEFT + (right - LEFT) * scored / lastX;
  const y = (value) => BOTTOM - (BOTTOM - TOP) * value / lastY;

  const shapes = [shape("text", { x: (LEFT + right) / 2, y: HEIGHT - 3, "text-anchor": "middle" }, "scored posts")];
  for (let value = 0; value < lastY + stepY / 2; value += stepY) {
    shapes.push(
      shape("line", { x1: LEFT, x2: right, y1: y(value), y2: y(value) }),
      shape("text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end" }, value.toFixed(2)),
    );
  }
  for (let scored = 0; scored <= lastX; scored += stepX) {
    shapes.push(shape("text", { x: x(scored), y: BOTTOM + 15, "text-anchor": "middle" }, short(scored)));
  }
  for (const algorithm of algorithms.toSorted((a, b) => isFaint(b) - isFaint(a))) {
    const line = points.filter((p) => p.results[algorithm]).map((p) => `${x(p.scored)},${y(p.results[algorithm][metric])}`);
    shapes.push(shape("polyline", {
      points: [...line, ...line.slice(-1)].join(" "),
      class: isFaint(algorithm) ? "faint" : chosen.length ? "picked" : "",
      "data-algorithm": algorithm,
      ...stroke(algorithm),
    }));
  }

  const readout = figure.querySelector(".readout");
  const point = reading?.figure === figure && points[nearest(points, reading.share)];
  readout.hidden = !point;
  if (point) {
    shapes.push(shape("line", { class: "cursor", x1: x(point.scored), x2: x(point.scored), y1: TOP, y2: BOTTOM }));
    const values = Object.entries(point.results).filter(([it]) => !isFaint(it)).sort((a, b) => b[1][metric] - a[1][metric]);
    readout.classList.toggle("left", point.scored > lastX / 2);
    update(readout, [
      element("div", {}, `After ${counted(point.scored, "scored post")}`),
      ...values.map(([it, at]) => element("div", {}, swatch(it), `${it} `, element("span", {}, at[metric].toFixed(3)))),
    ]);
  }
  update(figure.querySelector("figcaption"), [NAMES[metric]]);
  svg.setAttribute("viewBox", `0 0 ${width} ${HEIGHT}`);
  svg.setAttribute("aria-label", `${NAMES[metric]} by the number of scored posts. Arrow keys read it off.`);
  update(svg, shapes);
}

function nearest(points, share) {
  const distances = points.map((it) => Math.abs(it.scored - share * points.at(-1).scored));
  return distances.indexOf(Math.min(...distances));
}

function draw() {
  const { report, curve } = shown ?? {};
  $("#figures").hidden = !report?.scored;
  if (!report?.scored) return;
  const algorithms = Object.keys(report.results);
  const metrics = report.headline;
  $("#charts").hidden = !curve;
  if (curve) figures.forEach((figure, place) => drawChart(figure, metrics[place], curve.points, algorithms));

  const headings = ["", "Recent "].flatMap((when) => metrics.map((it) => when + NAMES[it]));
  update($("#results thead tr"), [
    element("th", {}, "Algorithm"), ...headings.map((it) => element("th", { class: "number" }, it)),
  ]);
  const best = (a, b) => report.results[b][metrics[1]] - report.results[a][metrics[1]];
  update($("#results tbody"), algorithms.toSorted(best).map((algorithm) => {
    const values = [report, report.recent].flatMap((it) => metrics.map((m) => it.results[algorithm][m]));
    const button = element("button", { value: algorithm, "aria-pressed": picked.has(algorithm) }, swatch(algorithm), algorithm);
    return element("tr", {}, element("td", {}, button), ...values.map((it) => element("td", { class: "number" }, it.toFixed(3))));
  }));
  update($("#definitions"), [[
    ...report.notes,
    "F1@5 is the harmonic mean of mean precision and mean recall.", NDCG[metrics[1]],
    `The lines are cumulative${curve?.shards > 1 ? `, over one of the ${curve.shards} shards` : ""}.`,
    `Recent: the last ${counted(report.recent.scored, "scored post")}.`,
  ].join(" ")]);
  update($("#sources"), report.sources.map((it) => element("p", { class: "note" }, it)));
}

/** Either may be missing, and `trouble` then says why. */
export function showAccuracy(run, report, curve, trouble = "") {
  shown = { report, curve };
  const scored = report?.results ? [`protocol ${report.protocol}`, counted(report.scored, "scored post")] : [];
  update($("#about"), [[run.run, run.label, ...scored].filter(Boolean).join(" · ")]);
  update($("#no-results"), [trouble || (report && !report.scored ? "There are no results to show yet." : "")]);
  draw();
}

function read(figure, share) {
  reading = figure && { figure, share };
  draw();
}

for (const figure of figures) {
  const svg = figure.querySelector("svg");
  const point = (event) => {
    const { left, width } = svg.getBoundingClientRect();
    read(figure, (event.clientX - left - LEFT) / (width - LEFT - RIGHT_MARGIN));
  };
  svg.addEventListener("pointermove", point);
  svg.addEventListener("pointerdown", point);
  svg.addEventListener("pointerleave", (event) => event.pointerType === "touch" || read(null));
  svg.addEventListener("focus", () => reading?.figure === figure || read(figure, 1));
  svg.addEventListener("blur", () => read(null));
  svg.addEventListener("keydown", (event) => {
    const { points } = shown.curve;
    const at = nearest(points, reading?.share ?? 1);
    const to = points[{ ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: points.length - 1 }[event.key]];
    if (event.key === "Escape") read(null);
    if (!to) return;
    event.preventDefault();
    read(figure, to.scored / points.at(-1).scored);
  });
}

const rows = $("#results tbody");
const algorithmAt = (event) => event.target.closest("tr")?.querySelector("button").value;
function pointAt(algorithm) {
  pointedAt = algorithm;
  draw();
}
rows.addEventListener("click", (event) => {
  if (!picked.delete(algorithmAt(event))) picked.add(algorithmAt(event));
  pointAt(null);
});
rows.addEventListener("pointerover", (event) => event.pointerType === "mouse" && pointAt(algorithmAt(event)));
rows.addEventListener("pointerleave", () => pointAt(null));
addEventListener("resize", draw);
