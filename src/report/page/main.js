// Fills the page in: its figures, findings and theme here, and the other sections by their files.
/// <reference path="timeline.js" />
/// <reference path="histograms.js" />
/// <reference path="flame.js" />
/// <reference path="tables.js" />

const FIRST_FINDINGS = 3;

function showFigures() {
  const { stats, histograms } = overview;
  document.title = `${overview.trace} · Bobbin`;
  byId('title').textContent = overview.trace;
  byId('footer').textContent = `Written by Bobbin ${overview.version}`;
  /** @param {string} term @param {Times} times @param {'p50' | 'p99' | 'max'} figure */
  const time = (term, times, figure) =>
    times.count ? [makeFact(`${term}, ${figure}`, durationText(times[`${figure}_ns`]))] : [];
  /** @param {string} term @param {number} amount */
  const count = (term, amount) => (amount ? [makeFact(term, countText(amount))] : []);
  byId('figures').append(
    makeFact('Duration', durationText(stats.duration_ns)),
    ...count('Threads', overview.tracks.length + overview.threads_left_out),
    ...count('Tasks', stats.tasks),
    ...count('Polls', histograms.polls.count),
    ...time('Poll time', histograms.polls, 'p99'),
    ...time('Poll time', histograms.polls, 'max'),
    ...time('Scheduling delay', histograms.delays, 'p99'),
    ...(histograms.polls.count ? [] : time('Time blocked', histograms.stalls, 'max')),
    makeFact('Events', countText(stats.events)),
    makeFact('Lost', countText(stats.lost), stats.lost ? 'alarm' : ''),
  );
}

/** @param {Finding} finding @param {number} index */
function makeFinding(finding, index) {
  const { start, end } = overview.moments[index];
  const link = make(
    'a',
    '',
    `Show at ${momentText(start, Math.max(end - start, overview.length_ns / 100) / 100)} ↓`,
  );
  link.href = `#finding-${index + 1}`;
  const words = make(
    'div',
    '',
    make('p', 'message', finding.message),
    make('p', 'note', finding.evidence ?? ''),
    make('code', '', finding.command ?? ''),
  );
  return make('li', 'finding', make('span', 'kind', finding.kind), words, link);
}

/**
 * The address names a finding as #finding-1, so that a link to it can be shared.
 * @param {Timeline} timeline
 */
function showFindings(timeline) {
  const items = overview.stats.findings.slice(0, overview.moments.length).map(makeFinding);
  const healthy = make(
    'li',
    'empty',
    make('strong', 'good', 'No findings.'),
    ' Nothing in this trace passes a threshold.',
  );
  byId('finding-list').append(...(items.length ? items : [healthy]));
  byId('warnings').append(...overview.stats.warnings.map((warning) => make('li', '', warning)));

  const more = byId('more-findings');
  const all = overview.finding_count > items.length ? `the first ${items.length} of` : 'all';
  /** @param {boolean} expanded */
  const expand = (expanded) => {
    items.forEach((item, index) => (item.hidden = !expanded && index >= FIRST_FINDINGS));
    more.textContent = expanded ? 'Show fewer' : `Show ${all} ${countText(overview.finding_count)}`;
    more.setAttribute('aria-expanded', String(expanded));
  };
  expand(false);
  more.hidden = items.length <= FIRST_FINDINGS;
  more.addEventListener('click', () => expand(more.getAttribute('aria-expanded') !== 'true'));

  /** @param {number} index */
  const follow = (index) => {
    if (!items[index]) return;
    if (items[index].hidden) expand(true);
    for (const item of items) item.removeAttribute('aria-current');
    items[index].setAttribute('aria-current', 'true');
    timeline.follow(overview.moments[index]);
  };
  const followAddress = () => follow(Number(/^#finding-(\d+)$/.exec(location.hash)?.[1]) - 1);
  items.forEach((item, index) =>
    item.querySelector('a')?.addEventListener('click', () => follow(index)),
  );
  addEventListener('hashchange', followAddress);
  followAddress();
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? 'dark' : 'light';
  byId('theme').textContent = dark ? 'Light' : 'Dark';
  byId('theme').setAttribute('aria-label', `Switch to the ${dark ? 'light' : 'dark'} theme`);
}

function showReport() {
  const prefersDark = matchMedia('(prefers-color-scheme: dark)');
  setTheme(prefersDark.matches);
  showFigures();
  showLegend();
  showCoverage();
  const timeline = new Timeline();
  showHistograms();
  showFlames();
  showTables();
  showFindings(timeline);

  /** @param {boolean} dark */
  const changeTheme = (dark) => {
    setTheme(dark);
    timeline.repaint();
  };
  prefersDark.addEventListener('change', () => changeTheme(prefersDark.matches));
  byId('theme').addEventListener('click', () =>
    changeTheme(document.documentElement.dataset.theme !== 'dark'),
  );
}

showReport();
