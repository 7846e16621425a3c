/* global greatest, groupBy */
/* exported layOutFabric */

// Where a link's stroke points on the page, for +x, +y and +z.
const kStrokes = [[0.47, 0], [0, -0.47], [0.3, -0.3]];
const kCaption = 20;
const kPanelGap = 18;

function linksOf({links, nodes}) {
  return Array.from({length: links.length / 5}, (_, i) => {
    const [from, to, axis, direction, row] = links.slice(5 * i, 5 * i + 5);
    return {from: nodes[from], to: nodes[to], axis, direction, row};
  });
}

const nodeName = (node) => node.chip < 0 ? node.name : `chip ${node.chip}`;
const sidesOf = ({nodes}) => ['x', 'y'].map((axis) => greatest(nodes.map((node) => node[axis])) + 1);

/** One z-plane, with a stroke from each chip along each link that leaves it. */
function torusPicture(panel, cell) {
  const [columns, rows] = sidesOf(panel);
  const place = (node) => ({x: (node.x + 0.5) * cell, y: (rows - node.y - 0.5) * cell});
  const thickness = Math.max(1.2, cell / 9);
  return {
    width: columns * cell,
    height: rows * cell,
    nodes: panel.nodes.map((node) => ({...place(node), chip: node.chip, size: cell > 16 ? thickness : 0})),
    marks: linksOf(panel).map(({from, axis, direction, row}) => ({
      ...place(from), dx: kStrokes[axis][0] * cell * direction, dy: kStrokes[axis][1] * cell * direction,
      row, thickness, name: `${direction > 0 ? '+' : '-'}${'xyz'[axis]} from (${from.x}, ${from.y}, ${from.z})`,
    })),
  };
}

/** Chips in their order, then each tier of switches in the order of what it joins. */
function tiersOf(nodes, links) {
  const leaving = groupBy(links, (link) => link.from);
  const tiers = [];
  const seen = new Set();
  for (let tier = nodes.filter((node) => node.chip >= 0).sort((a, b) => a.chip - b.chip); tier.length > 0;) {
    tiers.push(tier);
    tier.forEach((node) => seen.add(node));
    const next = tier.flatMap((node) => (leaving.get(node) || []).map((link) => link.to));
    tier = [...new Set(next)].filter((node) => !seen.has(node));
  }
  const rest = nodes.filter((node) => !seen.has(node));
  return rest.length > 0 ? [...tiers, rest] : tiers;
}

/** Any other graph: chips on a circle, and switches on smaller ones. A stroke goes half of its link's way. */
function graphPicture(panel, side) {
  const links = linksOf(panel);
  const tiers = tiersOf(panel.nodes, links);
  const places = new Map();
  tiers.forEach((tier, depth) => tier.forEach((node, i) => {
    const radius = depth > 0 && tier.length === 1 ? 0 : (side / 2 - 6) * (1 - depth / (tiers.length + 0.5));
    const angle = 2 * Math.PI * (i + 0.5) / tier.length;
    places.set(node, {x: side / 2 + radius * Math.sin(angle), y: side / 2 - radius * Math.cos(angle)});
  }));
  const thickness = Math.min(Math.max(0.6, 30 / Math.sqrt(links.length)), 3);
  const size = Math.min(Math.max(1, side / tiers[0].length), 4);
  return {
    width: side,
    height: side,
    nodes: panel.nodes.map((node) => ({...places.get(node), chip: node.chip, size})),
    marks: links.map(({from, to, row}) => {
      const [a, b] = [places.get(from), places.get(to)];
      const name = `${nodeName(from)} to ${nodeName(to)}`;
      return {...a, dx: (b.x - a.x) / 2, dy: (b.y - a.y) / 2, row, thickness, name};
    }),
  };
}

/** A square for each row of links that lies in no panel. */
function squaresPicture(rows, width) {
  const cell = rows.length > 400 ? 7 : 14;
  const across = Math.max(1, Math.floor(width / cell));
  return {
    width: Math.min(rows.length, across) * cell,
    height: Math.ceil(rows.length / across) * cell,
    nodes: [],
    marks: rows.map((row, i) => (
      {x: i % across * cell, y: (Math.floor(i / across) + 0.5) * cell, dx: cell - 1, dy: 0, thickness: cell - 1, row})),
  };
}

/** Places boxes as words in lines. */
function flow(boxes, width) {
  let [x, top, bottom] = [0, 0, 0];
  const places = boxes.map((box) => {
    const own = Math.max(box.width, 6 * box.title.length);
    if (x > 0 && x + own > width) [x, top] = [0, bottom];
    bottom = Math.max(bottom, top + kCaption + box.height + 6);
    x += own + kPanelGap;
    return {left: x - own - kPanelGap, top};
  });
  return {places, height: bottom};
}

/** The largest cell with which the tori fit the width, and a height that grows as the cells get small. */
function cellFor(tori, width) {
  const sides = tori.map(sidesOf);
  const heightAt = (cell) => flow(
      tori.map(({title}, i) => ({title, width: sides[i][0] * cell, height: sides[i][1] * cell})), width).height;
  const widest = greatest(sides.map(([columns]) => columns));
  let cell = 56;
  while (cell > 2 && (widest * cell > width || heightAt(cell) > (cell > 24 ? 300 : cell > 10 ? 560 : 800))) --cell;
  return cell;
}

/** @return {{height: number, marks: Array, nodes: Array, captions: Array}} in the pixels of a canvas so wide */
function layOutFabric({panels, others}, width) {
  const cell = cellFor(panels.filter((panel) => panel.isTorus), width);
  const side = Math.min(width, panels.length > 2 ? 280 : 520);
  const pictures = [
    ...panels.map(
        (panel) => ({title: panel.title, ...panel.isTorus ? torusPicture(panel, cell) : graphPicture(panel, side)})),
    ...[...groupBy(others, ([kind]) => kind)].map(
        ([kind, own]) => ({title: `${kind} links in use`, ...squaresPicture(own.map(([, row]) => row), width)})),
  ];
  const {places, height} = flow(pictures, width);
  const moved = (part) => pictures.flatMap((picture, i) => picture[part].map(
      (item) => ({...item, x: item.x + places[i].left, y: item.y + places[i].top + kCaption, title: picture.title})));
  const captions = pictures.map(({title}, i) => [title, places[i].left, places[i].top + kCaption / 2]);
  return {height, marks: moved('marks'), nodes: moved('nodes'), captions};
}
