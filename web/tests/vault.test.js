// The vault on a phone, and the link by which an agent asks for a login.

import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { inspect } from './support/inspect.js';
import { Phone } from './support/phone.js';
import { owner } from './support/server.js';
import { story } from './support/story.js';

const EXPORT = [
  'name,url,username,password,note',
  ...Array.from({ length: 60 }, (_, n) => `Site ${n},https://site${n}.example/,reader,secret-${n},`),
  '<i>Empty</i>,https://empty.example/,,,',
].join('\n');

async function stored(name) {
  const { id } = (await owner('GET', 'vault/items')).find((item) => item.name === name);
  return owner('POST', `vault/items/${id}/reveal`);
}

story('the vault', async (step, browser) => {
  const phone = await Phone.paired(browser);
  const { page } = phone;

  await step('a request shows its true site, and its link works once', async () => {
    await phone.tap(/^Assistant/);
    await phone.say(
      "run tools vault request power.example.org/login --username customer --reason '<b>For bills</b> at bank.example'",
      'say I need your login: [here](https://lookalike.example.net/#/vault/requests/none)',
    );
    await phone.tap('here');
    await phone.sees('This link no longer works');
    await phone.go('');
    await phone.tap(/^An agent needs a login/);
    await page.getByRole('heading', { name: 'example.org', exact: true }).waitFor();
    await phone.sees('<b>For bills</b>');
    const link = page.url();
    await phone.fill({ Password: ' spaces count ' });
    await inspect(phone, 'request');
    await phone.tap('Save');
    await phone.stopsSeeing('An agent needs');
    await phone.tap(/^Assistant/);
    await phone.sees('From the vault');
    const { username, password } = await stored('power.example.org');
    assert.deepEqual([username, password], ['customer', ' spaces count ']);
    await page.goto(link);
    await phone.sees('This link no longer works');
  });

  await step('a mistyped card is refused, and loses nothing', async () => {
    await phone.go('settings');
    await phone.tap('Vault', 'Add', /^A card/);
    await phone.fill({ Name: 'Everyday', 'Card number': '4242 4242 4242 4241', Expires: '12/31' });
    await phone.tap('Save');
    await phone.front.getByRole('alert').waitFor();
    await phone.submit('Save', { 'Card number': '4242 4242 4242 4242' });
    await phone.control('Everyday Ends in 4242 · 12/2031').waitFor();
  });

  await step('an import reports what it skipped, and adds no copies', async () => {
    for (const counts of [
      ['60', '0', '0', '1'],
      ['0', '0', '60', '1'],
    ]) {
      await phone.tap('Import');
      await page
        .getByLabel('Choose a file')
        .setInputFiles({ name: 'passwords.csv', mimeType: 'text/csv', buffer: Buffer.from(EXPORT) });
      await phone.sees('<i>Empty</i>');
      assert.deepEqual(await phone.front.locator('dd').allInnerTexts(), counts);
      await phone.tap('Close');
    }
    await phone.control('Show more').waitFor();
    await inspect(phone, 'vault');
  });

  await step('an edit changes only what was edited', async () => {
    await owner('POST', 'vault/items', { name: 'Two lines', urls: ['lines.example'], password: 'one\ntwo' });
    await page.reload();
    await phone.fill({ 'Search the vault': 'lines.ex' });
    await phone.tap(/^Two lines/);
    await phone.control('Show password').waitFor();
    await inspect(phone, 'vault-item');
    await phone.submit('Save', { Username: 'writer' });
    const { username, password } = await stored('Two lines');
    assert.deepEqual([username, password], ['writer', 'one\ntwo']);
    await phone.tap(/^Two lines/, 'Delete Two lines');
    await phone.submit('Delete');
    await phone.sees('Nothing matches.');
  });

  await step('under a new key, all of it is exported, and the device has kept none', async () => {
    await phone.tap('More', 'Change the key');
    await phone.submit('Change it');
    await phone.tap('More', 'Export everything');
    const [download] = await Promise.all([page.waitForEvent('download'), phone.submit('Download')]);
    assert.equal(JSON.parse(await text(await download.createReadStream())).items.length, 62);
    assert.doesNotMatch(
      JSON.stringify(await phone.context.storageState({ indexedDB: true })),
      /spaces count|secret-1/,
    );
  });

  await phone.close();
});
