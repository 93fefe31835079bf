// What is shown and selected, and the clicks and keys that change it.

const opening = phases.findLastIndex(phase => phase.name.split("/")[0] === data.opening);
const shown = { phase: opening < 0 ? phases.length - 1 : opening, step: null, view: "blocks", method: null };
/** A node, or else places in the bytecode. */
let selected = {};
let now;
let matches = [];

const options = () => ({ states: byId("states").checked });

/** The selection in each pane's terms. A node that left no code stands for the code of its bytecode instruction. */
function resolveSelection() {
  const node = now.nodes.get(selected.node) ?? finalNodes.get(selected.node);
  const places = new Set(node ? [placeOf(node)] : selected.places);
  const placed = nodes => [...nodes.values()].filter(each => counts(each) && each.label !== "Begin" && places.has(placeOf(each))).map(each => each.id);
  const isEmitted = node && data.intervals.instructions.some(([, id]) => id === node.id) || data.intervals.values.some(value => value.node === node?.id);
  const nodes = new Set(node && now.nodes.has(node.id) ? [node.id] : placed(now.nodes));
  return { node, places, nodes, emitted: new Set(isEmitted ? [node.id] : placed(finalNodes)) };
}

function describe({ node }) {
  const phase = phases[shown.phase];
  const rule = phase.steps[shown.step]?.rule;
  const moment = shown.step === null
    ? [`After ${phase.name}: ${[...phase.after.values()].filter(counts).length} nodes. `,
      ...Object.entries(phase.tally).filter(([, count]) => count).map(([status, count]) => span(`key ${status}`, `${count} ${status}`))]
    : [`${phase.name}, rewrite ${shown.step + 1} of ${phase.steps.length}. `, make("b", {}, rule ? `${rule}: ` : ""), data.rules[rule] ?? "Edits that no rule names."];
  const detail = node
    ? [make("code", {}, `v${node.id} ${node.label}${operandText(now, node, true)} ${node.stamp}`), span("aside", ` from ${describePlace(node)}`)]
    : [span("aside", "Select a line, a node, an interval or an instruction to see it in the other panes.")];
  byId("status").replaceChildren(make("div", {}, moment), make("div", {}, detail));
}

function showMethod(id) {
  if (id === shown.method || !methods.has(id)) return;
  byId("method").value = shown.method = id;
  fillMethod(methods.get(id));
}

function mark() {
  const selection = resolveSelection();
  const { node, nodes } = selection;
  showMethod(node?.method ?? selected.method);
  const related = new Set(node ? [...node.inputs, ...now.users.get(node.id) ?? []] : []);
  const found = new Set(matches);
  for (const element of scene.querySelectorAll(".node")) {
    const id = +element.dataset.node;
    for (const [name, ids] of [["marked", nodes], ["related", related], ["match", found]]) element.classList.toggle(name, ids.has(id));
  }
  for (const edge of scene.querySelectorAll(".edge.data")) edge.classList.toggle("marked", nodes.has(+edge.dataset.from) || nodes.has(+edge.dataset.to));
  for (const pane of ["source", "bytecode", "code", "remarks", "intervals"]) markRows(pane, each => each.belongsTo?.(selection));
  describe(selection);
  return selection;
}

function search() {
  const words = byId("search").value.trim().toLowerCase();
  const isMatch = node => /^v\d+$/.test(words) ? `v${node.id}` === words : `${node.label}${operandText(now, node)} ${node.stamp}`.toLowerCase().includes(words);
  matches = words ? [...now.nodes.values()].filter(node => counts(node) && isMatch(node)).map(node => node.id) : [];
  byId("found").value = words ? `${matches.length} found` : "";
}

function draw() {
  now = moment(phases[shown.phase], shown.step, byId("removed").checked);
  const changed = [...now.status.keys()].filter(id => now.nodes.has(id) && counts(now.nodes.get(id)));
  const centre = [...resolveSelection().nodes, ...changed][0] ?? phases[shown.phase].blocks.at(-1).nodes.at(-1);
  display(pictures[shown.view](now, options(), centre), selected.node);
  if (shown.view === "near") fit();
  for (const button of document.querySelectorAll("[data-view]")) button.setAttribute("aria-pressed", button.dataset.view === shown.view);
  markRows("phases", each => each.target.phase === shown.phase);
  markRows("steps", each => each.target.step === shown.step);
  search();
  mark();
  if (shown.step !== null) reveal(changed);
}

function go(phase, step = null) {
  if (!phases[phase]) return;
  if (phase !== shown.phase) fillSteps(phases[phase]);
  Object.assign(shown, { phase, step });
  draw();
}

function choose(target) {
  if ("phase" in target) return go(target.phase);
  if ("step" in target) return go(shown.phase, target.step);
  selected = target;
  if (shown.view === "near") draw();
  else reveal(mark().nodes);
}

/** The nearest phase in this direction that changed the graph, or the parser. */
function nextPhase(direction) {
  let index = shown.phase + direction;
  while (index > 0 && phases[index]?.steps.length === 0) index += direction;
  return index;
}

function stepBy(direction) {
  const step = (shown.step ?? -1) + direction;
  const other = nextPhase(direction);
  if (step >= -1 && step < phases[shown.phase].steps.length) go(shown.phase, step < 0 ? null : step);
  else if (phases[other]) go(other, other === 0 ? null : direction > 0 ? 0 : phases[other].steps.length - 1);
}

function setView(view) {
  shown.view = view;
  draw();
  fit(LEGIBLE);
  reveal(shown.step === null ? resolveSelection().nodes : now.status.keys());
}

function toggleTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

/** An arrow key moves through the graph's nodes, or through the rows of the pane that has the focus. */
function arrow(event, x, y) {
  const pane = event.target.closest(".list, #intervals");
  if (pane) {
    const rows = [...pane.querySelectorAll(".row, .span")];
    const isCurrent = pane.cursor?.isConnected && !["phases", "steps"].includes(pane.id);
    const next = rows[(isCurrent ? rows.indexOf(pane.cursor) : rows.findIndex(each => each.classList.contains("marked"))) + y];
    if (!y) return pane.scrollBy(40 * x, 0);
    if (next) choose((pane.cursor = next).target);
    return next?.scrollIntoView({ block: "nearest" });
  }
  if (event.shiftKey) return pan(-80 * x, -80 * y);
  const order = [...picture.boxes.keys()];
  const neighbours = (x < 0 ? now.nodes.get(selected.node)?.inputs : now.users.get(selected.node)) ?? [];
  const node = y ? order[order.indexOf(selected.node) + y] : neighbours.find(id => picture.boxes.has(id));
  if (node !== undefined) choose({ node });
}

const KEYS = {
  "[": () => go(nextPhase(-1)), "]": () => go(nextPhase(1)), ",": () => stepBy(-1), ".": () => stepBy(1),
  1: () => setView("blocks"), 2: () => setView("nodes"), 3: () => setView("near"),
  "+": () => zoom(1.25), "=": () => zoom(1.25), "-": () => zoom(0.8), f: () => fit(),
  s: () => byId("states").click(), r: () => byId("removed").click(), t: toggleTheme,
  "/": () => byId("search").focus(), "?": () => byId("keys").showModal(), Escape: () => choose({}),
  ArrowLeft: event => arrow(event, -1, 0), ArrowRight: event => arrow(event, 1, 0),
  ArrowUp: event => arrow(event, 0, -1), ArrowDown: event => arrow(event, 0, 1),
};

document.addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("#search, select, dialog") || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key](event);
});
byId("search").addEventListener("input", () => { search(); mark(); reveal(matches); });
byId("search").addEventListener("keydown", ({ key, shiftKey }) => {
  const next = matches.at((Math.max(matches.indexOf(selected.node), shiftKey ? 0 : -1) + (shiftKey ? -1 : 1)) % matches.length);
  if (key === "Enter" && matches.length) choose({ node: next });
  if (key === "Escape") canvas.focus();
});
for (const pane of document.querySelectorAll(".list, #intervals")) {
  pane.addEventListener("click", event => {
    pane.cursor = event.target.closest(".row, .span");
    if (pane.cursor) choose(pane.cursor.target);
  });
}
canvas.addEventListener("click", event => {
  const element = event.target.closest(".node");
  if (dragged <= 4) choose(element ? { node: +element.dataset.node } : {});
});
for (const button of document.querySelectorAll("[data-view]")) button.addEventListener("click", () => setView(button.dataset.view));
for (const id of ["states", "removed"]) byId(id).addEventListener("change", draw);
for (const [id, key] of [["fit", "f"], ["theme", "t"], ["help", "?"]]) byId(id).addEventListener("click", KEYS[key]);
byId("method").addEventListener("change", event => choose({ method: +event.target.value, places: [] }));

const root = methods.get(data.root);
byId("title").textContent = root.name;
byId("summary").textContent = [
  root.signature, data.osr === null ? "" : `entered at bytecode ${data.osr}`,
  data.speculative ? "with profiles" : "without profiles", `${data.codeBytes} bytes of machine code`,
].filter(Boolean).join(" · ");
for (const method of new Set([root, ...methods.values()])) {
  byId("method").append(make("option", { value: method.id }, brief(method.name) + (method === root ? "" : " (inlined)")));
}
showMethod(data.root);
fillCode();
fillPhases();
fillSteps(phases[shown.phase]);
fillIntervals();
draw();
