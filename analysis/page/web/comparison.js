/* global addCard, addSection, addWarnings, chart, formatSeconds, kSeriesColours, legend */
/* exported showComparison */

/** Each op is a dot, as large as its share of the time. The categories that take most time have colours. */
function addScatter(dots) {
  const times = new Map();
  for (const dot of dots) times.set(dot.category, (times.get(dot.category) || 0) + dot.count * dot.measured);
  const coloured = [...times.keys()].sort((a, b) => times.get(b) - times.get(a)).slice(0, kSeriesColours.length);
  const colourOf = (category) => kSeriesColours[coloured.indexOf(category)] || 'var(--faint)';
  const longest = Math.max(...dots.map((dot) => dot.count * dot.measured));
  const all = dots.flatMap((dot) => [dot.measured, dot.predicted]);
  const diagonal = [Math.min(...all), Math.max(...all)].map((x) => ({x, y: x}));
  const points = dots.map(({name, category, count, measured, predicted, reason, source}) => ({
    x: measured, y: predicted, colour: colourOf(category), radius: 2.5 + 6 * Math.sqrt(count * measured / longest),
    tip: [name, category, `measured ${formatSeconds(measured)}, predicted ${formatSeconds(predicted)}`, reason, source],
  }));
  addCard('Each op; on the line, its prediction is right', {half: true},
      chart({title: 'measured', format: formatSeconds, base: 10}, {title: 'predicted', format: formatSeconds, base: 10},
          [{colour: 'var(--faint)', line: true, points: diagonal}, {points}]),
      legend(coloured.map((category) => [category, colourOf(category)])));
}

function showComparison({comparison, headline, dots, sections, warnings}) {
  if (dots.length > 0) addScatter(dots);
  sections.forEach((section, i) => addSection(section, undefined, i === 0 && dots.length > 0));
  addWarnings(warnings);
  return [`A profile against ${comparison}`, headline];
}
