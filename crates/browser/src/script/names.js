/* global roost */
// What an element is, and what it is called.

const BY_TAG = new Map(
  Object.entries({
    ...{ button: 'button', summary: 'button', textarea: 'textbox', select: 'select', img: 'img' },
    ...{ h1: 'h1', h2: 'h2', h3: 'h3', h4: 'h4', h5: 'h5', h6: 'h6', iframe: 'frame', frame: 'frame' },
    ...{ nav: 'navigation', main: 'main', form: 'form', dialog: 'dialog', fieldset: 'group' },
    ...{ article: 'article', table: 'table', tr: 'row', canvas: 'canvas' },
  }),
);
const BY_TYPE = new Map(
  Object.entries({
    ...{ submit: 'button', button: 'button', reset: 'button', image: 'button', file: 'file' },
    ...{ checkbox: 'checkbox', radio: 'radio', range: 'slider', search: 'searchbox', password: 'password' },
    ...{ date: 'date', time: 'time', 'datetime-local': 'datetime', month: 'month', week: 'week' },
  }),
);
const words = (text) => new Set(text.split(' '));
const CONTROLS = words(
  'link button checkbox radio switch tab option treeitem menuitem menuitemcheckbox menuitemradio ' +
    'textbox searchbox password combobox select slider spinbutton file date time datetime month week',
);
const OTHERS = words(
  'heading img navigation main form search dialog alertdialog alert status group radiogroup menu ' +
    'listbox tablist tabpanel tree table grid row article',
);
const UNSHOWN = words('script style template noscript head datalist');
const FIELDS = words('input textarea select');

function role(element) {
  const tag = element.localName;
  if (tag === 'input') return BY_TYPE.get(element.type) ?? 'textbox';
  if (!FIELDS.has(tag) && element.hasAttributes()) {
    const said = element.getAttribute('role')?.split(' ', 1)[0];
    if (CONTROLS.has(said) || OTHERS.has(said)) return said;
    if (tag === 'a' && element.hasAttribute('href')) return 'link';
    if (element.hasAttribute('contenteditable') && element.isContentEditable) return 'textbox';
  }
  return BY_TAG.get(tag);
}

const isField = (element) => FIELDS.has(element.localName) || element.isContentEditable === true;

/** The values of fields are no part of it. */
function textIn(element) {
  if (!element.firstElementChild && !element.shadowRoot && element.localName !== 'slot') {
    return isField(element) ? '' : element.textContent;
  }
  let text = '';
  roost.eachChild(element, (node) => {
    if (node.nodeType === Node.TEXT_NODE) text += node.data;
    if (node.nodeType !== Node.ELEMENT_NODE || UNSHOWN.has(node.localName) || isField(node)) return;
    const { display } = getComputedStyle(node);
    if (display === 'none') return;
    const said = node.getAttribute('aria-label') ?? node.getAttribute('alt');
    const gap = display === 'inline' && said === null && node.localName !== 'br' ? '' : ' ';
    text += gap + (said ?? textIn(node)) + gap;
  });
  return text;
}

/** Asking each field for its labels would search the whole document each time. */
let labels = null;
function labelsOf(field) {
  if (field.getRootNode() !== document) return [...(field.labels ?? [])];
  if (!labels) {
    labels = Map.groupBy(document.querySelectorAll('label'), (label) => label.control);
    queueMicrotask(() => (labels = null));
  }
  return labels.get(field) ?? [];
}

function givenName(element) {
  const root = element.getRootNode();
  const ids = element.getAttribute('aria-labelledby')?.split(/\s+/);
  const named = ids?.map((id) => root.getElementById(id)).filter((other) => other && !isField(other));
  return named?.map(textIn).join(' ').trim() || element.getAttribute('aria-label')?.trim();
}

function ownName(element) {
  if (!isField(element)) return element.getAttribute('alt') ?? textIn(element).trim();
  if (role(element) === 'button') return element.alt || element.value || element.type;
  const labelled = labelsOf(element).map(textIn).join(' ').trim();
  return labelled || element.getAttribute('placeholder') || element.title || element.getAttribute('name');
}

Object.assign(roost, {
  UNSHOWN,
  role,
  isField,
  textIn,
  labelsOf,
  isControl: (role) => CONTROLS.has(role),
  givenName: (element) => roost.tidy(givenName(element) ?? ''),
  name: (element) =>
    roost.tidy(givenName(element) || ownName(element) || element.getAttribute('title') || ''),

  /** `null` if it is not a thing that can be checked. */
  isChecked(element) {
    if (element.type === 'checkbox' || element.type === 'radio') return element.checked;
    const said = element.getAttribute('aria-checked');
    return said === null ? null : said === 'true';
  },

  /** What a click on this element works: itself, a control around it, or its label's field. */
  controlOf(element) {
    const acts = (other) => CONTROLS.has(role(other)) || role(other) === 'frame' || other.control;
    const found = roost.closest(element, acts);
    return found?.localName === 'label' ? found.control : found;
  },
});
