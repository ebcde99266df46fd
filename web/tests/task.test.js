// A task from start to finish, with the harness that AGENT names. Lines such as `run …` are the script
// that the model follows.

import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { Phone } from './support/phone.js';
import { becomes, entries, eventually, origin, owner, REPOSITORY, sh } from './support/server.js';
import { story } from './support/story.js';

const { AGENT = 'claude' } = process.env;

story(`a task with ${AGENT}`, async (step, browser) => {
  const phone = await Phone.open(browser);
  const { page, network } = phone;
  await page.clock.install();
  let task;
  const inFolder = (script) => sh(task.computer, script, task.folder);
  const ended = async (turns) => {
    await eventually(
      `${turns} turns have ended`,
      async () => (await entries(task.id, 'turn_ended')).length === turns,
    );
    await phone.control('Stop').waitFor({ state: 'detached' });
  };

  await step('pair', async () => {
    await page.goto((await owner('POST', 'pairings')).url);
    await phone.tap('Pair', 'Not now');
    await phone.sees('Nothing here yet');
  });

  await step('start it on a repository, with a set-up', async () => {
    await owner('PUT', 'environments/tools', {
      script: 'echo "$GREETING" > ~/greeting',
      variables: { GREETING: 'hello' },
    });
    const { title } = (await owner('GET', 'agents')).find(({ name }) => name === AGENT);
    await phone.tap(
      'New task',
      /^Agent/,
      title,
      /^Set-up/,
      'tools',

      /^Repository/,
    );
    await phone.submit('Use this', { Address: REPOSITORY });
    await phone.fill({ Task: "Fix the sum\nrun sed -i 's/ - / + /' add.sh\nsay It **adds** now." });
    await phone.tap('Start');
    await page.waitForURL(/#\/c\//);
    [task] = await owner('GET', 'conversations');
    assert.deepEqual([task.name, task.agent, task.mode], ['Fix the sum', AGENT, 'ask']);
  });

  await step('approve, from the list and after a reload', async () => {
    await phone.tap('Back');
    await page.getByRole('img', { name: 'Needs you' }).click();
    await page.reload();
    await page
      .getByRole('region', { name: 'Approval' })
      .locator('pre', { hasText: "sed -i 's/ - / + /' add.sh" })
      .waitFor();
    assert.equal(await inFolder('sh add.sh 2 3; cat ~/greeting'), '-1\nhello');
    await phone.tap('Allow');
    await page.locator('.markdown strong', { hasText: 'adds' }).waitFor();
    await ended(1);
    assert.equal(await inFolder('sh add.sh 2 3'), '5');
  });

  await step('read the diff, commit and push', async () => {
    await owner('PUT', 'identity', { name: 'Owner', email: 'owner@roost.invalid' });
    await phone.tap('Changes');
    assert.equal(await page.locator('[data-kind=removed] code').innerText(), 'echo $(($1 - $2))');
    assert.equal(await page.locator('[data-kind=added] code').innerText(), 'echo $(($1 + $2))');
    await phone.tap('Commit');
    await phone.submit('Commit', {
      Message: 'Add, not subtract',
    });
    assert.equal(await inFolder("git log -1 --format='%an: %s'"), 'Owner: Add, not subtract');

    await phone.tap('Push');
    await phone.submit('Push', { Branch: 'sum' });
    await phone.sees('all pushed');
    assert.match(
      await inFolder('git ls-remote origin sum'),
      new RegExp(await inFolder('git rev-parse HEAD')),
    );
    await phone.tap('Back');
  });

  await step('follow its plan, and open a preview of what it serves', async () => {
    await phone.tap('Ask always', /^Don’t ask/);
    await phone.control('Don’t ask').waitFor();
    await phone.say(
      'plan [x] Read the code; [>] Make a page; Serve it',
      "run echo '<h1>Served by a guest</h1>' > index.html",
      'say See http://localhost:8000/ or [the page](index.html).',
    );
    await phone.sees('Plan · 1 of 3 done');
    await ended(2);
    await inFolder(
      'setsid python3 -m http.server 8000 </dev/null &>/dev/null & until curl -s localhost:8000; do sleep 0.1; done',
    );
    await owner('POST', `computers/${task.computer}/sleep`);
    await phone.tap('http://localhost:8000/');
    const [preview] = await Promise.all([phone.context.waitForEvent('page'), phone.tap('Open preview')]);
    await preview.getByRole('heading', { name: 'Served by a guest' }).waitFor();
    assert.notEqual(new URL(preview.url()).hostname, new URL(origin).hostname);
    await preview.close();
  });

  await step('fetch a file that it names, then undo the turn', async () => {
    await phone.tap('the page');
    const [download] = await Promise.all([page.waitForEvent('download'), phone.tap('Download')]);
    assert.equal(await readFile(await download.path(), 'utf8'), '<h1>Served by a guest</h1>\n');
    await phone.tap('Close', 'Undo this turn');
    await phone.submit('Undo');
    await phone.sees('The files were put back');
    assert.equal(await inFolder('test ! -e index.html && sh add.sh 2 3'), '5');
  });

  await step('send a photo and a file', async () => {
    const photo = await readFile(new URL('../public/icons/icon-192.png', import.meta.url));
    await page.getByLabel('Attach photos or files').setInputFiles([
      { name: 'bird.png', mimeType: 'image/png', buffer: photo },
      { name: 'notes.txt', mimeType: 'text/plain', buffer: Buffer.from('from the phone') },
    ]);
    await phone.control('Remove notes.txt').waitFor();
    await phone.say('run find /home /tmp -name "*notes.txt" -exec cat {} +');
    await ended(3);
    await phone.sees(/Saw: [^]*from the phone/);
    assert.equal(
      await page
        .getByRole('img', { name: 'bird.png' })
        .evaluate((image) => image.decode().then(() => image.naturalWidth)),
      192,
    );
  });

  await step('go offline in the middle of a reply, and come back', async () => {
    await phone.say('say Before the tunnel, and after it.', 'wait 3');
    await page.locator('.markdown', { hasText: /^Be/ }).waitFor();
    network.isSilent = true;
    await phone.say('say Sent from the tunnel.');
    // The page's clock stands still from here, so it has no more than these 30 s.
    await page.clock.pauseAt(await page.evaluate(() => Date.now() + 30_000));
    await phone.sees('Offline');
    await phone.sees('Pending');
    await page.clock.resume();

    network.losesAnswerTo = /messages$/;
    network.isSilent = false;
    await page.clock.fastForward(30_000);
    await ended(5);
    await page.waitForFunction(() => localStorage.outbox === '[]');
    await page.locator('.markdown', { hasText: 'Sent from the tunnel.' }).waitFor();
    const stored = (await entries(task.id, 'message')).map(({ text }) => text);
    assert.equal(network.losesAnswerTo, undefined);
    assert.equal(stored.length, 5);
    assert.deepEqual(await page.locator('.bubble').allTextContents(), stored);
    assert.deepEqual((await page.locator('.markdown').allTextContents()).slice(-2), [
      'Before the tunnel, and after it.',
      'Sent from the tunnel.',
    ]);
  });

  await step('what is typed offline outlasts a reload', async () => {
    network.isSilent = true;
    await phone.say('say Kept in the outbox.');
    await phone.fill({ Message: 'half a thought' });
    await phone.tap('Back', /1 unsent/);
    await page.locator('.markdown', { hasText: 'Sent from the tunnel.' }).waitFor();
    await page.reload();
    await phone.sees('say Kept in the outbox.');
    assert.equal(await page.getByLabel('Message').inputValue(), 'half a thought');
    network.isSilent = false;
    await page.clock.fastForward(30_000);
    await page.locator('.markdown', { hasText: 'Kept in the outbox.' }).waitFor();
    await ended(6);
  });

  await step('stop a turn that hangs, and the queued message runs', async () => {
    await phone.say('hang');
    await becomes(task.id, 'working');
    await phone.say('say Never mind.');
    await phone.tap('Take back');
    await page.waitForFunction(() => document.querySelector('textarea').value === 'say Never mind.');
    await phone.say('say Next in line.');
    await phone.sees('Queued');
    await phone.tap('Stop');
    await phone.sees(/^Stopped/);
    await page.locator('.markdown', { hasText: 'Next in line.' }).waitFor();
    await becomes(task.id, 'done');
    await phone.sees('Taken back: say Never mind.');
    assert.equal(await page.locator('.markdown', { hasText: 'Never mind.' }).count(), 0);
  });

  await step('answer its question', async () => {
    await phone.say('ask Which database?: SQLite | PostgreSQL');
    await page.getByRole('radio', { name: 'PostgreSQL' }).check();
    await phone.tap('Answer');
    await page.locator('.markdown', { hasText: /Saw: [^]*PostgreSQL/ }).waitFor();
  });

  await phone.close();
});
