// The three pictures of a moment. Each gives its elements, and the box of each node that it shows.

const ROW = 17;
const MAX_COLUMNS = 64;
/** In all but small graphs, longer edges of data show only while one of their ends is selected. */
const DATA_REACH = 7;
const SMALL_GRAPH = 200;
const MAX_NEIGHBOURS = 24;
const CHARACTER = (() => {
  const probe = byId("scene").appendChild(make("svg:text", {}, "0".repeat(100)));
  const width = probe.getComputedTextLength() / 100;
  probe.remove();
  return width || 7.3;
})();
const memories = { blocks: newMemory(), nodes: newMemory() };

const cut = (text, room) => text.length > room ? `${text.slice(0, Math.max(0, room - 1))}…` : text;
/** Drops the packages of class names. The status line has them whole. */
const brief = text => text.replace(/\b([a-z][\w$]*\.)+(?=[A-Z])/g, "");
const spread = (index, count) => count < 2 ? 0 : 0.6 * (index / (count - 1) - 0.5);
const operandsOf = node => node.hasState ? node.inputs.slice(0, -1) : node.inputs;

function operandText(now, node, showsStates) {
  const name = id => id < 0 ? "_" : now.everyone.get(id)?.family === "constant" ? now.everyone.get(id).label : `v${id}`;
  const operands = (showsStates ? node.inputs : operandsOf(node)).filter(id => id >= 0 || node.family === "state");
  return operands.length ? `(${operands.map(name).join(", ")})` : "";
}

/** A node's id, operation, operands and stamp, cut to fit. */
function partsOf(now, node, { states }, columns = MAX_COLUMNS) {
  let room = columns;
  const parts = [`v${node.id} `, brief(node.label), brief(operandText(now, node, states)), node.stamp && ` ${brief(node.stamp)}`];
  return parts.map(part => {
    const text = room > 2 ? cut(part, room) : "";
    room -= text.length;
    return text;
  });
}

const widthOf = parts => Math.ceil(parts.join("").length * CHARACTER) + 14;

function drawNode(now, id, box, options, isBoxed) {
  const node = now.nodes.get(id);
  const parts = partsOf(now, node, options, Math.min(MAX_COLUMNS, Math.floor((box.width - 10) / CHARACTER)));
  const classes = ["aside", "", "operands", "aside"];
  const radius = isBoxed && node.block < 0 ? 10 : 2;
  return make("svg:g", { class: `node ${node.family} ${now.status.get(id) ?? ""} ${isBoxed ? "boxed" : ""}`, "data-node": id },
    make("svg:rect", { x: box.left, y: box.top, width: box.width, height: box.height, rx: radius }),
    make("svg:text", { x: box.left + 6, y: box.top + box.height / 2 + 4 },
      parts.flatMap((part, index) => part ? [make("svg:tspan", { class: classes[index] }, part)] : [])));
}

function drawEdge(edge) {
  const classes = `edge ${edge.kind ?? ""} ${edge.isBack ? "back" : ""} ${edge.isFar ? "far" : ""}`;
  return make("svg:path", { class: classes, d: edge.path, "data-from": edge.from.key, "data-to": edge.to.key });
}

/** A block's nodes in order, each after the parts of its frame state that `seen` lacks, if states are wanted. */
function rowsOf(now, block, { states }, seen) {
  const rows = [];
  const add = node => {
    if (states) node.inputs.map(id => now.everyone.get(id)).filter(input => input?.family === "state").forEach(state => seen.has(state.id) || add(state));
    seen.add(node.id);
    rows.push(node);
  };
  block.nodes.map(id => now.everyone.get(id)).filter(node => node && counts(node)).forEach(add);
  return rows;
}

function blocksPicture(now, options) {
  const seen = new Set();
  const needed = new Set([...now.everyone.values()].flatMap(node => node.inputs));
  const items = now.blocks.map(block => {
    const rows = rowsOf(now, block, options, seen).filter(node => node.label !== "Begin" || needed.has(node.id));
    const title = [`b${block.id}`, `${block.header ? " loop" : ""} ×${+block.frequency.toPrecision(2)}`];
    const width = rows.reduce((most, node) => Math.max(most, widthOf(partsOf(now, node, options))), widthOf(title)) + 4;
    return { key: `b${block.id}`, block, rows, title, width, height: (rows.length + 1) * ROW + 6 };
  });
  const itemOf = new Map(items.map(item => [item.block.id, item]));
  const edges = items.flatMap(from => {
    const { successors, ghosts } = from.block;
    return [...successors, ...ghosts].map((id, index, all) => {
      const to = itemOf.get(id);
      const isLikely = to.block.frequency >= from.block.frequency / 2;
      return { from, to, index, reach: Infinity, pull: isLikely ? 3 : 1, port: spread(index, all.length), kind: index < successors.length ? "" : "gone" };
    });
  });
  layOut(items, edges, memories.blocks, 28, 38);
  const boxes = new Map();
  const elements = items.map(({ block, rows, title, x, top, width, height }) => {
    const left = x - width / 2;
    const shown = rows.flatMap((node, index) => {
      if (!now.nodes.has(node.id)) return [];
      boxes.set(node.id, { left: left + 2, top: top + (index + 1) * ROW + 3, width: width - 4, height: ROW });
      return [drawNode(now, node.id, boxes.get(node.id), options, false)];
    });
    return make("svg:g", { class: `block ${block.header ? "header" : ""} ${block.gone ? "gone" : ""}` },
      make("svg:rect", { class: "frame", x: left, y: top, width, height, rx: 4 }),
      make("svg:rect", { class: "cap", x: left + 1.5, y: top + 1.5, width: width - 3, height: ROW, rx: 3 }),
      make("svg:text", { x: left + 8, y: top + 14 }, make("svg:tspan", { class: "title" }, title[0]), make("svg:tspan", { class: "aside" }, title[1])),
      shown);
  });
  const outcomes = edges.filter(edge => !edge.kind && edge.from.rows.some(node => node.label === "Branch") && edge.index < 2).map(({ from, port, index }) =>
    make("svg:text", { class: "aside", x: from.x + port * from.width + (index ? -12 : 5), y: from.top + from.height + 12 }, "TF"[index]));
  return { boxes, elements: [...edges.map(drawEdge), ...outcomes, ...elements] };
}

/** Each node as a box of its own, with edges of data and, between fixed nodes, of control. */
function looseNodes(now, options, wanted, memory, reach) {
  const seen = new Set();
  const rows = new Map(now.blocks.map(block => [block.id, rowsOf(now, block, options, seen)]));
  const items = new Map([...rows.values()].flat().filter(wanted).map(node =>
    [node.id, { key: node.id, node, sinks: node.block < 0, width: widthOf(partsOf(now, node, options, 44)), height: ROW + 5 }]));
  const edges = [];
  const connect = (from, to, details) => items.has(from) && items.has(to) && edges.push({ from: items.get(from), to: items.get(to), ...details });
  const chains = new Map([...rows].map(([id, nodes]) => [id, nodes.filter(node => node.block >= 0 && node.family !== "phi")]));
  for (const block of now.blocks) {
    const chain = chains.get(block.id);
    chain.slice(1).forEach((node, index) => connect(chain[index].id, node.id, { reach: Infinity, pull: 8 }));
    [...block.successors, ...block.ghosts].forEach((id, index, all) =>
      connect(chain.at(-1)?.id, chains.get(id)[0]?.id, { reach: Infinity, pull: 4, port: spread(index, all.length) }));
    for (const phi of rows.get(block.id).filter(node => node.family === "phi")) connect(chain[0]?.id, phi.id, { reach, kind: "anchor", pull: 0.5 });
  }
  const dataEdges = node => node.inputs.map((input, index, all) =>
    ({ from: items.get(input), to: items.get(node.id), reach, entry: spread(index, all.length), kind: index === node.anchor ? "data anchor" : "data" }));
  const planned = [...items.values()].flatMap(item => dataEdges(item.node)).filter(edge => edge.from);
  layOut([...items.values()], [...edges, ...planned], memory, 16, 26);
  const boxes = new Map([...items].filter(([id]) => now.nodes.has(id)).map(([id, { x, top, width, height }]) => [id, { left: x - width / 2, top, width, height }]));
  // Room was made for the inputs that the nodes end up with. One that they have only for a while goes straight there.
  const plans = new Map(planned.map(edge => [`${edge.from.key} ${edge.to.key} ${edge.entry}`, edge]));
  const drawn = [...edges, ...[...boxes.keys()].flatMap(id => dataEdges(now.nodes.get(id))).filter(edge => boxes.has(edge.from?.key)).map(edge =>
    plans.get(`${edge.from.key} ${edge.to.key} ${edge.entry}`) ?? { ...edge, path: route({ ...edge, bends: [], isFar: true }, 26) })];
  return { boxes, elements: [...drawn.map(drawEdge), ...[...boxes].map(([id, box]) => drawNode(now, id, box, options, true))] };
}

/** The nodes within two edges of one, up through inputs and down through users. */
function nearPicture(now, options, centre) {
  const near = new Set([centre]);
  for (const step of [id => now.nodes.get(id)?.inputs ?? [], id => now.users.get(id) ?? []]) {
    const ring = ids => [...new Set(ids.flatMap(step))].filter(id => options.states || now.nodes.get(id)?.family !== "state").slice(0, MAX_NEIGHBOURS);
    const first = ring([centre]);
    [...first, ...ring(first)].forEach(id => near.add(id));
  }
  return looseNodes(now, options, node => near.has(node.id) && now.nodes.has(node.id), newMemory(), Infinity);
}

const pictures = {
  blocks: blocksPicture,
  nodes: (now, options) => looseNodes(now, options, () => true, memories.nodes, now.everyone.size > SMALL_GRAPH ? DATA_REACH : Infinity),
  near: nearPicture,
};
