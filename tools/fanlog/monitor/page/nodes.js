// What all views say of a node.

import { breakable, h } from "./dom.js";
import { count, duration } from "./format.js";

export const idOf = (node) => `${node.stream}/${node.name}`;
export const linkTo = (node) => h("a.name", { href: `#/node/${idOf(node)}` }, breakable(node.name));
export const isSilent = (node) => node.state === "unreachable";

export const lacksCopies = (node) => node.copies?.waiting_seconds > 2;

// Gives each node its `children`, the node `above` it and the `origin` of its stream, and returns the origins.
export function connect(nodes) {
  const path = [];
  for (const node of nodes) {
    path[node.depth] = node;
    Object.assign(node, { children: [], above: path[node.depth - 1] ?? null, origin: path[0] });
    node.above?.children.push(node);
  }
  return nodes.filter((node) => node.depth === 0);
}

export const branchOf = (node) => [node, ...node.children.flatMap(branchOf)];

// A lag that is not known is never shown as a small one.
export const lagText = (seconds) => (seconds === null ? "unknown" : duration(seconds));

// Null if no node has that figure.
export function largest(nodes, field) {
  const figures = nodes.map((node) => node[field]).filter((figure) => figure !== null);
  return figures.length > 0 ? Math.max(...figures) : null;
}

// The class that gives a node its colour and its sign.
export function toneOf(node) {
  if (!node.healthy) return "bad";
  if (isSilent(node) || node.cut_off || node.state === "paused") return "idle";
  if (node.bottleneck || lacksCopies(node) || node.writes?.overdue || node.warnings.length > 0) return "warn";
  return node.state === "streaming" || node.state === "standby" ? "good" : "busy";
}

export function stateOf(node) {
  if (node.state === "halted") return node.state;
  if (node.cut_off) return "cut off";
  if (isSilent(node)) return node.state;
  if (node.error) return "error";
  if (node.stalled) return "stalled";
  if (node.out_of_sync.length > 0) return "out of sync";
  if (node.state === "loading" && node.load?.again) return "loading again";
  return node.state === "streaming" && node.delay_seconds > 0 ? "delayed" : node.state.replace("-", " ");
}

export const badge = (tone, text) => h(`span.badge.${tone}`, text);

export function loadText({ rows_loaded: loaded, rows_expected: expected }) {
  // The source's estimate may be missing or too low.
  return loaded >= expected ? `${count(loaded)} rows so far` : `${count(loaded)} of about ${count(expected)} rows`;
}

export function loadBar({ rows_loaded: loaded, rows_expected: expected }) {
  const value = loaded < expected ? loaded : null;
  return h("progress", { max: Math.max(1, expected), value, "aria-label": "Rows loaded" });
}

export function silenceOf(node) {
  return node.silent_seconds === null ? "not heard of" : `silent for ${duration(node.silent_seconds)}`;
}

export function tile(label, value, remark = "", tone = "plain") {
  return h(`div.tile.${tone}`, h("dt", label), h("dd.figure", value), h("dd.remark", remark));
}
