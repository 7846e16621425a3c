/* global greatest, groupBy, spansBetween */
/* exported LinkLoads */

/** What each row of links carries over time. A row stands for all links that carry the same. */
class LinkLoads {
  constructor({rows, loads, slowdowns}, ops, devices) {
    Object.assign(this, {loads, devices});
    this.rows = rows.map(([name, links, meanLoad, packed], index) => ({
      index, name, links, meanLoad,
      ops: Array.from({length: packed.length / 3},
          (_, i) => ({op: ops[packed[3 * i]], share: packed[3 * i + 1], seconds: packed[3 * i + 2]})),
    }));
    for (const row of this.rows) {
      for (const {op, seconds} of row.ops) op.linkSeconds = Math.max(op.linkSeconds, seconds);
    }
    this.slowdowns = groupBy(slowdowns, ({row, chip}) => chip < 0 ? `row ${row}` : `chip ${chip}`);
  }

  binAt(time) {
    const {start, binSeconds, frames} = this.loads;
    return Math.max(0, Math.min(Math.floor((time - start) / binSeconds), frames.length - 1));
  }

  loadsIn(frame) {
    const digit = (place) => frame.charCodeAt(place) - '?'.charCodeAt(0);
    return this.rows.map(({index}) => (64 * digit(2 * index) + digit(2 * index + 1)) / (64 * 64 - 1));
  }

  /** Of each row: the mean of the bin that holds the time, or of the whole run if that is null. */
  loadsAt(time) {
    return time === null ? this.rows.map((row) => row.meanLoad) : this.loadsIn(this.loads.frames[this.binAt(time)]);
  }

  busiestSeries() {
    if (this.rows.length === 0) return null;
    this.busiest = this.busiest || this.loads.frames.map((frame) => greatest(this.loadsIn(frame)));
    return {...this.loads, lines: [{name: '', values: this.busiest}]};
  }

  /** The ops that the page's devices run in the bin that holds the time. */
  opsAt(time) {
    const from = this.loads.start + this.binAt(time) * this.loads.binSeconds;
    const running = new Set();
    for (const {spans} of this.devices.flatMap((device) => device.lanes)) {
      for (const span of spansBetween(spans, from, from + this.loads.binSeconds)) running.add(span.op);
    }
    return running;
  }

  /** The share of its rate that "row 3" or "chip 5" keeps at a time, or at worst if that is null. */
  factorOf(what, time) {
    const isOn = ({start, end}) => time === null || (start <= time && (end === null || time < end));
    return Math.min(1, ...(this.slowdowns.get(what) || []).filter(isOn).map((one) => one.factor));
  }
}
