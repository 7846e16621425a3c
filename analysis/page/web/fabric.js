/* global addCard, chooser, element, formatPercent, formatSeconds, kFaint, onResize, showTooltip, sizedContext */
/* exported FabricView */

const kLoadStops = [[222, 227, 234], [247, 208, 112], [236, 130, 70], [196, 52, 92], [88, 24, 104]];
const kLoadSteps = 25;
const kLoadColours = Array.from({length: kLoadSteps + 1}, (_, step) => {
  const place = step === 0 ? 0 : 0.4 + 3.6 * step / kLoadSteps;
  const stop = Math.min(Math.floor(place), kLoadStops.length - 2);
  const mix = (low, i) => Math.round(low + (kLoadStops[stop + 1][i] - low) * (place - stop));
  return `rgb(${kLoadStops[stop].map(mix).join(',')})`;
});

// Where a link's stroke points on the page, for +x, +y and +z.
const kStrokes = [[0.47, 0], [0, -0.47], [0.3, -0.3]];

/** Each z-plane of a torus, with a stroke from each chip along each link that leaves it; then the other links. */
class FabricView {
  constructor(data, onCursor) {
    const {torus} = data.fabric;
    Object.assign(this, {data, time: null, slice: torus[0], marks: []});
    this.links = Array.from({length: torus.length / 7}, (_, i) => {
      const [slice, x, y, z, axis, direction, row] = torus.slice(7 * i, 7 * i + 7);
      return {slice, x, y, z, axis, direction, row};
    });
    this.canvas = element('canvas', {id: 'fabric'});
    this.when = element('output', {id: 'when'});
    this.slider = element('input', {type: 'range', min: 0, max: 1000, value: 0, title: 'Time'});
    this.slider.oninput = () => onCursor(data.start + (data.end - data.start) * this.slider.value / 1000);
    const allSlices = [...new Set(this.links.map((link) => link.slice))];
    this.isSideBySide = allSlices.length > 1 && allSlices.length <= 32 && this.links.every((link) => link.z === 0);
    const slices = this.isSideBySide ? [] : allSlices;
    const controls = [
      this.when, this.slider, element('button', {onclick: () => onCursor(null)}, 'Whole run'),
      chooser('Slice', slices.map((slice) => `slice ${slice}`), (index) => {
        this.slice = slices[index];
        this.layOut();
      }),
    ];
    const ramp = element('span', {className: 'ramp', style: `background: linear-gradient(90deg, ${kLoadColours})`});
    const key = torus.length ? '. Each stroke leaves a chip: x runs right, y up, and z diagonally.' : '';
    addCard('Link load', {controls}, this.canvas, element('p', {className: 'note'}, 'idle', ramp, 'full', key));
    this.canvas.addEventListener('pointermove', (event) => showTooltip(event, this.describe(event)));
    this.canvas.addEventListener('pointerleave', showTooltip);
    onResize(() => this.layOut());
  }

  setCursor(time) {
    const {start, end} = this.data;
    this.time = time;
    this.slider.value = time === null ? 0 : 1000 * (time - start) / (end - start);
    this.draw();
  }

  loadOf(row) {
    const {frames, frameSeconds, meanLoads} = this.data.fabric;
    if (this.time === null) return meanLoads[row] || 0;
    const frame = frames[Math.min(Math.floor((this.time - this.data.start) / frameSeconds), frames.length - 1)];
    return (frame.charCodeAt(row) - 'A'.charCodeAt(0)) / kLoadSteps;
  }

  describe({offsetX, offsetY}) {
    const distance = (mark) => Math.hypot(mark.x + 0.6 * mark.dx - offsetX, mark.y + 0.6 * mark.dy - offsetY);
    const nearest = this.marks.reduce((a, b) => distance(b) < distance(a) ? b : a, this.marks[0]);
    return nearest && distance(nearest) < 14 ? [nearest.name(), `${formatPercent(this.loadOf(nearest.row))} busy`] : [];
  }

  layOut() {
    this.marks = [];
    this.labels = [];
    this.height = 0;
    const shown = this.links.filter((link) => this.isSideBySide || link.slice === this.slice);
    this.layOutTorus(shown.map((link) => ({...link, plane: this.isSideBySide ? link.slice : link.z})));
    const {others} = this.data.fabric;
    for (const kind of new Set(others.map(([own]) => own))) this.layOutRow(others.filter(([own]) => own === kind));
    this.draw();
  }

  layOutTorus(links) {
    if (links.length === 0) return;
    const side = (axis) => links.reduce((most, link) => Math.max(most, link[axis] + 1), 0);
    const [columns, rows, planes] = ['x', 'y', 'plane'].map(side);
    const [width, gap, word] = [this.canvas.clientWidth, 18, this.isSideBySide ? 'slice' : 'z ='];
    const across = (cell) => Math.max(1, Math.floor((width + gap) / (columns * cell + gap)));
    const heightAt = (cell) => Math.ceil(planes / across(cell)) * (rows * cell + 26);
    let cell = 56;
    while (cell > 2 && (columns * cell > width || heightAt(cell) > (cell > 24 ? 300 : cell > 10 ? 620 : 1100))) --cell;
    const left = (plane) => plane % across(cell) * (columns * cell + gap);
    const top = (plane) => Math.floor(plane / across(cell)) * (rows * cell + 26);
    for (let i = 0; i < planes && planes > 1; ++i) this.labels.push([`${word} ${i}`, left(i), top(i) + 8]);
    for (const {x, y, z, plane, axis, direction, row} of links) {
      const [dx, dy] = kStrokes[axis].map((part) => part * cell * direction);
      const name = () => `${direction > 0 ? '+' : '-'}${'xyz'[axis]} from (${x}, ${y}, ${z})`;
      this.marks.push({x: left(plane) + (x + 0.5) * cell, y: top(plane) + 18 + (rows - y - 0.5) * cell, dx, dy,
        row, name, width: Math.max(1.2, cell / 9), hasChip: cell > 16});
    }
    this.height = heightAt(cell);
  }

  layOutRow(links) {
    const cell = links.length > 2000 ? 5 : 14;
    const across = Math.floor(this.canvas.clientWidth / cell);
    const top = this.height + 20;
    this.labels.push([`${links[0][0]} links that carry anything`, 0, top - 10]);
    links.forEach(([kind, from, to, row], i) => this.marks.push({
      x: i % across * cell, y: top + (Math.floor(i / across) + 0.5) * cell, dx: cell - 1, dy: 0, width: cell - 1, row,
      name: () => kind + (from < 0 ? '' : ` from chip ${from}`) + (to < 0 ? '' : ` to chip ${to}`),
    }));
    this.height = top + Math.ceil(links.length / across) * cell + 4;
  }

  draw() {
    this.when.textContent = this.time === null ? 'mean of the whole run' : `at ${formatSeconds(this.time)}`;
    const context = sizedContext(this.canvas, this.height);
    for (const {x, y, dx, dy, row, width} of this.marks) {
      const load = this.loadOf(row);
      context.strokeStyle = kLoadColours[Math.min(Math.ceil(load * kLoadSteps - 1e-9), kLoadSteps)];
      context.lineWidth = width;
      context.beginPath();
      context.moveTo(x, y);
      context.lineTo(x + dx, y + dy);
      context.stroke();
    }
    context.fillStyle = '#344054';
    for (const {x, y, width} of this.marks.filter((mark) => mark.hasChip)) {
      context.fillRect(x - width, y - width, 2 * width, 2 * width);
    }
    context.fillStyle = kFaint;
    this.labels.forEach((label) => context.fillText(...label));
  }
}
