// The files of this folder run in every document, in a world of their own. The page shares the DOM
// with them, but can neither see their variables nor change the built-ins that they call.

const numbers = new WeakMap();
const elements = new Map();
const frameIds = new WeakMap();
const frameOwners = new Map();

class Fault extends Error {
  constructor(kind, why) {
    super(why);
    this.kind = kind;
  }
}

const roost = (globalThis.roost = {
  /** Whether input comes from the agent. Until it acts here, and during a take-over, it is the user's. */
  byAgent: false,

  run(name, args) {
    try {
      return { value: roost[name](...args) ?? null };
    } catch (error) {
      return { fault: error.kind ?? 'failed', why: String(error.message).toWellFormed() };
    }
  },

  /** `kind` is stale, invalid, refused, or busy for what may pass if the caller tries again. */
  fail(kind, why) {
    throw new Fault(kind, why);
  },

  number(element) {
    if (!numbers.has(element)) {
      numbers.set(element, elements.size + 1);
      elements.set(elements.size + 1, new WeakRef(element));
    }
    return numbers.get(element);
  },

  element(number) {
    const element = elements.get(number)?.deref();
    return element?.isConnected ? element : roost.fail('stale', 'is gone');
  },

  adopt(owner, frame) {
    frameIds.set(owner, frame);
    frameOwners.set(frame, new WeakRef(owner));
  },
  frameIn: (owner) => frameIds.get(owner),
  ownerOf: (frame) => frameOwners.get(frame)?.deref(),

  /** As things are drawn: through slots, and out of shadow roots. */
  parent: (node) => node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null,

  eachChild(element, visit) {
    const assigned = element.localName === 'slot' ? element.assignedNodes?.() : null;
    if (assigned?.length) return assigned.forEach((node) => visit(node));
    for (let node = (element.shadowRoot ?? element).firstChild; node; node = node.nextSibling) visit(node);
  },

  closest(element, test) {
    while (element && !test(element)) element = roost.parent(element);
    return element;
  },

  active() {
    let element = document.activeElement;
    while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
    return element;
  },

  isVisible(element) {
    if (!element.checkVisibility({ visibilityProperty: true })) return false;
    const { width, height } = element.getBoundingClientRect();
    return width > 0 && height > 0;
  },

  isDisabled: (element) => element.matches(':disabled') || !!element.closest('[aria-disabled=true]'),

  /** All text that leaves the page passes through here. */
  tidy: (text) => roost.veil(text.replace(/[\s\p{Cc}]+/gu, ' ').trim()).toWellFormed(),

  listeners: [],
  listen(types, listener) {
    const trusted = (event) => event.isTrusted && listener(event, event.composedPath()[0]);
    roost.listeners.push(...types.map((type) => [type, trusted]));
    types.forEach((type) => addEventListener(type, trusted, true));
  },

  actAs(who) {
    roost.byAgent = who === 'agent';
    // `document.open` removes them.
    roost.listeners.forEach(([type, listener]) => addEventListener(type, listener, true));
  },
});
