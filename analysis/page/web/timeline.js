/* global FaultRow, LaneRow, LayerRow, MemoryStrip, OpSearch, Strip, TimeCanvas, addCard, counted, element, fitted,
   formatCount, formatMetric, formatPercent, formatSeconds, kColours, legend, note, scopeTree, sum */
/* exported TimelineView */

/** Every device that differs in one row each, then the chosen one's lanes and usage. */
class TimelineView {
  constructor({timeline, summary, faults}, devices, ops, links, onCursor) {
    Object.assign(this, {timeline, summary, devices, links, ops: new OpSearch(ops), found: null});
    this.axis = new TimeCanvas(timeline.start, timeline.end, onCursor);
    this.isFound = (op) => !this.found || this.found.has(op);
    this.fixedRows = [
      ...faults.length > 0 ? [new FaultRow(faults, timeline.end)] : [],
      ...devices.length > 1 ? devices.map((device) => this.overviewRow(device)) : [],
    ];
    this.search = element('input', {type: 'search', id: 'search', placeholder: 'Find an op, scope or source line'});
    this.search.oninput = () => {
      const text = this.search.value.trim();
      this.highlight(text ? this.ops.containing(text) : null);
    };
    this.search.onkeydown = (event) => {
      if (event.key === 'Enter') this.goToMatch(event.shiftKey ? -1 : 1);
    };
    this.matches = element('output', {className: 'note', id: 'matches'});
    this.scopes = element('div', {className: 'scrolls'});
    this.memoryKey = element('div', {id: 'holders'});
    const bounds = [...new Set(ops.map((op) => op.bound))].filter((bound) => kColours[bound]);
    const key = legend([...bounds.map((bound) => [bound, kColours[bound]]),
      ['pale: the core waits', kColours['waiting for others']], ['underlined: the critical path', 'var(--ink)'],
      ...devices.some((device) => device.isCut) ? [['hatched: not recorded', 'var(--hatch)']] : []]);
    const recomputed = this.ops.recomputed();
    const showRecomputed = element('button', {id: 'recomputed', hidden: recomputed.length === 0,
      onclick: () => this.toggle(recomputed)}, 'Recomputed ops');
    this.card = addCard('Timeline', {controls: [this.matches, this.search, showRecomputed, ...this.axis.controls]},
        ...this.axis.content, key, this.memoryKey, this.axis.help,
        note('Usage is as it was recorded, at any zoom. For finer bins, set options.bins or options.window.'),
        ...this.summary.flows ?
          [note('One span covers all flows of a device. The bar above counts the time between them as idle.')] : [],
        ...timeline.notes.map((text) => note(text)),
        element('details', {id: 'scopes'},
            element('summary', {}, "Time by scope, of the chosen device's recorded ops"), this.scopes));
    this.choose(devices.find((device) => device.peak) || devices[0]);
  }

  overviewRow(device) {
    const stage = this.timeline.isPipeline && `stage ${device.stage}`;
    const isOnlyRowOfJob = device.job && this.devices.every((other) => other === device || other.job !== device.job);
    const name = [device.job, stage, !isOnlyRowOfJob && `device ${device.id}`].filter(Boolean).join(', ');
    return new LaneRow(name + (device.alike > 1 ? ` ×${formatCount(device.alike)}` : ''), device.overview, device, {
      isFound: this.isFound, peak: device.peak,
      onSelect: () => this.choose(device), isChosen: () => device === this.device,
    });
  }

  titleRow({name, alike, peak, setsThePace}) {
    const marks = this.devices.length > 1 ? [peak && 'it holds the most HBM', setsThePace && 'it sets the pace'] : [];
    const text = [
      name + (alike > 1 ? `, and ${formatCount(alike - 1)} like it` : ''), ...marks,
    ].filter(Boolean).join('; ');
    return {
      height: 22,
      labels: () => [],
      describe: () => [text],
      draw(context, axis, top) {
        context.fillStyle = axis.theme.ink;
        context.fillText(fitted(context, text, axis.right), 0, top + 11);
      },
    };
  }

  strips(device) {
    const share = (name, series, colour) => new Strip(name, series, {colour, top: 1, format: formatPercent});
    const scope = this.timeline.hasAllDevices ? 'all' : 'chosen';
    const busiest = this.links.busiestSeries();
    // A run that says nothing of its memory, such as a profile's replay, must not look as if it held none.
    const memory = this.summary.hbm_peak_bytes > 0 ? [new MemoryStrip(device, this.summary)] : [];
    this.memoryKey.replaceChildren(...memory.map((strip) => strip.legend()));
    return [
      share('MXU', device.mxu, kColours.matrix),
      share('HBM bandwidth', device.hbmBandwidth, kColours.memory),
      ...memory,
      ...busiest ? [share(`busiest of ${scope} links`, busiest, kColours.network)] : [],
      new Strip(`power, ${scope} chips`, this.timeline.power,
          {colour: '#6f9e57', format: (watts) => formatMetric(watts, 'W')}),
    ];
  }

  choose(device) {
    if (device === this.device) return;
    this.device = device;
    const lanes = [{name: 'core', spans: device.overview}, ...device.lanes.filter((lane) => lane.unit !== 'core')];
    this.laneRows = lanes.map(({name, spans}) => new LaneRow(name, spans, device, {isFound: this.isFound}));
    this.scopes.replaceChildren(...scopeTree(device.lanes, (scope) => this.find(scope, this.ops.inScope(scope))));
    const layers = device.layers.length > 0 ? [new LayerRow(device.layers)] : [];
    this.axis.setRows([...this.fixedRows, this.titleRow(device), ...layers, ...this.laneRows, ...this.strips(device)]);
    this.highlight(this.found);
  }

  /** The chosen device's spans of the ops that the search finds, in order of time. */
  matchingSpans() {
    return this.laneRows.flatMap((row) => row.spans.filter((span) => !span.isGap && this.found.has(span.op))
        .map((span) => ({row, span}))).sort((a, b) => a.span.start - b.span.start);
  }

  /** Dims all but these ops, or nothing if they are null. */
  highlight(ops) {
    this.found = ops && new Set(ops);
    const spans = this.found ? this.matchingSpans() : [];
    const {start, end} = this.timeline;
    const isPart = this.device.isCut || start > 0 || end < this.summary.time_s * (1 - 1e-9);
    const total = `${counted(spans.length, isPart ? 'recorded span' : 'span')} on this device, ` +
        `${formatSeconds(sum(spans.map(({span}) => span.end - span.start)))} in all. Enter goes to the next.`;
    this.matches.textContent = !this.found ? '' : this.found.size === 0 ? 'No op matches.' : total;
    this.axis.draw();
  }

  toggle(ops) {
    const isOn = this.found && !this.search.value;
    this.search.value = '';
    this.highlight(isOn ? null : ops);
  }

  goToMatch(direction) {
    if (!this.found) return;
    const hasMatch = (device) => device.lanes.some((lane) => lane.spans.some((span) => this.found.has(span.op)));
    if (!hasMatch(this.device)) this.choose(this.devices.find(hasMatch) || this.device);
    const matches = this.matchingSpans();
    if (matches.length === 0) return;
    const now = matches.findIndex(({span}) => span === this.axis.item);
    const {row, span} = matches[now < 0 ? 0 : (now + direction + matches.length) % matches.length];
    this.axis.fit(span);
    this.axis.select(row, (span.start + span.end) / 2, span);
  }

  /** What a click on a cell of a table does, or null if the page has no op behind it. */
  actionFor(column, row) {
    const ops = this.ops.behindCell(column, row);
    return ops.length > 0 ? () => this.find(row[column], ops) : null;
  }

  find(name, ops) {
    this.search.value = name;
    this.highlight(ops);
    this.goToMatch(1);
    this.card.scrollIntoView({block: 'nearest'});
  }
}
