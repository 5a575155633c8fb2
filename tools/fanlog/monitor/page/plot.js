// A plot of one or two figures over time. The drawing stretches to its box, and the labels are HTML around it.

import { h } from "./dom.js";
import { timeOfDay } from "./format.js";

const WIDTH = 1000;
const HEIGHT = 100;

// 1, 2, 4 or 10 times a power of ten, in units of `base`, so that its half is round too.
function roundedUp(value, base) {
  const unit = base ** Math.floor(Math.log(value) / Math.log(base));
  const power = unit * 10 ** Math.floor(Math.log10(value / unit));
  return power * [1, 2, 4, 10].find((factor) => power * factor >= value * 0.999);
}

// A look at the tree can take some seconds, and leaves no point meanwhile.
const longestGap = (step) => Math.max(2 * step, 15);

// Runs of points with no hole between them.
function runsOf(points, field, step) {
  const runs = [];
  let previous = null;
  for (const point of points) {
    const follows = previous !== null && point.time - previous.time <= longestGap(step);
    if (point[field] !== null) follows ? runs.at(-1).push(point) : runs.push([point]);
    previous = point[field] === null ? null : point;
  }
  return runs;
}

// `plot` has a `title`, `lines` of {field, label, now}, a `format`, the `least` top of its scale, and its units'
// `base`. `cursor` is the share of the width that the pointer is at, or null.
export function drawPlot(plot, { points, step, time: end }, span, cursor) {
  const start = Math.min(end - 60, Math.max(end - span, points[0]?.time ?? end));
  const figures = plot.lines.flatMap(({ field }) => points.map((point) => point[field]));
  const top = roundedUp(Math.max(plot.least, ...figures), plot.base);
  const x = (time) => (((time - start) / (end - start)) * WIDTH).toFixed(1);
  const y = (value) => (HEIGHT - (value / top) * HEIGHT).toFixed(1);
  const wanted = start + (cursor ?? 1) * (end - start);
  const chosen = points.findLast((point) => point.time <= wanted && wanted - point.time <= longestGap(step));
  const isPointedAt = cursor !== null && chosen !== undefined;
  const figureOf = ({ field, now }) => (cursor === null ? now : (chosen?.[field] ?? null));

  const drawLine = ({ field }, index) =>
    runsOf(points, field, step).map((run) => {
      const line = `M${run.map((point) => `${x(point.time)},${y(point[field])}`).join("L")}h0.1`;
      const area = `${line}V${HEIGHT}H${x(run[0].time)}Z`;
      return [h(`path.area.line${index}`, { d: area }), h(`path.stroke.line${index}`, { d: line })];
    });
  const drawKey = (line, index) => h(`span.key.line${index}`, line.label, " ", h("b", plot.format(figureOf(line))));

  return h(
    "figure.panel.plot",
    h("figcaption", h("h2", plot.title), plot.lines.map(drawKey)),
    h("div.scale", [top, top / 2, 0].map((value) => h("span", value === 0 ? "0" : plot.format(value)))),
    h(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": plot.title },
      [0, HEIGHT / 2, HEIGHT].map((level) => h("line.grid", { x1: 0, x2: WIDTH, y1: level, y2: level })),
      plot.lines.map(drawLine),
      isPointedAt && h("line.cursor", { x1: x(chosen.time), x2: x(chosen.time), y1: 0, y2: HEIGHT }),
    ),
    h("div.times", h("span", timeOfDay(start)), h("b", isPointedAt && timeOfDay(chosen.time)), h("span", "now")),
  );
}
