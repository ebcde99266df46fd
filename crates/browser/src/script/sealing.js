/* global roost, roostTyped */
// Fields that hold a secret. The agent cannot read or change them, and their copies are veiled.

const HIDDEN = '[hidden]';
const SHORT = /^\d{3,8}$/;
const CARD_NUMBER = /^\d{12,19}$/;
const NUMBER = /(?<![\d$€£¥]|\d[.,])\d{3,8}(?!\d|[.,]\d)/g;

const sealed = new WeakSet();
/** Password fields stay so when the page reveals them. */
const masked = new WeakSet();
const agents = new WeakSet();
const vaults = new WeakSet();
const secrets = new Map();
let numbersBefore = null;

function isMasked(field) {
  if (field.type === 'password') masked.add(field);
  return masked.has(field);
}

/** A page may copy a secret into a new field. What an earlier page took may come back, as on going back. */
function holdsCopy(field) {
  const { value } = field;
  if (typeof value !== 'string' || !value || agents.has(field)) return false;
  if (isMasked(field) || roost.fits(field, 'card_cvc') || roost.fits(field, 'card_number')) return true;
  return secrets.values().some((secret) => !SHORT.test(secret) && value.includes(secret));
}

Object.assign(roost, {
  seal(field, secret) {
    const values = () => [...document.querySelectorAll('input')].map(({ value }) => value).join(' ');
    numbersBefore ??= new Set(`${document.documentElement.innerText} ${values()}`.match(NUMBER));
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
    vaults.delete(field);
  },

  noteFilled: (field) => vaults.add(field),
  isFilledByVault: (field) => vaults.has(field),

  /** To veil what the agent wrote itself would tell it that a guess was right. */
  noteTold(text) {
    for (const [field, secret] of secrets) {
      if (!SHORT.test(secret) && !CARD_NUMBER.test(secret) && text.includes(secret)) secrets.delete(field);
    }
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
   * To hide only the right number would tell whoever tries them all. So every new number of its
   * length is hidden: for good after a card, and after a one-time code while it is in use.
   */
  veil(text) {
    const hide = (isLike) =>
      text.replace(NUMBER, (number) => (isLike(number) && !numbersBefore.has(number) ? HIDDEN : number));
    for (const [field, secret] of secrets) {
      if (CARD_NUMBER.test(secret)) {
        // A picture of the card may have each group, or each digit, in an element of its own.
        text = field.isConnected && /^\d$/.test(text) ? HIDDEN : text.replace(/(\d ?){11,}\d/g, HIDDEN);
        text = hide(({ length }) => length >= 4 && length <= 6);
      } else if (!SHORT.test(secret)) text = text.replaceAll(secret, HIDDEN);
      else if (secret.length <= 4 || field.isConnected) text = hide(({ length }) => length === secret.length);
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
