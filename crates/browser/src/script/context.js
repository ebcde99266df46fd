/* global roost */
// What surrounds a control, from which the server judges whether using it pays or sends.

const TOTAL =
  /total|amount due|to pay|gesamt|summe|zu zahlen|à payer|importe|totaal|razem|итого|к оплате|合計|合计|总计|합계/i;
const PART = /sub.?total|zwischensumme|sous.total|小計|小计/i;
const AMOUNT = /\p{Sc}\s?\d|\d\s?(\p{Sc}|円|元|원|zł|kr\b|руб)|\d[.,]\d\d\b|\b[A-Z]{3}\s?\d|\d\s?[A-Z]{3}\b/u;
const SAVED_CARD = /(ending|ends) (in|with) \d{4}|[•*·]{2}\s?\d{4}\b|endet auf \d{4}/i;
const FIELDS = 'input:not([type=hidden]),textarea,select,[contenteditable]:not([contenteditable=false])';
const MAX_FIELDS = 100;

/** The last total on the page, and whether a saved card is on show. */
function bill() {
  const { body } = document;
  // Laying the text out costs far more than this look at it.
  const quick = body?.textContent ?? '';
  if (!TOTAL.test(quick) && !SAVED_CARD.test(quick)) return { total: null, hasCard: false };
  const lines = body.innerText.split('\n').filter((line) => line.trim());
  const totals = lines.flatMap((line, index) => {
    if (line.length > 200 || !TOTAL.test(line)) return [];
    const whole = AMOUNT.test(line) ? line : `${line} ${lines[index + 1] ?? ''}`;
    return whole.length <= 300 && AMOUNT.test(whole) ? [whole] : [];
  });
  const total = totals.findLast((line) => !PART.test(line)) ?? totals.at(-1);
  return { total: total ? roost.tidy(total) : null, hasCard: lines.some((line) => SAVED_CARD.test(line)) };
}

function fieldsIn(scope) {
  const own =
    scope instanceof HTMLFormElement ? Reflect.get(HTMLFormElement.prototype, 'elements', scope) : [];
  const all = new Set([...own, ...(scope?.querySelectorAll(FIELDS) ?? [])]).values();
  const counts = (field) =>
    field.matches(FIELDS) && roost.role(field) !== 'button' && field.checkVisibility();
  return [...all.filter(counts).take(MAX_FIELDS)];
}

/** Without a form, the nearest thing around the control that has fields stands for one. */
function scopeOf(control) {
  if (control.form) return control.form;
  let [scope, steps] = [control, 0];
  while (
    (scope = scope.parentNode?.host ? scope.parentNode : (scope.parentElement ?? scope.host)) &&
    steps++ < 6
  ) {
    if (scope.querySelector(FIELDS)) return scope;
  }
  return null;
}

function kindOf(field) {
  if (roost.isChecked(field) !== null) return 'choice';
  if (roost.isSearch(field)) return 'search';
  if (field.localName === 'textarea' || field.isContentEditable) return 'message';
  if (roost.fits(field, 'card_number') || roost.fits(field, 'card_cvc')) return 'card';
  if (field.options) return 'choice';
  const kind = ['password', 'code', 'username'].find((kind) => roost.fits(field, kind)) ?? 'other';
  return kind === 'username' && /\p{L}\s+\p{L}/u.test(field.value) ? 'other' : kind;
}

/** Such a link is a script's button. */
function leadsNowhere(link) {
  const [, name] = /^#([^/]*)$/.exec(link.getAttribute('href')) ?? [];
  return name !== undefined && !document.getElementById(name);
}

function describe(element, isEntered) {
  const control = roost.controlOf(element) ?? element;
  const role = roost.role(control) ?? 'clickable';
  const href = role === 'link' && typeof control.href === 'string' ? control.href : '';
  const isLink = /^https?:/.test(href) && !leadsNowhere(control) && !control.dataset.method;
  const submits = !!control.form && (isEntered || control.type === 'submit' || control.type === 'image');
  const method = control.getAttribute('formmethod') ?? control.form?.getAttribute('method');
  const fields = isLink ? [] : fieldsIn(scopeOf(control));
  const shown = (field) =>
    roost.isChecked(field) === null ? roost.valueOf(field) : field.checked ? 'yes' : '';
  return {
    role,
    name: roost.name(control),
    // A label for screen readers may differ from what is written on it.
    text: roost.isField(control) ? '' : roost.tidy(roost.textIn(control)),
    isLink,
    isEntered,
    posts: submits && method?.toLowerCase() === 'post',
    submits,
    fields: fields.map((field) => ({
      name: roost.name(field),
      kind: kindOf(field),
      value: shown(field),
      isFromVault: roost.isFilledByVault(field),
    })),
    ...bill(),
  };
}

Object.assign(roost, {
  bill,
  describe: (element) => describe(element, false),
  control: (number) => describe(roost.element(number), false),

  /** The child frame that has the focus, if one has. */
  focusedFrame: () => roost.active() && roost.frameIn(roost.active()),

  /** What has the focus, and what Enter would work. */
  focused(number) {
    roost.actAs('agent');
    const element = number ? roost.element(number) : roost.active();
    if (!element || element === document.body)
      return { isField: false, isSealed: false, value: '', control: null };
    if (roost.role(element) === 'frame') roost.fail('busy', 'is in a frame that is not ready');
    const isField = roost.isField(element) && roost.role(element) !== 'button';
    const controls = element.form
      ? [...Reflect.get(HTMLFormElement.prototype, 'elements', element.form)]
      : [];
    const button = isField && element.localName === 'input' && controls.find(({ type }) => type === 'submit');
    const control = button ? describe(button, true) : describe(element, isField);
    return {
      isField,
      isSealed: roost.isSealed(element),
      value: isField ? roost.valueOf(element) : '',
      control,
    };
  },
});
