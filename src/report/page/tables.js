// The tables, which sort by any column.
/// <reference path="data.js" />

/**
 * A column's value sorts it. With no way to show it, the value is text.
 * @template Row
 * @typedef {[title: string, value: (row: Row) => number | string,
 *   show?: (value: number, row: Row) => string | Node]} TableColumn
 */

/** @param {number} ns is negative for none */
function timeCell(ns) {
  return ns < 0 ? '–' : durationText(ns);
}

/**
 * @template Row
 * @param {string} prefix of the titles
 * @param {(row: Row) => Times} timesOf
 * @param {('total' | 'p50' | 'p99' | 'max')[]} figures
 * @returns {TableColumn<Row>[]}
 */
function timeColumns(prefix, timesOf, figures) {
  return figures.map((figure) => [
    `${prefix}${figure}`.replace(/^[tm]/, (letter) => letter.toUpperCase()),
    (row) => (timesOf(row).count ? timesOf(row)[`${figure}_ns`] : -1),
    timeCell,
  ]);
}

/**
 * @template Row
 * @param {string} title
 * @param {Row[]} rows
 * @param {TableColumn<Row>[]} allColumns those with no value in any row are left out
 */
function showTable(title, rows, allColumns) {
  if (rows.length === 0) return;
  const columns = allColumns.filter(([, value]) =>
    rows.some((row) => value(row) !== -1 && value(row) !== ''),
  );
  const lines = rows.map((row) => {
    const cells = columns.map(([, value, show]) => {
      if (show) return make('td', '', show(Number(value(row)), row));
      return Object.assign(make('td', 'text', String(value(row))), { title: value(row) });
    });
    return { row, line: make('tr', '', ...cells) };
  });
  const body = make('tbody', '', ...lines.map(({ line }) => line));

  const headers = columns.map(([name, value, show]) => {
    const sort = () => {
      const before = header.getAttribute('aria-sort');
      const ascending = before ? before === 'descending' : !show;
      for (const other of headers) other.removeAttribute('aria-sort');
      header.setAttribute('aria-sort', ascending ? 'ascending' : 'descending');
      /** @param {Row} a @param {Row} b */
      const compare = (a, b) =>
        show
          ? Number(value(a)) - Number(value(b))
          : String(value(a)).localeCompare(String(value(b)), 'en', { numeric: true });
      lines.sort((a, b) => compare(a.row, b.row) * (ascending ? 1 : -1));
      body.append(...lines.map(({ line }) => line));
    };
    const header = make('th', show ? '' : 'text', makeButton(name, sort));
    header.scope = 'col';
    return header;
  });
  const table = make('table', '', make('thead', '', make('tr', '', ...headers)), body);
  table.setAttribute('aria-label', title);
  const note =
    rows.length >= overview.max_rows
      ? `The first ${rows.length}; bobbin stats --all gives the rest.`
      : '';
  byId('tables').append(
    make('div', 'heading', make('h2', '', title), make('span', 'note', note)),
    make('div', 'card', table),
  );
}

/** @param {number} _ @param {ThreadRow} row */
function makeShares(_, row) {
  const parts = Object.entries({
    busy: row.busy_ns,
    blocked: row.blocked_ns,
    preempted: row.preempted_ns,
  });
  const bars = parts.map(([state, ns]) =>
    styled(make('div', ''), {
      width: shareText(ns / (row.life_ns || 1)),
      background: `var(--${state})`,
    }),
  );
  return styled(make('div', 'shares', ...bars), { marginLeft: 'auto' });
}

function showTables() {
  const { stats } = overview;
  /**
   * @param {string} title
   * @param {'busy_ns' | 'idle_ns' | 'blocked_ns' | 'preempted_ns'} key
   * @returns {TableColumn<ThreadRow>}
   */
  const share = (title, key) => [title, (row) => row[key] / (row.life_ns || 1), shareText];
  const hasPolls = stats.sites.length > 0;
  showTable('Threads', stats.threads, [
    ['Thread', (row) => row.name],
    ['Id', (row) => row.tid, String],
    ['Lifetime', (row) => row.life_ns, timeCell],
    [
      'Use',
      (row) => (row.busy_ns + row.blocked_ns + row.preempted_ns) / (row.life_ns || 1),
      makeShares,
    ],
    share('Busy', 'busy_ns'),
    share('Blocked', 'blocked_ns'),
    ...(stats.switches ? [share('Preempted', 'preempted_ns')] : []),
    share('Idle', 'idle_ns'),
    ['Polls', (row) => (hasPolls ? row.polls.count : -1), countText],
    ...timeColumns('Poll ', (/** @type {ThreadRow} */ row) => row.polls, ['p99', 'max']),
    ...timeColumns('Delay ', (/** @type {ThreadRow} */ row) => row.sched_delay, ['p99']),
  ]);
  showTable('Tasks by spawn site', stats.sites, [
    ['Site', (row) => row.site],
    ['Tasks', (row) => row.tasks, countText],
    ['Unfinished', (row) => row.alive, countText],
    ['Polls', (row) => row.polls.count, countText],
    ...timeColumns('Poll ', (/** @type {SiteRow} */ row) => row.polls, [
      'total',
      'p50',
      'p99',
      'max',
    ]),
    ...timeColumns('Delay ', (/** @type {SiteRow} */ row) => row.sched_delay, [
      'p50',
      'p99',
      'max',
    ]),
  ]);
  showTable('Waits', stats.waits, [
    ['Wait', (row) => row.name],
    ['Call site', (row) => row.call_site],
    ['Holds work up', (row) => (row.stall ? 'yes' : 'no')],
    ['Count', (row) => row.count, countText],
    ...timeColumns('', (/** @type {Times} */ row) => row, ['total', 'p50', 'p99', 'max']),
  ]);
  showTable('Spans', stats.spans, [
    ['Span', (row) => row.name],
    ['Count', (row) => row.count, countText],
    ['Self', (row) => row.self_ns, timeCell],
    ...timeColumns('', (/** @type {Times} */ row) => row, ['total', 'p50', 'p99', 'max']),
  ]);
  showTable('Hot functions', stats.functions, [
    ['Function', (row) => row.name],
    ['Module', (row) => row.module ?? ''],
    ['Samples', (row) => row.samples, countText],
    ['Share', (row) => row.samples / stats.samples, shareText],
  ]);
  showTable('Events', Object.entries(stats.types).slice(0, overview.max_rows), [
    ['Type', ([type]) => type],
    ['Count', ([, count]) => count, countText],
    ['Share', ([, count]) => count / stats.events, shareText],
  ]);
}
