/* global roost */
// Putting values into fields. Each function checks and writes in one step, so nothing comes between.

const PICKED = /^(date|time|datetime-local|month|week|color|range)$/;
const digits = (text) => text.replace(/\D/g, '');

function ready(number) {
  roost.actAs('agent');
  const element = roost.element(number);
  const field = roost.controlOf(element) ?? element;
  if (!roost.isField(field)) roost.fail('invalid', 'is not a field');
  if (![field, ...roost.labelsOf(field)].some(roost.isVisible)) roost.fail('busy', 'is not visible');
  if (roost.isDisabled(field)) roost.fail('busy', 'is disabled');
  return field;
}

function announce(field) {
  field.dispatchEvent(new Event('input', { bubbles: true, composed: true }));
  field.dispatchEvent(new Event('change', { bubbles: true }));
}

function focus(field) {
  field.focus();
  if (roost.active() !== field) roost.fail('busy', 'does not take the focus');
}

function selectAll(field) {
  // Some fields are read-only until they have the focus.
  focus(field);
  if (!field.matches(':read-write')) roost.fail(field.readOnly ? 'busy' : 'invalid', 'takes no text');
  if (field.select) field.select();
  else getSelection().selectAllChildren(field);
}

function write(field, text) {
  if (field.maxLength >= 0 && text.length > field.maxLength) {
    roost.fail('invalid', `takes at most ${field.maxLength} characters`);
  }
  if (PICKED.test(field.type)) {
    const before = field.value;
    field.value = text;
    if (field.value === text.toLowerCase() || field.value === text) return announce(field);
    field.value = before;
    roost.fail(
      'invalid',
      `does not take that as a ${field.type}; dates are written 2030-12-31, and times 23:59`,
    );
  }
  if (field.type === 'number' && Number.isNaN(Number(text))) roost.fail('invalid', 'takes only a number');
  selectAll(field);
  document.execCommand(text ? 'insertText' : 'delete', false, text);
}

function choose(field, options) {
  if (options.length > 1 && !field.multiple) roost.fail('invalid', 'takes one option');
  for (const option of field.options) option.selected = options.includes(option);
  announce(field);
}

function option(field, wanted) {
  const options = [...field.options].filter((option) => !option.matches(':disabled'));
  const folded = (text) => text.replace(/\s+/g, ' ').trim().toLowerCase();
  const found =
    options.find(({ label }) => label === wanted) ??
    options.find(({ value }) => value === wanted) ??
    options.find(({ label }) => folded(label) === folded(wanted));
  if (found) return found;
  const labels = options.slice(0, 300).map(({ label }) => roost.tidy(label));
  return roost.fail('busy', `has no such option among ${JSON.stringify(labels.join(' | '))}`);
}

/** A part of a card's date, as this field wants it. */
function adapted(field, kind, value) {
  const hint = `${field.placeholder} ${roost.name(field)}`;
  const wantsCentury = /yyyy|aaaa|jjjj/i.test(hint);
  if (kind === 'card_month') return value.padStart(2, '0');
  if (kind === 'card_year') {
    return field.maxLength === 2 || (!wantsCentury && /\b(yy|aa|jj)\b/i.test(hint)) ? value.slice(-2) : value;
  }
  if (kind !== 'card_expiry') return value;
  const [month, year] = value.split('/');
  if (field.type === 'month') return `${year}-${month}`;
  return month + (field.maxLength === 4 ? '' : '/') + (wantsCentury ? year : year.slice(-2));
}

function dateOption(field, kind, value) {
  const wanted = kind === 'card_year' ? [Number(value), Number(value) % 100] : [Number(value)];
  const options = [...field.options];
  const by = (key) =>
    options.find((option) => digits(option[key]) && wanted.includes(Number(digits(option[key]))));
  // Months that are spelled out may be numbered from 0.
  const months = kind === 'card_month' && options.length >= 12 ? options.slice(-12) : [];
  return (
    by('label') ?? months[wanted[0] - 1] ?? by('value') ?? roost.fail('invalid', "lacks the card's date")
  );
}

Object.assign(roost, {
  /** Says whether the text is still to be sent as keys, which editors of rich text need. */
  fill(number, text, asKeys) {
    const field = ready(number);
    roost.claim(field);
    roost.noteTold(text);
    if (field.options) return choose(field, [option(field, text)]) ?? false;
    if (roost.isChecked(field) !== null) {
      if (!/^(true|false)$/.test(text)) roost.fail('invalid', 'takes true or false');
      if (field.checked !== (text === 'true')) field.click();
      return false;
    }
    const needsKeys = !!text && (asKeys || field.isContentEditable);
    if (needsKeys) selectAll(field);
    else write(field, text);
    return needsKeys;
  },

  select(number, wanted) {
    if (!roost.element(number).options)
      roost.fail('invalid', 'is not a <select>: click it, and then its option');
    const field = ready(number);
    roost.claim(field);
    const options = wanted.map((text) => option(field, text));
    choose(field, options);
  },

  focus(number) {
    roost.actAs('agent');
    focus(roost.element(number));
  },

  checked: (number) => roost.isChecked(roost.controlOf(roost.element(number)) ?? roost.element(number)),

  fieldFor(number, kind, origin) {
    if (globalThis.origin !== origin) roost.fail('refused', 'is in a frame that belongs to no site');
    const field = ready(number);
    if (!roost.fits(field, kind)) roost.fail('refused', `is not a field for a ${kind.replace('_', ' ')}`);
  },

  fillSecret(number, kind, origin, secret) {
    roost.fieldFor(number, kind, origin);
    const field = ready(number);
    const boxes = kind === 'code' ? roost.boxesFrom(field) : [];
    if (boxes.length && boxes.length < secret.length)
      roost.fail('invalid', 'is not the first of enough boxes');
    const value = field.options ? secret : adapted(field, kind, secret);
    const parts = boxes.length ? [...value].map((digit, index) => [boxes[index], digit]) : [[field, value]];
    parts.forEach(([part]) => roost.noteFilled(part));
    if (kind !== 'username' && kind !== 'card_holder') {
      parts.forEach(([part]) => roost.seal(part));
      if (!/expiry|month|year/.test(kind)) roost.seal(field, secret);
    }
    if (field.options) return choose(field, [dateOption(field, kind, secret)]);
    for (const [part, text] of parts) {
      part.focus();
      // The page's handler of that may have made it another kind of field.
      if (part === field) roost.fieldFor(number, kind, origin);
      write(part, text);
    }
  },

  isFileField: (number) => roost.controlOf(roost.element(number))?.type === 'file',

  upload(number, files) {
    const field = number ? roost.controlOf(roost.element(number)) : roost.chooser;
    if (files.length > 1 && !field.multiple) roost.fail('invalid', 'takes one file');
    const transfer = new DataTransfer();
    for (const { name, type, base64 } of files) {
      transfer.items.add(new File([Uint8Array.fromBase64(base64)], name, { type }));
    }
    field.files = transfer.files;
    announce(field);
  },

  /** Downloads this document, if it is one that the browser shows but that is not a page. */
  saveFile() {
    if (/html/.test(document.contentType)) return false;
    const link = document.createElementNS('http://www.w3.org/1999/xhtml', 'a');
    Object.assign(link, { href: location.href, download: '' }).click();
    return true;
  },

  choices: () =>
    roost.active()?.options && [...roost.active().options].map(({ label }) => label.toWellFormed()),

  chooseForUser(index) {
    const field = roost.active();
    if (field?.options?.[index]) choose(field, [field.options[index]]);
  },
});

// A list's own pop-up is not in the picture that the user sees, so the app shows its choices.
roost.listen(['mousedown'], (event, field) => {
  if (roost.byAgent || field.localName !== 'select') return;
  event.preventDefault();
  field.focus();
});
