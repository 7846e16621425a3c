/* global Strip, TimeCanvas, addCard, chooser, counted, figures, formatCount, formatPercent, formatSeconds, note */
/* exported showFleet */

function fleetStrips(view) {
  const share = {format: formatPercent, top: 1, height: 90};
  const soFar = {...share, format: (value) => formatPercent(value, 3), what: 'at the end'};
  const chips = {format: formatCount, height: 70};
  return [
    new Strip('goodput', view.goodput, share),
    new Strip('goodput so far', view.goodput_so_far, soFar),
    new Strip('availability', view.availability, share),
    new Strip('availability so far', view.availability_so_far, soFar),
    new Strip('healthy chips', view.healthy_chips, chips),
    new Strip('running chips', view.running_chips, chips),
    new Strip('waiting chips', view.waiting_chips, chips),
  ];
}

/** @return {string} the page's lead */
function showFleet({summary, fleet: {seeds, views}}) {
  const precise = (share) => formatPercent(share, 3);
  const figure = (wiring, name) => {
    const {mean, low, high} = summary.fleet[wiring][name];
    const detail = low < high ? `95% confidence: ${precise(low)} to ${precise(high)}` : '';
    return {value: mean, format: precise, name: `${name}, ${wiring}`, detail};
  };
  addCard('', {id: 'headline'}, figures(['goodput', 'availability', 'utilization'].flatMap(
      (name) => [figure('optical', name), figure('fixed', name)])));
  const axis = new TimeCanvas(0, summary.time_s);
  const names = views.map((_, i) => i === 0 ? `the mean of ${counted(seeds, 'seed')}` : `seed ${i - 1} alone`);
  const choose = (index) => axis.setRows(fleetStrips(views[index]));
  addCard('Over time', {controls: [chooser('Seed', names, choose), ...axis.controls]}, ...axis.content,
      note('Goodput and availability are shares of the chip-time that jobs want. The headline weights each ',
          'moment by the chips that are wanted then, so it is not the mean of the curve. The curves "so far" use ',
          'the same weights, so they end at the figures of the headline.'),
      note('With optical switches, a slice is made of any healthy cubes. With fixed wiring, it needs adjacent ones.'),
      axis.help);
  choose(0);
  const {optical, fixed} = summary.fleet;
  return `Over ${formatSeconds(summary.time_s)}, goodput is ${precise(optical.goodput.mean)} with optical switches ` +
      `and ${precise(fixed.goodput.mean)} with fixed wiring.`;
}
