// Layered drawing after Sugiyama. Given where things were in the last picture, it keeps their order from left to right.

/** The pull towards the middle, without which a long chain of branches leans to one side. */
const GRAVITY = 0.04;

/** Moves a layer's items as little as possible from their wishes, keeping their order: pools adjacent violators. */
function settle(layer, gap) {
  const pools = [];
  let offset = 0;
  layer.forEach((item, index) => {
    const left = layer[index - 1];
    if (left) offset += (left.width + item.width) / 2 + (left.isBend && item.isBend ? 8 : left.isBend || item.isBend ? gap / 2 : gap);
    item.offset = offset;
    const pool = { first: index, weight: item.weight, sum: item.weight * (item.wish - offset) };
    while (pools.length && pools.at(-1).sum / pools.at(-1).weight > pool.sum / pool.weight) {
      const last = pools.pop();
      Object.assign(pool, { first: last.first, weight: pool.weight + last.weight, sum: pool.sum + last.sum });
    }
    pools.push(pool);
  });
  pools.forEach((pool, index) => {
    for (const item of layer.slice(pool.first, pools[index + 1]?.first)) item.x = pool.sum / pool.weight + item.offset;
  });
}

/** Longest paths from the top, with what follows a loop below it. An item that `sinks` then goes down to just above its first user. */
function assignLayers(items, edges) {
  items.forEach((item, index) => Object.assign(item, { index, layer: 0, targets: [], above: [], below: [] }));
  for (const edge of edges) {
    edge.isBack = edge.to.index <= edge.from.index;
    if (!edge.isBack) edge.from.targets.push(edge.to);
    else if (!edge.kind) edge.from.header = edge.to;
  }
  for (const item of items) {
    const loop = item.header ? items.slice(item.header.index, item.index) : [];
    const exits = loop.flatMap(inner => inner.targets).filter(to => to.index > item.index);
    [...item.targets, ...exits].forEach(to => to.layer = Math.max(to.layer, item.layer + 1));
  }
  for (const item of items.toReversed()) {
    if (item.sinks && item.targets.length) item.layer = item.targets.reduce((least, to) => Math.min(least, to.layer), Infinity) - 1;
  }
}

/** Puts runs of an edge's bends in one straight line, as far as their neighbours leave room. */
function straighten(bends, gap) {
  const room = (other, side) => other ? other.x - side * (other.width / 2 + (other.isBend ? 8 : gap / 2)) : side * Infinity;
  for (let start = 0, end; start < bends.length; start = end) {
    let [low, high] = [-Infinity, Infinity];
    for (end = start; end < bends.length; end++) {
      const [left, right] = [Math.max(low, room(bends[end].left, -1)), Math.min(high, room(bends[end].right, 1))];
      if (left > right + 0.01 && end > start) break;
      [low, high] = [left, right];
    }
    const x = Math.max(low, Math.min(high, bends[start].x));
    bends.slice(start, end).forEach(bend => bend.x = x);
  }
}

/**
 * Gives each item `x` (its middle) and `top`, and each edge a `path`. Items come in an order in which only back edges
 * go back. An edge that is longer than its `reach` gets no room of its own, and is marked `isFar`.
 */
function layOut(items, edges, memory, gap, layerGap) {
  const shape = JSON.stringify([items.map(item => [item.key, item.width, item.height]), edges.map(edge => [edge.from.key, edge.to.key])]);
  if (memory.shape !== shape) {
    arrange(items, edges, memory.places, gap, layerGap);
    Object.assign(memory, { shape, items, edges });
  }
  memory.items.forEach(({ x, top }, index) => Object.assign(items[index], { x, top }));
  memory.edges.forEach(({ path, isBack, isFar }, index) => Object.assign(edges[index], { path, isBack, isFar }));
}

/** What a view keeps of its earlier pictures. */
const newMemory = () => ({ places: new Map() });

function arrange(items, edges, memory, gap, layerGap) {
  assignLayers(items, edges);
  const layers = Array.from({ length: items.reduce((most, item) => Math.max(most, item.layer + 1), 0) }, () => []);
  items.forEach(item => layers[item.layer].push(item));
  const tie = (upper, lower, weight, shift = 0) => {
    upper.below.push({ other: lower, weight, shift: -shift });
    lower.above.push({ other: upper, weight, shift });
  };
  for (const edge of edges) {
    const { from, to, isBack, pull = 1, port = 0 } = edge;
    edge.bends = [];
    edge.isFar = Math.abs(to.layer - from.layer) > edge.reach || isBack && to.layer > from.layer;
    if (edge.isFar) continue;
    for (let layer = isBack ? to.layer : from.layer + 1; layer <= (isBack ? from.layer : to.layer - 1); layer++) {
      const bend = { key: `${from.key}>${to.key}`, isBend: true, width: 0, height: 0, layer, above: [], below: [] };
      edge.bends.push(bend);
      layers[layer].push(bend);
    }
    const chain = isBack ? edge.bends : [from, ...edge.bends, to];
    chain.slice(1).forEach((lower, index) => {
      const upper = chain[index];
      tie(upper, lower, upper.isBend && lower.isBend ? 6 : pull, upper === from ? port * from.width : 0);
    });
    if (!isBack) continue;
    edge.bends[0].above.push({ other: to, weight: 6, shift: to.width / 2 + gap });
    edge.bends.at(-1).below.push({ other: from, weight: 6, shift: from.width / 2 + gap });
  }

  const wish = (item, links) => {
    item.weight = links.reduce((sum, link) => sum + link.weight, 0.001);
    const mean = links.reduce((sum, link) => sum + link.weight * ((link.other.x ?? 0) + link.shift), 0.001 * (item.x ?? 0)) / item.weight;
    item.wish = (1 - GRAVITY) * mean;
  };
  const remembers = items.filter(item => memory.has(item.key)).length > items.length / 2;
  for (const layer of layers) {
    // The bends come last, since one that starts a back edge follows the loop's header in the same layer.
    for (const item of layer) {
      wish(item, item.above);
      item.x = item.wish = (remembers ? memory.get(item.key) : undefined) ?? item.wish;
    }
    settle(layer.sort((x, y) => x.wish - y.wish), gap);
  }
  for (let sweep = 0; sweep < 16; sweep++) {
    const isUp = sweep % 2 === 0;
    for (const layer of isUp ? layers.toReversed() : layers) {
      layer.forEach(item => wish(item, sweep >= 4 ? [...item.above, ...item.below] : isUp ? item.below : item.above));
      if (sweep < 4 && !remembers && !isUp) layer.sort((x, y) => x.wish - y.wish);
      settle(layer, gap);
    }
  }
  layers.forEach(layer => layer.forEach((item, index) => Object.assign(item, { left: layer[index - 1], right: layer[index + 1] })));
  for (let pass = 0; pass < 3; pass++) edges.forEach(edge => straighten(edge.bends, gap));

  let top = 0;
  for (const layer of layers) {
    const bottom = top + layer.reduce((most, item) => Math.max(most, item.height), 0);
    for (const item of layer) {
      Object.assign(item, { top, floor: bottom, x: Math.round(item.x) });
      memory.set(item.key, item.x);
    }
    top = bottom + layerGap;
  }
  edges.forEach(edge => edge.path = route(edge, layerGap));
}

function route({ from, to, bends, isBack, isFar, port = 0, entry = 0 }, layerGap) {
  let [x, y] = [from.x + port * from.width, isFar ? from.top + from.height : from.floor];
  let path = `M${x} ${from.top + from.height}V${y}`;
  // `leaving` and `arriving` are 1 for downwards and -1 for upwards.
  const curve = (endX, endY, leaving, arriving) => {
    const bow = layerGap * 0.6;
    path += `C${x} ${y + leaving * bow} ${endX} ${endY - arriving * bow} ${endX} ${endY}`;
    [x, y] = [endX, endY];
  };
  let heading = 1;
  for (const bend of isBack ? bends.toReversed() : bends) {
    curve(bend.x, isBack ? bend.floor : bend.top, heading, heading = isBack ? -1 : 1);
    path += `V${y = isBack ? bend.top : bend.floor}`;
  }
  curve(to.x + (isBack ? 0.3 : entry) * to.width, to.top - 4, heading, 1);
  return `${path}v4`;
}
