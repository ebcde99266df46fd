import { Download, Ellipsis, FileUp, Plus, RefreshCw, Vault as Safe } from 'lucide-preact';
import { useState } from 'preact/hooks';
import { api } from '../api/client';
import type { ListedItem } from '../api/types';
import { to } from '../state/route';
import { Button } from '../ui/Button';
import { Form } from '../ui/Form';
import { dotted, literal } from '../ui/format';
import { Loaded, useLoad } from '../ui/load';
import { Empty } from '../ui/Notes';
import { useFirst } from '../ui/pages';
import { Row, Rows } from '../ui/Rows';
import { Screen } from '../ui/Screen';
import { SEARCH_FROM, SearchBox } from '../ui/SearchBox';
import { openSheet } from '../ui/Sheet';
import { toast } from '../ui/Toast';
import { addItem, editItem, ICONS } from './edit';
import { Request } from './Request';
import { Import, offerExport } from './transfer';

const ABOUT = 'roost types these into a page for an agent, which never sees them.';
const GROUPS = { card: 'Cards', login: 'Logins', note: 'Notes' };

const detailOf = ({ sites, username, last_digits, expiry }: ListedItem) =>
  literal(dotted(sites.join(', '), username, last_digits && `Ends in ${last_digits}`, expiry));

function Group({ title, items }: { title: string; items: ListedItem[] }) {
  const [shown, more] = useFirst(items);
  return (
    items.length > 0 && (
      <Rows title={title}>
        {shown.map((item) => (
          <Row
            key={item.id}
            icon={ICONS[item.kind]}
            title={literal(item.name)}
            detail={detailOf(item)}
            onPress={() => editItem(item)}
          />
        ))}
        {more}
      </Rows>
    )
  );
}

function Items({ items }: { items: ListedItem[] }) {
  const [search, setSearch] = useState('');
  const found = items.filter((item) =>
    dotted(item.name, item.folder, detailOf(item)).toLowerCase().includes(search.trim().toLowerCase()),
  );
  if (items.length === 0) {
    return (
      <Empty icon={Safe} title="No logins or cards yet">
        {ABOUT} It asks you when one is missing.
      </Empty>
    );
  }
  return (
    <>
      {(items.length >= SEARCH_FROM || search) && (
        <SearchBox label="Search the vault" text={search} onText={setSearch} />
      )}
      {Object.entries(GROUPS).map(([kind, title]) => (
        <Group key={kind} title={title} items={found.filter((item) => item.kind === kind)} />
      ))}
      <p class="note">{found.length > 0 ? ABOUT : 'Nothing matches.'}</p>
    </>
  );
}

function offerRotation() {
  openSheet(
    'Change the key?',
    <Form
      action="Change it"
      onSubmit={() => api.post('/vault/rotate').then(() => toast('The key is changed.'))}
    >
      <p class="muted">Your vault and your browser profiles are encrypted again, with a new key.</p>
    </Form>,
  );
}

function openMenu() {
  openSheet(
    'Vault',
    <Rows>
      <Row icon={Download} title="Export everything" onPress={offerExport} />
      <Row icon={RefreshCw} title="Change the key" onPress={offerRotation} />
    </Rows>,
  );
}

function List() {
  const footer = (
    <>
      <Button icon={FileUp} onPress={() => openSheet('Import passwords', <Import />)}>
        Import
      </Button>
      <Button look="primary" icon={Plus} onPress={addItem}>
        Add
      </Button>
    </>
  );
  const menu = <Button look="quiet" icon={Ellipsis} label="More" onPress={openMenu} />;
  return (
    <Screen title="Vault" back={to('settings')} menu={menu} footer={footer}>
      <Loaded of={useLoad((signal) => api.get('/vault/items', { signal }))}>
        {(items) => <Items items={items} />}
      </Loaded>
    </Screen>
  );
}

export const Vault = ({ path: [page, id] }: { path: string[] }) =>
  page === 'requests' && id ? <Request key={id} id={id} /> : <List />;
