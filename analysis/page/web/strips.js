/* global fitted, formatFault, formatSeconds, greatest, kSeriesColours, sum */
/* exported Strip, FaultRow, valueAt */

function binOf({start, binSeconds, lines}, time) {
  return Math.min(Math.max(Math.floor((time - start) / binSeconds), 0), lines[0].values.length - 1);
}

function valueAt(series, line, time) {
  return line.values[binOf(series, time)];
}

/** A series over time, as it was recorded at any zoom: an area if it has one line, and otherwise a curve for each. */
class Strip {
  /**
   * @param {{format, colour: ?string, top: ?number, isPeak: ?boolean, isOutline: ?boolean, limit: ?[number, string],
   *     what: ?string}} style
   */
  constructor(name, series, style) {
    Object.assign(this, {name, series, height: 54, ...style});
    const most = Math.max(this.top || 0, ...series.lines.map((line) => greatest(line.values)));
    const isLimitNear = this.limit && this.limit[0] < 2 * most;  // A far one would flatten the series.
    this.top = Math.max(most, isLimitNear ? this.limit[0] : 0) || 1;
    this.meaning = `${this.what || (this.isPeak ? 'peak' : 'mean')} of each ${formatSeconds(series.binSeconds, 2)}`;
  }

  labels() { return [this.name, `0 to ${this.format(this.top)}`, this.meaning]; }
  colourOf(line) { return this.series.lines.length === 1 && this.colour || kSeriesColours[line]; }
  yOf(value, top) { return top + this.height - 3 - (this.height - 16) * value / this.top; }

  /** A value, or null, for each pixel. */
  levels(series, {values}, axis, isPeak) {
    return Array.from({length: axis.width}, (_, i) => {
      const [first, next] = [i, i + 1].map((x) => binOf(series, axis.timeAt(axis.left + x)));
      const end = i + 1 === axis.width ? next + 1 : Math.max(first + 1, next);
      const under = values.slice(first, end).filter((value) => value !== null);
      if (under.length === 0) return null;
      return isPeak ? greatest(under) : sum(under) / under.length;
    });
  }

  describe(time, axis) {
    const text = (value) => value === null || value === undefined ? 'none' : this.format(value);
    const values = this.series.lines.map(
        (line) => (line.name ? `${line.name}: ` : '') + text(valueAt(this.series, line, time)));
    return [
      `${this.name} at ${axis.formatTime(time)}, ${this.meaning}`, values.join(', '),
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

  draw(context, axis, top) {
    const yOf = (value) => this.yOf(value, top);
    const isArea = this.series.lines.length === 1 && !this.isOutline;
    context.fillStyle = axis.theme.faint;
    context.fillRect(axis.left, yOf(0), axis.width, 0.5);
    let keyAt = axis.left + 4;
    this.series.lines.forEach((line, i) => {
      context.fillStyle = context.strokeStyle = this.colourOf(i);
      context.lineWidth = 1.5;
      this.drawLine(context, this.levels(this.series, line, axis, this.isPeak), axis.left, yOf, isArea);
      context.fillText(line.name, keyAt, top + 6);
      keyAt += context.measureText(line.name).width + 12;
    });
    if (this.limit) {
      context.fillStyle = axis.theme.alarm;
      const [value, name] = this.limit;
      const isShown = value <= this.top;
      if (isShown) context.fillRect(axis.left, yOf(value), axis.width, 0.7);
      context.textAlign = 'right';
      const text = `${isShown ? '' : '↑ '}${name} ${this.format(value)}`;
      context.fillText(text, axis.right, yOf(Math.min(value, this.top)) - 6);
      context.textAlign = 'left';
    }
  }
}

/** A band for each fault, from its start to its end: solid red for what is dead, and pale amber for what is slow. */
class FaultRow {
  constructor(faults, end) {
    const kMostLevels = 4;
    this.faults = faults.map((fault) => ({
      ...fault, name: `${formatFault(fault.factor)}: ${fault.name}`,
      end: Math.min(fault.end === null ? end : fault.end, end),
    }));
    this.levels = Math.min(faults.length, kMostLevels);
    this.height = 16 * this.levels + 6;
  }

  labels() { return ['faults']; }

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
    this.faults.forEach(({name, factor, start, end}, i) => {
      const [left, right] = [Math.max(axis.xOf(start), axis.left), Math.min(axis.xOf(end), axis.right)];
      if (right < left) return;
      const y = top + 16 * (i % this.levels);
      const isDead = factor === 0;
      context.fillStyle = isDead ? axis.theme.alarm : axis.theme.warning;
      context.fillRect(left, y, 2, 14);
      context.globalAlpha = isDead ? 1 : 0.3;
      context.fillRect(left, y, right - left, 14);
      Object.assign(context, {fillStyle: isDead ? axis.theme.card : axis.theme.ink, globalAlpha: 1});
      if (i >= this.levels || right - left < 40) return;
      context.fillText(fitted(context, name, right - left - 8), left + 5, y + 8);
    });
  }
}
