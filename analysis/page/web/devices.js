/* global greatest */
/* exported unpackDevices, unpackOp, spansBetween, spanAt, firstEndingAfter, OpUsage */

function unpackOp([name, kind, bound, source, origin, algorithm, flops, bytes, mxuSeconds, hbmSeconds]) {
  return {name, kind, bound, source, origin, algorithm, flops, bytes, mxuSeconds, hbmSeconds, linkSeconds: 0};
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

/** The core's spans, and between them what it waits for: an op of another lane, or else other devices. */
function withGaps(lanes, {start, wholeUntil, isPipeline}) {
  const core = lanes.find((lane) => lane.unit === 'core') || {spans: []};
  const others = lanes.filter((lane) => lane !== core);
  const idleName = isPipeline ? 'pipeline bubble' : 'waiting for others';
  const idle = {name: idleName, bound: idleName};
  const spans = [];
  const fill = (from, to) => {
    for (let time = from; time < to;) {
      const next = others.map((lane) => lane.spans[firstEndingAfter(lane.spans, time)]).filter(Boolean);
      const running = next.filter((span) => span.start <= time).sort((a, b) => b.isCritical - a.isCritical)[0];
      const end = Math.min(to, ...running ? [running.end] : next.map((span) => span.start));
      spans.push({op: running ? running.op : idle, start: time, end, isGap: true, isWait: Boolean(running)});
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

/** Each device has its `lanes`, and the `overview` of its core with every gap explained. */
function unpackDevices(timeline, ops) {
  return timeline.devices.map((device) => {
    const lanes = device.lanes.map((lane) => unpackLane(lane, ops));
    return {...device, lanes, overview: withGaps(lanes, timeline)};
  });
}

/** How busy a unit is kept by the ops of some lanes, each evenly over its own span. */
class OpUsage {
  /** Ops that share one unit add up. With `isShared` false, each may have its own, and the busiest counts. */
  constructor(lanes, secondsOf, wholeUntil, isShared = true) {
    Object.assign(this, {lanes, wholeUntil});
    this.levelOf = (span) => secondsOf(span.op) / (span.end - span.start);
    this.combine = (levels) => Math.min(1, isShared ? levels.reduce((a, b) => a + b, 0) : greatest(levels));
  }

  covers(axis) { return axis.to <= this.wholeUntil * (1 + 1e-9); }

  levelAt(time) {
    return this.combine(this.lanes.map((lane) => spanAt(lane.spans, time)).filter(Boolean).map(this.levelOf));
  }

  levels(axis) {
    const byLane = this.lanes.map((lane) => {
      const own = new Float64Array(axis.width);
      for (const span of spansBetween(lane.spans, axis.from, axis.to)) {
        const [left, right] = [span.start, span.end].map((time) => axis.xOf(time) - axis.left);
        for (let x = Math.max(0, Math.floor(left)); x < Math.min(right, axis.width); ++x) {
          own[x] += this.levelOf(span) * (Math.min(x + 1, right) - Math.max(x, left));
        }
      }
      return own;
    });
    return Array.from({length: axis.width}, (_, x) => this.combine(byLane.map((own) => own[x])));
  }
}
