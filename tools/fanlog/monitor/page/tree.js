// Draws a stream as nested lists: each item is a link, a card, and the items beneath it.

import { breakable, h } from "./dom.js";
import { duration, plural, rate, size } from "./format.js";
import { badge, branchOf, idOf, isSilent, lagText, largest, loadBar, silenceOf, stateOf, toneOf } from "./nodes.js";

// A tree up to this size is drawn whole.
const MOST_UNFOLDED_NODES = 12;
const FEWEST_FOLDED = { leaves: 3, branches: 7 };
const MOST_DOTS = 60;
// What an indented tree needs, in pixels, for a card and for each tier.
const NARROWEST_CARD = 210;
const INDENT = 26;
const TONES_IN_ORDER = ["bad", "warn", "busy", "idle", "good"];

// The pixels that a tier takes in each layout of tree.css, and that the first tier saves by having no link.
const LAYOUTS = [
  { name: "wide", tier: 418, link: 142 },
  { name: "tight", tier: 318, link: 94 },
];

// `view` has `unfolded`, a set of folds' ids; `sought`, a part of the names to show; and the `width` that there is.
export function drawTree(origin, view) {
  const folds = view.sought === "" && branchOf(origin).length > MOST_UNFOLDED_NODES;
  const tiers = largest(branchOf(origin), "depth") + 1;
  const layout = LAYOUTS.find(({ tier, link }) => tiers * tier - link <= view.width)?.name ?? "indented";
  const deepest = layout === "indented" ? Math.max(1, Math.floor((view.width - NARROWEST_CARD) / INDENT)) : Infinity;
  return h("div.canvas", h(`ul.tree.${layout}`, drawBranch(origin, { ...view, folds, deepest })));
}

export function holdsSought(node, sought) {
  return node.name.includes(sought) || node.children.some((child) => holdsSought(child, sought));
}

function drawBranch(node, view) {
  const children = node.children.filter((child) => holdsSought(child, view.sought));
  const items = view.folds ? drawFolded(node, view) : children.map((child) => drawBranch(child, view));
  const list = node.depth < view.deepest ? "ul" : "ul.flush";
  return h("li", drawLink([node], view), drawCard(node), items.length > 0 && h(list, items));
}

// Siblings with the same likeness can share a fold. A branch with any trouble in it has none.
function likenessOf(node) {
  if (node.children.length === 0) return `${toneOf(node)}-${stateOf(node).replaceAll(" ", "-")}-${node.bottleneck}`;
  return branchOf(node).every((member) => toneOf(member) === "good") ? "branches" : `branch-${node.name}`;
}

function drawFolded(parent, view) {
  const groups = new Map();
  for (const child of parent.children) {
    const likeness = likenessOf(child);
    groups.set(likeness, [...(groups.get(likeness) ?? []), child]);
  }
  // Branches keep their places. The leaves follow, those in trouble first.
  const items = [];
  const folded = new Set();
  for (const [likeness, members] of groups) {
    if (members.length < (FEWEST_FOLDED[likeness] ?? FEWEST_FOLDED.leaves)) continue;
    members.forEach((member) => folded.add(member));
    items.push([members[0], drawFold(`fold/${idOf(parent)}/${likeness}`, members, view)]);
  }
  const single = parent.children.filter((child) => !folded.has(child));
  items.unshift(...single.map((child) => [child, drawBranch(child, view)]));
  const rank = ([node]) => (node.children.length > 0 ? -1 : TONES_IN_ORDER.indexOf(toneOf(node)));
  return items.sort((left, right) => rank(left) - rank(right)).flatMap(([, item]) => item);
}

function census(nodes) {
  const counts = ["relay", "sink"].map((role) => [nodes.filter((node) => node.role === role).length, role]);
  return counts.filter(([number]) => number > 0).map(([number, role]) => plural(number, role)).join(", ");
}

function drawFold(id, members, view) {
  const nodes = members.flatMap(branchOf);
  const isOpen = view.unfolded.has(id);
  const tone = toneOf(members[0]);
  const names = `${members[0].name} … ${members.at(-1).name}`;
  const button = h(
    `button.card.fold.${tone}`,
    { id, type: "button", "data-fold": id, "aria-expanded": String(isOpen), title: names },
    h("span.line", h("span.name", census(nodes)), badge(tone, stateOf(members[0]))),
    h("span.dots", { "aria-hidden": "true" }, nodes.slice(0, MOST_DOTS).map(() => h("i"))),
    h("span.line.figures", isSilent(members[0]) ? h("span", names) : drawFigures(nodes)),
  );
  const branches = isOpen ? members.map((member) => drawBranch(member, view)) : [];
  return [h("li", drawLink(members, view), button), ...branches];
}

// Of several nodes, the largest of each.
function drawFigures(nodes) {
  const isSlow = ["apply", "capture"].includes(nodes[0].bottleneck);
  const lag = nodes.some((node) => node.lag_seconds === null) ? null : largest(nodes, "lag_seconds");
  return [
    h(isSlow ? "span.slow" : "span", "lag ", h("b", lagText(lag))),
    h("span", h("b", rate(largest(nodes, "changes_per_second")))),
    h("span", "queue ", h("b", size(largest(nodes, "queue_bytes")))),
  ];
}

function drawCard(node) {
  const tone = toneOf(node);
  const tags = [
    node.copies?.wanted > 1 && (node.copies.commits_wait ? "zero-loss mode" : `${node.copies.wanted} copies`),
    node.has_standby && "standby ready",
    node.delay_seconds > 0 && `delayed by ${duration(node.delay_seconds)}`,
    node.apply?.lock_wait && "waits for a lock",
  ].filter((tag) => tag && !isSilent(node));
  const cutBy = node.cut_off && `, beneath ${node.cut_off.by}`;
  const slowStage = node.bottleneck && `slow ${node.bottleneck}`;
  const state = tone === "warn" ? slowStage || (node.warnings.length > 0 ? "warning" : stateOf(node)) : stateOf(node);
  return h(
    `a.card.${tone}`,
    { id: `node/${idOf(node)}`, href: `#/node/${idOf(node)}`, title: node.name, "data-state": node.state },
    h("span.line", h("span.name", breakable(node.name)), h("span.role", node.role), badge(tone, state)),
    tags.length > 0 && h("span.role", tags.join(" · ")),
    node.load && !isSilent(node) && loadBar(node.load),
    h("span.line.figures", isSilent(node) ? h("span", silenceOf(node), cutBy) : drawFigures([node])),
  );
}

// The link by which the nodes get their frames: the lag that it adds, and the changes that it carries.
function drawLink(nodes, view) {
  const [node] = nodes;
  if (!node.above) return null;
  // Where the tree is indented no further, a card's place does not tell its parent.
  const parent = node.depth > view.deepest && h("span.name", `from ${node.above.name}`);
  if (isSilent(node)) {
    const isCut = !node.healthy && !isSilent(node.above);
    return h(isCut ? "div.link.down.bad" : "div.link.down", h("span", isSilent(node.above) ? "" : "down"), parent);
  }
  if (isSilent(node.above)) return h("div.link.down.bad", h("span", "down"), parent);
  const lag = largest(nodes, "link_lag_seconds");
  return h(
    node.bottleneck === "link" ? "div.link.warn" : "div.link",
    { title: `The lag that the link from ${node.above.name} adds, and the changes that it carries` },
    h("span", lag !== null && "+", duration(lag)),
    h("span", rate(largest(nodes, "received_per_second"))),
    parent,
  );
}
