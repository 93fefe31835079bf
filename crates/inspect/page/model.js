// The compilation, and the graph at any moment of it. Text from the data reaches the page only as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const methods = new Map(data.methods.map(method => [method.id, method]));
const phases = data.phases;

function apply(nodes, step) {
  step.removed.forEach(id => nodes.delete(id));
  step.written.forEach(node => nodes.set(node.id, node));
  return nodes;
}

/** Whether each node was added, removed, or given another operation or input. */
function differences(before, after) {
  const status = new Map();
  for (const [id, node] of after) {
    const old = before.get(id);
    if (!old) status.set(id, "added");
    else if (old !== node && (old.label !== node.label || old.stamp !== node.stamp || old.block !== node.block && old.family === "guard" || `${old.inputs}` !== `${node.inputs}`)) status.set(id, "changed");
  }
  for (const id of before.keys()) if (!after.has(id)) status.set(id, "removed");
  return status;
}

/** Constants are shown inside their users, and frame states on request, so neither is counted. */
const counts = node => node.family !== "constant" && node.family !== "state";

for (const method of methods.values()) method.lines = new Map(method.bytecode.map(([bci, line]) => [bci, line]));
phases.forEach((phase, index) => {
  for (const step of phase.steps) {
    step.written = step.written.map(([id, label, family, stamp, inputs, anchor, hasState, method, bci, block]) =>
      ({ id, label, family, stamp, inputs, anchor, hasState, method, bci, block }));
  }
  phase.before = phases[index - 1]?.after ?? new Map();
  phase.after = phase.steps.length ? phase.steps.reduce(apply, new Map(phase.before)) : phase.before;
  phase.blocks ??= phases[index - 1].blocks;
  phase.oldBlocks = phases[index - 1]?.blocks ?? [];
  // The parser starts from nothing, so its graph is no change.
  if (index === 0) [phase.before, phase.steps] = [phase.after, []];
  phase.tally = { added: 0, removed: 0, changed: 0 };
  for (const [id, status] of differences(phase.before, phase.after)) {
    if (counts(phase.after.get(id) ?? phase.before.get(id))) phase.tally[status]++;
  }
});
const finalNodes = phases.at(-1).after;

/** The phase's blocks, in which each of the `extra` nodes has a place near where it was or would be. */
function blocksWith(phase, extra) {
  const blocks = phase.blocks.map(block => ({ ...block, nodes: [...block.nodes], ghosts: [] }));
  const byId = new Map(blocks.map(block => [block.id, block]));
  const homes = new Map(blocks.flatMap(block => block.nodes.map(id => [id, block])));
  const insert = (id, block, index) => { block.nodes.splice(index, 0, id); homes.set(id, block); };
  const isMissing = id => extra.has(id) && !homes.has(id);
  const isLandmark = id => phase.after.get(id)?.block >= 0 && homes.has(id) && phase.after.get(id).block === phase.before.get(id)?.block;
  const becomes = new Map();
  let previous = blocks[0];
  for (const old of phase.oldBlocks) {
    const survivor = old.nodes.find(isLandmark) ?? old.nodes.find(id => phase.after.get(id)?.block >= 0 && homes.has(id));
    let block = homes.get(survivor);
    if (!block && old.nodes.some(isMissing)) {
      block = { ...old, id: byId.has(old.id) ? `${old.id}'` : old.id, nodes: [], successors: [], ghosts: [], gone: true };
      blocks.splice(blocks.indexOf(previous) + 1, 0, block);
    }
    if (!block) continue;
    becomes.set(old.id, previous = block);
    let index = Math.max(0, block.nodes.indexOf(survivor));
    for (const id of old.nodes) {
      if (isMissing(id)) insert(id, block, index++);
      else if (homes.get(id) === block) index = Math.max(index, block.nodes.indexOf(id) + 1);
    }
  }
  for (const old of phase.oldBlocks) {
    for (const to of old.successors.map(id => becomes.get(id))) {
      const from = becomes.get(old.id);
      if (from && to && (from.gone || to.gone)) from.ghosts.push(to.id);
    }
  }
  for (const node of extra.values()) {
    if (homes.has(node.id) || !counts(node)) continue;
    const block = byId.get(node.block) ?? node.inputs.map(id => homes.get(id)).findLast(Boolean) ?? blocks[0];
    insert(node.id, block, Math.max(0, block.nodes.length - 1));
  }
  return blocks;
}

/**
 * What to draw for a phase, or for one of its steps. `everyone` has the nodes that get a place, and is the same for all
 * the steps of a phase, so that nothing moves between them; `nodes` has those that show.
 */
function moment(phase, step, showsRemoved) {
  let { before, after } = phase;
  let everyone = showsRemoved ? new Map([...before, ...after]) : after;
  if (step !== null) {
    everyone = new Map([...before, ...phase.steps.flatMap(each => each.written.map(node => [node.id, node]))]);
    before = phase.steps.slice(0, step).reduce(apply, new Map(before));
    after = apply(new Map(before), phase.steps[step]);
  }
  const nodes = showsRemoved ? new Map([...before, ...after]) : after;
  const users = new Map([...nodes.keys()].map(id => [id, []]));
  for (const node of nodes.values()) node.inputs.forEach(input => users.get(input)?.push(node.id));
  return { everyone, nodes, users, status: differences(before, after), blocks: blocksWith(phase, everyone) };
}

const placeOf = ({ method, bci }) => `${method}:${bci}`;

function describePlace({ method, bci }) {
  const line = methods.get(method)?.lines.get(bci);
  const name = method === data.root ? "" : `${methods.get(method)?.name.split(".").slice(-2).join(".")}, `;
  return name + (line ? `line ${line}` : `bytecode ${bci}`);
}

/** An element with attributes and children. The names that SVG has come with `svg:`. */
function make(name, attributes = {}, ...children) {
  const element = name.startsWith("svg:") ? document.createElementNS("http://www.w3.org/2000/svg", name.slice(4)) : document.createElement(name);
  for (const key in attributes) element.setAttribute(key, attributes[key]);
  for (const child of children.flat()) element.append(child);
  return element;
}

const byId = id => document.getElementById(id);
