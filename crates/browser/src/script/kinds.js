/* global roost */
// What a field is for. Its `autocomplete` decides, and without one its names do.

const TOKENS = new Map(
  Object.entries({
    ...{ username: 'username', email: 'username', tel: 'username', 'one-time-code': 'code' },
    ...{ 'current-password': 'password', 'new-password': 'password' },
    ...{ 'cc-number': 'card_number', 'cc-name': 'card_holder', 'cc-csc': 'card_cvc' },
    ...{ 'cc-exp': 'card_expiry', 'cc-exp-month': 'card_month', 'cc-exp-year': 'card_year' },
  }),
);
const CARD = '(card|\\bcc|karte|carte|tarjeta|carta|cartão|kaart|карт|カード|卡|카드)';
const NAMES = {
  username:
    /user(?!.?(input|message|text|prompt|query))|login|log in|e.?mail|account|identif|phone|mobile|member|benutzer|usuario|utente|courriel|логин|メール|账号|아이디/,
  code: /otp|one.?time|2fa|mfa|two.?factor|verif|authent|token|\bpin\b|code|código|codice|код|コード|验证码|인증/,
  card_number: new RegExp(
    `${CARD}.{0,4}(n(um|o\\b|r\\b)|番号|号|번호)|(n[uú]m|номер).{0,12}${CARD}|\\bpan\\b|^card\\b(?!.{0,2}(hold|name|exp|c[vs]))|credit.?card$`,
  ),
  card_holder: new RegExp(`holder|inhaber|titula|titolare|${CARD}.{0,4}name|name.{0,8}${CARD}|名義|持卡人`),
  card_cvc:
    /cvc|cvv|\bcsc|\bcvn|security.?code|card.?(code|verif)|prüf(nummer|ziffer)|cryptogramme|de seguridad|di sicurezza|セキュリティ|安全码/,
  card_expiry:
    /expir|\bexp\b|exp.?date|valid|mm ?\/ ?(yy|aa|jj)|gültig|ablauf|caduc|vencim|scadenza|срок|有効期|有效期/,
  card_month: /month|\bmm\b(?! ?\/)|monat|mois|\bmes\b|mese|месяц|月/,
  card_year: /year|(?<!\/ ?)\byy(yy)?\b|jahr|année|año|anno|\bano\b|год|年/,
};
const OTHER_CODES = /promo|coupon|voucher|discount|gift|zip|post|country|area|referr|gutschein/;
const SEARCH = /^(q|s|query)\b|search|filter|such|recherch|busca|cerca|pesquis|zoek|поиск|検索|搜索|검색/;

function names(field) {
  const all = [field.getAttribute('name'), field.id, roost.name(field), field.getAttribute('placeholder')];
  const spaced = all
    .filter(Boolean)
    .join(' ')
    .replace(/([a-z])([A-Z])|_/g, '$1 $2');
  return spaced.toLowerCase().slice(0, 500);
}

Object.assign(roost, {
  isSearch: (field) =>
    field.type === 'search' ||
    !!field.closest('search,[role=search],[role=searchbox]') ||
    SEARCH.test(names(field)),

  /** The boxes of a code that is typed a digit to each, from this one on. */
  boxesFrom(first) {
    const isBox = (field) => field.maxLength === 1 && roost.isVisible(field);
    const within = (element) => [...element.querySelectorAll('input')].filter(isBox);
    const group = isBox(first) && roost.closest(first, (element) => within(element).length >= 4);
    return group ? within(group).slice(within(group).indexOf(first)) : [];
  },

  fits(field, kind) {
    const isDate = kind === 'card_month' || kind === 'card_year';
    const isText = field.localName === 'input' && /^(text|email|tel|number|password|month)$/.test(field.type);
    if (!isText && !(isDate && field.localName === 'select')) return false;
    const isMasked = field.type === 'password';
    const tokens = (field.getAttribute('autocomplete') ?? '').toLowerCase().split(/\s+/);
    const said = tokens.map((token) => TOKENS.get(token)).find(Boolean);
    const called = names(field);
    if (kind === 'password') return isMasked && !said?.startsWith('card') && !NAMES.card_cvc.test(called);
    if (kind === 'username' && isMasked) return false;
    // Sites say new-password of any field, to keep browsers from filling it.
    if (said && said !== 'password') return said === kind;
    if (roost.isSearch(field)) return false;
    if (kind === 'username') {
      const others = ['code', 'card_number', 'card_cvc'].some((other) => roost.fits(field, other));
      const [first, second] = field.form?.querySelectorAll('input:not([type=hidden])') ?? [];
      const isLogin = field.type === 'email' || (field === first && second?.type === 'password');
      return !others && (isLogin || NAMES.username.test(called));
    }
    if (kind === 'code') {
      const isOther = OTHER_CODES.test(called) || /cvc|cvv|card/.test(called);
      return !isOther && (NAMES.code.test(called) || roost.boxesFrom(field).length > 0);
    }
    if (kind === 'card_number' && NAMES.card_cvc.test(called)) return false;
    return NAMES[kind].test(called);
  },
});
