// From changes to a commit, a pushed branch and a pull request.

import { ExternalLink, GitCommitHorizontal, GitPullRequestArrow, Upload } from 'lucide-preact';
import { api } from '../api/client';
import type { Conversation, Diff } from '../api/types';
import { IdentityFields, saveIdentity } from '../settings/Git';
import { stored } from '../state/stored';
import { Button } from '../ui/Button';
import { Field, type Fields, Form } from '../ui/Form';
import { openSheet } from '../ui/Sheet';
import { toast } from '../ui/Toast';

async function commit({ id: conversation, name }: Conversation) {
  const author = await api.get('/identity');
  const draft = stored(`commit/${conversation}`, '');
  async function submit(fields: Fields) {
    if (!author.name) await saveIdentity(fields);
    const body = { message: fields.text('message') };
    const { commit } = await api.post('/conversations/{conversation}/commit', { conversation, body });
    draft.value = '';
    toast(`Committed ${commit.slice(0, 7)}`);
  }
  openSheet(
    'Commit',
    <Form action="Commit" onSubmit={submit}>
      <Field
        label="Message"
        name="message"
        initial={draft.value || name}
        onInput={(text) => (draft.value = text)}
        hint={author.name && `As ${author.name} <${author.email}>`}
        rows={3}
        prose
      />
      {!author.name && <IdentityFields {...author} />}
    </Form>,
  );
}

function push({ id: conversation }: Conversation, current: Diff['branch']) {
  async function submit({ text }: Fields) {
    const body = { branch: text('branch') === current ? undefined : text('branch') };
    const { branch } = await api.post('/conversations/{conversation}/push', { conversation, body });
    toast(`Pushed ${branch}`);
  }
  openSheet(
    'Push',
    <Form action="Push" onSubmit={submit}>
      <Field label="Branch" name="branch" initial={current} />
    </Form>,
  );
}

function propose({ id: conversation, name }: Conversation) {
  const draft = stored(`proposal/${conversation}`, '');
  async function submit({ text }: Fields) {
    const body = { title: text('title'), body: text('body') };
    const { url } = await api.post('/conversations/{conversation}/pull-request', { conversation, body });
    draft.value = '';
    openSheet(
      'The pull request is open',
      <a class="button primary" href={url} target="_blank" rel="noopener noreferrer">
        <ExternalLink /> See it on GitHub
      </a>,
    );
  }
  openSheet(
    'Pull request',
    <Form action="Push and open" onSubmit={submit}>
      <Field label="Title" name="title" initial={name} prose />
      <Field
        label="Description"
        name="body"
        initial={draft.value}
        onInput={(text) => (draft.value = text)}
        rows={5}
        optional
        prose
      />
    </Form>,
  );
}

export function Publish({ conversation, diff }: { conversation: Conversation; diff: Diff }) {
  if (diff.uncommitted > 0) {
    return (
      <Button look="primary" icon={GitCommitHorizontal} onPress={() => commit(conversation)}>
        Commit
      </Button>
    );
  }
  const isOnGitHub = conversation.repository?.startsWith('https://github.com/');
  return (
    <>
      <Button
        look={isOnGitHub ? undefined : 'primary'}
        icon={Upload}
        disabled={diff.unpushed === 0}
        onPress={() => push(conversation, diff.branch)}
      >
        Push
      </Button>
      {isOnGitHub && (
        <Button look="primary" icon={GitPullRequestArrow} onPress={() => propose(conversation)}>
          Pull request
        </Button>
      )}
    </>
  );
}
