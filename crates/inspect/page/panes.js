// The panes of text, and the chart of live intervals. A row has a `target` to select, and knows whether it `belongsTo` a selection.

function row(details, classes, ...children) {
  return Object.assign(make("div", { class: `row ${classes}`, role: "option" }, ...children), details);
}

const span = (classes, text) => make("span", { class: classes }, text);
const heading = (classes, text) => make("div", { class: `heading ${classes}` }, text);

function fill(id, rows, otherwise) {
  byId(id).replaceChildren();
  rows.forEach(each => byId(id).append(each));
  if (!rows.length) byId(id).append(make("div", { class: "empty" }, otherwise));
}

function atPlaces(method, bcis) {
  const places = bcis.map(bci => placeOf({ method, bci }));
  return { target: { method, places }, belongsTo: selection => places.some(place => selection.places.has(place)) };
}

const ofNode = node => ({ target: { node }, belongsTo: selection => selection.emitted.has(node) });

/** The remarks, in groups that say the same about one line. */
function groupRemarks(remarks) {
  return [...Map.groupBy(remarks, remark => [remark.method, describePlace(remark), remark.text].join("\n")).values()];
}

function remarkRow(group, ...tail) {
  const [remark] = group;
  const [verdict, ...reason] = remark.text.split(":");
  const children = [make("b", {}, verdict + (group.length > 1 ? ` ×${group.length}` : "")), span("", reason.length ? `:${brief(reason.join(":"))}` : ""), ...tail];
  return row(atPlaces(remark.method, group.map(each => each.bci)), `remark ${remark.miss ? "bad" : "good"}`, ...children);
}

function fillMethod(method) {
  const byLine = Map.groupBy(method.bytecode, ([, line]) => line);
  const remarks = Map.groupBy(data.remarks.filter(remark => remark.method === method.id), remark => method.lines.get(remark.bci));
  const lines = method.source?.length ? method.source : [];
  const indent = lines.reduce((least, [, text]) => text.trim() ? Math.min(least, text.search(/\S/)) : least, Infinity);
  fill("source", lines.flatMap(([line, text]) => [
    row(atPlaces(method.id, (byLine.get(line) ?? []).map(([bci]) => bci)), "", span("gutter", line), text.slice(indent)),
    ...groupRemarks(remarks.get(line) ?? []).map(group => Object.assign(remarkRow(group), { belongsTo: () => false })),
  ]), `${method.file ?? "The source"} was not found, or the class has no line numbers. Name its folder with --source-path.`);

  const blocks = new Map(method.blocks.map(block => [block.start, block]));
  fill("bytecode", method.bytecode.flatMap(([bci, , text]) => {
    const block = blocks.get(bci);
    const successors = block?.successors.length ? ` → ${[...new Set(block.successors)].join(", ")}` : "";
    const start = block ? [heading(`start ${block.header ? "loop" : ""}`, `${block.header ? "loop" : "block"} ${bci}${successors}`)] : [];
    return [...start, row(atPlaces(method.id, [bci]), "", span("gutter", bci), text)];
  }));
}

function fillCode() {
  fill("code", data.code.map(({ label, comment, offset, text, remark, origin }) => {
    if (label) return heading("", `${label}:`);
    if (comment) return heading(`start ${comment.includes("loop header") ? "loop" : ""}`, brief(comment));
    const parts = [span("gutter", offset.toString(16)), text, span("aside", remark ? `  ; ${brief(remark)}` : "")];
    return row(origin ? ofNode(origin[1]) : { target: {} }, "", ...parts);
  }));
  fill("remarks", groupRemarks(data.remarks.toSorted((x, y) => y.miss - x.miss)).map(group => remarkRow(group, " ", span("aside", `(${describePlace(group[0])})`))),
    "The optimizer has nothing to remark on.");
}

function fillPhases() {
  const tally = (classes, sign, count) => count ? [span(classes, sign + count)] : [];
  fill("phases", phases.map((phase, index) =>
    row({ target: { phase: index } }, index && !phase.steps.length ? "idle" : "", span("", phase.name),
      tally("good", "+", phase.tally.added), tally("bad", "−", phase.tally.removed),
      tally("aside", "~", phase.tally.added + phase.tally.removed ? 0 : phase.tally.changed))));
}

function fillSteps(phase) {
  const steps = phase.steps.map((step, index) => {
    const subject = step.removed.find(id => !phase.before.has(id) || counts(phase.before.get(id))) ?? step.written.find(counts)?.id;
    return row({ target: { step: index } }, step.rule ? "" : "idle", span("", step.rule ?? "other edits"), span("aside", subject === undefined ? "" : `v${subject}`));
  });
  fill("steps", steps.length ? [row({ target: { step: null } }, "", span("", "whole phase")), ...steps] : [],
    phase === phases[0] ? "The parser simplifies each node as it makes it." : "This phase changed nothing.");
}

/** A row for each register and stack slot, in which time runs to the right. A tick is a use. */
function fillIntervals() {
  const { blocks, values } = data.intervals;
  const [height, margin, end] = [14, 62, blocks.at(-1)?.[2] ?? 0];
  const unit = Math.max(5, (byId("intervals").clientWidth - margin - 16) / Math.max(end, 1));
  const group = place => place.startsWith("[") ? 2 : +place.startsWith("xmm");
  const places = [...new Set(values.flatMap(value => value.spans.map(each => each[2])))]
    .sort((x, y) => group(x) - group(y) || x.localeCompare(y, "en", { numeric: true }));
  const tops = new Map(places.map((place, index) => [place, (index + 1) * height + 2]));
  const bottom = (places.length + 1) * height + 4;
  const bars = values.flatMap(({ node, spans, uses }) => spans.map(([from, to, place]) => {
    const [x, y, width] = [from * unit, tops.get(place), (to - from) * unit];
    const ticks = uses.filter(at => at >= from && at < to).map(at => `M${(at + 0.5) * unit} ${y + height - 4}v3`).join("");
    const bar = make("svg:g", { class: `span ${group(place) === 2 ? "spilled" : ""}` },
      make("svg:title", {}, `v${node} ${finalNodes.get(node)?.label ?? ""} in ${place}`),
      make("svg:rect", { x, y, width, height: height - 2, rx: 2 }), make("svg:path", { d: ticks }),
      width > 6.2 * `v${node}`.length + 2 && node >= 0 ? [make("svg:text", { x: x + 2, y: y + 9.5 }, `v${node}`)] : []);
    return Object.assign(bar, ofNode(node));
  }));
  const starts = blocks.flatMap(([id, from, to]) => [
    make("svg:line", { x1: from * unit, x2: from * unit, y1: 0, y2: bottom }),
    ...((to - from) * unit > 26 ? [make("svg:text", { class: "aside", x: from * unit + 3, y: 11 }, `b${id}`)] : []),
  ]);
  byId("intervals").replaceChildren(
    make("svg:svg", { width: margin, height: bottom }, places.map(place => make("svg:text", { x: 4, y: tops.get(place) + 9.5 }, place))),
    make("svg:svg", { width: end * unit, height: bottom }, starts, bars));
}

/** Marks the rows of a pane that pass a test, and scrolls to the first unless one is in view. */
function markRows(id, test) {
  const pane = byId(id);
  const marked = [...pane.querySelectorAll(".row, .span")].filter(each => {
    const isMarked = Boolean(test(each));
    if (isMarked !== each.classList.contains("marked")) each.setAttribute("aria-selected", each.classList.toggle("marked"));
    return isMarked;
  });
  const frame = pane.getBoundingClientRect();
  const boxes = marked.map(each => each.getBoundingClientRect());
  const isVisible = box => box.top >= frame.top && box.bottom <= frame.bottom + 1 && box.right > frame.left && box.left < frame.right;
  if (!boxes.length || boxes.some(isVisible)) return;
  pane.scrollBy(id === "intervals" ? boxes[0].left - frame.left - frame.width / 3 : 0, boxes[0].top - frame.top - frame.height / 3);
}
