/* global element, formatSeconds, groupBy, sum, wrappable */
/* exported scopeTree */

const kMostScopes = 200;

function branches(entries, depth, onChoice) {
  const scopes = [...groupBy(entries.filter(({path}) => path.length > depth), ({path}) => path[depth])]
      .map(([name, own]) => ({name, own, seconds: sum(own.map((entry) => entry.seconds))}))
      .sort((a, b) => b.seconds - a.seconds);
  const nodes = scopes.slice(0, kMostScopes).map(({name, own, seconds}) => {
    const onclick = () => onChoice(own[0].path.slice(0, depth + 1).join('/'));
    const link = element('button', {className: 'link', onclick}, ...wrappable(name));
    const line = [element('span', {}, formatSeconds(seconds)), link];
    if (own.every(({path}) => path.length === depth + 1)) return element('div', {className: 'scope'}, ...line);
    const node = element('details', {className: 'scope', open: scopes.length === 1}, element('summary', {}, ...line));
    node.addEventListener('toggle', () => node.append(...branches(own, depth + 1, onChoice)), {once: true});
    return node;
  });
  const rest = scopes.length - kMostScopes;
  return rest <= 0 ? nodes : [...nodes, element('div', {className: 'scope'}, `The search finds ${rest} shorter ones.`)];
}

/** The names of the lanes' ops as a tree, with the time under each scope. A branch is built when it is opened. */
function scopeTree(lanes, onChoice) {
  const times = new Map();
  for (const {spans} of lanes) {
    for (const {op, start, end} of spans) times.set(op.name, (times.get(op.name) || 0) + end - start);
  }
  return branches([...times].map(([name, seconds]) => ({path: name.split('/'), seconds})), 0, onChoice);
}
