// What a model, a guest, another site or a former device must not be able to do through the app.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { Phone } from './support/phone.js';
import { becomes, origin, owner, post, REPOSITORY, sh } from './support/server.js';
import { story } from './support/story.js';

const SCRIPT = '<img src=x onerror=alert(1)>';
const HOSTILE = [
  '<script>alert(1)</script>',
  `Inline ${SCRIPT} and \`${SCRIPT}\``,
  '<link rel="prefetch" href="https://outside.invalid/prefetch"><iframe src="https://outside.invalid/frame"></iframe>',
  '<style>body { background: url(https://outside.invalid/style) }</style>',
  '<meta http-equiv="refresh" content="0;url=https://outside.invalid/refresh">',
  '![remote](https://outside.invalid/a.png) ![bare](//outside.invalid/b.png) ![drawing](drawing.svg) ![endless](endless.png)',
  '[script](javascript:alert(1)) [data](data:text/html,<script>alert(1)</script>) [harmless](https://outside.invalid/?stolen=1)',
  `\`\`\`constructor\n${SCRIPT}\n\`\`\``,
  `\`\`\`html\n${SCRIPT}\n\`\`\``,
  `| ${SCRIPT} |\n| - |\n| &lt;b&gt; |`,
  `${'> '.repeat(50)}deep`,
  `${'*'.repeat(400)}deeper${'*'.repeat(400)}`,
  '[slow]('.repeat(400),
  'The end.',
];

story('guards', async (step, browser) => {
  const phone = await Phone.paired(browser);
  const { page } = phone;
  const task = await owner('POST', 'conversations', { name: SCRIPT, mode: 'never', repository: REPOSITORY });
  const active = page.locator(
    '#app :is(script, iframe, link, style, meta, object, embed, [onerror], img:not([src^="/icons/"]), a[href*=outside])',
  );

  await step('script and outside addresses in a reply stay text', async () => {
    const files = `echo '<script>alert(1)</script>' | tee '${SCRIPT}.html' drawing.svg; ln -s /dev/zero endless.png; printf 'a\\342\\200\\256b' > turned.txt`;
    await phone.go(`c/${task.id}`);
    await post(task.id, `run ${files}\nsay ${HOSTILE.join('\n\n').replaceAll('\n', '\\n')}`);
    await becomes(task.id, 'done');
    const reply = page.locator('.markdown', { hasText: 'The end.' });
    for (const text of HOSTILE.slice(0, 5))
      assert((await reply.innerText()).includes(text.replaceAll('`', '')), text);
    await reply.locator('.picture').scrollIntoViewIfNeeded();
    await phone.sees('endless cannot be shown');
    assert.deepEqual(
      (await reply.getByRole('link').filter({ hasNotText: 'https://' }).allInnerTexts()).map((text) =>
        text.trim(),
      ),
      ['remote', 'drawing', 'endless cannot be shown', 'harmless'],
    );
    await page.locator('.steps summary').last().click();
    await page.locator('.tool-text.output', { hasText: '<script>' }).waitFor();
    assert.equal(await active.count(), 0);
  });

  await step('an outside link shows its whole address first', async () => {
    await phone.tap('harmless');
    await page.getByRole('dialog').getByText('https://outside.invalid/?stolen=1').waitFor();
    await phone.tap('Close');
  });

  await step('script in a file’s name, its content and its diff stays text', async () => {
    await phone.tap('drawing');
    await page.getByRole('dialog').getByText('<script>alert(1)</script>').waitFor();
    await phone.tap('Close', 'Changes');
    await phone.sees(`${SCRIPT}.html`);
    await page.locator('.line', { hasText: '<script>alert(1)</script>' }).first().waitFor();
    await phone.sees('a<U+202E>b');
    assert.equal(await active.count(), 0);
    await phone.tap('Back', 'More', 'Files', /^<img src=x/);
    await page.getByRole('dialog').getByText('<script>alert(1)</script>').waitFor();
    assert.equal(await active.count(), 0);
  });

  await step('a guest’s page is downloaded, even when its address is opened', async () => {
    const address = await phone.control('Download').evaluate((link) => link.href);
    await Promise.all([
      page.waitForEvent('download'),
      page.evaluate((address) => (location.href = address), address),
    ]);
    assert.match(page.url(), /#\/computers/);
  });

  await step('a page on another port, and a preview, cannot act as the user', async (t) => {
    const site = http.createServer((_, response) => response.end('another site')).listen(0, '127.0.0.1');
    t.after(() => site.close().closeAllConnections());
    await once(site, 'listening');
    await sh(
      task.computer,
      'setsid python3 -m http.server 8000 </dev/null &>/dev/null & until curl -s localhost:8000; do sleep 0.1; done',
    );
    const { url } = await owner('POST', `computers/${task.computer}/previews`, { port: 8000 });

    for (const address of [`http://127.0.0.1:${site.address().port}`, url]) {
      const other = await phone.context.newPage();
      assert.equal((await other.goto(address)).status(), 200);
      const opened = await other.evaluate(
        async ([api, computer]) => {
          await fetch(`${api}/keys`, {
            method: 'POST',
            mode: 'no-cors',
            credentials: 'include',
            body: '{"label":"forged"}',
          }).catch(() => {});
          const socket = new WebSocket(`${api.replace('http', 'ws')}/computers/${computer}/exec`);
          return new Promise(
            (resolve) => (socket.onopen = socket.onerror = ({ type }) => resolve(type === 'open')),
          );
        },
        [`${origin}/v1`, task.computer],
      );
      assert.equal(opened, false);
      await other.close();
    }
    assert.equal(phone.network.seen.filter(({ url }) => url.pathname === '/v1/keys').length, 2);
    assert(!(await owner('GET', 'keys')).some(({ label }) => label === 'forged'));
  });

  await step('a link works once, and a revoked device is put out at once', async () => {
    const { url } = await owner('POST', 'pairings');
    const [first, second] = [await Phone.open(browser), await Phone.open(browser)];
    await first.page.goto(url);
    await first.fill({ 'Name of this device': 'Lost phone' });
    await first.tap('Pair', 'Not now', /^Done/);
    await first.sees('The end.');

    await second.page.goto(url);
    await second.tap('Pair');
    await second.page.getByRole('alert').waitFor();
    assert.equal(await second.page.evaluate(async () => (await fetch('/v1/me')).status), 401);

    await phone.go('settings/devices');
    await phone.tap('Revoke Lost phone');
    await phone.submit('Revoke');
    await first.sees('Pair this device');
    assert.equal(await first.page.evaluate(async () => (await fetch('/v1/conversations')).status), 401);
    assert.equal(await first.page.evaluate(() => localStorage.getItem('conversations')), null);
    await Promise.all([first.close(), second.close()]);
  });

  await phone.close();
});
