/* global Explorer, addCard, element, formatSeconds, greatest, groupBy, kSeriesColours, note, onRedraw, ticksBetween */
/* exported chart, addDistribution */

function shape(tag, attributes, text = '') {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.textContent = text;
  return node;
}

function logarithmicTicks(low, high, base, most) {
  if (base === 10 && high / low < 8) return ticksBetween(low, high, Math.min(most, 5));
  const factors = base === 10 && high / low < 300 ? [1, 2, 5] : [1];
  const ticks = [];
  for (let power = Math.floor(Math.log(low) / Math.log(base)); base ** power <= high; ++power) {
    ticks.push(...factors.map((factor) => factor * base ** power).filter((tick) => tick >= low && tick <= high));
  }
  return ticks.filter((_, i) => i % Math.ceil(ticks.length / most) === 0);
}

/** Maps the values, with a margin, onto the pixels from `from` to `to`. Its ticks are `apart` pixels apart or more. */
function scaleOf(axis, values, from, to, apart) {
  const least = values.reduce((a, b) => Math.min(a, b));
  const most = values.reduce((a, b) => Math.max(a, b));
  const isLog = axis.base && least > 0;
  const warp = isLog ? Math.log : (value) => value;
  const margin = Math.max((most / least) ** 0.05, 1.05);
  const [low, high] = isLog ? [least / margin, most * margin] :
      axis.names ? [-0.5, axis.names.length - 0.5] : [Math.min(0, least * 1.1), most * 1.06 || -least / 10 || 1];
  const room = Math.max(2, Math.floor(Math.abs(to - from) / apart));
  const ticks = isLog ? logarithmicTicks(low, high, axis.base, room) : ticksBetween(low, high, Math.min(room, 6));
  return {
    at: (value) => from + (to - from) * (warp(value) - warp(low)) / (warp(high) - warp(low)),
    ticks: axis.names ? ticks.filter(Number.isInteger) : ticks,
  };
}

/** Dots that would hide each other stand side by side. */
function spreadOut(dots) {
  const kMostAbreast = 9;
  for (const heap of groupBy(dots, (dot) => `${Math.round(dot.cx / 5)} ${Math.round(dot.cy / 5)}`).values()) {
    const step = 7 * Math.min(1, kMostAbreast / heap.length);
    heap.forEach((dot, i) => { dot.cx += step * (i - (heap.length - 1) / 2); });
  }
}

/** Numbered dots move left until none hides another. */
function separate(dots) {
  dots.forEach((dot, i) => {
    const isUnder = (other) => Math.hypot(other.cx - dot.cx, other.cy - dot.cy) < other.radius + dot.radius - 2;
    while (dots.slice(0, i).some(isUnder)) dot.cx -= 2;
  });
}

function dotShapes({cx, cy, radius = 3.5, colour, isHollow, isRinged, caption}) {
  const paint = isHollow ? `fill: transparent; stroke: ${colour}; stroke-width: 1.4` : `fill: ${colour}`;
  return [
    shape('circle', {cx, cy, r: radius, class: isRinged ? 'dot ringed' : 'dot', style: paint}),
    ...caption ? [shape('text', {class: 'caption', x: cx, y: cy + 3.5}, caption)] : [],
  ];
}

/** It is drawn in the page's own pixels, so that its text is as large on a phone as anywhere. */
function drawChart(svg, width, xAxis, yAxis, series) {
  const [height, bottom, right] = [width < 420 ? 270 : 320, 42, width - 18];
  const all = series.flatMap((one) => one.points);
  const widthOf = (labels) => 7 * greatest(labels.map((text) => text.length));
  const y = scaleOf(yAxis, all.flatMap((point) => [point.y, ...point.range || []]), height - bottom, 12, 28);
  const left = 24 + widthOf(y.ticks.map((tick) => yAxis.format(tick)));
  const x = scaleOf(xAxis, all.map((point) => point.x), left, right, xAxis.names ? widthOf(xAxis.names) + 8 : 56);
  const label = (text, anchor, place) => shape('text', {'text-anchor': anchor, ...place}, text);
  svg.setAttribute('height', height);
  svg.replaceChildren(label(xAxis.title, 'middle', {x: (left + right) / 2, y: height - 5}),
      label(yAxis.title, 'middle', {transform: `translate(10 ${(height - bottom) / 2}) rotate(-90)`}));
  for (const tick of x.ticks) {
    svg.append(shape('line', {class: 'grid', x1: x.at(tick), x2: x.at(tick), y1: 12, y2: height - bottom}),
        label(xAxis.format(tick), 'middle', {x: x.at(tick), y: height - bottom + 16}));
  }
  for (const tick of y.ticks) {
    svg.append(shape('line', {class: 'grid', x1: left, x2: right, y1: y.at(tick), y2: y.at(tick)}),
        label(yAxis.format(tick), 'end', {x: left - 6, y: y.at(tick) + 4}));
  }
  const dots = [];
  for (const {colour, line, spread, points} of series) {
    const path = points.map((point) => `${x.at(point.x)},${y.at(point.y)}`).join(' ');
    if (line) svg.append(shape('polyline', {points: path, style: `stroke: ${colour}`}));
    for (const point of points.filter((one) => one.tip)) {
      dots.push({colour, spread, ...point, cx: x.at(point.x), cy: y.at(point.y)});
    }
  }
  spreadOut(dots.filter((dot) => dot.spread));
  separate(dots.filter((dot) => dot.caption));
  for (const {cx, colour, range} of dots.filter((dot) => dot.range)) {
    const [y1, y2] = range.map(y.at);
    svg.append(shape('line', {class: 'whisker', x1: cx, x2: cx, y1, y2, style: `stroke: ${colour}`}));
  }
  const onTop = (dot) => Number(Boolean(dot.isRinged));
  [...dots].sort((a, b) => onTop(a) - onTop(b)).forEach((dot) => svg.append(...dotShapes(dot)));
  return dots;
}

/**
 * @param {{title: string, format: function(number): string, base: ?number, names: ?Array<string>}} xAxis
 *     logarithmic if it has a base, and with a place for each name if it has those
 * @param {Array<{colour: string, line: ?boolean, spread: ?boolean, points: Array}>} series where a point has an x and a
 *     y, is a dot if it has a `tip`, and has a whisker if it has a `range` of y. The keys visit dots in this order.
 */
function chart(xAxis, yAxis, series) {
  if (series.every((one) => one.points.length === 0)) return note('No point has this figure.');
  const svg = shape('svg', {role: 'img'});
  const surface = element('div', {className: 'chart'}, svg);
  const ring = shape('circle', {class: 'pin', r: 9});
  let dots = [];
  const markPinned = () => {
    const dot = dots[explorer.pinned];
    if (!dot) return ring.remove();
    ['cx', 'cy'].forEach((name) => ring.setAttribute(name, dot[name]));
    svg.append(ring);
  };
  const explorer = new Explorer(surface, `${yAxis.title} against ${xAxis.title}`, {
    order: () => [...dots.keys()],
    distance: (i, x, y) => Math.hypot(dots[i].cx - x, dots[i].cy - y),
    describe: (i) => dots[i].tip,
    draw: markPinned,
  });
  onRedraw(() => {
    if (surface.clientWidth > 0) dots = drawChart(svg, surface.clientWidth, xAxis, yAxis, series);
    markPinned();
  });
  return element('div', {}, surface, explorer.readout);
}

/** @param {{of: string, name: string, limit: ?number}} latency what is timed, the time's name, and its target */
function addDistribution(title, percentiles, {of, name, limit}) {
  const points = percentiles.map((y, x) => ({x, y, radius: 2, tip: [`p${x}: ${formatSeconds(y, 4)}`]}));
  const target = limit ? [{colour: 'var(--alarm)', line: true, points: [0, 100].map((x) => ({x, y: limit}))}] : [];
  addCard(title + (limit ? ', with its target in red' : ''), {half: true},
      chart({title: `percentile of ${of}`, format: String}, {title: name, format: formatSeconds},
          [{colour: kSeriesColours[0], line: true, points}, ...target]));
}
