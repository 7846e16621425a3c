/* global addCard, chart, element, formatCount, formatDollars, formatMetric, formatPercent, formatSeconds, kFaint,
   legend, table */
/* exported showSweep */

const kSeriesColours = ['#3b74c4', '#e5a33b', '#56b4a0', '#cf5b7c', '#8a5cc2', '#9c7a54', '#6f9e57', '#344054'];
const kMostDots = 5000;
const kMostTableRows = 500;
const kMetrics = [
  {column: 'tokens_per_s', title: 'Tokens a second', format: formatMetric, base: 10},
  {column: 'images_per_s', title: 'Images a second', format: formatMetric, base: 10},
  {column: 'examples_per_s', title: 'Examples a second', format: formatMetric, base: 10},
  {column: 'time_s', title: 'Time', format: formatSeconds, base: 10},
  {column: 'scaling_efficiency', title: 'Scaling efficiency', format: formatPercent},
  {column: 'mfu', title: 'MFU', format: formatPercent},
  {column: 'serving.first_token.p99_s', title: 'First token, p99', format: formatSeconds, base: 10},
  {column: 'serving.per_token.p99_s', title: 'Each token, p99', format: formatSeconds, base: 10},
  {column: 'serving.token_gap.p99_s', title: 'Gap between tokens, p99', format: formatSeconds, base: 10},
  {column: 'fleet.optical.availability.mean', title: 'Availability, optical', format: formatPercent},
  {column: 'fleet.fixed.availability.mean', title: 'Availability, fixed wiring', format: formatPercent},
];

const fieldName = (path) => path.slice(path.lastIndexOf('.') + 1);

/** Curves run over the system's size where that varies, and otherwise over the last field that does. */
function curvesOf({columns, varied, values}, points) {
  const last = values[values.length - 1] || columns.status;
  const bySize = columns.baseline_point.length > 0;
  const names = [...new Set(last)];
  const groups = new Map();
  for (const point of points) {
    const key = bySize ? columns.baseline_point[point] : JSON.stringify(values.slice(0, -1).map((own) => own[point]));
    (groups.get(key) || groups.set(key, []).get(key)).push(point);
  }
  const place = new Map(names.map((name, i) => [name, i]));
  const xOf = (point) => bySize ? columns.chips[point] : place.get(last[point]);
  const isShared = (column, among) => among.every((point) => column[point] === column[among[0]]);
  const telling = [columns.chip, ...values].filter((column) => !isShared(column, points) &&
      [...groups.values()].every((own) => isShared(column, own)));
  return {
    axis: bySize ? {title: 'chips', format: formatCount, base: 2} :
        {title: varied[varied.length - 1] || '', format: (i) => names[i], names},
    xOf,
    curves: [...groups.values()].map((own, i) => ({
      name: [...new Set(telling.map((column) => column[own[0]]))].join(', '),
      colour: kSeriesColours[i % kSeriesColours.length],
      points: own.sort((a, b) => xOf(a) - xOf(b)),
    })),
  };
}

function addPointsTable({columns, varied, values, sweep}, metrics) {
  const rows = columns.status.slice(0, kMostTableRows).map((status, point) => [
    ...values.map((own) => own[point]), status,
    ...metrics.map(({column, format}) => columns[column][point] === null ? '' : format(columns[column][point])),
    columns.message[point] || columns.bound_by[point] || '',
  ]);
  const header = [...varied.map(fieldName), 'status', ...metrics.map((metric) => metric.title), 'bound by, or message'];
  addCard(sweep.points > rows.length ? `The first ${rows.length} points; results.csv has all` : 'Points', {},
      table({rows: [header, ...rows], alignment: 'l'.repeat(varied.length + 1) + 'r'.repeat(metrics.length)}));
}

function showSweep(data) {
  const {columns, sweep, seconds, dollars} = data;
  const stride = Math.ceil(sweep.points_ok / kMostDots);
  const points = [...columns.status.keys()].filter((point) => columns.status[point] === 'ok')
      .filter((_, i) => i % stride === 0);
  const {axis, xOf, curves} = curvesOf(data, points);
  const choices = (point) => data.varied.map((path, i) => `${fieldName(path)}: ${data.values[i][point]}`);
  const hasKey = curves.length > 1 && curves.length <= 24;
  const key = () => legend(hasKey ? curves.map(({name, colour}) => [name, colour]) : []);
  const seriesOf = (line, place) => curves.map(({colour, points: own}) => ({
    colour, line, points: own.map(place).filter(({x, y}) => x !== null && y !== null),
  }));

  const metrics = kMetrics.filter(({column}) => columns[column].length > 0);
  for (const metric of metrics) {
    const values = columns[metric.column];
    addCard(metric.title, {half: true}, chart(axis, metric, seriesOf(true, (point) => ({
      x: xOf(point), y: values[point], tip: [...choices(point), metric.format(values[point] || 0)],
    }))), key());
  }
  const priced = (point) => ({
    x: seconds[point], y: dollars[point],
    tip: [...choices(point), `${formatSeconds(seconds[point] || 0)}, ${formatDollars(dollars[point] || 0)}`],
  });
  const rings = sweep.frontier.map(({point}) => ({...priced(point), radius: 7}));
  addCard('Time against cost; the frontier is ringed', {half: true},
      chart({title: `time for ${sweep.per}`, format: formatSeconds, base: 10},
          {title: `cost of ${sweep.per}`, format: formatDollars, base: 10},
          [{colour: kFaint, line: true, points: rings}, ...seriesOf(false, priced)]), key());
  addCard(data.sections[0].title, {half: true}, element('div', {className: 'scrolls'}, table(data.sections[0])));
  addPointsTable(data, metrics);
  return [`A sweep of ${data.varied.join(', ') || 'one point'}`,
    `${formatCount(sweep.points_ok)} of ${formatCount(sweep.points)} points ran and fit` +
        (stride > 1 ? `; the charts show one in ${stride}.` : '.')];
}
