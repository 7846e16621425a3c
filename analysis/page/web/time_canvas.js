/* global element, fitted, formatSeconds, note, onRedraw, setLines, showTooltip, sizedContext, sum, themed,
   timeTicksBetween */
/* exported TimeCanvas */

const kGutter = 150;
const kNarrow = 560;  // Below this width, a row's labels go on a line above it.
const kLabelLine = 14;
const kRuler = 22;
const kThemeColours = ['ink', 'faint', 'rule', 'card', 'alarm', 'warning', 'accent', 'band'];
const kHelp = 'Click to read a value. Drag or scroll sideways to pan. To zoom, pinch, hold Ctrl and scroll, or click ' +
    'first and then scroll. With the keyboard, W and S zoom, A and D pan, the arrow keys move the selection, F fits ' +
    'the selection, and 0 shows everything.';

/**
 * Rows on one axis of time, which zooms and pans as in Perfetto. A row has a `height`, `labels()`,
 * `draw(context, axis, top)` and `describe(time, axis)`. It may have `itemAt(time, axis)` and
 * `itemAfter(time, direction)`, if it holds things with a start and an end that can be selected, and `onSelect()`
 * with `isChosen()`.
 */
class TimeCanvas {
  constructor(start, end, onCursor = () => {}) {
    Object.assign(this, {start, end, onCursor, from: start, to: end, rows: [], row: null, cursor: null, item: null});
    this.canvas = element('canvas', {className: 'timeline', id: 'timeline', tabIndex: 0, ariaLabel: 'Timeline'});
    this.readout = element('output', {className: 'readout', id: 'readout'});
    this.content = [this.canvas, this.readout];
    this.help = note(kHelp);
    this.controls = [
      element('button', {title: 'Zoom in', onclick: () => this.zoom(1 / 3)}, '+'),
      element('button', {title: 'Zoom out', onclick: () => this.zoom(3)}, '−'),
      element('button', {onclick: () => this.show(start, end)}, 'All'),
    ];
    this.followPointer();
    this.canvas.addEventListener('wheel', (event) => this.onWheel(event), {passive: false});
    this.canvas.addEventListener('keydown', (event) => this.onKey(event));
    onRedraw(() => this.draw());
  }

  get right() { return this.left + this.width; }
  xOf(time) { return this.left + this.width * (time - this.from) / (this.to - this.from); }
  timeAt(x) { return this.from + (this.to - this.from) * (x - this.left) / this.width; }
  isInView(time) { return time !== null && time >= this.from && time <= this.to; }

  /** With as many digits as tell neighbouring pixels apart. */
  formatTime(time) { return formatSeconds(time, 3 + Math.ceil(Math.log10(this.to / (this.to - this.from)))); }

  heightOf(row) { return row.height + (this.left === 0 && row.labels().length > 0 ? kLabelLine : 0); }

  rowAt(y) {
    let bottom = kRuler;
    return y < kRuler ? undefined : this.rows.find((row) => (bottom += this.heightOf(row)) > y);
  }

  setRows(rows) {
    this.rows = rows;
    if (!rows.includes(this.row)) [this.row, this.item] = [null, null];
    this.draw();
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, this.end * 1e-9), this.end - this.start);
    this.from = Math.min(Math.max(from, this.start), this.end - length);
    this.to = this.from + length;
    this.draw();
  }

  pan(seconds) { this.show(this.from + seconds, this.to + seconds); }
  fit({start, end}) { this.show(start - (end - start), end + (end - start)); }

  zoom(factor, about = this.isInView(this.cursor) ? this.cursor : (this.from + this.to) / 2) {
    this.show(about - (about - this.from) * factor, about + (this.to - about) * factor);
  }

  /** Pins what a row holds at a time, or nothing if the time is null. */
  select(row, time, item = row && row.itemAt && row.itemAt(time, this)) {
    Object.assign(this, {row, item, cursor: time === null ? null : Math.min(Math.max(time, this.start), this.end)});
    if (row && row.onSelect) row.onSelect();
    this.onCursor(this.cursor);
    this.pan(time === null || this.isInView(time) ? 0 : time - (this.from + this.to) / 2);
  }

  moveAlong(direction) {
    const row = this.row || this.rows[0];
    const time = this.cursor === null ? this.from : this.cursor;
    if (!row.itemAfter) return this.select(row, time + direction * (this.to - this.from) / 100);
    const item = row.itemAfter(time, direction);
    if (item) this.select(row, (item.start + item.end) / 2, item);
  }

  moveAcross(direction) {
    const index = Math.min(Math.max(this.rows.indexOf(this.row) + direction, 0), this.rows.length - 1);
    this.select(this.rows[index], this.cursor === null ? (this.from + this.to) / 2 : this.cursor);
  }

  onKey(event) {
    const step = (this.to - this.from) / 6;
    const keys = {
      'w + =': () => this.zoom(1 / 1.5),
      's -': () => this.zoom(1.5),
      'a': () => this.pan(-step),
      'd': () => this.pan(step),
      'f': () => this.item && this.fit(this.item),
      '0 home': () => this.show(this.start, this.end),
      'arrowleft': () => this.moveAlong(-1),
      'arrowright': () => this.moveAlong(1),
      'arrowup': () => this.moveAcross(-1),
      'arrowdown': () => this.moveAcross(1),
      'escape': () => this.select(null, null),
    };
    const known = Object.keys(keys).find((names) => names.split(' ').includes(event.key.toLowerCase()));
    if (!known || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[known]();
  }

  onWheel(event) {
    const {deltaX, deltaY, offsetX} = event;
    const isSideways = event.shiftKey || Math.abs(deltaX) > Math.abs(deltaY);
    const canZoom = deltaY < 0 || this.to - this.from < (this.end - this.start) * 0.9999;
    if (!isSideways && !event.ctrlKey && !(document.activeElement === this.canvas && canZoom)) return;
    event.preventDefault();
    if (isSideways) return this.pan((deltaX || deltaY) * (this.to - this.from) / this.width);
    // A pinch comes in many small steps, and a wheel in a few large ones.
    this.zoom(Math.exp(Math.min(Math.max(deltaY, -30), 30) / 100), this.timeAt(Math.max(offsetX, this.left)));
  }

  /** Each pointer that is down keeps hold of its time, so one of them pans, and two pinch. */
  followGrips([first, second]) {
    const isPinch = second && Math.abs(second.x - first.x) > 8 && (second.time - first.time) / (second.x - first.x) > 0;
    const perPixel = isPinch ? (second.time - first.time) / (second.x - first.x) : (this.to - this.from) / this.width;
    const from = first.time - perPixel * (first.x - this.left);
    this.show(from, from + perPixel * this.width);
  }

  followPointer() {
    const grips = new Map();
    let clickX = null;  // Where a press began, while it may still be a click.
    const regrip = () => grips.forEach((grip) => { grip.time = this.timeAt(grip.x); });
    const release = (event) => {
      grips.delete(event.pointerId);
      regrip();
      clickX = null;
    };
    this.canvas.addEventListener('pointerdown', (event) => {
      grips.set(event.pointerId, {x: event.offsetX});
      regrip();
      clickX = grips.size === 1 ? event.offsetX : null;
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener('pointermove', (event) => {
      const grip = grips.get(event.pointerId);
      const row = !grip && event.offsetX >= this.left && this.rowAt(event.offsetY);
      showTooltip(event, row ? row.describe(this.timeAt(event.offsetX), this) : []);
      if (!grip) return;
      grip.x = event.offsetX;
      if (Math.abs(grip.x - clickX) > 4) clickX = null;
      if (clickX === null) this.followGrips([...grips.values()]);
    });
    this.canvas.addEventListener('pointerup', (event) => {
      if (clickX !== null) this.select(this.rowAt(event.offsetY), this.timeAt(Math.max(clickX, this.left)));
      release(event);
    });
    this.canvas.addEventListener('pointercancel', release);
    this.canvas.addEventListener('pointerleave', showTooltip);
  }

  drawLabels(context, row, top) {
    const labels = this.left === 0 ? [row.labels().join(', ')] : row.labels();
    labels.forEach((text, i) => {
      context.fillStyle = this.theme[row.isChosen && row.isChosen() ? 'accent' : i === 0 ? 'ink' : 'faint'];
      const y = top + (this.left === 0 ? 7 : 10) + kLabelLine * i;
      context.fillText(fitted(context, text, (this.left || this.width) - 8), 0, y);
    });
  }

  drawRuler(context, height) {
    for (const tick of timeTicksBetween(this.from, this.to, Math.max(2, Math.floor(this.width / 100)))) {
      context.fillStyle = this.theme.rule;
      context.fillRect(Math.round(this.xOf(tick)), 2, 1, height);
      context.fillStyle = this.theme.faint;
      const [label, x] = [this.formatTime(tick), this.xOf(tick) + 4];
      if (x + context.measureText(label).width < this.right) context.fillText(label, x, 9);
    }
  }

  draw() {
    this.left = this.canvas.clientWidth < kNarrow ? 0 : kGutter;
    this.width = Math.max(this.canvas.clientWidth - this.left, 1);
    this.theme = Object.fromEntries(kThemeColours.map((name) => [name, themed(name)]));
    const height = kRuler + sum(this.rows.map((row) => this.heightOf(row)));
    const context = sizedContext(this.canvas, height);
    this.drawRuler(context, height);
    let top = kRuler;
    for (const row of this.rows) {
      this.drawLabels(context, row, top);
      top += this.heightOf(row);
      row.draw(context, this, top - row.height);
      context.fillStyle = this.theme.accent;
      if (row === this.row) context.fillRect(Math.max(this.left - 5, 0), top - row.height, 2, row.height - 4);
    }
    context.fillStyle = this.theme.ink;
    if (this.isInView(this.cursor)) context.fillRect(this.xOf(this.cursor), 16, 1, height);
    const lines = this.row ? this.row.describe(this.cursor, this, this.item).filter(Boolean) : [];
    setLines(this.readout, lines.length > 0 ? lines : ['Click anything above to pin it here.']);
  }
}
