/* global Strip, formatBytes, formatRange, formatSeconds, greatest, kSeriesColours, legend, sum, valueAt */
/* exported MemoryStrip */
// Scripts run in the order of their names, and this one needs strips.js before it.

/** The steadiest go at the bottom of the stack, where they lie flat. Names lose the scopes that all of JAX's have. */
function stacked(holders) {
  const steadiness = ({values}) => sum(values) / greatest(values);
  const common = /^jit\(\w*\)\/|while\/body\/|closed_call\/|checkpoint\//g;
  const lines = holders.lines.map(({name, values}) => ({name: name.replace(common, ''), values}));
  return {...holders, lines: lines.sort((a, b) => steadiness(b) - steadiness(a))};
}

/** A device's HBM: the mean of each holder, stacked, under a line of the most held and the capacity. */
class MemoryStrip extends Strip {
  constructor({hbmBytes, holders, peak}, {hbm_capacity_bytes: capacity, hbm_peak_range_bytes: range}) {
    const isRanged = Boolean(peak && range && range[0] < range[1]);  // The range is that of the fullest device.
    super('HBM held', hbmBytes, {
      colour: '#7b8aa3', format: formatBytes, isPeak: true, height: holders ? 130 : 54, limit: [capacity, 'capacity'],
      top: 1.1 * Math.max(greatest(hbmBytes.lines[0].values), isRanged ? range[1] : 0), isOutline: Boolean(holders),
    });
    Object.assign(this, {holders: holders && stacked(holders), peak, range: isRanged ? range : null});
  }

  legend() {
    const lines = this.holders ? this.holders.lines : [];
    return legend([
      ...lines.map(({name}, i) => [`HBM: ${name}`, kSeriesColours[i]]),
      ...this.range ? [['80% interval of the peak', 'var(--band)']] : [],
    ]);
  }

  describe(time, axis) {
    const lines = super.describe(time, axis);
    if (this.range) lines.push(`the peak: ${formatBytes(this.peak.bytes)}, ${formatRange(this.range, formatBytes)}`);
    if (!this.holders) return lines;
    const held = this.holders.lines.map((line) => ({name: line.name, bytes: valueAt(this.holders, line, time)}))
        .filter(({bytes}) => bytes > 0).sort((a, b) => b.bytes - a.bytes);
    return [...lines, `by holder, mean of ${formatSeconds(this.holders.binSeconds, 2)}:`,
      ...held.map(({name, bytes}) => `${formatBytes(bytes)} ${name}`)];
  }

  drawHolders(context, axis, yOf) {
    const below = new Float64Array(axis.width);
    this.holders.lines.forEach((line, i) => {
      context.fillStyle = kSeriesColours[i];
      this.levels(this.holders, line, axis, false).forEach((bytes, x) => {
        const bottom = yOf(below[x]);
        below[x] += bytes;
        context.fillRect(axis.left + x, yOf(below[x]), 1, bottom - yOf(below[x]));
      });
    });
  }

  draw(context, axis, top) {
    const yOf = (bytes) => this.yOf(bytes, top);
    if (this.range) {
      context.fillStyle = axis.theme.band;
      context.fillRect(axis.left, yOf(this.range[1]), axis.width, yOf(this.range[0]) - yOf(this.range[1]));
    }
    if (this.holders) this.drawHolders(context, axis, yOf);
    super.draw(context, axis, top);
    if (!this.peak || !axis.isInView(this.peak.time)) return;
    const [x, y] = [axis.xOf(this.peak.time), yOf(this.peak.bytes) - 5];
    const isOnRight = x > (axis.left + axis.right) / 2;
    context.fillStyle = axis.theme.ink;
    context.fillText('▼', x - 5, y);
    context.textAlign = isOnRight ? 'right' : 'left';
    context.fillText(`peak ${formatBytes(this.peak.bytes)}`, x + (isOnRight ? -8 : 8), y);
    context.textAlign = 'left';
  }
}
