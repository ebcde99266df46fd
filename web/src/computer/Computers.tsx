import { Monitor, Plus } from 'lucide-preact';
import { api } from '../api/client';
import { NetworkRules } from '../settings/Network';
import { to } from '../state/route';
import { Button } from '../ui/Button';
import { Choices, Field, type Fields, Form } from '../ui/Form';
import { lazy } from '../ui/lazy';
import { Loaded, useLoad } from '../ui/load';
import { Empty } from '../ui/Notes';
import { Row, Rows } from '../ui/Rows';
import { Missing, Screen } from '../ui/Screen';
import { openSheet } from '../ui/Sheet';
import { Files } from './Files';
import { Overview, shapeOf, State } from './Overview';
import { Traffic } from './Traffic';
import '../ui/state.css';
import './computer.css';

const Desktop = lazy(async () => (await import('./Desktop')).Desktop);
const Terminal = lazy(async () => (await import('./Terminal')).Terminal);

const POLL_MS = 3000;

function Images() {
  const images = useLoad((signal) => api.get('/images', { signal }), null, POLL_MS);
  const options = (images.data ?? [])
    .filter(({ kind, status }) => kind === 'stock' || status === 'ready')
    .map(({ name, status, progress }) => ({
      value: name,
      label: name,
      detail: status === 'ready' ? null : (progress ?? 'Its first use takes a few minutes'),
    }));
  return (
    <Loaded of={images}>
      {() => <Choices label="Image" name="image" options={options} initial={['base']} />}
    </Loaded>
  );
}

function create() {
  async function submit({ text }: Fields) {
    const body = { name: text('name'), image: text('image') || null };
    const { id } = await api.post('/computers', { body });
    location.hash = to('computers', id);
  }
  openSheet(
    'New computer',
    <Form action="Create" onSubmit={submit}>
      <Field label="Name" name="name" placeholder="scratch" />
      <Images />
    </Form>,
  );
}

function List() {
  const computers = useLoad((signal) => api.get('/computers', { signal }), null, POLL_MS);
  const add = (
    <Button look="primary" icon={Plus} onPress={create}>
      New computer
    </Button>
  );
  return (
    <Screen title="Computers" footer={add}>
      <Loaded of={computers}>
        {(computers) =>
          computers.length === 0 ? (
            <Empty icon={Monitor} title="No computers yet">
              Each new task gets one, unless you choose one that exists.
            </Empty>
          ) : (
            <Rows>
              {computers.map((computer) => (
                <Row
                  key={computer.id}
                  title={computer.name}
                  detail={shapeOf(computer)}
                  href={to('computers', computer.id)}
                >
                  <State {...computer} />
                </Row>
              ))}
            </Rows>
          )
        }
      </Loaded>
    </Screen>
  );
}

function One({ id, page, path = '' }: { id: string; page?: string; path?: string }) {
  const loading = useLoad(
    (signal) => api.get('/computers/{computer}', { computer: id, signal }),
    id,
    POLL_MS,
  );
  const computer = loading.data;
  if (loading.problem?.status === 404) return <Missing what="computer" />;
  if (!computer) {
    return (
      <Screen title="Computer" back={to('computers')}>
        <Loaded of={loading}>{() => null}</Loaded>
      </Screen>
    );
  }
  const frame = { subtitle: computer.name, back: to('computers', id) };
  switch (page) {
    case 'files':
      return <Files key={path} computer={computer} path={path} />;
    case 'terminal':
      return (
        <Screen title="Terminal" layout="fill" {...frame}>
          <Terminal computer={computer.id} />
        </Screen>
      );
    case 'screen':
      return (
        <Screen title="Screen" layout="fill" {...frame}>
          <Desktop computer={computer.id} />
        </Screen>
      );
    case 'traffic':
      return (
        <Screen title="Traffic" {...frame}>
          <Traffic computer={computer.id} />
        </Screen>
      );
    case 'hosts':
      return <NetworkRules computer={computer.id} {...frame} />;
    default:
      return <Overview computer={computer} />;
  }
}

export const Computers = ({ path: [id, page, path] }: { path: string[] }) =>
  id ? <One key={id} id={id} page={page} path={path} /> : <List />;
