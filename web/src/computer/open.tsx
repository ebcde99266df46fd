// The sheets that show a computer's files and ports, from any screen.

import { ExternalLink, Globe, Monitor } from 'lucide-preact';
import { api } from '../api/client';
import { baseName } from '../api/files';
import { to } from '../state/route';
import { Field, Form } from '../ui/Form';
import { literal } from '../ui/format';
import { lazy } from '../ui/lazy';
import { Loaded, useLoad } from '../ui/load';
import { Row, Rows } from '../ui/Rows';
import { closeSheet, openSheet } from '../ui/Sheet';

const FileView = lazy(async () => (await import('./FileView')).FileView);

/** Where a desktop serves VNC, as in screen.rs. */
const SCREEN_PORT = 5899;

export const openFile = (computer: string, path: string) =>
  openSheet(literal(baseName(path)), <FileView computer={computer} path={path} />);

/** The link is shown for a tap, since a phone blocks a window that opens after a wait. */
export async function openPreview(computer: string, port: number, path?: string) {
  const { url } = await api.post('/computers/{computer}/previews', { computer, body: { port, path } });
  openSheet(
    `Port ${port}`,
    <>
      <p class="muted">It opens at an address of its own, for this browser only.</p>
      <a class="button primary" href={url} target="_blank" rel="noopener noreferrer" onClick={closeSheet}>
        <ExternalLink /> Open preview
      </a>
    </>,
  );
}

function Ports({ computer }: { computer: string }) {
  const ports = useLoad(
    (signal) => api.get('/computers/{computer}/ports', { computer, signal }),
    computer,
    3000,
  );
  return (
    <>
      <Loaded of={ports}>
        {(ports) => (
          <Rows
            note={ports.length === 0 ? 'Nothing is listening. Ask the agent to start a server.' : undefined}
          >
            {ports.map((port) =>
              port === SCREEN_PORT ? (
                <Row key={port} icon={Monitor} title="Screen" href={to('computers', computer, 'screen')} />
              ) : (
                <Row
                  key={port}
                  icon={Globe}
                  title={`Port ${port}`}
                  onPress={() => openPreview(computer, port)}
                />
              ),
            )}
          </Rows>
        )}
      </Loaded>
      <Form action="Preview" onSubmit={({ text }) => openPreview(computer, Number(text('port')))}>
        <Field label="Another port" name="port" type="number" placeholder="3000" />
      </Form>
    </>
  );
}

export const openPorts = (computer: string) => openSheet('Preview', <Ports computer={computer} />);
