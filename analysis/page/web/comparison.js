/* global addCard, addSection, addWarnings, chart, formatSeconds, groupBy, kSeriesColours, legend, note, sum */
/* exported showComparison */

const kSingledOut = 5;
const kLeastShare = 1e-4;  // Of all the time. Ops that take less, and miss by less, are left out of the chart.

const formatError = (error) => `${error > 0 ? '+' : ''}${Math.round(100 * error)}%`;

/** Each kind of op is a dot, the largest miss first. The categories that take most time have colours. */
function addScatter(kinds) {
  const totalOf = (some) => sum(some.map((kind) => kind.measured));
  const coloured = [...groupBy(kinds, (kind) => kind.category)].sort(([, a], [, b]) => totalOf(b) - totalOf(a))
      .slice(0, kSeriesColours.length).map(([category]) => category);
  const colourOf = (category) => kSeriesColours[coloured.indexOf(category)] || 'var(--faint)';
  const least = kLeastShare * totalOf(kinds);
  const points = kinds.flatMap(({name, category, measured, predicted, differs, reason, source}, i) => {
    if (measured === 0 || Math.max(measured, predicted) < least) return [];
    const [error, isRinged] = [predicted / measured - 1, i < kSingledOut];
    const times = `measured ${formatSeconds(measured)}, predicted ${formatSeconds(predicted)}: ${formatError(error)}`;
    return {
      x: measured, y: Math.min(error, 1), colour: colourOf(category), radius: isRinged ? 8 : 3.5,
      isRinged, caption: isRinged && String(i + 1),
      tip: [`${name}, ${category}`, times, differs, reason && `far from its roofline: ${reason}`, source],
    };
  });
  const exact = points.map(({x}) => ({x, y: 0}));
  addCard('The error of each op, against its time', {half: true},
      chart({title: 'measured, over all runs', format: formatSeconds, base: 10}, {title: 'error', format: formatError},
          [{colour: 'var(--faint)', line: true, points: exact}, {points}]),
      legend(coloured.map((category) => [category, colourOf(category)]).filter(
          ([, colour]) => points.some((point) => point.colour === colour))),
      note('The ops that miss most are ringed, with their ranks. Errors above +100% are drawn at +100%.'));
}

/** The first section is of the ops that miss most. */
function showComparison({comparison, headline, kinds, sections: [misses, ...others], warnings}) {
  if (misses) addSection(misses).id = 'misses';
  if (kinds.length > 0) addScatter(kinds);
  others.forEach((section, i) => addSection(section, undefined, i === 0 && kinds.length > 0));
  addWarnings(warnings);
  return [`A profile against ${comparison}`, headline];
}
