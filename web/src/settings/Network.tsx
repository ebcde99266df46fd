// What computers may reach and spend: the user's defaults, or one computer's changes to them.

import { Coins, Plus, Shield, Undo2, X } from 'lucide-preact';
import { api } from '../api/client';
import type { Level, Network } from '../api/types';
import { Button } from '../ui/Button';
import { Choices, Field, Form, type Option } from '../ui/Form';
import { money } from '../ui/format';
import { Loaded, useLoad } from '../ui/load';
import { Row, Rows, SelectRow } from '../ui/Rows';
import { Screen } from '../ui/Screen';
import { openSheet } from '../ui/Sheet';

const LEVELS: Option<Level>[] = [
  { value: 'none', label: 'Nothing', detail: 'Not even the model' },
  { value: 'model', label: 'The model' },
  {
    value: 'trusted',
    label: 'Trusted hosts',
    detail: 'The model, and downloads from registries and code hosts',
  },
  {
    value: 'open',
    label: 'Any public host',
    detail: 'An agent that is misled could send your files anywhere',
  },
];

const VERBS = [
  { value: 'allow', label: 'Allow it' },
  { value: 'deny', label: 'Deny it' },
];

type Verb = 'allow' | 'deny' | 'forget';

const change = (computer: string | undefined, body: { level?: Level; cap?: number; inherit?: boolean }) =>
  computer ? api.patch('/computers/{computer}/network', { computer, body }) : api.patch('/network', { body });

const rule = (computer: string | undefined, verb: Verb, host: string) =>
  computer
    ? api.post(`/computers/{computer}/${verb}`, { computer, body: { host } })
    : api.post(`/network/${verb}`, { body: { host } });

function addRule(computer?: string) {
  openSheet(
    'New rule',
    <Form action="Save" onSubmit={({ text }) => rule(computer, text('verb') as Verb, text('host'))}>
      <Field
        label="Host"
        name="host"
        placeholder="example.com"
        hint="Also *.example.com, example.com:22 or GET example.com/docs."
      />
      <Choices label="What to do" name="verb" options={VERBS} initial={['allow']} />
    </Form>,
  );
}

function Rules({ computer, own, defaults }: { computer?: string; own: Network; defaults: Network }) {
  const cap = own.cap ?? defaults.cap;
  const changeCap = () =>
    openSheet(
      'Spending cap',
      <Form action="Save" onSubmit={({ text }) => change(computer, { cap: Number(text('cap')) })}>
        <Field
          label="Dollars a day"
          name="cap"
          type="number"
          initial={cap}
          hint="Past this, a computer pauses and asks you."
        />
      </Form>,
    );
  const list = (title: string, hosts: string[]) =>
    hosts.length > 0 && (
      <Rows title={title}>
        {hosts.map((host) => (
          <Row key={host} title={host}>
            <Button
              look="quiet"
              icon={X}
              label={`Forget ${host}`}
              onPress={() => rule(computer, 'forget', host)}
            />
          </Row>
        ))}
      </Rows>
    );
  return (
    <>
      <Rows
        note={
          computer
            ? 'The rules in Settings apply too.'
            : 'For every computer, unless it has settings of its own.'
        }
      >
        <SelectRow
          icon={Shield}
          title="May reach"
          options={LEVELS}
          value={own.level ?? defaults.level ?? ''}
          onPick={(level) => change(computer, { level })}
        />
        <Row icon={Coins} title="May spend" onPress={changeCap}>
          {cap != null && `${money(cap)} a day`}
        </Row>
        {computer && (own.level ?? own.cap) != null && (
          <Row icon={Undo2} title="Follow the defaults" onPress={() => change(computer, { inherit: true })} />
        )}
      </Rows>
      {list('Allowed', own.allow)}
      {list('Denied', own.deny)}
    </>
  );
}

export function NetworkRules({ computer, ...frame }: { computer?: string; subtitle?: string; back: string }) {
  const both = useLoad((signal) =>
    Promise.all([
      api.get('/network', { signal }),
      computer ? api.get('/computers/{computer}/network', { computer, signal }) : undefined,
    ]),
  );
  const add = (
    <Button look="primary" icon={Plus} onPress={() => addRule(computer)}>
      New rule
    </Button>
  );
  return (
    <Screen title="Hosts" footer={add} {...frame}>
      <Loaded of={both}>
        {([defaults, own = defaults]) => <Rules computer={computer} own={own} defaults={defaults} />}
      </Loaded>
    </Screen>
  );
}
