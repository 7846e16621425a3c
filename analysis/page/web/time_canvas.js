/* global element, formatSeconds, note, onRedraw, showTooltip, sizedContext, themed, timeTicksBetween */
/* exported TimeCanvas */

const kGutter = 132;
const kRuler = 22;
const kHelp = 'Click to read a value. Drag or scroll sideways to pan. To zoom, pinch, hold Ctrl and scroll, or click ' +
    'first and then scroll. With the keyboard, W and S zoom, A and D pan, the arrow keys move the selection, F fits ' +
    'the selection, and 0 shows everything.';

/**
 * Rows on one axis of time, which zooms and pans as in Perfetto. A row has a `height`, `draw(context, axis, top)` and
 * `describe(time, axis)`. It may have `itemAt(time, axis)` and `itemAfter(time, direction)`, if it holds things with a
 * start and an end that can be selected, and `onSelect()`.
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

  get left() { return kGutter; }
  get right() { return this.left + this.width; }
  xOf(time) { return kGutter + this.width * (time - this.from) / (this.to - this.from); }
  timeAt(x) { return this.from + (this.to - this.from) * (x - kGutter) / this.width; }
  isInView(time) { return time !== null && time >= this.from && time <= this.to; }

  /** With as many digits as tell neighbouring pixels apart. */
  formatTime(time) { return formatSeconds(time, 3 + Math.ceil(Math.log10(this.to / (this.to - this.from)))); }

  rowAt(y) {
    let bottom = kRuler;
    return y < kRuler ? undefined : this.rows.find((row) => (bottom += row.height) > y);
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
    this.zoom(Math.exp(Math.min(Math.max(deltaY, -30), 30) / 100), this.timeAt(Math.max(offsetX, kGutter)));
  }

  followPointer() {
    let grip = null;
    this.canvas.addEventListener('pointerdown', (event) => {
      grip = {x: event.offsetX, time: this.timeAt(Math.max(event.offsetX, kGutter))};
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener('pointermove', (event) => {
      const row = !grip && event.offsetX >= kGutter && this.rowAt(event.offsetY);
      showTooltip(event, row ? row.describe(this.timeAt(event.offsetX), this) : []);
      if (grip && grip.x >= kGutter) this.pan(grip.time - this.timeAt(event.offsetX));
    });
    this.canvas.addEventListener('pointerup', (event) => {
      if (grip && Math.abs(event.offsetX - grip.x) < 3) this.select(this.rowAt(event.offsetY), grip.time);
      grip = null;
    });
    this.canvas.addEventListener('pointercancel', () => { grip = null; });
    this.canvas.addEventListener('pointerleave', showTooltip);
  }

  drawRuler(context, height) {
    for (const tick of timeTicksBetween(this.from, this.to, Math.max(2, Math.floor(this.width / 100)))) {
      context.fillStyle = this.theme.rule;
      context.fillRect(Math.round(this.xOf(tick)), 2, 1, height);
      context.fillStyle = this.theme.faint;
      context.fillText(this.formatTime(tick), this.xOf(tick) + 4, 9);
    }
  }

  draw() {
    this.width = Math.max(this.canvas.clientWidth - kGutter, 1);
    this.theme = Object.fromEntries(['ink', 'faint', 'rule', 'alarm', 'accent'].map((name) => [name, themed(name)]));
    const height = this.rows.reduce((sum, row) => sum + row.height, kRuler);
    const context = sizedContext(this.canvas, height);
    this.drawRuler(context, height);
    let top = kRuler;
    for (const row of this.rows) {
      row.draw(context, this, top);
      context.fillStyle = this.theme.accent;
      if (row === this.row) context.fillRect(kGutter - 5, top, 2, row.height - 4);
      top += row.height;
    }
    context.fillStyle = this.theme.ink;
    if (this.isInView(this.cursor)) context.fillRect(this.xOf(this.cursor), 16, 1, height);
    const lines = this.row ? this.row.describe(this.cursor, this, this.item).filter(Boolean) : [];
    this.readout.textContent = lines.join('\n') || 'Click anything above to pin it here.';
  }
}
