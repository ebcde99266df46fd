import { LogIn, SlidersHorizontal, Trash2 } from 'lucide-preact';
import { api, Problem } from '../api/client';
import type { BrowserProfile } from '../api/types';
import { Remove } from '../settings/ListPage';
import { redirect, to } from '../state/route';
import { Button } from '../ui/Button';
import { Fold } from '../ui/Fold';
import { confirm, Field, type Fields, Form } from '../ui/Form';
import { dotted, moment } from '../ui/format';
import { useFirst } from '../ui/pages';
import { Row, Rows } from '../ui/Rows';
import { Screen } from '../ui/Screen';
import { openSheet } from '../ui/Sheet';

type Settings = BrowserProfile['settings'];

function settingsIn({ text, all }: Fields): Settings {
  const given = (name: string) => text(name) || null;
  if (!text('width') !== !text('height')) throw new Problem('a size has both a width and a height');
  return {
    locale: given('locale'),
    zone: given('zone'),
    user_agent: given('user_agent'),
    viewport: text('width') ? { width: Number(text('width')), height: Number(text('height')) } : null,
    proxy: text('server')
      ? {
          server: text('server'),
          username: given('username'),
          password: text('password') ? all('password')[0] : null,
        }
      : null,
  };
}

const SettingsFields = ({ locale, zone, viewport, user_agent, proxy }: Settings) => (
  <>
    <div class="pairs">
      <Field label="Language" name="locale" initial={locale} placeholder="en-US" optional />
      <Field
        label="Time zone"
        name="zone"
        initial={zone}
        suggestions={Intl.supportedValuesOf('timeZone')}
        optional
      />
      <Field label="Width" name="width" type="number" initial={viewport?.width} optional />
      <Field label="Height" name="height" type="number" initial={viewport?.height} optional />
    </div>
    <Fold summary="Proxy and user agent" startsOpen={Boolean(proxy ?? user_agent)} keepsContent>
      <div class="stack">
        <Field
          label="Proxy"
          name="server"
          initial={proxy?.server}
          placeholder="http://proxy.example.com:8080"
          optional
        />
        <div class="pairs">
          <Field label="Its username" name="username" initial={proxy?.username} optional />
          <Field
            label="Its password"
            name="password"
            type="password"
            offers="new-password"
            placeholder={proxy?.username ? 'Unchanged' : ''}
            optional
          />
        </div>
        <Field label="User agent" name="user_agent" initial={user_agent} optional />
      </div>
    </Fold>
  </>
);

const save = (profile: string, fields: Fields) =>
  api.put('/browser/profiles/{profile}', { profile, body: settingsIn(fields) });

export function addProfile(others: BrowserProfile[]) {
  async function submit(fields: Fields) {
    if (others.some(({ name }) => name === fields.text('name').toLowerCase())) {
      throw new Problem('there is a profile of that name');
    }
    location.hash = to('browser', 'profiles', (await save(fields.text('name'), fields)).name);
  }
  openSheet(
    'New profile',
    <Form action="Create" onSubmit={submit}>
      <Field label="Name" name="name" placeholder="work" />
      <SettingsFields />
    </Form>,
  );
}

function offerSignIn(profile: string) {
  async function submit({ text }: Fields) {
    const { id } = await api.post('/browser/leases', { body: { profile, url: text('url') } });
    location.hash = to('browser', 'leases', id);
  }
  openSheet(
    'Sign in by hand',
    <Form action="Open" onSubmit={submit}>
      <Field
        label="Site"
        name="url"
        placeholder="example.com"
        hint="It opens in a browser that no agent sees, and its login is kept in this profile."
      />
    </Form>,
  );
}

export const summaryOf = ({ locale, zone, viewport, proxy }: Settings) =>
  dotted(locale, zone, viewport && `${viewport.width} × ${viewport.height}`, proxy && 'by a proxy');

export function Profile({ profile: { name, settings, sites } }: { profile: BrowserProfile }) {
  const [shown, more] = useFirst(sites);
  const change = () =>
    openSheet(
      `Settings of ${name}`,
      <Form action="Save" onSubmit={(fields) => save(name, fields)}>
        <SettingsFields {...settings} />
      </Form>,
    );
  const remove = () =>
    confirm(
      `Delete ${name}?`,
      'Its browsers are closed, and it is signed out everywhere. The vault stays.',
      'Delete',
      async () => {
        await api.delete('/browser/profiles/{profile}', { profile: name });
        redirect(to('browser'));
      },
    );
  const signIn = (
    <Button look="primary" icon={LogIn} onPress={() => offerSignIn(name)}>
      Sign in by hand
    </Button>
  );
  return (
    <Screen title={name} subtitle="A browser profile" back={to('browser')} footer={signIn}>
      <Rows>
        <Row icon={SlidersHorizontal} title="Settings" detail={summaryOf(settings)} onPress={change} />
        <Row icon={Trash2} title="Delete" isDanger onPress={remove} />
      </Rows>
      <Rows
        title="Cookies and storage"
        note={sites.length > 0 ? 'An agent gets only those of the sites that you grant it.' : 'None yet.'}
      >
        {shown.map(({ site, saved_at }) => (
          <Row key={site} title={site} detail={moment(saved_at)}>
            <Remove
              name={site}
              verb="Forget"
              consequence="This profile is signed out there, and a browser that carries the site is closed."
              onConfirm={() =>
                api.delete('/browser/profiles/{profile}/sites/{site}', { profile: name, site })
              }
            />
          </Row>
        ))}
        {more}
      </Rows>
    </Screen>
  );
}
