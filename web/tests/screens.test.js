// Every screen is used, and checked for accessibility and for the size of its targets, in both themes.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { inspect } from './support/inspect.js';
import { DESKTOP, PHONE, Phone } from './support/phone.js';
import { becomes, entries, eventually, GITHUB_TOKEN, owner, post, REPOSITORY, sh } from './support/server.js';
import { story } from './support/story.js';

const { scripts } = JSON.parse(readFileSync(new URL('support/project.json', import.meta.url)));

/** What the smallest phones leave while their keyboard is up. */
const ABOVE_KEYBOARD = { width: 340, height: 380 };

story('the screens of tasks', async (step, browser) => {
  const phone = await Phone.paired(browser);
  const { page } = phone;
  const prompts = Object.keys(scripts);
  const start = async (name, mode) => {
    const task = await owner('POST', 'conversations', { name, mode, repository: REPOSITORY });
    await post(task.id, prompts.shift());
    return task;
  };
  const fixed = await start('Missing notes on the last page', 'never');
  const limiting = await start('Rate-limit sign-in', 'edits');
  const asking = await start('Full-text search', 'edits');
  const working = await start('Move to Python 3.13', 'never');

  await step('the list sorts them as they change', async () => {
    await Promise.all([
      becomes(fixed.id, 'done'),
      becomes(limiting.id, 'needs_you'),
      becomes(asking.id, 'needs_you'),
    ]);
    await eventually('it has spoken', async () => (await entries(working.id, 'text')).length > 0);
    const group = (name) => page.locator('section', { has: page.getByRole('heading', { name }) });
    await group('Finished').getByText(fixed.name).waitFor();
    await group('Needs you').getByText(limiting.name).waitFor();
    await group('Working').getByText(working.name).waitFor();
    await inspect(phone, 'tasks');
  });

  await step('a new task, on a branch picked from GitHub', async () => {
    await phone.go('settings/git');
    await phone.tap('Disconnect example');
    await phone.submit('Disconnect');
    await phone.tap('Connect GitHub');
    await phone.submit('Connect', { 'Personal access token': GITHUB_TOKEN });
    await phone.sees('Connected');
    await phone.tap(/noreply/);
    await phone.submit('Save', { 'Your name': 'Owner', 'Your email': 'owner@roost.invalid' });
    await inspect(phone, 'settings-git');
    await phone.go('new');
    await phone.tap(/^Repository/);
    await inspect(phone, 'repository');
    await phone.tap(/^Pick from GitHub/, 'example/project', 'next');
    await phone.sees('example/project · next');
    await inspect(phone, 'new-task');
  });

  await step('an approval and a question', async () => {
    await phone.go(`c/${limiting.id}`);
    await phone.sees('--verbose');
    await inspect(phone, 'approval');
    await page.setViewportSize(ABOVE_KEYBOARD);
    await phone.fill({ Message: 'A message that\nhas a few\nlines' });
    await inspect(phone, 'small');
    for (const name of ['Allow', 'Send']) {
      const { y, height } = await phone.control(name).boundingBox();
      assert(y > 0 && y + height <= ABOVE_KEYBOARD.height, name);
    }
    await page.setViewportSize(PHONE.viewport);
    await phone.go(`c/${asking.id}`);
    await phone.sees('Or in your own words');
    await inspect(phone, 'question');
    await phone.fill({ 'Or in your own words': 'In a file' });
    await phone.tap('Answer');
    await page.getByRole('definition').getByText('In a file').waitFor();
  });

  await step('a reply, its changes, and a pull request', async () => {
    await phone.go(`c/${fixed.id}`);
    await page.locator('.hljs-keyword').first().waitFor();
    await phone.sees(/^Done · \$0\.\d\d/);
    await inspect(phone, 'reply');
    await phone.tap('More');
    await inspect(phone, 'menu');
    await phone.tap('Close', 'Changes');
    await phone.sees('2 not committed');
    await inspect(phone, 'changes');
    await phone.tap('Commit');
    await phone.sees('As Owner');
    await inspect(phone, 'commit');
    await phone.submit('Commit');
    await phone.tap('Pull request', 'Push and open');
    assert.equal(
      await phone.control('See it on GitHub').getAttribute('href'),
      'https://github.com/example/project/pull/1',
    );
  });

  await step('a desktop shows the list beside the task', async () => {
    const desktop = await Phone.paired(browser, DESKTOP);
    await desktop.control('Start').waitFor();
    await inspect(desktop, 'desktop-home');
    await desktop.tap(new RegExp(fixed.name));
    await desktop.page.locator('.hljs-keyword').first().waitFor();
    await inspect(desktop, 'desktop-reply');
    await desktop.tap('Changes');
    await desktop.sees('all pushed');
    await inspect(desktop, 'desktop-changes');
    await desktop.tap(new RegExp(limiting.name), 'Deny');
    await desktop.sees('Declined');
    await desktop.page.getByLabel('Message').fill('say Sent with a key.');
    await desktop.page.keyboard.press('Enter');
    await desktop.page.locator('.markdown', { hasText: 'Sent with a key.' }).waitFor();
    await desktop.close();
  });

  await step('a host is allowed with one tap', async () => {
    await phone.go(`c/${working.id}`);
    const fetched = sh(working.computer, 'until curl -fsS https://docs.example.com/; do sleep 0.5; done');
    await phone.sees('Allow docs.example.com?');
    await inspect(phone, 'host');
    await phone.tap('Back', '1 request to answer');
    await inspect(phone, 'requests');
    await phone.tap('Always');
    await phone.sees('Nothing is waiting');
    assert.equal(await fetched, 'the docs');
  });

  await step('a camera’s photo is scaled down, and spending past the cap asks', async () => {
    await owner('PATCH', `computers/${fixed.computer}/network`, { cap: 0.01 });
    await phone.go(`c/${fixed.id}`);
    await page.getByLabel('Message').evaluate(async (box) => {
      const canvas = new OffscreenCanvas(3000, 1500);
      const noise = new ImageData(
        new Uint8ClampedArray(3000 * 1500 * 4).map(() => Math.random() * 256),
        3000,
      );
      canvas.getContext('2d').putImageData(noise, 0, 0);
      const clipboardData = new DataTransfer();
      clipboardData.items.add(
        new File([await canvas.convertToBlob({ type: 'image/jpeg' })], 'photo.jpg', { type: 'image/jpeg' }),
      );
      box.dispatchEvent(new ClipboardEvent('paste', { clipboardData }));
    });
    await phone.control('Remove photo.jpg').waitFor();
    await phone.say('say That is noise.');
    await phone.sees('and is paused');
    await page.getByRole('img', { name: 'photo.jpg' }).waitFor();
    await page.waitForFunction(() => document.querySelector('.message img')?.naturalWidth === 2048);
    await inspect(phone, 'cap');
    await phone.tap('Today');
    await page.locator('.markdown', { hasText: 'That is noise.' }).waitFor();
  });

  await step('what they cost, and renaming and deleting one', async () => {
    await phone.go('settings/spending');
    await phone.sees('Reckoned');
    await inspect(phone, 'settings-spending');
    await phone.tap(new RegExp(`^${asking.name}`), 'More', 'Rename');
    await phone.submit('Save', { Name: 'Search' });
    await page.getByRole('heading', { name: 'Search', exact: true }).waitFor();
    await phone.tap('More', 'Delete');
    await page.getByRole('checkbox').check();
    await phone.submit('Delete');
    assert.deepEqual(
      [(await owner('GET', 'conversations')).length, (await owner('GET', 'computers')).length],
      [3, 3],
    );
  });

  await phone.close();
});
