// What an item holds, as the fields of a form.

import { Eye, EyeOff } from 'lucide-preact';
import { useState } from 'preact/hooks';
import type { ItemChanges } from '../api/types';
import { Button } from '../ui/Button';
import { Field, type Fields } from '../ui/Form';
import './vault.css';

const TEXTS = [
  'name',
  'folder',
  'username',
  'password',
  'totp',
  'holder',
  'number',
  'expiry',
  'cvc',
  'notes',
] as const;

/**
 * Only what was edited, and untrimmed: a password may end in a space, and an imported value may hold a line
 * break that its field drops.
 */
export function changesIn({ all }: Fields, before: ItemChanges = {}) {
  const changes: ItemChanges = {};
  for (const name of TEXTS) {
    const [now] = all(name);
    const shown = (before[name] ?? '').replace(/\r\n?|\n/g, name === 'notes' ? '\n' : '');
    if (now !== undefined && now !== shown) changes[name] = now;
  }
  const [urls] = all('urls');
  if (urls !== undefined && urls !== (before.urls ?? []).join('\n')) {
    changes.urls = urls.split('\n').flatMap((line) => line.trim() || []);
  }
  return changes;
}

function SecretField(props: Parameters<typeof Field>[0]) {
  const [isShown, setShown] = useState(false);
  return (
    <div class="secret">
      <Field {...props} type={isShown ? 'text' : 'password'} />
      <Button
        look="quiet"
        icon={isShown ? EyeOff : Eye}
        label={`${isShown ? 'Hide' : 'Show'} ${props.label.toLowerCase()}`}
        keepsFocus
        onPress={() => setShown(!isShown)}
      />
    </div>
  );
}

/** An import may bring a login without a password, or half of a card, and those can still be edited. */
interface Props {
  item?: ItemChanges;
  optional?: boolean;
}

export const LoginFields = ({ item, optional }: Props) => (
  <>
    <Field label="Username" name="username" initial={item?.username} optional />
    {/* As a new one, so that this browser never fills in another site's that it once kept from this form. */}
    <SecretField
      label="Password"
      name="password"
      initial={item?.password}
      offers="new-password"
      optional={optional}
    />
    <SecretField
      label="Authenticator key"
      name="totp"
      initial={item?.totp}
      offers="new-password"
      hint="If the site asks for codes from an app: its set-up key, or otpauth:// link."
      optional
    />
  </>
);

export const CardFields = ({ item, optional }: Props) => (
  <>
    <Field label="Name on the card" name="holder" initial={item?.holder} offers="cc-name" optional prose />
    <SecretField
      label="Card number"
      name="number"
      initial={item?.number}
      offers="cc-number"
      digits
      optional={optional}
    />
    <div class="pairs">
      <Field
        label="Expires"
        name="expiry"
        initial={item?.expiry}
        placeholder="MM/YY"
        offers="cc-exp"
        optional={optional}
      />
      <SecretField label="Security code" name="cvc" initial={item?.cvc} offers="cc-csc" digits optional />
    </div>
  </>
);
