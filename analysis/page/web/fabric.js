/* global addCard, element, formatCount, formatPercent, formatSeconds, groupBy, layOutFabric, note, onRedraw,
   showTooltip, sizedContext, table, themed */
/* exported FabricView */

const kLoadStops = [[247, 220, 140], [244, 180, 90], [236, 130, 70], [196, 52, 92], [136, 40, 160]];
const kLoadSteps = 24;
const kLoadColours = Array.from({length: kLoadSteps}, (_, step) => {
  const place = (kLoadStops.length - 1) * step / (kLoadSteps - 1);
  const stop = Math.min(Math.floor(place), kLoadStops.length - 2);
  const mix = (low, i) => Math.round(low + (kLoadStops[stop + 1][i] - low) * (place - stop));
  return `rgb(${kLoadStops[stop].map(mix).join(',')})`;
});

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

const faultText = (factor) => factor === 1 ? '' : factor === 0 ? 'dead' : `at ${formatPercent(factor)} of its rate`;

/** A map of the links' loads at the timeline's cursor, and a table of the busiest with the ops on them. */
class FabricView {
  constructor({start, end, fabric}, links, onCursor, findOp) {
    Object.assign(this, {start, end, fabric, links, findOp, time: null});
    this.canvas = element('canvas', {id: 'fabric'});
    this.when = element('output', {id: 'when'});
    this.busiest = element('p', {id: 'busiest'});
    this.table = element('div', {id: 'links'});
    this.slider = element('input', {type: 'range', min: 0, max: 1000, value: 0, title: 'Time'});
    this.slider.oninput = () => onCursor(start + (end - start) * this.slider.value / 1000);
    const controls = [this.when, this.slider, element('button', {onclick: () => onCursor(null)}, 'Whole run')];
    const ramp = element('span', {className: 'ramp', style: `background: linear-gradient(90deg, ${kLoadColours})`});
    const key = [
      '. Grey links are idle, and the busiest is outlined.',
      fabric.slowdowns.length > 0 && 'A cross marks what is dead, and a ring what is slow.',
      fabric.panels.some((panel) => panel.isTorus) && 'Strokes leave chips: x runs right, y up, and z diagonally.',
      fabric.panels.some((panel) => !panel.isTorus) && 'Chips lie on the outer circle and any switches within it.',
    ].filter(Boolean).join(' ');
    addCard('Link load', {controls}, this.busiest, this.canvas, note('light', ramp, 'full', key), this.table);
    this.canvas.addEventListener('pointermove', (event) => showTooltip(event, this.describe(event)));
    this.canvas.addEventListener('pointerleave', showTooltip);
    onRedraw(() => {
      this.picture = layOutFabric(fabric, this.canvas.clientWidth);
      this.setCursor(this.time);
    });
  }

  setCursor(time) {
    this.time = time;
    this.slider.value = time === null ? 0 : 1000 * (time - this.start) / (this.end - this.start);
    this.when.textContent = time === null ? 'mean of the whole run' :
        `at ${formatSeconds(time)}, mean of ${formatSeconds(this.links.loads.binSeconds, 2)}`;
    this.loads = this.links.loadsAt(time);
    this.running = time === null ? null : this.links.opsAt(time);
    const ranked = this.links.rows.filter((row) => this.loads[row.index] > 0)
        .sort((a, b) => this.loads[b.index] - this.loads[a.index]);
    this.listLinks(ranked);
    this.draw(ranked[0]);
  }

  /** The names of the ops on a row of links, each with its share of the bytes if the whole run is shown. */
  loadersOf(row) {
    const own = row.ops.filter(({op}) => !this.running || this.running.has(op));
    return [...groupBy(own, ({op}) => op.name)]
        .map(([name, same]) => ({name, share: same.reduce((sum, {share}) => sum + share, 0)}))
        .sort((a, b) => b.share - a.share);
  }

  listLinks(ranked) {
    const [kMostRows, kMostOps] = [200, 3];
    const alike = (row) => row.links > 1 ? ` and ${formatCount(row.links - 1)} like it` : '';
    const [first] = ranked;
    this.busiest.textContent = !first ? 'No link carries anything.' :
        `The busiest link is ${first.name}${alike(first)}, at ${formatPercent(this.loads[first.index])} of its rate.`;
    const rows = ranked.slice(0, kMostRows).flatMap((row) => {
      const loaders = this.loadersOf(row).slice(0, kMostOps);
      const link = [formatPercent(this.loads[row.index]), formatCount(row.links), row.name];
      return (loaders.length > 0 ? loaders : [{name: ''}]).map(({name, share}, i) => (
        [...i === 0 ? link : ['', '', ''], name, name && !this.running ? formatPercent(share) : '']));
    });
    const header = ['busy', 'links', 'such as', 'op', this.running ? '' : 'of its bytes'];
    const actionFor = (title, text) => title === 'op' && (() => this.findOp(text));
    this.table.replaceChildren(...first ? [table({rows: [header, ...rows], alignment: 'rrllr'}, actionFor)] : []);
  }

  describe({offsetX, offsetY}) {
    const distance = (mark) => distanceToMark(mark, offsetX, offsetY);
    const {marks} = this.picture;
    const mark = marks.reduce((a, b) => distance(b) < distance(a) ? b : a, marks[0]);
    if (!mark || distance(mark) > 10) return [];
    const row = this.links.rows[mark.row];
    return [
      mark.name || row.name, mark.name && mark.title, `${formatPercent(this.loads[mark.row])} busy`,
      faultText(this.links.factorOf(`row ${mark.row}`, this.time)),
      ...this.loadersOf(row).slice(0, 3).map((op) => op.name),
    ];
  }

  drawFault(context, x, y, factor) {
    const kSize = 5;
    if (factor === 1) return;
    context.beginPath();
    if (factor > 0) context.arc(x, y, kSize + 1, 0, 2 * Math.PI);
    for (const side of factor > 0 ? [] : [-kSize, kSize]) {
      context.moveTo(x - kSize, y - side);
      context.lineTo(x + kSize, y + side);
    }
    context.stroke();
  }

  draw(busiest) {
    const {height, marks, nodes, captions} = this.picture;
    const context = sizedContext(this.canvas, height);
    const stepOf = ({row}) => Math.min(Math.ceil(this.loads[row] * kLoadSteps), kLoadSteps);
    const byStep = groupBy(marks, stepOf);
    for (const step of [...byStep.keys()].sort((a, b) => a - b)) {
      strokeMarks(context, byStep.get(step), step === 0 ? themed('idle') : kLoadColours[step - 1]);
    }
    const lit = busiest && marks.find(({row}) => row === busiest.index);
    if (lit) {
      strokeMarks(context, [lit], themed('accent'), 6);
      strokeMarks(context, [lit], kLoadColours[stepOf(lit) - 1]);
    }
    const [ink, faint] = ['ink', 'faint'].map(themed);
    for (const {x, y, size, chip} of nodes) {
      context.fillStyle = chip < 0 ? faint : ink;
      context.fillRect(x - size, y - size, 2 * size, 2 * size);
    }
    Object.assign(context, {strokeStyle: themed('alarm'), lineWidth: 2, fillStyle: faint});
    if (this.fabric.slowdowns.length > 0) {
      marks.forEach(({x, y, dx, dy, row}) => this.drawFault(
          context, x + 0.7 * dx, y + 0.7 * dy, this.links.factorOf(`row ${row}`, this.time)));
      nodes.forEach(({x, y, chip}) => this.drawFault(context, x, y, this.links.factorOf(`chip ${chip}`, this.time)));
    }
    captions.forEach((caption) => context.fillText(...caption));
  }
}
