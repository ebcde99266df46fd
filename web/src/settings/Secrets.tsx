import { LockKeyhole } from 'lucide-preact';
import { api } from '../api/client';
import type { Computer, Secret } from '../api/types';
import { Choices, Field, type Fields, Form } from '../ui/Form';
import { count, dotted } from '../ui/format';
import { Row } from '../ui/Rows';
import { openSheet } from '../ui/Sheet';
import { ListPage, Remove } from './ListPage';

const Grants = ({ computers, granted }: { computers: Computer[]; granted?: string[] }) =>
  computers.length > 0 && (
    <Choices
      label="Computers that may use it"
      name="computers"
      options={computers.map(({ id, name }) => ({ value: id, label: name }))}
      initial={granted}
      multiple
    />
  );

async function add() {
  function save({ text, all }: Fields) {
    const body = {
      value: text('value'),
      hosts: text('hosts').split(/\s*\n\s*/),
      header: text('header') || undefined,
      computers: all('computers'),
    };
    return api.put('/secrets/{secret}', { secret: text('name'), body });
  }
  openSheet(
    'New secret',
    <Form action="Save" onSubmit={save}>
      <Field label="Name" name="name" placeholder="NPM_TOKEN" />
      <Field label="Value" name="value" type="password" />
      <Field label="Hosts, one a line" name="hosts" placeholder="api.example.com" rows={2} />
      <Field label="Header" name="header" placeholder="Authorization: Bearer {}" optional />
      <Grants computers={await api.get('/computers')} />
    </Form>,
  );
}

async function edit({ name, variable, header, hosts, grants }: Secret) {
  const granted = grants.map(({ computer }) => computer);
  async function save({ all }: Fields) {
    const chosen = all('computers');
    for (const computer of granted.filter((id) => !chosen.includes(id))) {
      await api.delete('/secrets/{secret}/computers/{computer}', { secret: name, computer });
    }
    for (const computer of chosen.filter((id) => !granted.includes(id))) {
      await api.put('/secrets/{secret}/computers/{computer}', { secret: name, computer, body: {} });
    }
  }
  const remove = (
    <Remove
      name={name}
      consequence="Requests no longer get it."
      onConfirm={() => api.delete('/secrets/{secret}', { secret: name })}
    />
  );
  openSheet(
    name,
    <Form action="Save" onSubmit={save} beside={remove}>
      <p class="muted">
        Sent to {hosts.join(', ')} as <code>{header}</code>. Programs find a placeholder in{' '}
        <code>{variable}</code>.
      </p>
      <Grants computers={await api.get('/computers')} granted={granted} />
    </Form>,
  );
}

export const Secrets = () => (
  <ListPage
    title="Secrets"
    icon={LockKeyhole}
    about="roost adds a secret to requests for its hosts, from the computers that you choose. They never hold it."
    load={(signal) => api.get('/secrets', { signal })}
    add={{ label: 'New secret', onPress: add }}
  >
    {(secret) => (
      <Row
        key={secret.name}
        title={secret.name}
        detail={dotted(secret.hosts.join(', '), count(secret.grants.length, 'computer'))}
        onPress={() => edit(secret)}
      />
    )}
  </ListPage>
);
