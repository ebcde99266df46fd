/* global roost */
// The document as lines: an outline with references, or plain text.

const NESTED = 'a[href],button,input,select,textarea,iframe,[role=button],[role=link],[role=checkbox]';
const TITLES = /^(h\d|heading|img|canvas|clickable)$/;
const STATES = ['expanded', 'selected', 'pressed', 'invalid'];
const MAX_OPTIONS = 25;
const MAX_DEPTH = 20;
const quote = JSON.stringify;

function state(element) {
  let text = roost.isChecked(element) ? ' checked' : '';
  if (element.matches(':disabled,[aria-disabled=true]')) text += ' disabled';
  for (const name of STATES) if (element.getAttribute(`aria-${name}`) === 'true') text += ` ${name}`;
  if (element.localName === 'summary' && element.parentNode.open) text += ' expanded';
  return text;
}

const hasValue = (element, role) => roost.isField(element) && !/^(button|checkbox|radio)$/.test(role);

function contents(field) {
  const value = roost.valueOf(field);
  const options = [...(field.options ?? [])];
  const listed = options.slice(0, MAX_OPTIONS).map(({ label }) => roost.tidy(label));
  if (options.length > MAX_OPTIONS) listed.push(`${options.length - MAX_OPTIONS} more`);
  return (value ? ` = ${quote(value)}` : '') + (listed.length ? ` of ${quote(listed.join(' | '))}` : '');
}

class Outline {
  lines = [];
  /** The text since the last line, and the element that it began in. */
  run = '';
  holder = null;
  depth = 0;
  /** A picture would show what is in a sealed field. */
  reveals = false;

  constructor(options) {
    Object.assign(this, options);
  }

  add(line) {
    this.lines.push(this.isPlain ? line : ' '.repeat(Math.min(this.depth, MAX_DEPTH)) + line);
    this.room -= line.length + 1;
  }

  reference(element) {
    return ` [${this.prefix}${roost.number(element)}]`;
  }

  flush() {
    if (!this.holder) return void (this.run = '');
    const text = roost.tidy(this.run);
    if (text)
      this.add(this.isPlain ? text : quote(text) + (this.refersToAll ? this.reference(this.holder) : ''));
    [this.run, this.holder] = ['', null];
  }

  write(text, holder) {
    this.run += text;
    if (!this.holder && /\S/.test(text)) this.holder = holder;
  }

  children(element, around) {
    const isShut = element.localName === 'details' && !element.open;
    roost.eachChild(element, (node) => {
      if (isShut && node.localName !== 'summary') return;
      if (node.nodeType === Node.ELEMENT_NODE) this.visit(node, around);
      else if (node.nodeType === Node.TEXT_NODE && around.showsText) this.write(node.data, element);
    });
  }

  visit(element, around) {
    const tag = element.localName;
    if (this.room < 0 || roost.UNSHOWN.has(tag)) return;
    const style = getComputedStyle(element);
    const { display } = style;
    if (display === 'none' || (!this.isPlain && element.getAttribute('aria-hidden') === 'true')) return;
    const isShown = style.visibility === 'visible';
    const isPointer = around.isPointer || (!this.isPlain && style.cursor === 'pointer');
    const field = tag === 'label' && !this.isPlain ? element.control : null;
    const isLabel = around.isLabel || !!field;
    const inner = { isPointer, isLabel, showsText: isShown && !isLabel };
    let role = isShown ? roost.role(element) : undefined;
    if (!role && isShown && !isLabel && !this.isPlain) {
      const isMarked = element.hasAttribute('onclick') || element.getAttribute('draggable') === 'true';
      if (isMarked || (isPointer && !around.isPointer)) role = 'clickable';
    }
    // A styled checkbox or file field is often hidden, and worked through its label.
    if (field && isShown && !field.checkVisibility({ visibilityProperty: true })) {
      this.leaf(field, roost.role(field) ?? 'clickable');
    }
    if (role === 'frame') return this.frame(element);
    if (role && !this.isPlain) return this.part(element, role, inner);
    if (role && roost.isField(element)) return this.write(` ${this.plainField(element, role)} `, element);
    const isCell = display === 'table-cell';
    const isBlock = tag === 'br' || !(isCell || display.startsWith('inline') || display === 'contents');
    if (isBlock) this.flush();
    else if (display !== 'inline') this.run += isCell && this.holder ? ' | ' : ' ';
    if (role && /^h\d$/.test(role)) this.run += `${'#'.repeat(role[1])} `;
    if (style.contentVisibility !== 'hidden') this.children(element, inner);
    if (role === 'link' && this.hasLinks && /^https?:/.test(element.href)) this.run += ` <${element.href}>`;
    if (isBlock) this.flush();
    else if (display !== 'inline') this.run += ' ';
  }

  plainField(field, role) {
    this.reveals ||= role !== 'password' && !!field.value && roost.isSealed(field);
    if (hasValue(field, role)) return roost.valueOf(field);
    return role === 'button' ? roost.name(field) : `[${roost.isChecked(field) ? 'x' : ' '}]`;
  }

  frame(owner) {
    if (!roost.frameIn(owner) || !roost.isVisible(owner)) return;
    this.flush();
    const name = roost.givenName(owner) || roost.tidy(owner.title);
    // No text of the page's has a NUL.
    this.add(`${this.isPlain ? '' : `frame${name && ` ${quote(name)}`}`}\0${roost.frameIn(owner)}`);
  }

  leaf(element, role) {
    const name = roost.name(element);
    const acts = roost.isControl(role) || role === 'clickable' || role === 'canvas';
    if (!name && !acts) return;
    this.flush();
    const reference = acts || this.refersToAll ? this.reference(element) : '';
    const value = hasValue(element, role) ? contents(element) : '';
    this.add(role + (name && ` ${quote(name)}`) + reference + (acts ? state(element) : '') + value);
  }

  part(element, role, inner) {
    const acts = roost.isControl(role) || role === 'clickable';
    if (acts || TITLES.test(role)) {
      const nests = element.firstElementChild && !roost.isField(element) && element.querySelector(NESTED);
      if (!nests) return this.leaf(element, role);
    }
    this.flush();
    const name = roost.givenName(element);
    const hasReference = acts || this.refersToAll;
    this.add(
      role + (name && ` ${quote(name)}`) + (hasReference ? this.reference(element) + state(element) : ''),
    );
    const start = this.lines.length;
    this.depth++;
    this.children(element, inner);
    this.flush();
    this.depth--;
    const count = this.lines.length - start;
    if (count === 0 && !acts && !name) this.lines.pop();
    else if (count === 1 && !name && !hasReference && this.lines[start].trimStart()[0] === '"') {
      this.lines[start - 1] += ` ${this.lines.pop().trimStart()}`;
    }
  }
}

/** Lines are left out whole, since a secret that was cut short would not be recognised. */
roost.outline = (number, options) => {
  const outline = new Outline(options);
  const root = number ? roost.element(number) : document.documentElement;
  if (root) outline.visit(root, { isPointer: false, isLabel: false, showsText: true });
  outline.flush();
  const isCut = outline.room < 0;
  while (outline.room < 0 && outline.lines.length) outline.room += outline.lines.pop().length + 1;
  return {
    title: roost.tidy(document.title),
    text: outline.lines.join('\n'),
    isCut,
    reveals: outline.reveals,
  };
};
