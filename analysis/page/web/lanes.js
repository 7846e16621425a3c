/* global firstEndingAfter, formatBytes, formatMetric, formatPercent, formatSeconds, kColours, spanAt, spansBetween */
/* exported LaneRow, LayerRow */

const kSpanHeight = 20;

/** The innermost scopes of a name that fit in so many characters. Of the last one, it keeps the start. */
function labelOf(name, room) {
  const scopes = name.split('/');
  let label = scopes.pop();
  while (scopes.length > 0 && scopes[scopes.length - 1].length + label.length < room) {
    label = `${scopes.pop()}/${label}`;
  }
  return label.length > room ? `${label.slice(0, room - 1)}…` : label;
}

const timeOf = ({start, end}) => `${formatSeconds(end - start)}, from ${formatSeconds(start, 6)}`;

function describeSpan({op, start, end, isCritical, isGap, isWait}) {
  const when = timeOf({start, end});
  const name = op.job ? `${op.name}, of ${op.job}` : op.name;
  if (isGap) return [isWait ? `the core waits for ${name}` : name, when];
  const busy = (name, seconds) => seconds > 0 && `${name} ${formatPercent(Math.min(1, seconds / (end - start)))}`;
  const listed = (...parts) => parts.filter(Boolean).join(', ');
  const usage = listed(busy('MXU', op.mxuSeconds), busy('HBM bandwidth', op.hbmSeconds),
      busy('its busiest link', op.linkSeconds));
  return [
    name, when,
    listed(op.kind, op.algorithm, op.flops && formatMetric(op.flops, 'FLOP'), op.bytes && formatBytes(op.bytes)),
    usage && `on average: ${usage}`,
    listed(op.source, op.origin !== op.name && op.origin), isCritical && 'on the critical path',
  ];
}

/** Spans that do not overlap, as a row of a TimeCanvas. */
class SpanRow {
  constructor(name, spans) { Object.assign(this, {name, spans}); }

  labels() { return [this.name]; }
  itemAt(time, axis) { return spanAt(this.spans, time, axis.timeAt(1) - axis.timeAt(0)); }

  itemAfter(time, direction) {
    const index = firstEndingAfter(this.spans, time);
    const isWithin = index < this.spans.length && this.spans[index].start < time;
    return this.spans[direction < 0 ? index - 1 : index + Number(isWithin)];
  }
}

/** The layers of a model, or the trips of any other loop. */
class LayerRow extends SpanRow {
  constructor(layers) {
    super(layers.some(({name}) => name.startsWith('layer')) ? 'layers' : 'loop trips', layers);
    this.height = kSpanHeight;
  }

  describe(time, axis, layer = this.itemAt(time, axis)) {
    return layer ? [layer.name, timeOf(layer)] : [];
  }

  draw(context, axis, top) {
    let index = firstEndingAfter(this.spans, axis.from);
    for (const layer of spansBetween(this.spans, axis.from, axis.to)) {
      const left = Math.max(axis.xOf(layer.start), axis.left);
      const width = Math.min(axis.xOf(layer.end), axis.right) - left;
      const shade = layer === axis.item ? 0.7 : index % 2 === 0 ? 0.2 : 0.4;
      ++index;
      Object.assign(context, {fillStyle: axis.theme.accent, globalAlpha: shade});
      context.fillRect(left, top, width, 16);
      Object.assign(context, {fillStyle: axis.theme.ink, globalAlpha: 1});
      if (width < 12) continue;
      const fits = (text) => context.measureText(text).width < width - 3;
      context.fillText([layer.name, ...layer.name.match(/\d+/) || []].find(fits) || '', left + 2, top + 9);
    }
  }
}

/** A lane of a device's ops. It is hatched from where the page may lack some. */
class LaneRow extends SpanRow {
  /** @param {{isFound: function(Object): boolean, onSelect: ?function, isChosen: ?function, peak: ?Object}} options */
  constructor(name, spans, device, options) {
    super(name, spans);
    Object.assign(this, {height: kSpanHeight + 6, cutAt: device.isCut ? device.wholeUntil : Infinity, ...options});
  }

  describe(time, axis, span = this.itemAt(time, axis)) {
    if (span) return describeSpan(span);
    return time < this.cutAt ? [] : ['not recorded', `Ops are missing from ${formatSeconds(this.cutAt)} on.`];
  }

  opacityOf(span) { return (this.isFound(span.op) ? 1 : 0.15) * (span.isGap ? 0.35 : 1); }

  hatch(context, axis, top) {
    context.beginPath();
    for (let x = Math.max(axis.xOf(this.cutAt), axis.left); x + 6 <= axis.right; x += 6) {
      context.moveTo(x, top + kSpanHeight);
      context.lineTo(x + 6, top);
    }
    Object.assign(context, {strokeStyle: axis.theme.faint, lineWidth: 0.6});
    context.stroke();
  }

  draw(context, axis, top) {
    this.hatch(context, axis, top);
    const slivers = new Map();
    for (const span of spansBetween(this.spans, axis.from, axis.to)) {
      const left = Math.max(axis.xOf(span.start), axis.left);
      const right = Math.min(axis.xOf(span.end), axis.right);
      if (right - left >= 3 || span === axis.item) this.drawSpan(context, axis, span, left, top, right - left);
      else this.addSliver(slivers, span, left, right);
    }
    slivers.forEach((column, x) => this.drawColumn(context, axis, column, x, top));
    context.globalAlpha = 1;
    context.fillStyle = axis.theme.ink;
    if (this.peak && axis.isInView(this.peak.time)) context.fillText('▼', axis.xOf(this.peak.time) - 5, top);
  }

  /** Spans narrower than a pixel share its column, stacked by the time that each colour has in it. */
  addSliver(slivers, span, left, right) {
    const paint = `${span.op.bound}:${this.opacityOf(span)}`;
    for (let x = Math.floor(left); x < right; ++x) {
      const column = slivers.get(x) || slivers.set(x, {critical: 0, shares: {}}).get(x);
      const part = Math.min(x + 1, right) - Math.max(x, left);
      column.shares[paint] = (column.shares[paint] || 0) + part;
      column.critical += span.isCritical ? part : 0;
    }
  }

  drawColumn(context, axis, {critical, shares}, x, top) {
    let bottom = top + kSpanHeight;
    for (const paint of Object.keys(shares).sort()) {
      const [bound, opacity] = paint.split(':');
      Object.assign(context, {fillStyle: kColours[bound], globalAlpha: Number(opacity)});
      context.fillRect(x, bottom -= kSpanHeight * shares[paint], 1, kSpanHeight * shares[paint]);
    }
    Object.assign(context, {fillStyle: axis.theme.ink, globalAlpha: Math.min(critical, 1)});
    context.fillRect(x, top + kSpanHeight + 1, 1, 2);
  }

  drawSpan(context, axis, span, left, top, width) {
    const kCharacter = 6.2;
    Object.assign(context, {fillStyle: kColours[span.op.bound], globalAlpha: this.opacityOf(span)});
    context.fillRect(left, top, Math.max(width - 0.6, 1), kSpanHeight);
    Object.assign(context, {fillStyle: axis.theme.ink, strokeStyle: axis.theme.ink, globalAlpha: 1, lineWidth: 2});
    if (span.isCritical) context.fillRect(left, top + kSpanHeight + 1, width, 2);
    if (span === axis.item) context.strokeRect(left, top, width, kSpanHeight);
    const room = Math.floor((width - 8) / kCharacter);
    if (room < 5) return;
    if (!span.isGap && this.isFound(span.op)) context.fillStyle = 'white';
    const label = span.isWait && room > 16 ? `waits: ${labelOf(span.op.name, room - 7)}` : labelOf(span.op.name, room);
    context.fillText(label, left + 4, top + 11, width - 8);
  }
}
