/* global Explorer, addCard, element, formatCount, formatFault, formatPercent, formatSeconds, groupBy,
   layOutFabric, legend, note, onRedraw, setLines, sizedContext, table, themed */
/* exported FabricView */

const kLoadSteps = 24;
const kJobColours = ['#3b74c4', '#4fa84a', '#7b8aa3', '#20b8c8', '#9c7a54'];  // None is close to a load's.

/** From a light load to a full one. In either theme, the busier a link is, the more it stands out. */
function loadColours() {
  const stops = themed('loads').match(/#\w+/g).map((hex) => hex.match(/\w\w/g).map((pair) => parseInt(pair, 16)));
  return Array.from({length: kLoadSteps}, (_, step) => {
    const place = (stops.length - 1) * step / (kLoadSteps - 1);
    const stop = Math.min(Math.floor(place), stops.length - 2);
    const mix = (low, i) => Math.round(low + (stops[stop + 1][i] - low) * (place - stop));
    return `rgb(${stops[stop].map(mix).join(',')})`;
  });
}

function strokeMarks(context, marks, colour, extra = 0) {
  context.strokeStyle = colour;
  for (const [thickness, own] of groupBy(marks, (mark) => mark.thickness)) {
    context.lineWidth = thickness + extra;
    context.beginPath();
    for (const {x, y, dx, dy} of own) {
      context.moveTo(x, y);
      context.lineTo(x + dx, y + dy);
    }
    context.stroke();
  }
}

function distanceToMark({x, y, dx, dy}, px, py) {
  const along = Math.min(Math.max(((px - x) * dx + (py - y) * dy) / (dx * dx + dy * dy || 1), 0.2), 1);
  return Math.hypot(x + along * dx - px, y + along * dy - py);
}

/** A red cross for what is dead, and an amber ring for what is slow. */
function drawFault(context, x, y, factor) {
  const kSize = 5;
  if (factor === 1) return;
  context.beginPath();
  if (factor > 0) context.arc(x, y, kSize + 1, 0, 2 * Math.PI);
  for (const side of factor > 0 ? [] : [-kSize, kSize]) {
    context.moveTo(x - kSize, y - side);
    context.lineTo(x + kSize, y + side);
  }
  for (const [colour, lineWidth] of [['card', 4], [factor > 0 ? 'warning' : 'alarm', 2]]) {
    Object.assign(context, {strokeStyle: themed(colour), lineWidth}).stroke();
  }
}

function drawTwist(context, {x, y, dx, dy, thickness}) {
  const size = thickness + 1;
  context.beginPath();
  for (const [a, b] of [[size, 0], [0, size], [-size, 0], [0, -size]]) {
    context.lineTo(x + 0.72 * dx + a, y + 0.72 * dy + b);
  }
  context.fill();
}

/** A map of the links' loads at the timeline's cursor, and a table of the busiest with the ops on them. */
class FabricView {
  constructor({timeline: {start, end, fabric}, fabricName}, links, ops, timeline) {
    Object.assign(this, {start, end, fabric, links, timeline, time: null});
    this.hasJobs = ops.some((op) => op.job);
    this.isRewired = ops.some((op) => op.kind === 'reconfigure');
    this.jobs = [...new Set(fabric.panels.flatMap((panel) => panel.nodes.map((node) => node.job)).filter(Boolean))];
    this.canvas = element('canvas', {id: 'fabric'});
    this.explorer = new Explorer(this.canvas, 'Links, from the busiest down', {
      order: () => this.markOrder(),
      distance: (i, x, y) => distanceToMark(this.picture.marks[i], x, y),
      describe: (i) => this.describe(this.picture.marks[i]),
      draw: () => this.draw(),
    });
    this.when = element('output', {id: 'when'});
    this.busiest = element('p', {id: 'busiest'});
    this.key = element('span');
    this.table = element('div', {id: 'links'});
    const moveTo = (time) => timeline.axis.select(null, time);
    this.slider = element('input', {type: 'range', min: 0, max: 1000, value: 0, title: 'Time'});
    this.slider.oninput = () => moveTo(start + (end - start) * this.slider.value / 1000);
    const controls = [this.when, this.slider, element('button', {onclick: () => moveTo(null)}, 'Whole run')];
    addCard(fabricName ? `Link load on the ${fabricName}` : 'Link load', {controls, id: 'map'}, this.busiest,
        this.canvas, legend(this.jobs.map((job) => [job, this.colourOfJob(job)])), this.explorer.readout,
        note('0% busy', element('span', {className: 'ramp'}), '100%', this.key), this.table);
    onRedraw(() => {
      this.picture = layOutFabric(fabric, this.canvas.clientWidth);
      this.key.textContent = this.explanation();
      this.setCursor(this.time);
    });
  }

  colourOfJob(job) { return kJobColours[this.jobs.indexOf(job) % kJobColours.length]; }

  explanation() {
    const {panels, slowdowns} = this.fabric;
    const {marks, chipsInGroup} = this.picture;
    const twists = groupBy(marks.filter((mark) => mark.course === 'twisted'), (mark) => mark.axis);
    return [
      '. Grey links are idle, and the busiest is outlined. A dashed line leads to the far end of a pinned link.',
      slowdowns.length > 0 && 'A red cross marks what is dead, and an amber ring what is slow.',
      panels.some((panel) => panel.isTorus) && 'Strokes leave chips: x runs right, y up, and z diagonally.',
      twists.size > 0 &&
          `Diamonds mark twisted links, such as ${[...twists.values()].map(([{name}]) => name).join(' and ')}.`,
      chipsInGroup > 0 ? `Each numbered ring is a group of ${formatCount(chipsInGroup)} chips.` :
        panels.some((panel) => !panel.isTorus) && 'Chips lie on the outer circle and any switches within it.',
      this.isRewired && 'The optical switches make new circuits in this run. Far ends are those of its start.',
    ].filter(Boolean).join(' ');
  }

  setCursor(time) {
    Object.assign(this, {time, loads: this.links.loadsAt(time), loadersOf: this.links.loadersAt(time), order: null});
    this.slider.value = time === null ? 0 : 1000 * (time - this.start) / (this.end - this.start);
    this.when.textContent = time === null ? 'mean of the whole run' :
        `at ${formatSeconds(time)}, mean of ${formatSeconds(this.links.loads.binSeconds, 2)}`;
    this.ranked = this.links.rows.filter((row) => this.loads[row.index] > 0)
        .sort((a, b) => this.loads[b.index] - this.loads[a.index]);
    this.listLinks();
    this.explorer.pin(this.explorer.pinned);
  }

  markOrder() {
    const {marks} = this.picture;
    this.order = this.order || [...marks.keys()].sort((a, b) => this.loads[marks[b].row] - this.loads[marks[a].row]);
    return this.order;
  }

  faultOf(row) {
    const fault = formatFault(this.links.factorOf(`row ${row}`, this.time));
    return fault && this.time === null ? `${fault} at some time` : fault;
  }

  listLinks() {
    const [kMostRows, kMostOps] = [200, 3];
    const alike = (row) => row.links > 1 ? ` and ${formatCount(row.links - 1)} like it` : '';
    const [first] = this.ranked;
    setLines(this.busiest, [!first ? 'No link carries anything.' :
        `The busiest link is ${first.name}${alike(first)}, at ${formatPercent(this.loads[first.index])} of its rate.`]);
    const withJob = (job) => this.hasJobs ? [job] : [];
    const rows = this.ranked.slice(0, kMostRows).flatMap((row) => {
      const fault = this.faultOf(row.index);
      const link = [formatPercent(this.loads[row.index]), formatCount(row.links), row.name + (fault && ` (${fault})`)];
      const loaders = this.loadersOf(row).slice(0, kMostOps);
      return (loaders.length > 0 ? loaders : [{name: 'not recorded', job: ''}]).map(({name, job, share}, i) => (
        [...i === 0 ? link : ['', '', ''], name, share ? formatPercent(share) : '', ...withJob(job)]));
    });
    const share = this.time === null ? 'of its bytes' : 'of its bytes, estimated';
    const header = ['busy', 'links', 'such as', 'op', share, ...withJob('job')];
    const actionFor = (column, row) => this.timeline.actionFor(column, row);
    this.table.replaceChildren(...first ? [table({rows: [header, ...rows], alignment: 'rrllrl'}, actionFor)] : []);
  }

  describe(mark) {
    const row = this.links.rows[mark.row];
    const listed = (...parts) => parts.filter(Boolean).join(', ');
    return [
      listed(mark.name || row.name, mark.course, mark.to && this.isRewired && 'as wired at the start',
          mark.job && `of ${mark.job}`),
      mark.name && this.picture.titles[mark.picture].text,
      listed(`${formatPercent(this.loads[mark.row])} busy`, this.faultOf(mark.row)),
      ...this.loads[mark.row] > 0 ? this.loadersOf(row).slice(0, 3).map(
          ({name, job, share}) => listed(`${formatPercent(share)} ${name}`, job && `of ${job}`)) : [],
    ];
  }

  drawLoads(context) {
    const {marks} = this.picture;
    const colours = [themed('idle'), ...loadColours()];
    const stepOf = ({row}) => Math.min(Math.ceil(this.loads[row] * kLoadSteps), kLoadSteps);
    const byStep = groupBy(marks, stepOf);
    [...byStep.keys()].sort((a, b) => a - b).forEach((step) => strokeMarks(context, byStep.get(step), colours[step]));
    const busiest = this.ranked.length > 0 && marks.find(({row}) => row === this.ranked[0].index);
    for (const [mark, outline] of [[busiest, 'accent'], [marks[this.explorer.pinned], 'ink']]) {
      if (!mark) continue;
      strokeMarks(context, [mark], themed(outline), 5);
      strokeMarks(context, [mark], colours[stepOf(mark)], 1);
    }
  }

  drawFarEnd(context, mark) {
    const end = mark && this.picture.farEndOf(mark);
    if (!end) return;
    Object.assign(context, {strokeStyle: themed('ink'), lineWidth: 1.5}).setLineDash([4, 3]);
    context.beginPath();
    context.moveTo(mark.x + mark.dx, mark.y + mark.dy);
    context.lineTo(end.x, end.y);
    context.stroke();
    context.setLineDash([]);
    context.strokeRect(end.x - 8, end.y - 8, 16, 16);
  }

  draw() {
    const {height, marks, nodes, captions} = this.picture;
    const context = sizedContext(this.canvas, height);
    const [ink, faint] = ['ink', 'faint'].map(themed);
    const square = ({x, y}, size, fillStyle) =>
      Object.assign(context, {fillStyle}).fillRect(x - size, y - size, 2 * size, 2 * size);
    nodes.filter((node) => node.job).forEach((node) => square(node, node.room, `${this.colourOfJob(node.job)}40`));
    this.drawLoads(context);
    nodes.forEach((node) => square(node, node.size, node.chip < 0 ? faint : ink));
    context.fillStyle = themed('accent');
    marks.filter((mark) => mark.course === 'twisted').forEach((mark) => drawTwist(context, mark));
    if (this.fabric.slowdowns.length > 0) {
      const factorOf = (what) => this.links.factorOf(what, this.time);
      marks.forEach(({x, y, dx, dy, row}) => drawFault(context, x + 0.7 * dx, y + 0.7 * dy, factorOf(`row ${row}`)));
      nodes.forEach(({x, y, chip}) => drawFault(context, x, y, factorOf(`chip ${chip}`)));
    }
    this.drawFarEnd(context, marks[this.explorer.pinned]);
    context.fillStyle = faint;
    captions.forEach(({text, x, y}) => context.fillText(text, x, y));
  }
}
