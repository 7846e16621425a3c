/* global greatest */
/* exported unpackDevices, unpackOp, spansBetween, spanAt, firstEndingAfter */

const kOpFields = ['name', 'kind', 'bound', 'source', 'origin', 'algorithm', 'flops', 'bytes', 'mxuSeconds',
  'hbmSeconds', 'job', 'size', 'groupSize', 'isRecomputed'];

function unpackOp(values) {
  return {...Object.fromEntries(kOpFields.map((name, i) => [name, values[i]])), linkSeconds: 0};
}

function unpackLane({name, unit, spans}, ops) {
  let end = 0;
  return {
    name,
    unit,
    spans: Array.from({length: spans.length / 4}, (_, i) => {
      const [op, gap, length, isCritical] = spans.slice(4 * i, 4 * i + 4);
      const start = end + gap;
      end = start + length;
      return {op: ops[op], start: start * 1e-12, end: end * 1e-12, isCritical};
    }),
  };
}

function firstEndingAfter(spans, time) {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    [low, high] = spans[middle].end > time ? [low, middle] : [middle + 1, high];
  }
  return low;
}

function* spansBetween(spans, from, to) {
  for (let i = firstEndingAfter(spans, from); i < spans.length && spans[i].start < to; ++i) yield spans[i];
}

function spanAt(spans, time, slack = 0) {
  const span = spans[firstEndingAfter(spans, time)];
  return span && span.start <= time + slack ? span : null;
}

/** What the report calls a stretch in which a device runs nothing. Only idle time can come after its last op. */
function nameOfGap(isLast, isPipeline, {peers_s: waiting, idle_s: idle} = {}) {
  if (isPipeline) return 'pipeline bubble';
  return idle > 0 && (isLast || !waiting) ? 'idle' : 'waiting for others';
}

/** The core's spans, and between them what it waits for: an op of another lane, or else other devices. */
function withGaps(lanes, {wholeUntil, isCut}, {timeline: {start, end: shownUntil, isPipeline}, summary}) {
  const core = lanes.find((lane) => lane.unit === 'core') || {spans: []};
  const others = lanes.filter((lane) => lane !== core);
  const showsEnd = !isCut && shownUntil >= summary.time_s * (1 - 1e-9);
  const doneAt = greatest(lanes.flatMap((lane) => lane.spans.slice(-1)).map((span) => span.end));
  const idleAt = (time) => {
    const name = nameOfGap(showsEnd && time >= doneAt, isPipeline, summary.breakdown);
    return {name, bound: name};
  };
  const spans = [];
  const fill = (from, to) => {
    for (let time = from; time < to;) {
      const next = others.map((lane) => lane.spans[firstEndingAfter(lane.spans, time)]).filter(Boolean);
      const running = next.filter((span) => span.start <= time).sort((a, b) => b.isCritical - a.isCritical)[0];
      const end = Math.min(to, ...running ? [running.end] : next.map((span) => span.start));
      spans.push({op: running ? running.op : idleAt(time), start: time, end, isGap: true, isWait: Boolean(running)});
      time = end;
    }
  };
  let time = start;
  for (const span of core.spans) {
    fill(time, Math.min(span.start, wholeUntil));
    spans.push(span);
    time = span.end;
  }
  fill(time, wholeUntil);
  return spans;
}

/** Each device has its `lanes`, and the `overview` of its core with each gap explained up to `wholeUntil`. */
function unpackDevices(data, ops) {
  const {timeline} = data;
  return timeline.devices.map((device) => {
    const lanes = device.lanes.map((lane) => unpackLane(lane, ops));
    const layers = device.layers.map(([name, start, end]) => ({name, start: start * 1e-12, end: end * 1e-12}));
    const own = {...device, lanes, layers, isCut: device.wholeUntil < timeline.end * (1 - 1e-9)};
    return {...own, overview: withGaps(lanes, own, data)};
  });
}
