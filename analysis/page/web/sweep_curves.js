/* global formatCount, groupBy, kSeriesColours */
/* exported curvesOf */

/** Curves run over the system's size where that varies, and otherwise over the last field that does. */
function curvesOf({numbers, texts, varied}, points) {
  const values = varied.map((path) => texts[path]);
  const last = values[values.length - 1] || texts.status;
  const bySize = new Set(points.map((point) => numbers.chips[point])).size > 1 && numbers.baseline_point.length > 0 &&
      points.every((point) => numbers.baseline_point[point] !== null);
  const names = [...new Set(last)];
  const groups = [...groupBy(points, (point) =>
    bySize ? numbers.baseline_point[point] : JSON.stringify(values.slice(0, -1).map((own) => own[point]))).values()];
  const place = new Map(names.map((name, i) => [name, i]));
  const xOf = (point) => bySize ? numbers.chips[point] : place.get(last[point]);
  const isShared = (column, among) => among.every((point) => column[point] === column[among[0]]);
  const telling = [texts.chip || [], ...values].filter(
      (column) => !isShared(column, points) && groups.every((own) => isShared(column, own)));
  return {
    axis: bySize ? {title: 'chips', format: formatCount, base: 2} :
        {title: varied[varied.length - 1] || '', format: (i) => names[i], names},
    xOf,
    curves: groups.map((own, i) => ({
      name: [...new Set(telling.map((column) => column[own[0]]))].join(', '),
      colour: kSeriesColours[i % kSeriesColours.length],
      points: own.sort((a, b) => xOf(a) - xOf(b)),
    })),
  };
}
