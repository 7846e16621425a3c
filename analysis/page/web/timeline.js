/* global FaultRow, LaneRow, OpUsage, Strip, TimeCanvas, addCard, counted, element, formatBytes, formatCount,
   formatMetric, formatPercent, formatSeconds, kColours, legend, note, scopeTree */
/* exported TimelineView */

/** Every device that differs in one row each, then the chosen one's lanes and usage. */
class TimelineView {
  constructor({timeline, summary, faults}, devices, ops, links, onCursor) {
    Object.assign(this, {timeline, summary, devices, ops, links, found: null});
    this.axis = new TimeCanvas(timeline.start, timeline.end, onCursor);
    this.isFound = (op) => !this.found || this.found.has(op);
    this.fixedRows = [
      ...faults.length > 0 ? [new FaultRow(faults, timeline.end)] : [],
      ...devices.length > 1 ? devices.map((device) => this.overviewRow(device)) : [],
    ];
    this.search = element('input', {type: 'search', id: 'search', placeholder: 'Find an op, scope or source line'});
    this.search.oninput = () => this.highlight();
    this.search.onkeydown = (event) => {
      if (event.key === 'Enter') this.goToMatch(event.shiftKey ? -1 : 1);
    };
    this.matches = element('output', {className: 'note', id: 'matches'});
    this.scopes = element('div', {className: 'scrolls'});
    const bounds = [...new Set(ops.map((op) => op.bound))].filter((bound) => kColours[bound]);
    const key = legend([...bounds.map((bound) => [bound, kColours[bound]]),
      ['pale: the core waits', kColours['waiting for others']], ['underlined: the critical path', 'var(--ink)']]);
    this.card = addCard('Timeline', {controls: [this.matches, this.search, ...this.axis.controls]},
        ...this.axis.content, key, this.axis.help, ...timeline.notes.map((text) => note(text)),
        element('details', {id: 'scopes'}, element('summary', {}, 'Time by scope, on the chosen device'), this.scopes));
    this.choose(devices.find((device) => device.peak) || devices[0]);
  }

  overviewRow(device) {
    const name = device.job || `${this.timeline.isPipeline ? `stage ${device.stage}, ` : ''}device ${device.id}`;
    return new LaneRow(name + (device.alike > 1 ? ` ×${formatCount(device.alike)}` : ''), device.overview, {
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
      describe: () => [text],
      draw(context, axis, top) {
        context.fillStyle = axis.theme.ink;
        context.fillText(text, 0, top + 11);
      },
    };
  }

  strips(device) {
    const {wholeUntil, power} = this.timeline;
    const share = (name, series, colour, secondsOf, isShared) => new Strip(name, series,
        {colour, top: 1, format: formatPercent, finer: new OpUsage(device.lanes, secondsOf, wholeUntil, isShared)});
    const {peak} = device;
    const marker = peak && {time: peak.time, value: peak.bytes, text: `peak ${formatBytes(peak.bytes)}`};
    const busiest = this.links.busiestSeries();
    return [
      share('MXU', device.mxu, kColours.matrix, (op) => op.mxuSeconds),
      share('HBM bandwidth', device.hbmBandwidth, kColours.memory, (op) => op.hbmSeconds),
      ...busiest ? [share('busiest link', busiest, kColours.network, (op) => op.linkSeconds, false)] : [],
      new Strip('HBM held', device.hbmBytes, {colour: '#7b8aa3', format: formatBytes, isPeak: true, marker,
        limit: [this.summary.hbm_capacity_bytes, 'capacity']}),
      new Strip('power, all chips', power, {colour: '#6f9e57', format: (watts) => formatMetric(watts, 'W')}),
    ];
  }

  choose(device) {
    if (device === this.device) return;
    this.device = device;
    const core = device.lanes.find((lane) => lane.unit === 'core');
    const lanes = [{name: 'core', spans: device.overview}, ...device.lanes.filter((lane) => lane !== core)];
    this.laneRows = lanes.map(({name, spans}) => new LaneRow(name, spans, {isFound: this.isFound}));
    this.scopes.replaceChildren(...scopeTree(device.lanes, (scope) => this.find(scope)));
    this.axis.setRows([...this.fixedRows, this.titleRow(device), ...this.laneRows, ...this.strips(device)]);
    this.highlight();
  }

  /** The chosen device's spans of the ops that the search finds, in order of time. */
  matchingSpans() {
    return this.laneRows.flatMap((row) => row.spans.filter((span) => !span.isGap && this.found.has(span.op))
        .map((span) => ({row, span}))).sort((a, b) => a.span.start - b.span.start);
  }

  highlight() {
    const wanted = this.search.value.trim().toLowerCase();
    const isMatch = (op) =>
      [op.name, op.source, op.origin, op.kind].some((text) => text.toLowerCase().includes(wanted));
    this.found = wanted ? new Set(this.ops.filter(isMatch)) : null;
    const spans = this.found ? this.matchingSpans() : [];
    const seconds = spans.reduce((sum, {span}) => sum + span.end - span.start, 0);
    this.matches.textContent = !this.found ? '' : this.found.size === 0 ? 'No op matches.' :
        `${counted(spans.length, 'span')} on this device, ${formatSeconds(seconds)} in all. Enter goes to the next.`;
    this.axis.draw();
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

  /** For links from the page's tables. */
  find(text) {
    this.search.value = text;
    this.highlight();
    this.goToMatch(1);
    this.card.scrollIntoView({block: 'nearest'});
  }
}
