/* global groupBy, note, showTooltip, ticksBetween */
/* exported chart */

function shape(tag, attributes, text = '') {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.textContent = text;
  return node;
}

function logarithmicTicks(low, high, base) {
  if (base === 10 && high / low < 8) return ticksBetween(low, high, 5);
  const factors = base === 10 && high / low < 300 ? [1, 2, 5] : [1];
  const ticks = [];
  for (let power = Math.floor(Math.log(low) / Math.log(base)); base ** power <= high; ++power) {
    ticks.push(...factors.map((factor) => factor * base ** power).filter((tick) => tick >= low && tick <= high));
  }
  return ticks.filter((_, i) => i % Math.ceil(ticks.length / 9) === 0);
}

/** Maps the values, with a margin, onto the pixels from `from` to `to`. */
function scaleOf(axis, values, from, to) {
  const least = values.reduce((a, b) => Math.min(a, b));
  const most = values.reduce((a, b) => Math.max(a, b));
  const isLog = axis.base && least > 0;
  const warp = isLog ? Math.log : (value) => value;
  const margin = Math.max((most / least) ** 0.05, 1.05);
  const [low, high] = isLog ? [least / margin, most * margin] :
      axis.names ? [-0.5, axis.names.length - 0.5] : [Math.min(0, least), most * 1.06 || 1];
  const ticks = isLog ? logarithmicTicks(low, high, axis.base) : ticksBetween(low, high, 6);
  return {
    at: (value) => from + (to - from) * (warp(value) - warp(low)) / (warp(high) - warp(low)),
    ticks: axis.names ? ticks.filter(Number.isInteger) : ticks,
  };
}

/** Dots that would hide each other stand side by side, each with its own tooltip. */
function spreadOut(dots) {
  const kMostAbreast = 9;
  for (const heap of groupBy(dots, (dot) => `${Math.round(dot.cx / 5)} ${Math.round(dot.cy / 5)}`).values()) {
    const step = 7 * Math.min(1, kMostAbreast / heap.length);
    heap.forEach((dot, i) => { dot.cx += step * (i - (heap.length - 1) / 2); });
  }
}

function drawDot({cx, cy, radius = 3.5, colour, isHollow, isRinged, tip}) {
  const paint = isHollow ? `fill: transparent; stroke: ${colour}; stroke-width: 1.4` : `fill: ${colour}`;
  const dot = shape('circle', {cx, cy, r: radius, class: isRinged ? 'dot ringed' : 'dot', style: paint});
  dot.addEventListener('pointermove', (event) => showTooltip(event, tip));
  dot.addEventListener('pointerleave', showTooltip);
  return dot;
}

/**
 * @param {{title: string, format: function(number): string, base: ?number, names: ?Array<string>}} xAxis
 *     logarithmic if it has a base, and with a place for each name if it has those
 * @param {Array<{colour: string, line: ?boolean, spread: ?boolean, points: Array}>} series where a point has an x and a
 *     y, is a dot if it has a `tip`, and has a whisker if it has a `range` of y
 */
function chart(xAxis, yAxis, series) {
  const [width, height, left, bottom] = [560, 320, 76, 42];
  const svg = shape('svg', {'viewBox': `0 0 ${width} ${height}`, 'role': 'img', 'aria-label': yAxis.title});
  const all = series.flatMap((one) => one.points);
  if (all.length === 0) return note('No point has this figure.');
  const x = scaleOf(xAxis, all.map((point) => point.x), left, width - 12);
  const y = scaleOf(yAxis, all.flatMap((point) => [point.y, ...point.range || []]), height - bottom, 8);
  const label = (text, anchor, place) => shape('text', {'text-anchor': anchor, ...place}, text);
  for (const tick of x.ticks) {
    svg.append(shape('line', {class: 'grid', x1: x.at(tick), x2: x.at(tick), y1: 8, y2: height - bottom}),
        label(xAxis.format(tick), 'middle', {x: x.at(tick), y: height - bottom + 16}));
  }
  for (const tick of y.ticks) {
    svg.append(shape('line', {class: 'grid', x1: left, x2: width - 12, y1: y.at(tick), y2: y.at(tick)}),
        label(yAxis.format(tick), 'end', {x: left - 6, y: y.at(tick) + 4}));
  }
  svg.append(label(xAxis.title, 'middle', {x: (left + width) / 2, y: height - 5}),
      label(yAxis.title, 'middle', {transform: `translate(11 ${(height - bottom) / 2}) rotate(-90)`}));
  const dots = [];
  for (const {colour, line, spread, points} of series) {
    const path = points.map((point) => `${x.at(point.x)},${y.at(point.y)}`).join(' ');
    if (line) svg.append(shape('polyline', {points: path, style: `stroke: ${colour}`}));
    for (const point of points.filter((one) => one.tip)) {
      dots.push({colour, spread, ...point, cx: x.at(point.x), cy: y.at(point.y)});
    }
  }
  spreadOut(dots.filter((dot) => dot.spread));
  for (const {cx, colour, range} of dots.filter((dot) => dot.range)) {
    const [y1, y2] = range.map(y.at);
    svg.append(shape('line', {class: 'whisker', x1: cx, x2: cx, y1, y2, style: `stroke: ${colour}`}));
  }
  dots.forEach((dot) => svg.append(drawDot(dot)));
  return svg;
}
