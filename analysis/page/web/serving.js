/* global FaultRow, Strip, TimeCanvas, addCard, addDistribution, counted, figures, formatBytes, formatCount,
   formatDollars, formatMetric, formatPercent, formatSeconds, kColours, kSeriesColours, memoryFigure */
/* exported showServing */

const kLatencyTitles = {first_token: 'first token', per_token: 'each token', token_gap: 'longest gap'};

function servingStrips({requests, usage, target}) {
  const [blue, , green] = kSeriesColours;
  const level = {format: formatCount, colour: blue, isPeak: true};
  const share = (colour) => ({format: formatPercent, top: 1, colour});
  const latencies = Object.entries(requests.latencies).map(([key, {overTime}]) => new Strip(kLatencyTitles[key],
      overTime, {format: formatSeconds, what: 'arrivals', limit: target[key] && [target[key], 'target']}));
  return [
    new Strip('requests a second', requests.rates, {format: formatCount}),
    new Strip('tokens a second', requests.tokens, {format: formatCount, colour: green}),
    ...usage ? [
      new Strip('queue', usage.waiting, level),
      new Strip('running', usage.running, level),
      new Strip('KV cache', usage.cacheBytes, {format: formatBytes, colour: '#7b8aa3', isPeak: true}),
    ] : [
      new Strip('before first token', requests.awaitingFirstToken, {format: formatCount, colour: blue}),
      new Strip('decoding', requests.decoding, {format: formatCount, colour: blue}),
    ],
    ...latencies,
    ...usage ? [
      new Strip('MXU', usage.mxu, share(kColours.matrix)),
      new Strip('HBM bandwidth', usage.hbmBandwidth, share(kColours.memory)),
      new Strip('power, all chips', usage.power, {format: (watts) => formatMetric(watts, 'W'), colour: '#6f9e57'}),
    ] : [],
  ];
}

/** @return {string} the page's lead */
function showServing({summary, serving, faults}) {
  const result = summary.serving;
  const missed = result.missed || '';
  const latency = (key) => ({value: (result[key] || {}).p99_s, format: formatSeconds,
    name: `${kLatencyTitles[key]}, p99`, isAlarming: missed.includes(key)});
  addCard('', {id: 'headline'}, figures([
    {value: result.requests_per_s, format: formatCount, name: 'requests a second'},
    {value: summary.tokens_per_s, format: formatCount, name: 'tokens a second'},
    latency('first_token'), latency('per_token'), memoryFigure(summary),
    {value: summary.cost_usd_per_million_tokens, format: formatDollars, name: 'a million tokens',
      range: summary.cost_range_usd_per_million_tokens},
  ]));
  const axis = new TimeCanvas(0, summary.time_s);
  addCard('Over time', {controls: axis.controls}, ...axis.content, axis.help);
  axis.setRows([...faults.length > 0 ? [new FaultRow(faults, summary.time_s)] : [], ...servingStrips(serving)]);
  for (const [key, {percentiles}] of Object.entries(serving.requests.latencies)) {
    const [name, limit] = [kLatencyTitles[key], serving.target[key]];
    if (percentiles.length > 0) addDistribution(`Latency: ${name}`, percentiles, {of: 'requests', name, limit});
  }
  const verdict = result.meets_target === undefined ? '' :
      result.meets_target ? ' The target is met.' : ` The target is missed${missed && `, in ${missed}`}.`;
  return `${counted(result.replicas, 'replica')} served ${counted(result.requests, 'request')} in ` +
      `${formatSeconds(summary.time_s)}.${verdict}`;
}
