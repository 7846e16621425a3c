/* global addCard, chooser, element, formatBytes, formatCount, formatMetric, formatPercent, formatSeconds, kColours,
   kFaint, legend, onResize, showTooltip, sizedContext, ticksBetween */
/* exported TimelineView */

const kGutter = 104;
const kRuler = 22;
const kLane = 26;
const kStrip = 50;

function unpackLane({name, spans}) {
  let end = 0;
  return {
    name,
    spans: Array.from({length: spans.length / 4}, (_, i) => {
      const [op, gap, length, isCritical] = spans.slice(4 * i, 4 * i + 4);
      const start = end + gap;
      end = start + length;
      return {op, start: start * 1e-12, end: end * 1e-12, isCritical};
    }),
  };
}

function unpackOp([name, kind, bound, source, algorithm, flops, bytes]) {
  return {name, kind, bound, source, algorithm, flops, bytes};
}

function firstEndingAfter(spans, time) {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = spans[middle].end > time ? [low, middle] : [middle + 1, high];
  }
  return low;
}

/** One device's ops above its usage, on one axis of time that zooms and pans. */
class TimelineView {
  constructor(data, summary, onCursor) {
    Object.assign(this, {data, summary, onCursor, from: data.start, to: data.end, cursor: null});
    this.ops = data.ops.map(unpackOp);
    this.canvas = element('canvas', {className: 'timeline', id: 'timeline'});
    const names = data.devices.map(
        ({name, alike}) => name + (alike > 1 ? `, and ${formatCount(alike - 1)} like it` : ''));
    const middle = () => this.cursor === null ? (this.from + this.to) / 2 : this.cursor;
    const controls = [
      names.length > 1 ? chooser('Device', names, (index) => this.choose(index)) : names[0],
      element('button', {title: 'Zoom in', onclick: () => this.zoom(1 / 3, middle())}, '+'),
      element('button', {title: 'Zoom out', onclick: () => this.zoom(3, middle())}, '−'),
      element('button', {onclick: () => this.show(data.start, data.end)}, 'All'),
    ];
    const bounds = [...new Set(this.ops.map((op) => op.bound))];
    addCard('Timeline', {controls}, this.canvas,
        legend([...bounds.map((bound) => [bound, kColours[bound]]), ['underlined: the critical path', '#1c2430']]),
        ...['Scroll to zoom, drag to pan, and click to see the links at that time.', ...data.notes].map(
            (note) => element('p', {className: 'note'}, note)));
    this.choose(0);
    this.listen();
    onResize(() => this.draw());
  }

  choose(index) {
    const {data} = this;
    const device = data.devices[index];
    const most = (values) => Math.max(...values) || 1;
    const share = (name, values, colour) => ({name, values, colour, top: 1, format: formatPercent});
    const capacity = this.summary.hbm_capacity_bytes;
    const held = device.hbmMegabytes.map((megabytes) => megabytes * 1e6);
    this.lanes = device.lanes.map(unpackLane);
    this.strips = [
      share('MXU', device.mxu, kColours.matrix),
      share('HBM bandwidth', device.hbmBandwidth, kColours.memory),
      share('busiest link', data.busiestLink, kColours.network),
      {name: 'HBM held', values: held, colour: '#7b8aa3', top: Math.max(capacity, most(held)),
        format: formatBytes, limit: capacity},
      {name: 'power, all chips', values: data.power, colour: '#6f9e57', top: most(data.power),
        format: (watts) => formatMetric(watts, 'W')},
    ];
    this.draw();
  }

  get plotWidth() { return this.canvas.clientWidth - kGutter; }
  xOf(time) { return kGutter + this.plotWidth * (time - this.from) / (this.to - this.from); }
  timeAt(x) { return this.from + (this.to - this.from) * (x - kGutter) / this.plotWidth; }
  binAt(time) { return Math.floor((time - this.data.start) / this.data.binSeconds); }

  show(from, to) {
    const {start, end} = this.data;
    const length = Math.min(Math.max(to - from, end * 1e-9), end - start);
    this.from = Math.min(Math.max(from, start), end - length);
    this.to = this.from + length;
    this.draw();
  }

  zoom(factor, about) { this.show(about - (about - this.from) * factor, about + (this.to - about) * factor); }

  setCursor(time) {
    this.cursor = time;
    this.draw();
  }

  listen() {
    let grip = null;
    this.canvas.addEventListener('wheel', (event) => {
      if (event.deltaY > 0 && this.to - this.from >= (this.data.end - this.data.start) * 0.9999) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.3 : 1 / 1.3, this.timeAt(Math.max(event.offsetX, kGutter)));
    }, {passive: false});
    this.canvas.addEventListener('pointerdown', (event) => {
      grip = {x: event.offsetX, time: this.timeAt(event.offsetX)};
      this.canvas.setPointerCapture(event.pointerId);
    });
    this.canvas.addEventListener('pointermove', (event) => {
      showTooltip(event, grip || event.offsetX < kGutter ? [] : this.describe(event.offsetX, event.offsetY));
      const shift = grip ? grip.time - this.timeAt(event.offsetX) : 0;
      if (shift) this.show(this.from + shift, this.to + shift);
    });
    this.canvas.addEventListener('pointerup', (event) => {
      if (grip && grip.x >= kGutter && Math.abs(event.offsetX - grip.x) < 3) this.onCursor(grip.time);
      grip = null;
    });
    this.canvas.addEventListener('pointercancel', () => { grip = null; });
    this.canvas.addEventListener('pointerleave', showTooltip);
  }

  describe(x, y) {
    const time = this.timeAt(x);
    const lane = this.lanes[Math.floor((y - kRuler) / kLane)];
    if (!lane) {
      return [formatSeconds(time, 5), ...this.strips.map(
          ({name, values, format}) => `${name}: ${format(values[this.binAt(time)] || 0)}`)];
    }
    const span = lane.spans[firstEndingAfter(lane.spans, time)];
    if (!span || span.start > this.timeAt(x + 1)) return [];
    const op = this.ops[span.op];
    return [
      op.name, `${formatSeconds(span.end - span.start)}, from ${formatSeconds(span.start, 6)}`,
      [op.kind, op.algorithm, op.flops && formatMetric(op.flops, 'FLOP'), op.bytes && formatBytes(op.bytes)]
          .filter(Boolean).join(', '),
      op.source, span.isCritical && 'on the critical path',
    ];
  }

  draw() {
    const stripsTop = kRuler + this.lanes.length * kLane + 4;
    const height = stripsTop + this.strips.length * kStrip;
    const context = sizedContext(this.canvas, height);
    this.drawRuler(context, height);
    this.lanes.forEach((lane, i) => this.drawLane(context, lane, kRuler + i * kLane));
    this.strips.forEach((strip, i) => this.drawStrip(context, strip, stripsTop + i * kStrip));
    context.fillStyle = '#1c2430';
    if (this.cursor !== null && this.cursor >= this.from) context.fillRect(this.xOf(this.cursor), 16, 1.5, height);
  }

  drawRuler(context, height) {
    const digits = 3 + Math.ceil(Math.log10(this.to / (this.to - this.from)));
    for (const tick of ticksBetween(this.from, this.to, Math.max(2, Math.floor(this.plotWidth / 100)))) {
      context.fillStyle = '#e3e7ed';
      context.fillRect(Math.round(this.xOf(tick)), 2, 1, height);
      context.fillStyle = kFaint;
      context.fillText(formatSeconds(tick, digits), this.xOf(tick) + 4, 9);
    }
  }

  drawLane(context, {name, spans}, top) {
    context.fillStyle = kFaint;
    context.fillText(name, 0, top + 10);
    // Spans narrower than a pixel share its column, stacked by the time that each bound has in it.
    const slivers = new Map();
    for (let i = firstEndingAfter(spans, this.from); i < spans.length && spans[i].start < this.to; ++i) {
      const op = this.ops[spans[i].op];
      const left = Math.max(this.xOf(spans[i].start), kGutter);
      const width = Math.min(this.xOf(spans[i].end), kGutter + this.plotWidth) - left;
      if (width >= 3) {
        this.drawSpan(context, op, spans[i].isCritical, left, top, width);
        continue;
      }
      for (let x = Math.floor(left); x < left + width; ++x) {
        const column = slivers.get(x) || slivers.set(x, {critical: 0}).get(x);
        const part = Math.min(x + 1, left + width) - Math.max(x, left);
        column[op.bound] = (column[op.bound] || 0) + part;
        column.critical += part * spans[i].isCritical;
      }
    }
    slivers.forEach(({critical, ...shares}, x) => {
      let bottom = top + 20;
      for (const bound of Object.keys(shares).sort()) {
        context.fillStyle = kColours[bound];
        context.fillRect(x, bottom -= 20 * shares[bound], 1, 20 * shares[bound]);
      }
      context.fillStyle = `rgba(28, 36, 48, ${critical})`;
      context.fillRect(x, top + 21, 1, 2);
    });
  }

  drawSpan(context, op, isCritical, left, top, width) {
    context.fillStyle = kColours[op.bound];
    context.fillRect(left, top, width - 0.6, 20);
    context.fillStyle = '#1c2430';
    if (isCritical) context.fillRect(left, top + 21, width, 2);
    if (width < 34) return;
    const room = Math.floor((width - 8) / 6.4);
    context.fillStyle = 'white';
    context.fillText(op.name.length > room ? `…${op.name.slice(1 - room)}` : op.name, left + 4, top + 11, width - 8);
  }

  drawStrip(context, {name, values, colour, top, format, limit}, y) {
    const [height, base] = [kStrip - 10, y + kStrip - 2];
    context.fillStyle = '#1c2430';
    context.fillText(name, 0, y + 20);
    context.fillStyle = kFaint;
    context.fillText(`0 to ${format(top)}`, 0, y + 35);
    context.fillRect(kGutter, base, this.plotWidth, 0.5);
    context.fillStyle = colour;
    for (let x = kGutter; x < kGutter + this.plotWidth; ++x) {
      const first = this.binAt(this.timeAt(x));
      const under = values.slice(first, Math.max(first + 1, this.binAt(this.timeAt(x + 1))));
      const value = limit ? Math.max(0, ...under) : under.reduce((a, b) => a + b, 0) / under.length;
      context.fillRect(x, base, 1, -height * value / top);
    }
    context.fillStyle = '#b42318';
    if (limit && limit < top) context.fillRect(kGutter, base - height * limit / top, this.plotWidth, 1);
  }
}
