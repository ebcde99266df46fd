// A computer's screens and the settings, each used and then checked as in screens.test.js.

import assert from 'node:assert/strict';
import { inspect } from './support/inspect.js';
import { Phone } from './support/phone.js';
import { eventually, origin, owner, sh } from './support/server.js';
import { story } from './support/story.js';

story('a computer and the settings', async (step, browser) => {
  const phone = await Phone.paired(browser);
  const { page } = phone;
  const runs = (program) => sh('work', `pgrep -x ${program} || true`);
  const prints = (text) => page.locator('.xterm-rows', { hasText: text }).waitFor();

  await step('make one, and put it to sleep', async () => {
    await phone.tap('Computers', 'New computer');
    await phone.fill({ Name: 'Not a name!' });
    await phone.tap('Create');
    await page.getByRole('alert').waitFor();
    await phone.submit('Create', { Name: 'work' });
    await phone.tap('Sleep');
    await phone.sees('Asleep');
    assert.equal((await owner('GET', 'computers/work')).state, 'asleep');
    await phone.tap('Wake');
    await phone.sees('Running');
    await inspect(phone, 'computer');
  });

  await step('its terminal has the keys that a phone lacks, and outlasts the screen', async () => {
    await phone.tap('Terminal');
    await prints('$');
    await page.keyboard.type('kept=$((6 * 7)); echo started-$kept; sleep 999\n');
    await prints('started-42');
    await eventually('it sleeps', () => runs('sleep'));
    await phone.tap('Ctrl');
    await page.keyboard.type('c');
    await eventually('it is interrupted', async () => !(await runs('sleep')));
    await page.keyboard.type('cat -vT\n');
    await eventually('cat runs', () => runs('cat'));
    await phone.tap('Esc', 'Tab', 'Up');
    await page.keyboard.press('Enter');
    await prints('^[^I^[[A');
    await page.keyboard.press('Control+d');
    await phone.tap('Back', 'Terminal');
    await prints('started-42');
    await page.keyboard.type('echo still-$kept\n');
    await prints('still-42');
    await inspect(phone, 'terminal');
    await page.keyboard.type('exit\n');
    await phone.sees('The shell ended');
    await phone.tap('Back');
  });

  await step('browse, read and upload files', async () => {
    await sh('work', 'mkdir -p docs; printf "# Plans\n\nFirst **this**.\n" > docs/plans.md');
    await phone.tap('Files', 'docs');
    await phone.sees('plans.md');
    await page
      .getByLabel('Upload')
      .setInputFiles({ name: 'a b#c.txt', mimeType: 'text/plain', buffer: Buffer.from('sent up') });
    await phone.sees('a b#c.txt');
    assert.equal(await sh('work', 'cat docs/a*'), 'sent up');
    await inspect(phone, 'files');
    await phone.tap(/^plans.md/);
    await page.getByRole('heading', { name: 'Plans', exact: true }).waitFor();
    await inspect(phone, 'file');
    await phone.tap('Close', 'Back');
  });

  await step('checkpoint, roll back and fork', async () => {
    await phone.tap('New checkpoint');
    await phone.submit('Save', { Label: 'with-docs' });
    await sh('work', 'rm -r docs');
    await phone.tap('with-docs');
    await inspect(phone, 'checkpoint');
    await phone.submit('Roll back');
    await phone.tap('Fork');
    await phone.submit('Fork');
    await page.getByRole('heading', { name: 'work-copy' }).waitFor();
    assert.equal(await sh('work-copy', 'cat docs/a*'), 'sent up');
    await phone.tap('Delete');
    await phone.submit('Delete');
    await phone.stopsSeeing('work-copy');
    await inspect(phone, 'computers');
  });

  await step('its ports are offered for a preview', async () => {
    await sh('work', 'setsid python3 -m http.server 8000 </dev/null &>/dev/null &');
    await phone.tap(/^work/, 'Preview');
    await phone.sees('Port 8000');
    await inspect(phone, 'ports');
    await phone.tap('Port 8000');
    await phone.control('Open preview').waitFor();
    await phone.tap('Close');
  });

  await step('rules and a secret take effect, and traffic shows it', async () => {
    await phone.go('settings/hosts');
    await phone.tap('New rule');
    await page.getByRole('radio', { name: 'Deny it' }).check();
    await phone.submit('Save', { Host: 'docs.example.com' });
    await phone.tap(/^May spend/);
    await phone.submit('Save', { 'Dollars a day': '7.5' });
    await phone.sees('$7.50 a day');
    await inspect(phone, 'settings-hosts');

    await phone.tap('Back', 'Secrets', 'New secret');
    await page.getByRole('checkbox', { name: 'work' }).check();
    await inspect(phone, 'new-secret');
    await phone.submit('Save', {
      Name: 'DOCS_TOKEN',
      Value: 'made-up-token',
      'Hosts, one a line': 'docs.example.com',
    });
    await phone.sees('1 computer');
    await inspect(phone, 'settings-secrets');

    await phone.go('computers/work/traffic');
    await sh('work', '! curl -fsS https://docs.example.com/');
    await phone.tap('Allow docs.example.com');
    await phone.submit('Allow');
    assert.equal(await sh('work', 'curl -fsS https://docs.example.com/private'), 'the private docs');
    await phone.sees('GET /private · 200');
    await inspect(phone, 'traffic');

    await phone.tap('Back', 'Hosts and spending', 'Forget docs.example.com', /^May reach/, 'The model');
    await phone.sees('Follow the defaults');
    assert.deepEqual(await owner('GET', 'computers/work/network'), {
      level: 'model',
      cap: null,
      allow: [],
      deny: [],
    });
  });

  await step('a set-up is saved, and a wrong one keeps its text', async () => {
    await phone.go('settings');
    await phone.sees('API keys');
    await inspect(phone, 'settings');
    await phone.tap('Set-ups', 'New set-up');
    await phone.fill({ Name: 'node', Script: 'npm ci', Variables: 'NODE_ENV test' });
    await phone.tap('Save');
    await phone.sees('is not of the form');
    await inspect(phone, 'new-set-up');
    await phone.submit('Save', { Variables: 'export NODE_ENV="test"' });
    assert.deepEqual(await owner('GET', 'environments'), [
      { name: 'node', script: 'npm ci', variables: { NODE_ENV: 'test' } },
    ]);
  });

  await step('an API key works within its scope until it is revoked', async () => {
    await phone.tap('Back', 'API keys', 'New key');
    await phone.fill({ 'What is it for?': 'Laptop', 'Days until it expires': '30' });
    await page.getByRole('radio', { name: 'Only some of it' }).check();
    await page.getByRole('checkbox', { name: /^Computers/ }).check();
    await phone.tap('Create');
    const headers = { authorization: `Bearer ${await page.locator('.copyable code').innerText()}` };
    const status = async (path = 'computers') => (await fetch(`${origin}/v1/${path}`, { headers })).status;
    assert.deepEqual([await status(), await status('vault/items')], [200, 403]);
    await phone.tap('Close');
    await phone.sees(/^Computers · Made .* · Ends/);
    await inspect(phone, 'settings-keys');
    await phone.tap('Revoke Laptop');
    await phone.submit('Revoke');
    assert.equal(await status(), 401);
  });

  await step('models, skills, notifications and devices', async () => {
    for (const [name, text] of [
      ['Models', 'Default'],
      ['Skills', 'roost skill add'],
      ['Notifications', 'Off for'],
      ['Devices', 'This device'],
    ]) {
      await phone.tap('Back', name);
      await phone.sees(text);
      await inspect(phone, `settings-${name.toLowerCase()}`);
    }
    await phone.tap('Pair a device');
    await page.getByRole('img', { name: 'QR code' }).waitFor();
    await inspect(phone, 'pair-another');
    await phone.tap('Close', /^Revoke/, 'Revoke');
    await phone.sees('Pair this device');
    assert.deepEqual(await owner('GET', 'devices'), []);
  });

  await phone.close();
});
