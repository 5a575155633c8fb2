// A node's page.

import { h, withCode } from "./dom.js";
import { count, dateAndTime, duration, plural, rate, size, UNKNOWN } from "./format.js";
import { badge, isSilent, linkTo, loadBar, loadText, problemItem, problemsOf, stateOf, tile, toneOf } from "./nodes.js";
import { drawPlot } from "./plot.js";

const SPANS = { 600: "10 minutes", 7200: "2 hours", 86400: "24 hours" };
const TONES = {
  streaming: "good",
  equal: "good",
  repaired: "good",
  "loaded again": "good",
  loading: "busy",
  running: "busy",
  waiting: "idle",
  unknown: "idle",
};

export function drawDetails(node, details, view) {
  const problems = [...problemsOf(node), ...details.safeguards.map((text) => ({ tone: "idle", text }))];
  return [
    h(
      `section.summary.${toneOf(node)}`,
      h("nav.path", { "aria-label": "The nodes above" }, pathTo(node.above), `${node.role} `, node.name),
      h("h1", node.name, badge(toneOf(node), stateOf(node))),
      drawTiles(node),
      problems.length > 0 && h("ul.problems", problems.map((problem) => problemItem(problem))),
    ),
    h(
      "div.spans",
      { role: "group", "aria-label": "Time shown" },
      Object.entries(SPANS).map(([span, label]) => {
        const isChosen = String(Number(span) === view.span);
        return h("button", { id: `span/${span}`, type: "button", "data-span": span, "aria-pressed": isChosen }, label);
      }),
    ),
    h("div.plots", plotsOf(node).map((plot) => drawPlot(plot, details, view.span, view.cursor))),
    node.load && drawLoad(node.load),
    node.keeps_rows && drawAudits(node, details.audits),
    node.role !== "relay" && drawTables(node, details),
    node.children.length > 0 && drawChildren(node),
  ];
}

function pathTo(node) {
  return node && [pathTo(node.above), linkTo(node), " › "];
}

function drawTiles(node) {
  const current = (figure) => (isSilent(node) ? null : figure);
  const stages = `receive ${duration(node.receive_lag_seconds)}, apply ${duration(node.apply_lag_seconds)}`;
  const cause = node.bottleneck ? `slow ${node.bottleneck}` : "behind the source";
  const limit = node.queue_limit_bytes === null ? "" : `of ${size(node.queue_limit_bytes)}`;
  return h(
    "dl.tiles",
    tile("Lag", duration(node.lag_seconds), node.role === "sink" ? stages : cause, node.bottleneck ? "warn" : "plain"),
    tile("Changes", rate(current(node.changes_per_second)), `backlog ${size(node.backlog_bytes)}`),
    tile("Queue", size(current(node.queue_bytes)), limit),
    tile("Topology", node.scheme_version ? `version ${node.scheme_version}` : UNKNOWN),
    node.role === "origin" && drawRetainedLog(node.retained_log),
    node.keeps_rows && tile("Conflicts", count(node.conflicts), "since it joined"),
  );
}

function drawRetainedLog(log) {
  if (log === null) return tile("Log on the source", UNKNOWN);
  const room = log.room_bytes === null ? "with no limit" : `room for ${size(log.room_bytes)} more`;
  return tile("Log on the source", size(log.bytes), room);
}

function plotsOf(node) {
  const lags = [{ field: "receive", label: node.role === "origin" ? "capture" : "receive" }];
  if (node.role === "sink") lags.push({ field: "apply", label: "apply" });
  return [
    { title: "Lag", lines: lags, format: duration, least: 1, base: 60 },
    { title: "Rate", lines: [{ field: "rate", label: "changes" }], format: rate, least: 10, base: 1000 },
    { title: "Queue", lines: [{ field: "queue", label: "on disk" }], format: size, least: 1024, base: 1024 },
  ];
}

function drawLoad(load) {
  return h("section.panel.load", h("h2", `Loading ${plural(load.tables, "table")}`), loadBar(load), loadText(load));
}

const stateBadge = (state) => badge(TONES[state] ?? "bad", state);

function drawTable(headings, rows) {
  const head = h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading))));
  const body = h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))));
  return h("div.canvas", h("table", head, body));
}

function drawAudits(node, audits) {
  const last = node.audited_at && `The last audit of every table ended on ${dateAndTime(node.audited_at)}.`;
  const none = withCode(`No audit of every table so far. \`fanlog compare ${node.name}\` runs one.`);
  const rows = audits.toReversed().map((audit) => [
    stateBadge(audit.state),
    audit.ended_at ? dateAndTime(audit.ended_at) : `${audit.tables_done} of ${plural(audit.tables, "table")} so far`,
    `${count(audit.rows)} rows in ${plural(audit.tables_done, "table")}`,
    audit.findings.map(drawFinding),
  ]);
  return h(
    "section.panel",
    { id: "audits" },
    h("h2", "Audits"),
    h("p.remark", last ?? none),
    rows.length > 0 && drawTable(["Result", "Ended", "Compared", "Findings"], rows),
  );
}

function drawFinding({ table, summary, verdict, rows }) {
  return h("div.finding", h("b", table), `: ${summary} (${verdict})`, rows.map((row) => h("div.remark", row)));
}

function drawTables(node, { tables, table_count: total }) {
  const title = h("h2", tables ? plural(total, "table") : "Tables");
  if (!tables) return h("section.panel", title, h("p.remark", "Its origin has not told them so far."));
  const rows = tables.map((table) => [
    h("b", table.name),
    stateBadge(table.state),
    plural(table.columns, "column"),
    [
      table.load && [loadBar(table.load), h("div", loadText(table.load))],
      table.problem && h("div", withCode(table.problem)),
      table.target_name !== table.name && h("div", "as ", h("code", table.target_name)),
      table.where && h("div", "where ", h("code", table.where)),
    ],
  ]);
  return h(
    "section.panel",
    { id: "tables" },
    title,
    rows.length > 0 && drawTable(["Table", "State", "Kept", "Notes"], rows),
    total > rows.length && h("p.remark", `and ${total - rows.length} more`),
  );
}

function drawChildren({ children }) {
  const rows = children.map((child) => [
    linkTo(child),
    badge(toneOf(child), stateOf(child)),
    `lag ${duration(child.lag_seconds)}`,
    `backlog ${size(child.backlog_bytes)}`,
  ]);
  return h("section.panel", h("h2", "Children"), drawTable(["Node", "State", "Behind in time", "Behind in bytes"], rows));
}
