/* global addCard, element, formatCount, wrappable */
/* exported table, addSection, addWarnings, addFolded */

const kRowsAtFirst = 10;
const kRowsAtOnce = 500;
const kLongColumns = ['op', 'source', 'line', 'buffer', 'module', 'such as', 'why', 'what differs', 'choices'];

/**
 * Its first row is the header. It shows a few rows, and the rest on request.
 * @param {function(string, Object): ?function} actionFor what a click does on a cell, given its header, and its row's
 *     cells by their headers
 */
function table({rows: [header, ...rows], alignment}, actionFor = () => null) {
  const classOf = (column) => (alignment[column] || 'l') + (kLongColumns.includes(header[column]) ? ' long' : '');
  const cell = (text, column, cells) => {
    const onclick = actionFor(header[column], Object.fromEntries(header.map((title, i) => [title, cells[i]])));
    const content = alignment[column] === 'r' || !text ? [text] : wrappable(text);
    const node = element('td', {className: classOf(column)},
        ...onclick ? [element('button', {className: 'link', onclick}, ...content)] : content);
    node.dataset.title = header[column];  // A narrow page has no header row.
    return node;
  };
  const body = element('tbody');
  const more = element('button', {className: 'more', onclick: () => extend(kRowsAtOnce)});
  const extend = (count) => {
    const added = rows.slice(body.rows.length, body.rows.length + count);
    body.append(...added.map((cells) => element('tr', {}, ...cells.map(cell))));
    const left = rows.length - body.rows.length;
    more.hidden = left === 0;
    more.textContent = left > kRowsAtOnce ? `Show ${kRowsAtOnce} more of ${formatCount(left)}` : `Show ${left} more`;
  };
  extend(rows.length > kRowsAtFirst + 2 ? kRowsAtFirst : rows.length);
  const titles = header.map((text, column) => element('th', {className: classOf(column)}, text));
  return element('div', {}, element('table', {}, element('thead', {}, element('tr', {}, ...titles)), body), more);
}

function addSection(section, actionFor, half = false) {
  return addCard(section.title, {half}, table(section, actionFor));
}

function addWarnings(warnings) {
  if (warnings.length === 0) return;
  const items = warnings.map((text) => element('li', {}, ...wrappable(text)));
  addCard('Warnings', {id: 'warnings'}, element('ul', {className: 'scrolls'}, ...items));
}

function addFolded(title, text) {
  if (text) addCard('', {}, element('details', {}, element('summary', {}, title), element('pre', {}, text)));
}
