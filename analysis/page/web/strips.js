/* global formatSeconds, greatest, kSeriesColours */
/* exported Strip, FaultRow */

/** A series over time: an area if it has one line, and otherwise a curve for each. */
class Strip {
  /**
   * @param {{format, colour: ?string, top: ?number, isPeak: ?boolean, limit: ?[number, string], marker: ?Object,
   *     finer: ?Object, what: ?string}} style `finer` gives levels from the ops themselves, where bins are too wide.
   */
  constructor(name, series, style) {
    Object.assign(this, {name, series, height: 54, ...style});
    const most = Math.max(...series.lines.map((line) => greatest(line.values)), this.limit ? this.limit[0] : 0);
    this.top = Math.max(this.top || 0, most) || 1;
  }

  binAt(time) { return Math.floor((time - this.series.start) / this.series.binSeconds); }
  colourOf(line) { return this.series.lines.length === 1 && this.colour || kSeriesColours[line]; }

  isFiner(axis) {
    const kWidestBin = 4;  // In pixels.
    const isCoarse = this.series.binSeconds > axis.timeAt(kWidestBin) - axis.timeAt(0);
    return Boolean(this.finer) && isCoarse && this.finer.covers(axis);
  }

  meaning(axis) {
    if (this.isFiner(axis)) return 'of the ops shown';
    return `${this.what || (this.isPeak ? 'peak' : 'mean')} of each ${formatSeconds(this.series.binSeconds, 2)}`;
  }

  /** A value, or null, for each pixel. */
  levels({values}, axis) {
    if (this.isFiner(axis)) return this.finer.levels(axis);
    return Array.from({length: axis.width}, (_, i) => {
      const first = Math.min(this.binAt(axis.timeAt(axis.left + i)), values.length - 1);
      const under = values.slice(first, Math.max(first + 1, this.binAt(axis.timeAt(axis.left + i + 1))))
          .filter((value) => value !== null);
      if (under.length === 0) return null;
      return this.isPeak ? greatest(under) : under.reduce((a, b) => a + b) / under.length;
    });
  }

  describe(time, axis) {
    const valueOf = ({values}) =>
      this.isFiner(axis) ? this.finer.levelAt(time) : values[Math.min(this.binAt(time), values.length - 1)];
    const text = (value) => value === null || value === undefined ? 'none' : this.format(value);
    return [
      `${this.name} at ${axis.formatTime(time)}, ${this.meaning(axis)}`,
      this.series.lines.map((line) => (line.name ? `${line.name}: ` : '') + text(valueOf(line))).join(', '),
      this.limit && `${this.limit[1]}: ${this.format(this.limit[0])}`,
    ];
  }

  drawLine(context, levels, left, yOf, isArea) {
    context.beginPath();
    levels.forEach((level, i) => {
      if (level === null) return;
      if (isArea) return context.rect(left + i, yOf(level), 1, yOf(0) - yOf(level));
      if (i === 0 || levels[i - 1] === null) context.moveTo(left + i, yOf(level));
      context.lineTo(left + i + 1, yOf(level));
    });
    context[isArea ? 'fill' : 'stroke']();
  }

  /** Beside x, on the side that has more room. */
  drawCaption(context, axis, text, x, y) {
    context.textAlign = x > (axis.left + axis.right) / 2 ? 'right' : 'left';
    context.fillText(text, x + (context.textAlign === 'left' ? 8 : -8), y);
    context.textAlign = 'left';
  }

  draw(context, axis, top) {
    const yOf = (value) => top + this.height - 3 - (this.height - 16) * value / this.top;
    context.fillStyle = axis.theme.ink;
    context.fillText(this.name, 0, top + 14, axis.left - 8);
    context.fillStyle = axis.theme.faint;
    context.fillText(`0 to ${this.format(this.top)}`, 0, top + 28, axis.left - 8);
    context.fillText(this.meaning(axis), 0, top + 42, axis.left - 8);
    context.fillRect(axis.left, yOf(0), axis.width, 0.5);
    let keyAt = axis.left + 4;
    this.series.lines.forEach((line, i) => {
      context.fillStyle = context.strokeStyle = this.colourOf(i);
      context.lineWidth = 1.5;
      this.drawLine(context, this.levels(line, axis), axis.left, yOf, this.series.lines.length === 1);
      context.fillText(line.name, keyAt, top + 6);
      keyAt += context.measureText(line.name).width + 12;
    });
    if (this.limit) {
      context.fillStyle = axis.theme.alarm;
      context.fillRect(axis.left, yOf(this.limit[0]), axis.width, 0.7);
      context.fillText(this.limit[1], keyAt, yOf(this.limit[0]) - 6);
    }
    if (this.marker && axis.isInView(this.marker.time)) {
      const [x, y] = [axis.xOf(this.marker.time), yOf(this.marker.value) - 5];
      context.fillStyle = axis.theme.ink;
      context.fillText('▼', x - 5, y);
      this.drawCaption(context, axis, this.marker.text, x, y);
    }
  }
}

/** A band for each fault, from its start to its end. */
class FaultRow {
  constructor(faults, end) {
    const kMostLevels = 4;
    this.faults = faults.map((fault) => ({...fault, end: fault.end === null ? end : Math.min(fault.end, end)}));
    this.levels = Math.min(faults.length, kMostLevels);
    this.height = 16 * this.levels + 6;
  }

  describe(time) {
    const kMostNamed = 6;
    const active = this.faults.filter((fault) => fault.start <= time && time <= fault.end);
    return [
      ...active.slice(0, kMostNamed).map(
          ({name, start, end}) => `${name} (${formatSeconds(start)} to ${formatSeconds(end)})`),
      active.length > kMostNamed && `${active.length} faults in all`,
    ];
  }

  draw(context, axis, top) {
    context.fillStyle = axis.theme.alarm;
    context.fillText('faults', 0, top + 8);
    this.faults.forEach(({name, start, end}, i) => {
      const [left, right] = [Math.max(axis.xOf(start), axis.left), Math.min(axis.xOf(end), axis.right)];
      if (right < left) return;
      const y = top + 16 * (i % this.levels);
      context.globalAlpha = 0.2;
      context.fillRect(left, y, right - left, 14);
      context.globalAlpha = 1;
      context.fillRect(left, y, 2, 14);
      if (i < this.levels) context.fillText(name, left + 6, y + 8, Math.max(axis.right - left - 8, 1));
    });
  }
}
