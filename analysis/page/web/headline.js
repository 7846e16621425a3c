/* global addCard, element, formatBytes, formatCount, formatDollars, formatMetric, formatPercent, formatRange,
   formatSeconds, kColours, legend */
/* exported addHeadline, figures, memoryFigure */

const kCommunicationParts = ['exposed ICI', 'exposed DCN', 'host'];

/** @param {Array<{value: ?number, format, name: string, range: ?Array<number>, isAlarming: ?boolean}>} entries */
function figures(entries) {
  return element('div', {className: 'figures'}, ...entries.filter(({value}) => value > 0).map(
      ({value, format, name, range, isAlarming}) => element('div', {className: isAlarming ? 'alarm' : ''},
          element('b', {}, format(value)), element('span', {}, name),
          element('span', {}, formatRange(range, format)))));
}

function memoryFigure({hbm_peak_bytes: value, hbm_peak_range_bytes: range, hbm_capacity_bytes: capacity, fits, fit}) {
  const failure = value > capacity ? 'DOES NOT FIT' : 'DOES NOT FIT ITS HOSTS';
  const success = fit === 'marginal' ? 'MAY NOT FIT' : 'fits';
  const name = `of ${formatBytes(capacity)} HBM: ${fits ? success : failure}`;
  return {value, format: formatBytes, name, range, isAlarming: !fits || fit === 'marginal'};
}

function rlFigures({rl, total_time_s: seconds, total_cost_usd: dollars}) {
  return figures([
    ...['generate', 'reference', 'train', 'sync'].map(
        (name) => ({value: rl[`${name}_s`], format: formatSeconds, name})),
    ...['sampler', 'trainer'].map((role) => ({value: rl[`${role}_idle`], format: formatPercent, name: `${role} idle`})),
    {value: seconds, format: formatSeconds, name: 'whole run'},
    {value: dollars, format: formatDollars, name: 'whole cost'},
  ]);
}

/** Its times are sums of the bar's parts, so that the two agree. */
function addHeadline({summary, parts}) {
  const inParts = (names) =>
    parts.filter((part) => names.includes(part.name)).reduce((sum, part) => sum + part.time_s, 0);
  const share = (part) => part.time_s / summary.time_s;
  const caption = (part) => `${part.name} ${formatSeconds(part.time_s)} (${formatPercent(share(part))})`;
  addCard('', {id: 'headline'},
      figures([
        {value: summary.time_s, format: formatSeconds, name: 'time', range: summary.time_range_s},
        {value: summary.tokens_per_s, format: formatCount, name: 'tokens a second'},
        {value: summary.images_per_s, format: formatCount, name: 'images a second'},
        {value: summary.mfu, format: formatPercent, name: summary.mfu > 1 ? 'MFU, of the bf16 peak' : 'MFU'},
        memoryFigure(summary),
        {value: inParts(kCommunicationParts), format: formatSeconds, name: 'exposed communication'},
        {value: inParts(['pipeline bubble']), format: formatSeconds, name: 'pipeline bubble'},
        {value: summary.energy_j, format: (joules) => formatMetric(joules, 'J'), name: 'energy'},
        {value: summary.cost_usd, format: formatDollars, name: 'cost', range: summary.cost_range_usd},
      ]),
      ...summary.rl ? [rlFigures(summary)] : [],
      element('div', {className: 'parts'}, ...parts.map(
          (part) => element('div', {style: `flex: ${100 * share(part)}; background: ${kColours[part.name]}`}))),
      legend(parts.map((part) => [caption(part), kColours[part.name]])));
}
