/* exported kColours, kSeriesColours, themed, element, note, addCard, legend, chooser, showTooltip, sizedContext,
   onRedraw, groupBy, greatest, sum, wrappable, setLines, fitted */

const kColours = {};  // Of the time categories. The page's data fills it in.
const kSeriesColours = ['#3b74c4', '#e5a33b', '#56b4a0', '#cf5b7c', '#8a5cc2', '#9c7a54', '#6f9e57', '#7b8aa3'];

/** A colour of page.css, for a canvas, which cannot follow the light or dark theme by itself. */
function themed(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) || groups.set(key, []).get(key)).push(item);
  }
  return groups;
}

/** Unlike Math.max(...values), it takes any number of them. */
function greatest(values) {
  return values.reduce((most, value) => Math.max(most, value), 0);
}

function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** Children that are strings become text, never markup. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** A text as nodes that may break after a scope or within a long word, but never within a number or before a line's. */
function wrappable(text) {
  if (text.length <= 20) return [text];
  return text.replace(/[/_]|,(?=[a-z])|[^\s/_,]{24}[\d.:]*/g, '$&\0').split('\0')
      .flatMap((part) => [part, element('wbr')]);
}

function setLines(node, lines) {
  node.replaceChildren(...wrappable(lines.filter(Boolean).join('\n')));
}

function note(...content) {
  return element('p', {className: 'note'}, ...content);
}

function addCard(title, {half = false, controls = [], id = ''}, ...content) {
  const heading = element('div', {className: 'heading'}, element('h2', {}, ...wrappable(title)), ...controls);
  const card = element('section', {className: half ? 'card half' : 'card'}, ...(title ? [heading] : []), ...content);
  if (id) card.id = id;
  return document.getElementById('cards').appendChild(card);
}

/** @param {Array<[string, string]>} entries each a name and a colour */
function legend(entries) {
  return element('div', {className: 'legend'}, ...entries.map(
      ([name, colour]) => element('span', {}, element('i', {style: `background: ${colour}`}), ...wrappable(name))));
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
  setLines(tooltip, lines);
  tooltip.hidden = !tooltip.textContent;
  tooltip.style.left = '0';  // Its width must not depend on where it was.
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

/** The text, cut to a width. Squeezing it, as a canvas would, makes it unreadable. */
function fitted(context, text, width) {
  const share = width / context.measureText(text).width;
  return share >= 1 ? text : `${text.slice(0, Math.max(0, Math.floor(text.length * share) - 2)).replace(/\d+$/, '')}…`;
}

function onRedraw(draw) {
  addEventListener('resize', draw);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw);
  draw();
}
