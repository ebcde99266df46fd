// Chooses a repository and a branch: any address, or one from the connected GitHub account.

import { FolderGit2, GitBranch, Lock } from 'lucide-preact';
import { useEffect, useState } from 'preact/hooks';
import { api } from '../api/client';
import { to } from '../state/route';
import { Button } from '../ui/Button';
import { Field, Form } from '../ui/Form';
import { Loaded, useLoad } from '../ui/load';
import { choose, Row, Rows } from '../ui/Rows';
import { openSheet, thenClose } from '../ui/Sheet';

interface Source {
  repository: string;
  branch: string;
}

type OnPick = (source: Source) => void;

function GitHubRepositories({ onPick }: { onPick: OnPick }) {
  const [typed, setTyped] = useState('');
  const [q, setQuery] = useState('');
  useEffect(() => {
    const timer = setTimeout(() => setQuery(typed), 250);
    return () => clearTimeout(timer);
  }, [typed]);
  const repositories = useLoad((signal) => api.get('/github/repositories', { query: { q }, signal }), q);

  async function pickBranch(name: string, repository: string, usual: string) {
    const others = await api.get('/github/branches', { query: { repository: name } });
    const options = [...new Set([usual, ...others])].map((value) => ({ value, label: value }));
    onPick({ repository, branch: usual });
    if (options.length > 1) choose('Start from', options, usual, (branch) => onPick({ repository, branch }));
  }

  return (
    <>
      <Field label="Search GitHub" name="q" type="search" optional onInput={setTyped} />
      <Loaded of={repositories}>
        {(found) => (
          <Rows note={found.length === 0 ? 'No repository matches.' : undefined}>
            {found.map(({ name, url, default_branch, ...repository }) => (
              <Row
                key={name}
                icon={repository.private ? Lock : FolderGit2}
                title={name}
                onPress={() => thenClose(() => pickBranch(name, url, default_branch))}
              />
            ))}
          </Rows>
        )}
      </Loaded>
    </>
  );
}

function Picker({ source, onPick }: { source: Source; onPick: OnPick }) {
  const github = useLoad((signal) => api.get('/github', { signal })).data;
  const none = source.repository && (
    <Button onPress={() => thenClose(() => onPick({ repository: '', branch: '' }))}>Use none</Button>
  );
  return (
    <>
      <Rows>
        {github?.login ? (
          <Row
            icon={GitBranch}
            title="Pick from GitHub"
            detail={github.login}
            onPress={() => openSheet('GitHub', <GitHubRepositories onPick={onPick} />)}
          />
        ) : (
          <Row
            icon={GitBranch}
            title="Connect GitHub"
            detail="For private repositories and pull requests"
            href={to('settings', 'git')}
          />
        )}
      </Rows>
      <Form
        action="Use this"
        beside={none}
        onSubmit={({ text }) => onPick({ repository: text('url'), branch: text('branch') })}
      >
        <Field
          label="Address"
          name="url"
          initial={source.repository}
          placeholder="https://github.com/owner/name"
        />
        <Field label="Branch" name="branch" initial={source.branch} placeholder="The default" optional />
      </Form>
    </>
  );
}

export const pickRepository = (source: Source, onPick: OnPick) =>
  openSheet('Repository', <Picker source={source} onPick={onPick} />);
