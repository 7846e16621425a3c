/* global formatCount, groupBy */
/* exported OpSearch */

// What an op would have in each column of a table.
const kOpColumns = {
  'op': (op) => op.name, 'source': (op) => op.source, 'job': (op) => op.job, 'kind': (op) => op.kind,
  'algorithm': (op) => op.algorithm, 'bound by': (op) => op.bound, 'size': (op) => op.size,
  'group': (op) => formatCount(op.groupSize),
};

/** Finds a page's ops. Only what is typed is matched in part: a table's row or a scope stands for exactly its own. */
class OpSearch {
  constructor(ops) {
    this.ops = ops;
    this.byCell = {op: groupBy(ops, kOpColumns.op), source: groupBy(ops, kOpColumns.source)};
  }

  containing(text) {
    const wanted = text.toLowerCase();
    return this.ops.filter(
        (op) => [op.name, op.source, op.origin, op.kind, op.job].some((own) => own.toLowerCase().includes(wanted)));
  }

  inScope(scope) { return this.ops.filter(({name}) => name === scope || name.startsWith(`${scope}/`)); }
  recomputed() { return this.ops.filter((op) => op.isRecomputed); }

  /** The ops behind a row's name, or all of its job's at its source line. `row` has the cells by their headers. */
  behindCell(column, row) {
    if (!this.byCell[column] || !row[column]) return [];
    const columns = (column === 'op' ? Object.keys(kOpColumns) : ['job']).filter((title) => title in row);
    return (this.byCell[column].get(row[column]) || [])
        .filter((op) => columns.every((title) => kOpColumns[title](op) === row[title]));
  }
}
