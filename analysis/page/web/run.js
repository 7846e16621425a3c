/* global FabricView, LinkLoads, TimelineView, addCard, addFolded, addHeadline, addSection, addWarnings, chart,
   formatCount, formatMetric, formatSeconds, kColours, note, showFleet, showServing, unpackDevices, unpackOp */
/* exported showRun */

function addRoofline({peakFlops, bandwidth, points}) {
  const ridge = peakFlops / bandwidth;
  const intensities = points.map((point) => point.x);
  const roof = [Math.min(ridge / 4, ...intensities), ridge, Math.max(ridge * 4, ...intensities)].map(
      (x) => ({x, y: Math.min(peakFlops, x * bandwidth)}));
  const dots = points.map(({name, bound, x, y, seconds}) => ({
    x, y, colour: kColours[bound], radius: 3 + 9 * Math.sqrt(seconds / points[0].seconds),
    tip: [name, `${formatMetric(y, 'FLOP/s')} at ${formatCount(x)} FLOPs a byte`, `${formatSeconds(seconds)} in all`],
  }));
  addCard('Roofline of one device', {half: true},
      chart({title: 'FLOPs for each byte of HBM traffic', format: formatCount, base: 10},
          {title: 'FLOP/s', format: formatMetric, base: 10},
          [{colour: 'var(--faint)', line: true, points: roof}, {points: dots}]),
      note('Each dot is a matmul, sized by its time. Narrow types can pass the roof.'));
}

/** @return {TimelineView} */
function addViews(data) {
  const ops = data.timeline.ops.map(unpackOp);
  const devices = unpackDevices(data.timeline, ops);
  const links = new LinkLoads(data.timeline.fabric, ops, devices);
  let map = null;
  const timeline = new TimelineView(data, devices, ops, links, (time) => map && map.setCursor(time));
  if (links.rows.length > 0) {
    map = new FabricView(data.timeline, links, (time) => timeline.axis.select(null, time), (op) => timeline.find(op));
  }
  return timeline;
}

/** @return {string} the page's lead */
function showStep(data) {
  const {timeline, sections} = data;
  addHeadline(data);
  const view = timeline && timeline.end > timeline.start ? addViews(data) : null;
  const actionFor = (title, text) => view && ['op', 'source'].includes(title) && (() => view.find(text));
  const hasRoofline = timeline && timeline.roofline.points.length > 0;
  if (hasRoofline) addRoofline(timeline.roofline);
  const beside = hasRoofline && sections.find((section) => section.alignment.length <= 3);
  if (beside) addSection(beside, actionFor, true);
  sections.filter((section) => section !== beside).forEach((section) => addSection(section, actionFor));
  return data.bottleneck;
}

function showRun(data) {
  const lead = (data.serving ? showServing : data.fleet ? showFleet : showStep)(data);
  addWarnings(data.summary.warnings);
  addFolded('The summary, as the terminal prints it', data.summaryText);
  addFolded('The scenario', data.scenario);
  return [data.title, `${lead} ${data.faultSentence}`.trim()];
}
