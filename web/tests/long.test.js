// Long conversations and long replies. Times are reported, and what is checked is the work done.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { Phone } from './support/phone.js';
import { becomes, entries, owner, post } from './support/server.js';
import { story } from './support/story.js';

/** Ten entries. */
function turn(number) {
  const message = number * 10 + 1;
  const pieces = [
    `Answer ${number}: the **parser** `,
    'reads `a.py` first.\n\n',
    '- One thing\n',
    '- Another\n\n',
    'That is all.',
  ];
  return [
    { type: 'message', id: `m${number}`, text: `Question ${number}`, attachments: [], approve_all: false },
    { type: 'turn_started', message },
    { type: 'tool_call', call: `c${number}`, tool: 'Bash', title: 'ls', input: { command: 'ls' } },
    { type: 'tool_result', call: `c${number}`, output: 'a.py', failed: false },
    ...pieces.map((text) => ({ type: 'text', text })),
    { type: 'turn_ended', message, snapshot: null, outcome: 'done' },
  ];
}

/** A thousand real turns would take minutes, so the log is written into the server's database. */
async function conversationOf(turns, computer) {
  const { id } = await owner('POST', 'conversations', { name: `${turns} turns`, computer });
  const bodies = Array.from({ length: turns }, (_, number) => turn(number)).flat();
  const now = Math.floor(Date.now() / 1000);
  const rows = bodies.map((body, index) => `('${id}', ${index + 1}, ${now}, '${JSON.stringify(body)}')`);
  const input = `INSERT INTO entries (conversation_id, seq, at, body) VALUES ${rows.join()};`;
  const { PSQL, ROOST_DATABASE, ROOST_HOME } = process.env;
  if (ROOST_DATABASE) execFileSync(PSQL, ['--no-psqlrc', '--set=ON_ERROR_STOP=1', ROOST_DATABASE], { input });
  else
    execFileSync('sqlite3', ['-bail', '-cmd', '.timeout 60000', `${ROOST_HOME}/server/roost.db`], { input });
  return id;
}

/** Runs in the page: the milliseconds from following a link to the frame that has the last answer. */
async function timeOpening([id, text]) {
  const start = performance.now();
  location.hash = `#/c/${id}`;
  do await new Promise(requestAnimationFrame);
  while (!document.querySelector('.transcript')?.textContent.includes(text));
  await new Promise((resolve) => setTimeout(resolve));
  return performance.now() - start;
}

story('long conversations', async (step, browser) => {
  const phone = await Phone.paired(browser);
  const { page, network } = phone;
  await owner('POST', 'computers', { name: 'work' });
  const ids = { 1: await conversationOf(1, 'work'), 1000: await conversationOf(1000, 'work') };
  const pages = () => network.seen.filter(({ url }) => url.pathname.endsWith('/entries')).length;

  await step('10,000 entries open with one request, as 10 do', async (t) => {
    const times = { 1: [], 1000: [] };
    for (let round = 0; round < 5; round++) {
      for (const turns of [1, 1000]) {
        // The copy on the device would be shown first.
        await page.evaluate(() => indexedDB.deleteDatabase('keyval-store'));
        await page.reload();
        await phone.sees('1000 turns');
        const before = pages();
        times[turns].push(await page.evaluate(timeOpening, [ids[turns], `Answer ${turns - 1}:`]));
        await phone.go('');
        assert.equal(pages() - before, 1);
      }
    }
    const median = (all) => all.sort((a, b) => a - b)[all.length >> 1].toFixed(0);
    t.diagnostic(
      `opening took ${median(times[1])} ms for 10 entries, and ${median(times[1000])} ms for 10,000`,
    );
  });

  await step('it opens at its end, and pages backwards without moving what is being read', async () => {
    await phone.go(`c/${ids[1000]}`);
    const top = (text) =>
      page.getByText(text, { exact: true }).evaluate((bubble) => bubble.getBoundingClientRect().top);
    assert((await top('Question 999')) < 844);
    for (let round = 0; round < 3; round++) {
      const first = await page.locator('.bubble').first().innerText();
      const before = await page
        .locator('.bubble')
        .first()
        .evaluate((bubble) => {
          bubble.closest('.scroller').scrollTop = 0;
          return bubble.getBoundingClientRect().top;
        });
      await page.getByText(`Question ${first.split(' ')[1] - 1}`, { exact: true }).waitFor();
      assert(Math.abs((await top(first)) - before) < 2);
    }
    const shown = await page.locator('.bubble').allTextContents();
    assert.deepEqual(
      shown,
      shown.map((_, index) => `Question ${1000 - shown.length + index}`),
    );
    assert(shown.length < 100);
  });

  await step('a long reply streams to the same page as it loads to, and is followed', async (t) => {
    const { id } = await owner('POST', 'conversations', { name: 'Essay', computer: 'work' });
    const section = (n) =>
      `## Part ${n}\n\n${'Some *words* here. '.repeat(12)}\n\n1. First\n\n2. Second\n\n\`\`\`\nx = ${n}\n\ny = 2\n\`\`\`\n\n| a | b |\n| - | - |\n| 1 | 2 |`;
    const essay = `${Array.from({ length: 60 }, (_, n) => section(n)).join('\n\n')}\n\nThe end.`;
    await phone.go(`c/${id}`);
    await phone.sees('Say what to do');
    await post(id, `say ${essay.replaceAll('\n', '\\n')}`);
    await page.locator('.markdown').waitFor();
    await page.evaluate(() => {
      window.slowest = 0;
      new PerformanceObserver(
        (tasks) =>
          (window.slowest = Math.max(window.slowest, ...tasks.getEntries().map(({ duration }) => duration))),
      ).observe({ type: 'longtask' });
    });
    await becomes(id, 'done');
    await page.locator('.turn-end').waitFor();
    await page.waitForFunction(
      () => document.querySelector('.turn-end').getBoundingClientRect().bottom < innerHeight,
    );
    const pieces = (await entries(id, 'text')).length;
    t.diagnostic(
      `${essay.length} characters came in ${pieces} entries; the longest task over 50 ms took ${await page.evaluate(() => window.slowest)} ms`,
    );
    const streamed = await page.locator('.markdown').innerHTML();
    await page.reload();
    await page.locator('.markdown', { hasText: 'The end.' }).waitFor();
    assert.equal(await page.locator('.markdown').innerHTML(), streamed);
    assert.equal(await page.locator('.markdown table').count(), 60);
  });

  await phone.close();
});
