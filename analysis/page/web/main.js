/* global kColours, setLines, showComparison, showRun, showSweep */

addEventListener('DOMContentLoaded', () => {
  const data = JSON.parse(document.getElementById('data').textContent);
  Object.assign(kColours, data.colours);
  const [title, lead] = (data.sweep ? showSweep : data.comparison ? showComparison : showRun)(data);
  document.title = `${title} · podsim`;
  setLines(document.getElementById('title'), [title]);
  setLines(document.getElementById('lead'), [lead]);
  dispatchEvent(new Event('resize'));  // Only now do all pictures have their final widths.
});
