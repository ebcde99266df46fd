import { GitBranch, UserRound } from 'lucide-preact';
import { api } from '../api/client';
import { to } from '../state/route';
import { Field, type Fields, Form } from '../ui/Form';
import { Loaded, useLoad } from '../ui/load';
import { Row, Rows } from '../ui/Rows';
import { Screen } from '../ui/Screen';
import { openSheet } from '../ui/Sheet';
import { Remove } from './ListPage';

export const IdentityFields = ({ name, email }: { name: string; email: string }) => (
  <>
    <Field label="Your name" name="name" initial={name} prose />
    <Field label="Your email" name="email" type="email" initial={email} />
  </>
);

export const saveIdentity = ({ text }: Fields) =>
  api.put('/identity', { body: { name: text('name'), email: text('email') } });

function connect() {
  openSheet(
    'Connect GitHub',
    <Form action="Connect" onSubmit={({ text }) => api.put('/github', { body: { token: text('token') } })}>
      <Field
        label="Personal access token"
        name="token"
        type="password"
        hint="Make a fine-grained one in GitHub’s developer settings, with write access to contents and pull requests."
      />
    </Form>,
  );
}

export function Git() {
  const both = useLoad((signal) =>
    Promise.all([api.get('/identity', { signal }), api.get('/github', { signal })]),
  );
  return (
    <Screen title="Git and GitHub" back={to('settings')}>
      <Loaded of={both}>
        {([author, { login }]) => (
          <>
            <Rows title="Commits are by">
              <Row
                icon={UserRound}
                title={author.name || 'Set your name'}
                detail={author.email}
                onPress={() =>
                  openSheet(
                    'Commits are by',
                    <Form action="Save" onSubmit={saveIdentity}>
                      <IdentityFields {...author} />
                    </Form>,
                  )
                }
              />
            </Rows>
            <Rows
              title="GitHub"
              note="The token stays on the server. A task can use it only for its own repository."
            >
              {login ? (
                <Row icon={GitBranch} title={login} detail="Connected">
                  <Remove
                    name={login}
                    verb="Disconnect"
                    consequence="Tasks can no longer push to GitHub."
                    onConfirm={() => api.delete('/github')}
                  />
                </Row>
              ) : (
                <Row icon={GitBranch} title="Connect GitHub" onPress={connect} />
              )}
            </Rows>
          </>
        )}
      </Loaded>
    </Screen>
  );
}
