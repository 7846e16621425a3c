/* global kColours, showComparison, showRun, showSweep */

addEventListener('DOMContentLoaded', () => {
  const data = JSON.parse(document.getElementById('data').textContent);
  Object.assign(kColours, data.colours);
  const [title, lead] = (data.sweep ? showSweep : data.comparison ? showComparison : showRun)(data);
  document.title = `${title} · podsim`;
  document.getElementById('title').textContent = title;
  document.getElementById('lead').textContent = lead;
  dispatchEvent(new Event('resize'));  // A scroll bar may have narrowed the page.
});
