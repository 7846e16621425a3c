/* global element, setLines, showTooltip */
/* exported Explorer */

const kExplorerHint = 'Click or tap to read a value here, or use the arrow keys.';

/** Lets a pointer, a finger and the keyboard read the numbered items of a picture. One item at a time is pinned. */
class Explorer {
  /**
   * @param {{order: function(): Array<number>, distance: function(number, number, number): number,
   *     describe: function(number): Array<string>, draw: function()}} picture
   *     `order` lists all items as the keys go through them, and `distance` is that of an item from an x and a y.
   */
  constructor(surface, label, picture) {
    Object.assign(this, {surface, picture, pinned: null});
    Object.assign(surface, {tabIndex: 0, ariaLabel: label});
    this.readout = element('output', {className: 'readout'}, kExplorerHint);
    surface.addEventListener('pointermove', (event) => showTooltip(event, this.linesOf(this.nearest(event, 12))));
    surface.addEventListener('pointerleave', showTooltip);
    surface.addEventListener('click', (event) => this.pin(this.nearest(event, 28)));
    surface.addEventListener('keydown', (event) => this.onKey(event));
  }

  linesOf(item) { return item === null ? [] : this.picture.describe(item); }

  nearest({clientX, clientY}, reach) {
    const {left, top} = this.surface.getBoundingClientRect();
    let [best, least] = [null, reach];
    for (const item of this.picture.order()) {
      const distance = this.picture.distance(item, clientX - left, clientY - top);
      if (distance < least) [best, least] = [item, distance];
    }
    return best;
  }

  pin(item) {
    this.pinned = item;
    setLines(this.readout, item === null ? [kExplorerHint] : this.linesOf(item));
    this.picture.draw();
  }

  onKey(event) {
    const order = this.picture.order();
    const leap = Math.ceil(order.length / 10);
    const steps = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -leap, ArrowDown: leap, Home: -Infinity, End: Infinity};
    if (event.key === 'Escape') this.pin(null);
    if (!steps[event.key] || event.altKey || event.metaKey || order.length === 0) return;
    event.preventDefault();
    this.pin(order[Math.min(Math.max(order.indexOf(this.pinned) + steps[event.key], 0), order.length - 1)]);
  }
}
