/* global showTooltip, ticksBetween */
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

/**
 * @param {{title: string, format: function(number): string, base: ?number, names: ?Array<string>}} xAxis
 *     logarithmic if it has a base, and with a place for each name if it has those
 * @param {Array<{colour: string, line: ?boolean, points: Array<{x, y, radius, colour, tip}>}>} series
 */
function chart(xAxis, yAxis, series) {
  const [width, height, left, bottom] = [560, 320, 76, 42];
  const svg = shape('svg', {'viewBox': `0 0 ${width} ${height}`, 'role': 'img', 'aria-label': yAxis.title});
  const all = series.flatMap((one) => one.points);
  if (all.length === 0) return svg;
  const x = scaleOf(xAxis, all.map((point) => point.x), left, width - 12);
  const y = scaleOf(yAxis, all.map((point) => point.y), height - bottom, 8);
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
  for (const {colour, line, points} of series) {
    const path = points.map((point) => `${x.at(point.x)},${y.at(point.y)}`).join(' ');
    if (line) svg.append(shape('polyline', {'points': path, 'fill': 'none', 'stroke': colour, 'stroke-width': 1.6}));
    for (const point of points.filter((one) => one.tip)) {
      const dot = shape('circle', {
        'cx': x.at(point.x), 'cy': y.at(point.y), 'r': point.radius || 3.5, 'fill': point.colour || colour,
        'fill-opacity': 0.8, 'stroke': 'white', 'stroke-width': 0.7,
      });
      dot.addEventListener('pointermove', (event) => showTooltip(event, point.tip));
      dot.addEventListener('pointerleave', showTooltip);
      svg.append(dot);
    }
  }
  return svg;
}
