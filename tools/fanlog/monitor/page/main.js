// Asks the monitor twice a second, and draws the view that the address names.

import { drawDetails } from "./details.js";
import { h, show } from "./dom.js";
import { timeOfDay } from "./format.js";
import { connect, idOf } from "./nodes.js";
import { drawFileError, drawOverview, verdictOf } from "./overview.js";
import { drawTimeline } from "./timeline.js";

const PAUSE_MS = 500;
// The page says that its figures are old once an answer is this late, but goes on waiting for it.
const LATE_MS = 3000;
const PATIENCE_MS = 15000;
// One look at the tree takes a few seconds if hosts do not answer.
const OLDEST_SECONDS = 8;
const NO_ANSWER = "The monitor does not answer.";
// In pixels, as in page.css.
const PAGE_MARGINS = 32;
const PANEL_MARGINS = 48;
const WIDEST_PAGE = 1320;

const main = document.querySelector("main");
const find = document.getElementById("find");
const view = { unfolded: new Set(), sought: "", span: 600, cursor: null, width: 0 };
// The last answers: the tree's status, and what the view needs besides, from the address `source`.
let shown = null;
let lastRequest = 0;

const chosenNode = () => location.hash.match(/^#\/node\/([\w-]+\/[\w-]+)$/)?.[1];
const isTimeline = () => location.hash === "#/timeline";

function sourceOfView() {
  if (chosenNode()) return `api/node/${chosenNode()}/${view.span}`;
  return isTimeline() ? "api/timeline" : null;
}

// Null if there is no such thing.
async function get(path) {
  // The page's own address may hold a password, which fetch refuses.
  const address = new URL(path, location.origin + location.pathname);
  const response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status === 404) return null;
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function drawView({ status, extra }) {
  if (isTimeline()) return drawTimeline(status, extra);
  if (!chosenNode()) return drawOverview(status, view);
  const node = status.nodes.find((candidate) => idOf(candidate) === chosenNode());
  return node && extra ? drawDetails(node, extra, view) : h("p.empty", "The running topology has no such node.");
}

function draw() {
  if (shown?.source !== sourceOfView()) return;
  view.width = Math.min(main.clientWidth - PAGE_MARGINS, WIDEST_PAGE) - PANEL_MARGINS;
  show(main, [drawFileError(shown.status), drawView(shown)]);
  document.title = `${verdictOf(shown.status).text} · Fanlog`;
  document.getElementById("to-tree").ariaCurrent = isTimeline() ? null : "page";
  document.getElementById("to-timeline").ariaCurrent = isTimeline() ? "page" : null;
}

// Old figures must never pass for present ones.
function showOutage(reason) {
  const outage = document.getElementById("outage");
  const text = reason && (shown ? `${reason} These figures are from ${timeOfDay(shown.status.time)}.` : reason);
  if (outage.textContent !== text) outage.textContent = text;
  outage.hidden = !reason;
  main.classList.toggle("stale", Boolean(reason));
  if (reason) document.title = "No answer · Fanlog";
}

async function refresh() {
  const request = ++lastRequest;
  const source = sourceOfView();
  const late = setTimeout(() => request === lastRequest && showOutage(NO_ANSWER), LATE_MS);
  try {
    const { status, age, file_error: fileError } = await get("api/tree");
    const isNews = status.time !== shown?.status.time || source !== shown.source;
    const extra = isNews && source && (await get(source));
    if (request !== lastRequest) return;
    if (isNews) shown = { status: { ...status, fileError, origins: connect(status.nodes) }, extra, source };
    if (isNews || main.classList.contains("stale")) draw();
    showOutage(age > OLDEST_SECONDS ? "The monitor is waiting for the nodes to answer." : "");
  } catch (failure) {
    if (request !== lastRequest) return;
    showOutage(failure.name === "Error" ? failure.message : NO_ANSWER);
    console.warn(failure);
  } finally {
    clearTimeout(late);
  }
}

function clearSearch() {
  find.value = view.sought = "";
  find.blur();
}

function showWholeTree() {
  clearSearch();
  location.hash = "#/";
  draw();
}

for (const link of document.querySelectorAll('header a[href="#/"]')) link.addEventListener("click", showWholeTree);

main.addEventListener("click", ({ target }) => {
  const { fold, span } = target.closest("button")?.dataset ?? {};
  if (fold && !view.unfolded.delete(fold)) view.unfolded.add(fold);
  if (fold) draw();
  if (span) view.span = Number(span);
  if (span) refresh();
});

main.addEventListener("pointermove", ({ target, clientX }) => {
  const box = target.closest("svg")?.getBoundingClientRect();
  const cursor = box ? (clientX - box.left) / box.width : null;
  if (cursor === view.cursor) return;
  view.cursor = cursor;
  draw();
});

find.addEventListener("input", () => {
  view.sought = find.value.trim().toLowerCase();
  if (sourceOfView()) location.hash = "#/";
  draw();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== find && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    find.select();
  } else if (event.key === "Enter" && event.target === find && view.sought !== "") {
    const matches = shown?.status.nodes.filter((node) => node.name.includes(view.sought)) ?? [];
    const node = matches.find((match) => match.name === view.sought) ?? matches[0];
    if (!node) return;
    clearSearch();
    location.hash = `#/node/${idOf(node)}`;
  } else if (event.key === "Escape") {
    showWholeTree();
  }
});

addEventListener("resize", draw);

addEventListener("hashchange", () => {
  if (document.activeElement !== find) main.focus({ preventScroll: true });
  scrollTo(0, 0);
  refresh();
});

for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
}
