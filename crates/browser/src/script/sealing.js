/* global roost, roostTyped */
// Fields that hold a secret. The agent cannot read or change them, and their copies are veiled.

const HIDDEN = '[hidden]';
const SHORT = /^\d{3,8}$/;
const NUMBER = /(?<![\d$€£¥]|\d[.,])\d{3,8}(?!\d|[.,]\d)/g;

const sealed = new WeakSet();
/** Password fields stay so when the page reveals them. */
const masked = new WeakSet();
const agents = new WeakSet();
const secrets = new Map();
let numbersBefore = null;

function isMasked(field) {
  if (field.type === 'password') masked.add(field);
  return masked.has(field);
}

/** A page may copy a secret into a new field. What an earlier page took may come back, as on going back. */
function holdsCopy(field) {
  const { value } = field;
  if (typeof value !== 'string' || !value) return false;
  const isSecret = () => isMasked(field) || roost.fits(field, 'card_cvc') || roost.fits(field, 'card_number');
  if (!agents.has(field) && isSecret()) return true;
  return secrets.values().some((secret) => !SHORT.test(secret) && value.includes(secret));
}

Object.assign(roost, {
  seal(field, secret) {
    numbersBefore ??= new Set(document.documentElement.innerText?.match(NUMBER));
    sealed.add(field);
    if (secret?.length >= 3) secrets.set(field, secret);
  },

  isSealed(field) {
    if (holdsCopy(field)) sealed.add(field);
    return sealed.has(field);
  },

  claim(field) {
    if (roost.isSealed(field)) roost.fail('refused', 'holds a secret, and is sealed');
    agents.add(field);
  },

  valueOf(field) {
    const chosen = field.selectedOptions && [...field.selectedOptions].map(({ label }) => label).join(', ');
    const files = field.files && [...field.files].map(({ name }) => name).join(', ');
    const value = chosen ?? files ?? (typeof field.value === 'string' ? field.value : field.innerText);
    const isHidden = roost.isSealed(field) | isMasked(field);
    return value && isHidden ? HIDDEN : roost.tidy(value ?? '');
  },

  /** Whether or not it is shown. */
  allText: () =>
    [...document.querySelectorAll('body :not(script,style),body')]
      .flatMap(({ childNodes }) =>
        [...childNodes].filter((node) => node instanceof Text).map(({ data }) => data),
      )
      .join(' ')
      .toWellFormed(),

  /**
   * To hide only the right short number would tell whoever tries them all. So every new number of
   * its length is hidden: for good after a card's code, and after a one-time code while it is in use.
   */
  veil(text) {
    for (const [field, secret] of secrets) {
      if (!SHORT.test(secret)) text = text.replaceAll(secret, HIDDEN);
      else if (secret.length <= 4 || field.isConnected) {
        const isNew = (number) => number.length === secret.length && !numbersBefore.has(number);
        text = text.replace(NUMBER, (number) => (isNew(number) ? HIDDEN : number));
      }
    }
    return text;
  },
});

roost.listen(['keydown', 'beforeinput'], (event, field) => {
  const writes = event.type === 'beforeinput';
  if (roost.byAgent) {
    // The page may have moved the focus since it was checked.
    if (writes && roost.isSealed(field)) event.preventDefault();
  } else if ((writes || event.key.length === 1) && field.matches?.(':read-write')) {
    roost.seal(field);
  }
});

roost.listen(['input'], (_, field) => {
  if (roost.byAgent || !sealed.has(field) || roost.isSearch(field) || roost.fits(field, 'username')) return;
  const value = (field.value ?? field.innerText).slice(0, 1000).toWellFormed();
  roost.seal(field, value);
  roostTyped(`${roost.number(field)} ${value}`);
});
