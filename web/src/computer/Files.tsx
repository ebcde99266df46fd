import { CornerLeftUp, File, FileSymlink, Folder, Upload } from 'lucide-preact';
import { api } from '../api/client';
import { baseName, resolve } from '../api/files';
import type { Computer } from '../api/types';
import { to } from '../state/route';
import { FilePicker, useAction } from '../ui/Button';
import { confirm } from '../ui/Form';
import { ago, dotted, literal, size } from '../ui/format';
import { Loaded, useLoad } from '../ui/load';
import { Row, Rows } from '../ui/Rows';
import { Screen } from '../ui/Screen';
import { openFile } from './open';

export function Files({ computer: { id: computer, name }, path }: { computer: Computer; path: string }) {
  const list = (path: string, signal?: AbortSignal) =>
    api.get('/computers/{computer}/folder', { computer, query: { path }, signal });
  const folder = useLoad((signal) => list(path || '~', signal));
  const here = folder.data?.path ?? path;
  const page = (path: string) => to('computers', computer, 'files', path);
  const [isUploading, run] = useAction();

  function upload(files: globalThis.File[]) {
    async function put() {
      for (const body of files) {
        await api.put('/computers/{computer}/file', {
          computer,
          query: { path: resolve(here, `./${body.name}`) },
          body,
        });
      }
    }
    const taken = files
      .map((file) => file.name)
      .filter((wanted) => folder.data?.entries.some((entry) => entry.name === wanted));
    if (taken.length > 0) confirm('Replace?', `This folder already has ${taken.join(', ')}.`, 'Replace', put);
    else run(put);
  }
  const followLink = (target: string) =>
    list(target).then(
      () => (location.hash = page(target)),
      () => openFile(computer, target),
    );

  return (
    <Screen
      title={literal(baseName(here)) || 'Files'}
      subtitle={dotted(name, literal(here))}
      back={to('computers', computer)}
      footer={
        folder.data && (
          <FilePicker icon={Upload} label="Upload" showsLabel isBusy={isUploading} onPick={upload} />
        )
      }
    >
      <Loaded of={folder}>
        {({ entries, truncated }) => (
          <Rows
            note={
              truncated
                ? 'It holds more than can be listed.'
                : entries.length === 0
                  ? 'It is empty.'
                  : undefined
            }
          >
            {here !== '/' && (
              <Row icon={CornerLeftUp} title="Up" href={page(here.replace(/\/[^/]*$/, '') || '/')} />
            )}
            {entries.map(({ name, kind, size: bytes, modified }) => {
              const target = resolve(here, `./${name}`);
              const title = literal(name);
              if (kind === 'folder')
                return <Row key={name} icon={Folder} title={title} href={page(target)} />;
              if (kind === 'link')
                return <Row key={name} icon={FileSymlink} title={title} onPress={() => followLink(target)} />;
              return (
                <Row
                  key={name}
                  icon={File}
                  title={title}
                  onPress={kind === 'file' ? () => openFile(computer, target) : undefined}
                >
                  {dotted(size(bytes), ago(modified))}
                </Row>
              );
            })}
          </Rows>
        )}
      </Loaded>
    </Screen>
  );
}
