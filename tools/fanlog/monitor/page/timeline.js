// The changes of scheme, newest first, and who has reached each.

import { h } from "./dom.js";
import { dateAndTime, plural } from "./format.js";
import { badge, linkTo } from "./nodes.js";

const MOST_NAMED = 30;

export function drawTimeline(status, { steps }) {
  const items = steps.map((step) => drawStep(step, status.origins.length > 1));
  return h(
    "section.panel",
    h("h1", "Scheme changes"),
    h("p.remark", "Definitions and rules travel in the stream. A sink has reached one once its target has it."),
    items.length > 0 ? h("ol.timeline", items) : h("p.empty", "No origin has answered yet."),
  );
}

function drawStep({ stream, time, version, lines, reached, waiting }, namesStream) {
  const all = reached + waiting.length;
  const tone = waiting.length === 0 ? "good" : "warn";
  const named = waiting.slice(0, MOST_NAMED).map((name, index) => [index > 0 && ", ", linkTo({ name, stream })]);
  return h(
    `li.${tone}`,
    h(
      "div.line",
      h("h2", version ? `Version ${version}` : "Definitions", namesStream && ` of ${stream}`),
      h("span.remark", dateAndTime(time)),
      badge(tone, `reached by ${reached === all ? "all" : `${reached} of`} ${plural(all, "node")}`),
    ),
    h("ul.changes", lines.map((line) => h("li", line))),
    waiting.length > 0 &&
      h("p.waiting", "Not yet: ", named, waiting.length > MOST_NAMED && ` and ${waiting.length - MOST_NAMED} more`),
  );
}
