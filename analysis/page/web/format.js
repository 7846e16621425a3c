/* exported formatSeconds, formatBytes, formatMetric, formatCount, formatPercent, formatDollars, ticksBetween */

function rounded(value, digits = 3) {
  return String(Number(value.toPrecision(digits)));
}

/** @param {Array<[number, string]>} units from the largest down */
function inUnits(value, units, digits) {
  const [size, name] = units.find(([least]) => value >= least * 0.9995) || units[units.length - 1];
  return value === 0 ? '0' : `${rounded(value / size, digits)} ${name}`;
}

function formatSeconds(seconds, digits = 3) {
  return inUnits(seconds, [[86400, 'days'], [1, 's'], [1e-3, 'ms'], [1e-6, 'µs'], [1e-9, 'ns']], digits);
}

function formatBytes(bytes) {
  return inUnits(bytes, ['TiB', 'GiB', 'MiB', 'KiB', 'B'].map((name, i) => [1024 ** (4 - i), name]));
}

function formatMetric(value, unit = '') {
  return inUnits(value, ['E', 'P', 'T', 'G', 'M', 'k', ''].map((name, i) => [1000 ** (6 - i), name + unit])).trim();
}

function formatCount(count) {
  return count < 100 ? rounded(count) : Math.round(count).toLocaleString('en-US');
}

function formatPercent(share) {
  return `${(100 * share).toFixed(share > 0 && share < 0.0995 ? 1 : 0)}%`;
}

function formatDollars(dollars) {
  return '$' + (dollars >= 0.1 && dollars < 100 ? dollars.toFixed(2) : formatCount(dollars));
}

/** Round values in even steps, at most `most` + 1 of them. */
function ticksBetween(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = power * [1, 2, 5, 10].find((factor) => power * factor * most >= (high - low) * 0.999);
  const first = Math.ceil(low / step);
  return Array.from({length: Math.floor(high / step) - first + 1}, (_, i) => (first + i) * step);
}
