// The server's users, as its owner and admins see them.

import { Ban, Gauge, ShieldUser, Smartphone, Trash2, UserCheck } from 'lucide-preact';
import { api, Problem } from '../api/client';
import type { Person, Terms } from '../api/types';
import { showPairing } from '../settings/Access';
import { redirect, to } from '../state/route';
import { Choices, confirm, Field, type Fields, Form } from '../ui/Form';
import { count, date, dotted, money, sentence } from '../ui/format';
import { Loaded, useLoad } from '../ui/load';
import { Row, Rows, SelectRow } from '../ui/Rows';
import { Missing, Screen } from '../ui/Screen';
import { openSheet } from '../ui/Sheet';
import { Use } from './Profile';
import { useProfile } from './useProfile';

const GIB = 2 ** 30;
const LIMITS = [
  ['dollars', 'Dollars a day', 1],
  ['computers', 'Computers', 1],
  ['cpus', 'CPUs of each', 1],
  ['memory', 'Memory of each, in GiB', GIB],
  ['disk', 'Disk of each, in GiB', GIB],
  ['volumes', 'Volumes', 1],
  ['images', 'Images', 1],
] as const;

const ROLES = [
  { value: 'member', label: 'Member' },
  { value: 'admin', label: 'Admin', detail: 'Manages members and nodes, and cannot see what is theirs' },
] as const;

function setLimits(
  title: string,
  { allowance, quota }: Pick<Person, keyof Terms>,
  isOwner: boolean,
  save: (body: object) => unknown,
) {
  function submit({ text }: Fields) {
    const scaled = (name: string, unit: number) =>
      unit === 1 ? Number(text(name)) : Math.round(Number(text(name)) * unit);
    const limits = Object.fromEntries(LIMITS.map(([name, , unit]) => [name, scaled(name, unit)]));
    return save({
      allowance: Number(text('allowance')),
      ...(quota && limits),
      ...(quota && isOwner && { routes: text('routes') !== '' }),
    });
  }
  openSheet(
    title,
    <Form action="Save" onSubmit={submit}>
      <Field label="People they may ever invite" name="allowance" type="number" initial={allowance} />
      {quota && (
        <>
          <div class="pairs">
            {LIMITS.map(([name, label, unit]) => (
              <Field key={name} label={label} name={name} type="number" initial={quota[name] / unit} />
            ))}
          </div>
          {isOwner && (
            <Choices
              label="Network"
              name="routes"
              options={[
                {
                  value: 'yes',
                  label: 'Your routes hold for them',
                  detail: 'Those may lead into your private network',
                },
              ]}
              initial={quota.routes ? ['yes'] : []}
              multiple
            />
          )}
        </>
      )}
    </Form>,
  );
}

function offerDeletion({ id, name }: Person) {
  async function submit({ text }: Fields) {
    if (text('name') !== name) throw new Problem('that is not their name');
    await api.delete('/people/{person}', { person: id });
    redirect(to('settings', 'people'));
  }
  openSheet(
    `Delete ${name}?`,
    <Form action="Delete" look="danger" onSubmit={submit}>
      <p class="muted">
        Their computers, conversations, memory, vault and keys go too, and cannot be brought back.
      </p>
      <Field label="Type their name" name="name" />
    </Form>,
  );
}

/** `isOwner` says who is looking. */
function One({ person, isOwner }: { person: Person; isOwner: boolean }) {
  const { id, name, role, is_suspended, invited_by, joined_at } = person;
  const change = (body: object) => api.patch('/people/{person}', { person: id, body });
  const suspend = () =>
    confirm(
      `Suspend ${name}?`,
      'They are turned away until you let them back. All that is theirs is kept.',
      'Suspend',
      () => change({ is_suspended: true }),
    );
  const isAbove = isOwner && role !== 'owner';
  const subtitle = dotted(invited_by && `Invited by ${invited_by}`, joined_at && date(joined_at));
  return (
    <Screen title={name} subtitle={subtitle} back={to('settings', 'people')}>
      <Use person={person} />
      {(isOwner || role === 'member') && (
        <Rows>
          <Row
            icon={Gauge}
            title="Limits"
            onPress={() => setLimits(`Limits of ${name}`, person, isOwner, change)}
          />
          {isAbove && (
            <>
              <SelectRow
                icon={ShieldUser}
                title="Role"
                options={ROLES}
                value={role}
                onPick={(role) => change({ role })}
              />
              <Row
                icon={Smartphone}
                title="Pair a device for them"
                detail="If they have lost theirs"
                onPress={() => api.post('/people/{person}/pairings', { person: id }).then(showPairing)}
              />
            </>
          )}
          {is_suspended ? (
            <Row icon={UserCheck} title="Let them back" onPress={() => change({ is_suspended: false })} />
          ) : (
            role !== 'owner' && <Row icon={Ban} title="Suspend" isDanger onPress={suspend} />
          )}
          {isAbove && <Row icon={Trash2} title="Delete" isDanger onPress={() => offerDeletion(person)} />}
        </Rows>
      )}
    </Screen>
  );
}

export function People({ item }: { item?: string }) {
  const people = useLoad((signal) => api.get('/people', { signal }));
  const isOwner = useProfile().data?.is_owner === true;
  if (item && people.data) {
    const person = people.data.find(({ id }) => id === item);
    return person ? <One person={person} isOwner={isOwner} /> : <Missing what="user" />;
  }
  const setTerms = async () =>
    setLimits('Limits of newcomers', await api.get('/terms'), isOwner, (body) =>
      api.patch('/terms', { body }),
    );
  return (
    <Screen title="Users" back={to('settings')}>
      <Loaded of={people}>
        {(people) => (
          <>
            <Rows>
              {people.map(({ id, name, role, is_suspended, computers, spent }) => (
                <Row
                  key={id}
                  title={name}
                  detail={dotted(
                    role !== 'member' && sentence(role),
                    is_suspended && 'Suspended',
                    count(computers, 'computer'),
                    `${money(spent)} today`,
                  )}
                  href={to('settings', 'people', id)}
                />
              ))}
            </Rows>
            <Rows>
              <Row icon={Gauge} title="Limits of newcomers" onPress={setTerms} />
            </Rows>
          </>
        )}
      </Loaded>
    </Screen>
  );
}
