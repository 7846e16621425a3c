/* exported formatSeconds, formatBytes, formatMetric, formatCount, formatPercent, formatDollars, formatRange, counted,
   formatFault, ticksBetween, timeTicksBetween */

const kTimeUnits = [[86400, 'days'], [3600, 'h'], [1, 's'], [1e-3, 'ms'], [1e-6, 'µs'], [1e-9, 'ns']];

function rounded(value, digits = 3) {
  return String(Number(value.toPrecision(digits)));
}

/** @param {Array<[number, string]>} units from the largest down */
function inUnits(value, units, digits) {
  const [size, name] = units.find(([least]) => value >= least * 0.9995) || units[units.length - 1];
  return value === 0 ? '0' : `${rounded(value / size, digits)} ${name}`;
}

function formatSeconds(seconds, digits = 3) {
  return inUnits(seconds, kTimeUnits, digits);
}

function formatBytes(bytes, digits = 3) {
  return inUnits(bytes, ['TiB', 'GiB', 'MiB', 'KiB', 'B'].map((name, i) => [1024 ** (4 - i), name]), digits);
}

function formatMetric(value, unit = '') {
  return inUnits(value, ['E', 'P', 'T', 'G', 'M', 'k', ''].map((name, i) => [1000 ** (6 - i), name + unit])).trim();
}

function formatCount(count, digits = 3) {
  return count < 10 ** (digits - 1) ? rounded(count, digits) : Math.round(count).toLocaleString('en-US');
}

function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

function formatPercent(share, digits = 2) {
  if (share > 0 && share < 0.0005) return 'under 0.1%';
  return `${(100 * share).toFixed(Math.max(digits - 2, share > 0 && share < 0.0995 ? 1 : 0))}%`;
}

function formatDollars(dollars, digits = 3) {
  return '$' + (dollars >= 0.1 && dollars < 100 && digits <= 3 ? dollars.toFixed(2) : formatCount(dollars, digits));
}

function formatFault(factor) {
  return factor === 1 ? '' : factor === 0 ? 'dead' : `slow, at ${formatPercent(factor)} of its rate`;
}

function formatRange(range, format) {
  return range && range[0] < range[1] ? `80% interval: ${format(range[0])} to ${format(range[1])}` : '';
}

/** Round values in even steps, at most `most` + 1 of them. */
function ticksBetween(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor * most >= (high - low) * 0.999);
  const first = Math.ceil(low / step);
  return Array.from({length: Math.floor(high / step) - first + 1}, (_, i) => (first + i) * step);
}

/** Round in the unit that they are shown in. */
function timeTicksBetween(low, high, most) {
  const [unit] = kTimeUnits.find(([least]) => high >= least) || [1];
  return ticksBetween(low / unit, high / unit, most).map((tick) => tick * unit);
}
