/* global addCard, addSection, element, formatBytes, formatCount, formatDollars, formatMetric, formatPercent,
   formatRange, formatSeconds, kColours, kSeriesColours, legend, sum */
/* exported addHeadline, figures, memoryFigure, peakMemoryBar */

const kCommunicationParts = ['exposed ICI', 'exposed DCN', 'host'];

/** @param {Array<{value: ?number, format, name: string, range: ?Array, detail: ?string, isAlarming}>} entries */
function figures(entries) {
  return element('div', {className: 'figures'}, ...entries.filter(({value}) => value > 0).map(
      ({value, format, name, range, detail, isAlarming}) => element('div', {className: isAlarming ? 'alarm' : ''},
          element('b', {}, format(value)), element('span', {}, name),
          element('span', {}, detail || formatRange(range, format)))));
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

/** @param {Array<{name: string, amount: number, colour: string}>} parts */
function bar(parts, format) {
  const whole = sum(parts.map(({amount}) => amount));
  return [
    element('div', {className: 'parts'}, ...parts.map(
        ({amount, colour}) => element('div', {style: `flex: ${100 * amount / whole}; background: ${colour}`}))),
    legend(parts.map(
        ({name, amount, colour}) => [`${name} ${format(amount)} (${formatPercent(amount / whole)})`, colour])),
  ];
}

/** The bar of what the fullest device holds at its peak. */
function peakMemoryBar({hbm_peak_split: split = {}}) {
  const parts = Object.entries(split).map(([name, amount], i) => ({name, amount, colour: kSeriesColours[i]}));
  return bar(parts.filter(({amount}) => amount > 0), formatBytes);
}

function addJobs(jobs) {
  const given = (value, format) => value > 0 ? format(value) : '';
  const rows = jobs.map((job) => [
    job.name, formatCount(job.chips), job.mesh || '', formatSeconds(job.start_s || 0), formatSeconds(job.time_s),
    given(job.tokens_per_s, formatCount), given(job.mfu, formatPercent), given(job.hbm_peak_bytes, formatBytes),
    job.bound_by || '',
  ]);
  const header = ['job', 'chips', 'mesh', 'starts at', 'time', 'tokens a second', 'MFU', 'peak HBM', 'bound by'];
  addSection({title: 'Jobs', alignment: 'lrlrrrrrl', rows: [header, ...rows]}).id = 'jobs';
}

/** Its times are sums of the bar's parts, so that the two agree. */
function addHeadline({summary, parts, recomputedSeconds}) {
  const inParts = (names) => sum(parts.filter((part) => names.includes(part.name)).map((part) => part.time_s));
  const flows = summary.flows ? summary.flows.completion : {};
  addCard('', {id: 'headline'},
      figures([
        {value: summary.time_s, format: formatSeconds, name: 'time', range: summary.time_range_s},
        {value: summary.tokens_per_s, format: formatCount, name: 'tokens a second'},
        {value: summary.images_per_s, format: formatCount, name: 'images a second'},
        {value: summary.mfu, format: formatPercent, name: summary.mfu > 1 ? 'MFU, of the bf16 peak' : 'MFU'},
        {value: flows.median_s, format: formatSeconds, name: 'flow completion, median'},
        {value: flows.p99_s, format: formatSeconds, name: 'flow completion, p99'},
        memoryFigure(summary),
        {value: inParts(kCommunicationParts), format: formatSeconds, name: 'exposed communication'},
        {value: inParts(['pipeline bubble']), format: formatSeconds, name: 'pipeline bubble'},
        {value: recomputedSeconds, format: formatSeconds, name: 'recomputation',
          detail: `${formatPercent(recomputedSeconds / summary.time_s)} of the critical path, with its collectives`},
        {value: summary.energy_j, format: (joules) => formatMetric(joules, 'J'), name: 'energy'},
        {value: summary.cost_usd, format: formatDollars, name: 'cost', range: summary.cost_range_usd},
      ]),
      ...summary.rl ? [rlFigures(summary)] : [],
      ...bar(parts.map(({name, time_s: amount}) => ({name, amount, colour: kColours[name]})), formatSeconds));
  if (summary.jobs && summary.jobs.length > 0) addJobs(summary.jobs);
}
