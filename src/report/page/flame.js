// The flame graphs. Each frame is a button, so that it can be read, searched for and reached by key.
/// <reference path="data.js" />

/**
 * @typedef {object} FlameNode
 * @property {string} name
 * @property {number} weight
 * @property {FlameNode} [parent]
 * @property {boolean} [unfolded] the chain of single callees below it is shown
 * @property {FlameNode[]} children the heaviest first
 */

/** @type {[key: string, label: string, weightText: (weight: number) => string][]} */
const FLAMES = [
  ['cpu', 'CPU samples', (count) => `${countText(count)} samples`],
  ['waits', 'Waits', durationText],
  ['slices', 'Polls and spans', durationText],
  ['off_cpu', 'Off-CPU stacks', (count) => `${countText(count)} stacks`],
];
const FRAME_PX = 21;
const THINNEST_FRAME = 0.002;
const LONGEST_CHAIN = 6; // of frames that are all as wide; the middle of a longer one is folded

/** @param {FlameRow[]} rows parents before their children */
function readFlame(rows) {
  /** @type {Map<number, FlameNode>} */
  const nodes = new Map();
  for (const [id, parentId, name, weight] of rows) {
    const parent = nodes.get(parentId);
    const node = { name: id ? overview.texts[name] : 'all', weight, parent, children: [] };
    parent?.children.push(node);
    nodes.set(id, node);
  }
  for (const node of nodes.values()) node.children.sort((a, b) => b.weight - a.weight);
  return /** @type {FlameNode} */ (nodes.get(0));
}

class FlameGraph {
  /** @param {FlameNode} root @param {(weight: number) => string} weightText */
  constructor(root, weightText) {
    this.root = root;
    this.chosen = root;
    this.weightText = weightText;
    /** @type {Map<FlameNode | undefined, HTMLButtonElement>} */
    this.buttons = new Map();
    this.depth = 0;
  }

  /** @param {FlameNode} node */
  caption(node, label = node.name) {
    return `${label}: ${this.weightText(node.weight)}, ${shareText(node.weight / this.root.weight)}`;
  }

  /**
   * Steps over folded frames.
   * @param {FlameNode} node
   * @param {(from: FlameNode) => FlameNode | undefined} step
   */
  nearestShown(node, step) {
    let next = step(node);
    while (next && !this.buttons.has(next)) next = step(next);
    return next;
  }

  /** @param {FlameNode} node @param {KeyboardEvent} event */
  onKey(node, event) {
    const siblings = node.parent?.children ?? [];
    /** @type {Record<string, FlameNode | undefined>} */
    const neighbours = {
      ArrowUp: this.nearestShown(node, (from) => from.parent),
      ArrowDown: this.nearestShown(
        node,
        (from) => from.children.find((child) => this.buttons.has(child)) ?? from.children[0],
      ),
      ArrowLeft: siblings[siblings.indexOf(node) - 1],
      ArrowRight: siblings[siblings.indexOf(node) + 1],
    };
    if (event.key === 'Escape') this.show(this.root, true);
    if (!(event.key in neighbours)) return;
    event.preventDefault();
    this.buttons.get(neighbours[event.key])?.focus();
  }

  /**
   * @param {FlameNode} node
   * @param {number} depth
   * @param {number} left
   * @param {number} width as fractions
   */
  addFrame(node, depth, left, width, label = node.name, act = () => this.show(node, true)) {
    const button = makeButton(width > 0.02 ? label : '', act);
    const hash = hashOf(node.name);
    styled(button, {
      left: `${left * 100}%`,
      width: `${width * 100}%`,
      top: `${depth * FRAME_PX}px`,
      background: node.parent
        ? `hsl(${20 + (hash % 26)} 85% ${72 + ((hash >> 8) % 9)}%)`
        : '#c5cbd6',
    });
    button.className = 'frame';
    button.tabIndex = -1;
    button.setAttribute('aria-label', this.caption(node, label));
    for (const type of ['pointerenter', 'focus']) {
      button.addEventListener(
        type,
        () => (byId('flame-caption').textContent = this.caption(node, label)),
      );
    }
    button.addEventListener('keydown', (event) => this.onKey(node, event));
    this.buttons.set(node, button);
    this.depth = Math.max(this.depth, depth + 1);
    return button;
  }

  /**
   * @param {FlameNode} above
   * @param {FlameNode[]} folded
   * @param {number} depth
   * @param {number} left
   * @param {number} width
   */
  addFold(above, folded, depth, left, width) {
    const unfold = () => {
      for (const node of [above, ...folded]) node.unfolded = true;
      this.show(this.chosen, false);
      this.buttons.get(folded[0])?.focus({ preventScroll: true });
    };
    const button = this.addFrame(
      folded[0],
      depth,
      left,
      width,
      `${folded.length} more frames…`,
      unfold,
    );
    button.classList.add('fold');
    button.style.background = '';
  }

  /** @param {FlameNode} node @param {number} depth @param {number} left @param {number} width */
  addTree(node, depth, left, width) {
    const button = this.addFrame(node, depth, left, width);
    const chain = [];
    for (let next = node.children[0]; next?.weight === node.weight; next = next.children[0])
      chain.push(next);
    if (chain.length > LONGEST_CHAIN && !node.unfolded) {
      this.addFold(node, chain.slice(0, -2), depth + 1, left, width);
      this.addTree(chain[chain.length - 2], depth + 2, left, width);
      return button;
    }
    for (const child of node.children) {
      const childWidth = (width * child.weight) / node.weight;
      if (childWidth < THINNEST_FRAME) break;
      this.addTree(child, depth + 1, left, childWidth);
      left += childWidth;
    }
    return button;
  }

  /**
   * Gives the node the whole width, below its callers.
   * @param {FlameNode} chosen
   * @param {boolean} takesFocus
   */
  show(chosen, takesFocus) {
    this.chosen = chosen;
    this.buttons.clear();
    const callers = [];
    for (let node = chosen.parent; node; node = node.parent) callers.unshift(node);
    callers.forEach((node, depth) => this.addFrame(node, depth, 0, 1).classList.add('above'));
    const button = this.addTree(chosen, callers.length, 0, 1);
    button.tabIndex = 0;
    // The height never shrinks, or the page would jump from under the pointer.
    styled(byId('flame-graph'), { height: `${this.depth * FRAME_PX}px` }).replaceChildren(
      ...this.buttons.values(),
    );
    byId('flame-caption').textContent = this.caption(chosen);
    if (takesFocus) button.focus({ preventScroll: true });
  }
}

function showFlames() {
  const choices = FLAMES.filter(([key]) => overview.flames[key].length > 1).map(
    ([key, label, weightText]) => {
      const graph = new FlameGraph(readFlame(overview.flames[key]), weightText);
      const choice = makeButton(label, () => {
        for (const other of choices) other.setAttribute('aria-pressed', String(other === choice));
        graph.show(graph.root, false);
      });
      return choice;
    },
  );
  byId('flame-choices').append(...choices);
  if (choices.length) choices[0].click();
  else
    byId('flame-caption').textContent =
      'The trace has no stacks, polls or spans. Record with --sample-hz for CPU samples.';
}
