/* global addCard, addSection, addWarnings, chart, formatSeconds, groupBy, kSeriesColours, legend, note, sum */
/* exported showComparison */

const kSingledOut = 5;
const kLeastShare = 1e-4;  // Of all the time. Ops that take less, and miss by less, are left out of the chart.

const formatError = (error) => `${error > 0 ? '+' : ''}${Math.round(100 * error)}%`;

/** Each op is a dot. The categories that take most time have colours. */
function addScatter(dots) {
  const totalOf = (dot) => dot.count * dot.measured;
  const times = new Map([...groupBy(dots, (dot) => dot.category)].map(([name, own]) => [name, sum(own.map(totalOf))]));
  const coloured = [...times.keys()].sort((a, b) => times.get(b) - times.get(a)).slice(0, kSeriesColours.length);
  const colourOf = (category) => kSeriesColours[coloured.indexOf(category)] || 'var(--faint)';
  const least = kLeastShare * sum([...times.values()]);
  const points = dots.filter((dot) => dot.measured > 0 && dot.count * Math.max(dot.measured, dot.predicted) >= least)
      .map(({name, category, count, measured, predicted, rank, differs, reason, source}) => {
        const isRinged = Boolean(rank && rank <= kSingledOut);
        const error = predicted / measured - 1;
        return {
          x: count * measured, y: Math.min(error, 1), colour: colourOf(category), radius: isRinged ? 8 : 3.5,
          isRinged, caption: isRinged && String(rank),
          tip: [`${name}, ${category}`,
            `measured ${formatSeconds(measured)}, predicted ${formatSeconds(predicted)}: ${formatError(error)}`,
            differs, reason && `far from its roofline: ${reason}`, source],
        };
      });
  const exact = points.map(({x}) => ({x, y: 0}));
  addCard('The error of each op, against its time', {half: true},
      chart({title: 'measured, over all runs', format: formatSeconds, base: 10}, {title: 'error', format: formatError},
          [{colour: 'var(--faint)', line: true, points: exact}, {points}]),
      legend(coloured.map((category) => [category, colourOf(category)])),
      note('The ops that miss most are ringed, with their ranks. Errors above +100% are drawn at that.'));
}

/** The first section is of the ops that miss most. */
function showComparison({comparison, headline, dots, sections: [misses, ...others], warnings}) {
  if (misses) addSection(misses).id = 'misses';
  if (dots.length > 0) addScatter(dots);
  others.forEach((section, i) => addSection(section, undefined, i === 0 && dots.length > 0));
  addWarnings(warnings);
  return [`A profile against ${comparison}`, headline];
}
