/* global addCard, addFolded, addSection, addWarnings, chart, counted, curvesOf, formatBytes, formatCount,
   formatDollars, formatPercent, formatSeconds, groupBy, legend, note */
/* exported showSweep */

const kMostDots = 5000;
const kExactDigits = 5;
const kMetrics = [
  {column: 'tokens_per_s', title: 'Tokens a second', format: formatCount, base: 10},
  {column: 'images_per_s', title: 'Images a second', format: formatCount, base: 10},
  {column: 'examples_per_s', title: 'Examples a second', format: formatCount, base: 10},
  {column: 'time_s', title: 'Time', format: formatSeconds, base: 10, range: ['time_low_s', 'time_high_s']},
  {column: 'total_time_s', title: 'Time of the whole run', format: formatSeconds, base: 10},
  {column: 'total_cost_usd', title: 'Cost of the whole run', format: formatDollars, base: 10},
  {column: 'scaling_efficiency', title: 'Scaling efficiency', format: formatPercent},
  {column: 'mfu', title: 'MFU', format: formatPercent},
  {column: 'flows.completion.p99_s', title: 'Flow completion, p99', format: formatSeconds, base: 10},
  {column: 'serving.max_requests_per_s', title: 'Requests a second at the target', format: formatCount},
  {column: 'serving.first_token.p99_s', title: 'First token, p99', format: formatSeconds, base: 10},
  {column: 'serving.per_token.p99_s', title: 'Each token, p99', format: formatSeconds, base: 10},
  {column: 'serving.token_gap.p99_s', title: 'Gap between tokens, p99', format: formatSeconds, base: 10},
  {column: 'fleet.optical.goodput.mean', title: 'Goodput, optical', format: formatPercent},
  {column: 'fleet.fixed.goodput.mean', title: 'Goodput, fixed wiring', format: formatPercent},
  {column: 'fleet.optical.availability.mean', title: 'Availability, optical', format: formatPercent},
  {column: 'fleet.fixed.availability.mean', title: 'Availability, fixed wiring', format: formatPercent},
];
const kMemoryMetric = {column: 'hbm_peak_bytes', title: 'Peak HBM', format: formatBytes, base: 10};

const fieldName = (path) => path.slice(path.lastIndexOf('.') + 1);
const isGiven = (value) => value !== null && value !== undefined;

class SweepPage {
  constructor(data) {
    Object.assign(this, data);
    this.all = [...this.texts.status.keys()];
    this.ok = this.all.filter((point) => this.texts.status[point] === 'ok');
    this.sized = this.all.filter((point) => this.numbers.hbm_peak_bytes[point] > 0);  // Traffic alone holds none.
    this.frontier = new Set(this.sweep.frontier.map(({point}) => point));
    const isFleet = this.numbers['fleet.optical.goodput.mean'].length > 0;  // Its time is only its horizon.
    this.metrics = kMetrics.filter(
        ({column}) => this.numbers[column].some(isGiven) && !(isFleet && column === 'time_s'));
  }

  text(column, point) { return (this.texts[column] || [])[point] || ''; }
  missesTarget(point) { return this.text('serving.meets_target', point) === 'false'; }

  exact(column, format, point) {
    const value = this.numbers[column][point];
    return isGiven(value) ? format(value, format === formatPercent ? 3 : kExactDigits) : '';
  }

  tip(point, ...lines) {
    const [chips, cost] = [this.exact('chips', formatCount, point), this.exact('dollars', formatDollars, point)];
    return [
      ...this.varied.map((path) => `${fieldName(path)}: ${this.texts[path][point]}`), ...lines,
      `${chips} ${this.text('chip', point)} chips, mesh ${this.text('mesh', point)}`,
      cost && `${cost} for ${this.sweep.per}`,
      this.missesTarget(point) && 'It misses the target.',
    ];
  }

  addChart(title, points, axes, placeOf, {line = true, under = []} = {}) {
    const stride = Math.ceil(points.length / kMostDots);
    const shown = points.filter((point, i) => i % stride === 0 || this.frontier.has(point));
    const {axis, xOf, curves} = curvesOf(this, shown);
    const series = curves.map(({colour, points: own}) => ({
      colour, line, spread: true,
      points: own.map((point) => ({x: xOf(point), isHollow: this.missesTarget(point), ...placeOf(point)}))
          .filter(({x, y}) => isGiven(x) && isGiven(y)),
    }));
    const key = curves.length > 1 && curves.length <= 24 ? curves.map(({name, colour}) => [name, colour]) : [];
    addCard(title, {half: true}, chart(axes.x || axis, axes.y, [...under, ...series]), legend(key),
        ...stride > 1 ? [note(`The chart shows one point in ${stride}.`)] : []);
  }

  addMetric(metric, points) {
    this.addChart(metric.title, points, {y: metric}, (point) => {
      const range = (metric.range || []).map((column) => this.numbers[column][point]).filter(isGiven);
      return {
        y: this.numbers[metric.column][point], range: range.length === 2 ? range : null,
        tip: this.tip(point, `${metric.title}: ${this.exact(metric.column, metric.format, point)}`),
      };
    });
  }

  addFrontier() {
    const {seconds, dollars} = this.numbers;
    const place = (point) => ({x: seconds[point], y: dollars[point]});
    const hollow = this.sweep.points_missing_target > 0 ? ', and hollow points miss the target' : '';
    this.addChart(`Time against cost; the frontier is ringed${hollow}`, this.ok,
        {x: {title: `time for ${this.sweep.per}`, format: formatSeconds, base: 10},
          y: {title: `cost of ${this.sweep.per}`, format: formatDollars, base: 10}},
        (point) => ({...place(point), isRinged: this.frontier.has(point), radius: this.frontier.has(point) ? 5 : 3.5,
          tip: this.tip(point, this.exact('seconds', formatSeconds, point))}),
        {line: false, under: [{colour: 'var(--faint)', line: true, points: [...this.frontier].map(place)}]});
    const rows = this.sweep.frontier.map(({point, choices}) => [this.exact('seconds', formatSeconds, point),
      this.exact('dollars', formatDollars, point), this.exact('chips', formatCount, point), choices]);
    if (rows.length === 0) return;
    addSection({title: `The frontier, for ${this.sweep.per}`, alignment: 'rrrl',
      rows: [['time', 'cost', 'chips', 'choices'], ...rows]}, undefined, true);
  }

  addWhatWasSwept() {
    const kMostValues = 40;
    const rows = this.varied.map((path) => {
      const values = [...new Set(this.texts[path])];
      const listed = values.slice(0, kMostValues).join('; ') + (values.length > kMostValues ? '; …' : '');
      return [path, formatCount(values.length), listed];
    });
    if (rows.length === 0) return;
    addSection({title: 'What was swept', alignment: 'lrl', rows: [['field', 'values', ''], ...rows]});
  }

  addPoints() {
    const columns = [{column: 'chips', title: 'Chips', format: formatCount}, ...this.metrics,
      ...this.sized.length > 0 ? [kMemoryMetric] : [],
      {column: 'dollars', title: `Cost of ${this.sweep.per}`, format: formatDollars}];
    const rows = this.all.map((point) => [
      ...this.varied.map((path) => this.texts[path][point]),
      this.missesTarget(point) ? 'misses the target' :
        this.texts.status[point] + (this.text('fit', point) === 'marginal' ? ' (marginal)' : ''),
      ...columns.map(({column, format}) => this.exact(column, format, point)),
      this.text('message', point) || this.text('bound_by', point),
    ]);
    const header = [...this.varied.map(fieldName), 'status', ...columns.map(({title}) => title), 'bound by, or why'];
    const alignment = 'l'.repeat(this.varied.length + 1) + 'r'.repeat(columns.length);
    addSection({title: 'Points', alignment, rows: [header, ...rows]});
  }

  /** With nothing to compare, what helps is how far each point is from fitting. */
  addMemory() {
    const over = (point) => this.numbers.hbm_peak_bytes[point] / this.numbers.hbm_capacity_bytes[point];
    if (this.sized.length === 0) return;
    this.addChart('Peak HBM, as a share of the capacity', this.sized, {y: {title: 'peak HBM', format: formatPercent}},
        (point) => ({y: over(point), tip: this.tip(point, `${formatPercent(over(point))} of HBM`)}));
  }

  lead() {
    const others = [...groupBy(this.all, (point) => this.texts.status[point])].filter(([status]) => status !== 'ok');
    const misses = this.sweep.points_missing_target;
    const marginal = this.ok.filter((point) => this.text('fit', point) === 'marginal').length;
    return [
      `${formatCount(this.ok.length)} of ${counted(this.all.length, 'point')} ran and fit.`,
      marginal > 0 && `The fit of ${formatCount(marginal)} of those is marginal.`,
      ...others.map(([status, own]) => `${counted(own.length, 'point')} had the status "${status}".`),
      misses > 0 && `The frontier leaves out ${counted(misses, 'point')} that missed the target.`,
    ].filter(Boolean).join(' ');
  }
}

function showSweep(data) {
  const page = new SweepPage(data);
  page.addWhatWasSwept();
  addWarnings(data.warnings.map(([text, points]) => `${text} (${counted(points, 'point')})`));
  if (page.ok.length > 0) {
    page.metrics.forEach((metric) => page.addMetric(metric, page.ok));
    if (page.ok.some((point) => isGiven(data.numbers.dollars[point]))) page.addFrontier();
  }
  if (page.ok.length < page.all.length) page.addMemory();
  page.addPoints();
  addFolded('The scenario', data.scenario);
  return [`A sweep of ${data.varied.join(', ') || 'one point'}`, page.lead()];
}
