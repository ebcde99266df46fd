// The real server, which crates/roost/tests/system/app.rs has started, as its owner reaches it.

import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';

const { ROOST_URL, ROOST_TOKEN, ROOST_TEST_PATIENCE = 900 } = process.env;
assert(ROOST_URL && ROOST_TOKEN, 'these tests need a server: run them with scripts/test');

export const origin = new URL(ROOST_URL).origin;
/** How long anything may take. It only keeps a failure from hanging. */
export const PATIENCE_MS = ROOST_TEST_PATIENCE * 1000;
export const { GITHUB_TOKEN } = process.env;
export const REPOSITORY = 'https://github.com/example/project.git';

export async function owner(method, path, body) {
  const headers = { authorization: `Bearer ${ROOST_TOKEN}` };
  const response = await fetch(`${origin}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
  const reply = await response.json();
  assert(response.ok, `${method} ${path}: ${JSON.stringify(reply)}`);
  return reply;
}

export async function eventually(what, attempt) {
  for (const end = Date.now() + PATIENCE_MS; Date.now() < end; await sleep(100)) {
    const found = await attempt();
    if (found) return found;
  }
  assert.fail(`gave up waiting until ${what}`);
}

export async function sh(computer, script, cwd) {
  const { code, stdout, stderr } = await owner('POST', `computers/${computer}/exec`, {
    argv: ['bash', '-ec', script],
    cwd,
  });
  assert.equal(code, 0, stderr);
  return stdout.trim();
}

export async function entries(conversation, type) {
  const all = await owner('GET', `conversations/${conversation}/entries?after=0`);
  return all.filter((entry) => entry.type === type);
}

export const post = (conversation, text) =>
  owner('POST', `conversations/${conversation}/messages`, { id: crypto.randomUUID(), text });

export const becomes = (conversation, status) =>
  eventually(
    `${conversation} is ${status}`,
    async () => (await owner('GET', `conversations/${conversation}`)).status === status,
  );
