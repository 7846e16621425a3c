/* global FabricView, LinkLoads, TimelineView, addCard, addDistribution, addFolded, addHeadline, addSection,
   addWarnings, chart, counted, formatCount, formatMetric, formatSeconds, kColours, note, peakMemoryBar, showFleet,
   showServing, unpackDevices, unpackOp */
/* exported showRun */

function addRoofline({peakFlops, bandwidth, points}) {
  const ridge = peakFlops / bandwidth;
  const intensities = points.map((point) => point.x);
  const roof = [Math.min(ridge / 4, ...intensities), ridge, Math.max(ridge * 4, ...intensities)].map(
      (x) => ({x, y: Math.min(peakFlops, x * bandwidth)}));
  const dots = points.map(({name, job, bound, x, y, seconds}) => ({
    x, y, colour: kColours[bound], radius: 3 + 9 * Math.sqrt(seconds / points[0].seconds),
    tip: [job ? `${name}, of ${job}` : name, `${formatMetric(y, 'FLOP/s')} at ${formatCount(x)} FLOPs a byte`,
      `${formatSeconds(seconds)} in all`],
  }));
  addCard('Roofline of one device', {half: true},
      chart({title: 'FLOPs for each byte of HBM traffic', format: formatCount, base: 10},
          {title: 'FLOP/s', format: formatMetric, base: 10},
          [{colour: 'var(--faint)', line: true, points: roof}, {points: dots}]),
      note('Each dot is a matmul, sized by its time. The roof is the bf16 peak, which 8-bit matmuls can exceed.'));
}

/** @return {TimelineView} */
function addViews(data) {
  const ops = data.timeline.ops.map(unpackOp);
  const devices = unpackDevices(data, ops);
  const links = new LinkLoads(data.timeline.fabric, ops, devices);
  let map = null;
  const timeline = new TimelineView(data, devices, ops, links, (time) => map && map.setCursor(time));
  if (links.rows.length > 0) map = new FabricView(data, links, ops, timeline);
  return timeline;
}

/** @return {string} the page's lead */
function showStep(data) {
  const {timeline, sections} = data;
  addHeadline(data);
  const view = timeline && timeline.end > timeline.start ? addViews(data) : null;
  const actionFor = (column, row) => view && view.actionFor(column, row);
  const {count = 0, percentiles} = timeline && timeline.flows || {};
  if (count > 0) {
    addDistribution(`Completion times of the ${counted(count, 'recorded flow')}`, percentiles,
        {of: 'flows', name: 'completion time'});
  }
  const hasRoofline = timeline && timeline.roofline.points.length > 0;
  if (hasRoofline) addRoofline(timeline.roofline);
  const beside = (hasRoofline || count > 0) && sections.find((section) => section.alignment.length <= 3);
  for (const section of [...beside ? [beside] : [], ...sections.filter((one) => one !== beside)]) {
    const card = addSection(section, actionFor, section === beside);
    if (section.rows[0].includes('buffer')) card.firstChild.after(...peakMemoryBar(data.summary));
  }
  return data.bottleneck;
}

function showRun(data) {
  const lead = (data.serving ? showServing : data.fleet ? showFleet : showStep)(data);
  addWarnings(data.summary.warnings);
  addFolded('The summary, as the terminal prints it', data.summaryText);
  addFolded('The scenario', data.scenario);
  const {shape, chips} = data.summary;
  const title = data.fabricName && chips > 1 ? data.title.replace(`${shape}:`, () => `${shape} ${data.fabricName}:`) :
      data.title;
  return [title, `${lead} ${data.faultSentence}`.trim()];
}
