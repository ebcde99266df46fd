import { CreditCard, KeyRound, StickyNote } from 'lucide-preact';
import { api } from '../api/client';
import type { Item, ListedItem } from '../api/types';
import { Remove } from '../settings/ListPage';
import { Copyable } from '../ui/Button';
import { Fold } from '../ui/Fold';
import { Choices, Field, type Fields, Form } from '../ui/Form';
import { literal } from '../ui/format';
import { choose } from '../ui/Rows';
import { openSheet } from '../ui/Sheet';
import { CardFields, changesIn, LoginFields } from './fields';

type Kind = ListedItem['kind'];

export const ICONS = { login: KeyRound, card: CreditCard, note: StickyNote };

const KINDS = [
  { value: 'login', label: 'A login', detail: 'Typed only into pages of its site' },
  { value: 'card', label: 'A card', detail: 'Each use waits for your approval' },
] as const;

const EXACT = [{ value: 'yes', label: 'Only these very hosts', detail: 'And no other part of their sites' }];

function ItemFields({ kind, item }: { kind: Kind; item?: Item }) {
  const optional = item !== undefined;
  const notes = <Field label="Notes" name="notes" initial={item?.notes} rows={4} optional prose />;
  return (
    <>
      <Field label="Name" name="name" initial={item?.name} optional prose />
      {kind === 'login' && (
        <>
          <Field
            label="Addresses, one a line"
            name="urls"
            initial={item?.urls.join('\n')}
            placeholder="example.com"
            rows={2}
            optional={optional}
          />
          <LoginFields item={item} optional={optional} />
        </>
      )}
      {kind === 'card' && <CardFields item={item} optional={optional} />}
      {kind === 'note' && notes}
      <Fold summary="More" keepsContent>
        <div class="stack">
          {kind === 'login' && (
            <Choices
              label="Where it is typed"
              name="exact"
              options={EXACT}
              initial={item?.exact ? ['yes'] : []}
              multiple
            />
          )}
          <Field label="Folder" name="folder" initial={item?.folder} optional prose />
          {kind !== 'note' && notes}
          {item && item.old_passwords.length > 0 && (
            <Fold summary="Earlier passwords">
              <div class="stack">
                {item.old_passwords.map((old) => (
                  <Copyable key={old} text={old} />
                ))}
              </div>
            </Fold>
          )}
        </div>
      </Fold>
    </>
  );
}

const edits = (kind: Kind, fields: Fields, before?: Item) => ({
  ...changesIn(fields, before),
  ...(kind === 'login' && { exact: fields.text('exact') !== '' }),
});

export function addItem() {
  choose('Add to the vault', KINDS, '', (kind) =>
    openSheet(
      `New ${kind}`,
      <Form
        action="Save"
        onSubmit={(fields) => api.post('/vault/items', { body: { kind, ...edits(kind, fields) } })}
      >
        <ItemFields kind={kind} />
      </Form>,
    ),
  );
}

/** Its secrets are fetched only now, and are gone with the sheet. */
export async function editItem({ id: item, kind, name }: ListedItem) {
  const before = await api.post('/vault/items/{item}/reveal', { item });
  const save = (fields: Fields) =>
    api.patch('/vault/items/{item}', { item, body: edits(kind, fields, before) });
  const remove = (
    <Remove
      name={literal(name)}
      verb="Delete"
      consequence="It cannot be brought back. A browser that is signed in with it stays so."
      onConfirm={() => api.delete('/vault/items/{item}', { item })}
    />
  );
  openSheet(
    literal(name),
    <Form action="Save" onSubmit={save} beside={remove}>
      <ItemFields kind={kind} item={before} />
    </Form>,
  );
}
