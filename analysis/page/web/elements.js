/* exported kColours, kFaint, element, addCard, legend, table, chooser, showTooltip, sizedContext, onResize */

const kFaint = '#667085';
const kColours = {};  // Of the time categories. The page's data fills it in.

/** Children that are strings become text, never markup. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function addCard(title, {half = false, controls = []}, ...content) {
  const heading = element('div', {className: 'heading'}, element('h2', {}, title), ...controls);
  const card = element('section', {className: half ? 'card half' : 'card'}, ...(title ? [heading] : []), ...content);
  return document.getElementById('cards').appendChild(card);
}

/** @param {Array<[string, string]>} entries each a name and a colour */
function legend(entries) {
  return element('div', {className: 'legend'}, ...entries.map(
      ([name, colour]) => element('span', {}, element('i', {style: `background: ${colour}`}), name)));
}

function table({rows, alignment}) {
  return element('table', {}, ...rows.map((cells, row) => element('tr', {}, ...cells.map(
      (cell, column) => element(row === 0 ? 'th' : 'td', {className: alignment[column] || 'l'}, cell)))));
}

function chooser(label, names, onChoice) {
  const select = element('select', {title: label, hidden: names.length < 2},
      ...names.map((name) => element('option', {}, name)));
  select.addEventListener('change', () => onChoice(select.selectedIndex));
  return select;
}

/** Hides it if there are no lines. */
function showTooltip(event, lines = []) {
  const tooltip = document.getElementById('tooltip');
  tooltip.textContent = lines.filter(Boolean).join('\n');
  tooltip.hidden = !tooltip.textContent;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4)}px`;
}

/** A cleared context that draws in CSS pixels. */
function sizedContext(canvas, height) {
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = '11px system-ui, sans-serif';
  context.textBaseline = 'middle';
  return context;
}

function onResize(draw) {
  addEventListener('resize', draw);
  draw();
}
