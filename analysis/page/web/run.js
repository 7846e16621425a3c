/* global FabricView, TimelineView, addCard, chart, element, formatBytes, formatCount, formatDollars, formatMetric,
   formatPercent, formatSeconds, kColours, kFaint, legend, table */
/* exported showRun */

function addHeadline({summary, parts}) {
  const memory = `of ${formatBytes(summary.hbm_capacity_bytes)} HBM: ${summary.fits ? 'fits' : 'DOES NOT FIT'}`;
  const figures = [
    [summary.time_s, formatSeconds, 'time'],
    [summary.tokens_per_s, formatCount, 'tokens a second'],
    [summary.images_per_s, formatCount, 'images a second'],
    [summary.mfu, formatPercent, 'MFU'],
    [summary.hbm_peak_bytes, formatBytes, memory, !summary.fits],
    [summary.exposed_comm_s, formatSeconds, 'exposed communication'],
    [summary.energy_j, (joules) => formatMetric(joules, 'J'), 'energy'],
    [summary.cost_usd, formatDollars, 'cost'],
  ].filter(([value]) => value > 0).map(([value, format, name, isAlarming]) => element(
      'div', {className: isAlarming ? 'alarm' : ''}, element('b', {}, format(value)), element('span', {}, name)));
  const share = (part) => part.time_s / summary.time_s;
  addCard('', {}, element('div', {className: 'figures'}, ...figures),
      element('div', {className: 'parts'}, ...parts.map(
          (part) => element('div', {style: `flex: ${100 * share(part)}; background: ${kColours[part.name]}`}))),
      legend(parts.map((part) => [`${part.name} ${formatPercent(share(part))}`, kColours[part.name]])));
}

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
          [{colour: kFaint, line: true, points: roof}, {points: dots}]),
      element('p', {className: 'note'}, 'Each dot is a matmul, sized by its time. Narrow types can pass the roof.'));
}

function addViews(data, summary) {
  const views = [];
  const moveCursor = (time) => views.forEach((view) => view.setCursor(time));
  const hasTime = data.end > data.start;
  if (hasTime) views.push(new TimelineView(data, summary, moveCursor));
  if (hasTime && data.fabric.meanLoads.length > 0) views.push(new FabricView(data, moveCursor));
  if (data.roofline.points.length > 0) addRoofline(data.roofline);
}

function showRun(data) {
  const {summary, timeline} = data;
  if (timeline) {
    addHeadline(data);
    addViews(timeline, summary);
  } else {
    addCard('Summary', {}, element('pre', {}, data.summaryText));
  }
  // The headline already shows the first section. A narrow one stands beside the roofline.
  const sections = data.sections.slice(data.parts.length > 0 ? 1 : 0);
  const beside = document.querySelector('.half') && sections.find((section) => section.alignment.length <= 3);
  if (beside) addCard(beside.title, {half: true}, element('div', {className: 'scrolls'}, table(beside)));
  sections.filter((section) => section !== beside).forEach((section) => addCard(section.title, {}, table(section)));
  if (summary.warnings.length > 0) addCard('Warnings', {}, ...summary.warnings.map((text) => element('div', {}, text)));
  addCard('Scenario', {}, element('pre', {}, data.scenario));
  return [data.title, data.bottleneck];
}
