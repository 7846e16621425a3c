/* global greatest, groupBy, spansBetween, sum */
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

  /**
   * How many executions of each op fall in the bin that holds the time, on the device that has most. It is null where
   * ops are missing from the page.
   */
  executionsAt(time) {
    const from = this.loads.start + this.binAt(time) * this.loads.binSeconds;
    const to = from + this.loads.binSeconds;
    if (this.devices.some((device) => device.isCut && device.wholeUntil < to)) return null;
    const most = new Map();
    for (const {lanes} of this.devices) {
      const own = new Map();
      for (const {op, start, end} of lanes.flatMap(({spans}) => [...spansBetween(spans, from, to)])) {
        own.set(op, (own.get(op) || 0) + (Math.min(end, to) - Math.max(start, from)) / (end - start));
      }
      own.forEach((count, op) => most.set(op, Math.max(count, most.get(op) || 0)));
    }
    return most;
  }

  /**
   * A function from a row to the ops on it, largest first, each with its share of the row's bytes: of the whole run if
   * the time is null, and else of that bin, where each op is taken to send evenly while it runs.
   */
  loadersAt(time) {
    const executions = time === null ? null : this.executionsAt(time) || new Map();
    const weightOf = ({op, share, seconds}) => executions ? seconds * (executions.get(op) || 0) : share;
    return (row) => {
      const whole = executions ? sum(row.ops.map(weightOf)) : 1;
      return [...groupBy(row.ops, ({op}) => `${op.job}\n${op.name}`).values()]
          .map((same) => ({name: same[0].op.name, job: same[0].op.job, share: sum(same.map(weightOf)) / whole}))
          .filter(({share}) => share > 0).sort((a, b) => b.share - a.share);
    };
  }

  /** The share of its rate that "row 3" or "chip 5" keeps at a time, or at worst if that is null. */
  factorOf(what, time) {
    const isOn = ({start, end}) => time === null || (start <= time && (end === null || time < end));
    return Math.min(1, ...(this.slowdowns.get(what) || []).filter(isOn).map((one) => one.factor));
  }
}
