import { ScrollText } from 'lucide-preact';
import { api } from '../api/client';
import type { Environment } from '../api/types';
import { Field, type Fields, Form } from '../ui/Form';
import { count, dotted } from '../ui/format';
import { Row } from '../ui/Rows';
import { openSheet } from '../ui/Sheet';
import { ListPage, Remove } from './ListPage';

function parseVariables(text: string) {
  const lines = text.split('\n').filter((line) => !/^\s*(#|$)/.test(line));
  return Object.fromEntries(
    lines.map((line) => {
      const [, name, value = ''] = /^\s*(?:export )?(\w+)=(.*)$/.exec(line) ?? [];
      if (!name) throw new Error(`“${line}” is not of the form NAME=value`);
      return [name, value.replace(/^(["'])(.*)\1$/, '$2')];
    }),
  );
}

function edit(known?: Environment) {
  function save({ text }: Fields) {
    const body = { script: text('script'), variables: parseVariables(text('variables')) };
    return api.put('/environments/{name}', { name: known?.name ?? text('name'), body });
  }
  const variables = Object.entries(known?.variables ?? {}).map((pair) => pair.join('='));
  const remove = known && (
    <Remove
      name={known.name}
      consequence="Computers that it has set up stay as they are."
      onConfirm={() => api.delete('/environments/{name}', { name: known.name })}
    />
  );
  openSheet(
    known?.name ?? 'New set-up',
    <Form action="Save" onSubmit={save} beside={remove}>
      {!known && <Field label="Name" name="name" placeholder="node" />}
      <Field label="Script" name="script" initial={known?.script} placeholder="npm ci" rows={5} optional />
      <Field
        label="Variables"
        name="variables"
        initial={variables.join('\n')}
        placeholder="NODE_ENV=test"
        hint="The agent can read these. Credentials belong in Secrets."
        rows={3}
        optional
      />
    </Form>,
  );
}

export const Environments = () => (
  <ListPage
    title="Set-ups"
    icon={ScrollText}
    about="A script and variables for a new task to start with. The script runs once, after the clone."
    load={(signal) => api.get('/environments', { signal })}
    add={{ label: 'New set-up', onPress: () => edit() }}
  >
    {(environment) => (
      <Row
        key={environment.name}
        title={environment.name}
        detail={dotted(
          environment.script.split('\n')[0],
          count(Object.keys(environment.variables).length, 'variable'),
        )}
        onPress={() => edit(environment)}
      />
    )}
  </ListPage>
);
