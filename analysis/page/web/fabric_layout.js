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

const isPlaced = (node) => 'x' in node;  // A switch is not, nor is a chip that was not recorded.
const positionOf = (node) => isPlaced(node) ? `(${node.x}, ${node.y}, ${node.z})` : `chip ${node.chip}`;
const sidesOf = ({nodes}) => ['x', 'y'].map((axis) => greatest(nodes.filter(isPlaced).map((node) => node[axis])) + 1);

/** How a link of a torus reaches its far end: a twisted one shifts along another axis as it wraps around. */
function courseOf({from, to, axis, direction}) {
  if (!isPlaced(to)) return '';
  if ([...'xyz'].some((name, i) => i !== axis && from[name] !== to[name])) return 'twisted';
  return direction * (to['xyz'[axis]] - from['xyz'[axis]]) < 0 ? 'wraps around' : '';
}

/** One z-plane, with a stroke from each chip along each link that leaves it. */
function torusPicture(panel, cell) {
  const [columns, rows] = sidesOf(panel);
  const place = (node) => ({x: (node.x + 0.5) * cell, y: (rows - node.y - 0.5) * cell});
  const thickness = Math.max(1.2, cell / 9);
  const links = linksOf(panel);
  return {
    width: columns * cell,
    height: rows * cell,
    place,
    nodes: [...new Set(links.map(({from}) => from))].map(
        (node) => ({...node, ...place(node), size: cell > 16 ? thickness : 0, room: cell / 2})),
    marks: links.map((link) => {
      const {from, to, axis, direction, row} = link;
      return {
        ...place(from), dx: kStrokes[axis][0] * cell * direction, dy: kStrokes[axis][1] * cell * direction,
        row, thickness, to, axis, job: from.job, course: courseOf(link),
        name: `${direction > 0 ? '+' : '-'}${'xyz'[axis]} from ${positionOf(from)} to ${positionOf(to)}`,
      };
    }),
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

function onCircle(centre, radius, turn) {
  return {x: centre.x + radius * Math.sin(2 * Math.PI * turn), y: centre.y - radius * Math.cos(2 * Math.PI * turn)};
}

/** The chips by the outermost level of their hierarchy, if they have one and are joined without switches. */
function groupsOf(nodes) {
  const level = nodes.every(isPlaced) && ['z', 'y'].find((axis) => nodes.some((node) => node[axis] > 0));
  const groups = level ? groupBy([...nodes].sort((a, b) => a.chip - b.chip), (node) => node[level]) : new Map();
  return groups.size > 1 && nodes.length > 2 * groups.size ? groups : null;
}

/** Each group is a ring of its own, with its number beside it. */
function placeInGroups(groups, side) {
  const middle = {x: side / 2, y: side / 2};
  const outer = side / 2 - 18;
  const ratio = 0.78 * Math.sin(Math.PI / groups.size);  // Of a ring's radius to the circle's that the rings lie on.
  const radius = outer / (1 + ratio);
  const places = new Map();
  const captions = [...groups].map(([number, chips], i) => {
    const centre = onCircle(middle, radius, i / groups.size);
    chips.forEach(
        (chip, j) => places.set(chip, {...onCircle(centre, ratio * radius, j / chips.length), group: number}));
    const {x, y} = onCircle(middle, outer + 11, i / groups.size);
    return {text: String(number), x: x - 3 * String(number).length, y};
  });
  return {places, captions, spacing: 2 * Math.PI * ratio * radius * groups.size / places.size};
}

/** Chips lie on a circle, and switches on smaller ones. */
function placeInTiers(tiers, side) {
  const places = new Map();
  tiers.forEach((tier, depth) => tier.forEach((node, i) => {
    const radius = depth > 0 && tier.length === 1 ? 0 : (side / 2 - 6) * (1 - depth / (tiers.length + 0.5));
    places.set(node, onCircle({x: side / 2, y: side / 2}, radius, (i + 0.5) / tier.length));
  }));
  return {places, spacing: Math.PI * side / tiers[0].length};
}

/** Any other graph. A stroke goes half of its link's way. */
function graphPicture(panel, side) {
  const links = linksOf(panel);
  const groups = groupsOf(panel.nodes);
  const {places, captions, spacing} =
      groups ? placeInGroups(groups, side) : placeInTiers(tiersOf(panel.nodes, links), side);
  const nameOf = (node) =>
    node.chip < 0 ? node.name : `chip ${node.chip}${groups ? ` of group ${places.get(node).group}` : ''}`;
  const thickness = Math.min(Math.max(0.6, 30 / Math.sqrt(links.length)), 3);
  const size = Math.min(Math.max(0.6, spacing / 5), 4);
  return {
    width: side,
    height: side,
    place: (node) => places.get(node),
    captions,
    chipsInGroup: groups && panel.nodes.length / groups.size,
    nodes: panel.nodes.map((node) => ({...node, ...places.get(node), size, room: size + 3})),
    marks: links.map(({from, to, row}) => {
      const [a, b] = [places.get(from), places.get(to)];
      const name = `${nameOf(from)} to ${nameOf(to)}`;
      return {...a, dx: (b.x - a.x) / 2, dy: (b.y - a.y) / 2, row, thickness, name, to, job: from.job || to.job};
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

function titleOf(panel) {
  const jobs = new Set(linksOf(panel).map(({from}) => from.job).filter(Boolean));
  return [panel.title, [...jobs].join(', ')].filter(Boolean).join(': ');
}

/**
 * In the pixels of a canvas so wide. `farEndOf(mark)` is the place of a link's far end, or null if that is not drawn.
 * @return {{height: number, marks: Array, nodes: Array, titles: Array, captions: Array, chipsInGroup: number,
 *     farEndOf: function}}
 */
function layOutFabric({panels: given, others}, width) {
  const panels = given.map((panel) => ({...panel, title: titleOf(panel)}));
  const cell = cellFor(panels.filter((panel) => panel.isTorus), width);
  const sideOf = ({nodes}) => Math.min(width, panels.length > 2 ? 280 : nodes.length > 256 ? 900 : 520);
  const pictures = [
    ...panels.map((panel) => (
      {title: panel.title, ...panel.isTorus ? torusPicture(panel, cell) : graphPicture(panel, sideOf(panel))})),
    ...[...groupBy(others, ([kind]) => kind)].map(
        ([kind, own]) => ({title: `${kind} links in use`, ...squaresPicture(own.map(([, row]) => row), width)})),
  ];
  const {places, height} = flow(pictures, width);
  const moved = (item, i) => ({...item, x: item.x + places[i].left, y: item.y + places[i].top + kCaption, picture: i});
  const all = (part) => pictures.flatMap((picture, i) => (picture[part] || []).map((item) => moved(item, i)));
  const titles = pictures.map(({title}, i) => moved({text: title, x: 0, y: -kCaption / 2}, i));
  const farEndOf = ({to, picture}) => {
    if (!to) return null;
    const {isTorus, slice} = panels[picture];
    const i = isTorus ? panels.findIndex((one) => one.slice === slice && one.planes.includes(to.z)) : picture;
    return i < 0 ? null : moved(pictures[i].place(to), i);
  };
  return {
    height, marks: all('marks'), nodes: all('nodes'), titles, captions: [...titles, ...all('captions')], farEndOf,
    chipsInGroup: greatest(pictures.map((picture) => picture.chipsInGroup || 0)),
  };
}
