/* global addCard, element, formatCount */
/* exported table, addSection, addWarnings, addFolded */

const kRowsAtFirst = 10;
const kRowsAtOnce = 500;

/**
 * Its first row is the header. It shows a few rows, and the rest on request.
 * @param {function(string, string): ?function} actionFor what a click does on a cell, given its header and its text
 */
function table({rows: [header, ...rows], alignment}, actionFor = () => null) {
  const cell = (text, column) => {
    const onclick = text && actionFor(header[column], text);
    return element('td', {className: alignment[column] || 'l'},
        onclick ? element('button', {className: 'link', onclick}, text) : text);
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
  const titles = header.map((text, column) => element('th', {className: alignment[column] || 'l'}, text));
  return element('div', {}, element('table', {}, element('thead', {}, element('tr', {}, ...titles)), body), more);
}

function addSection(section, actionFor, half = false) {
  addCard(section.title, {half}, table(section, actionFor));
}

function addWarnings(warnings) {
  if (warnings.length === 0) return;
  const items = warnings.map((text) => element('li', {}, text));
  addCard('Warnings', {id: 'warnings'}, element('ul', {className: 'scrolls'}, ...items));
}

function addFolded(title, text) {
  if (text) addCard('', {}, element('details', {}, element('summary', {}, title), element('pre', {}, text)));
}
