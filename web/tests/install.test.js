// Getting in, and the app as something installed: its size, offline, notifications and updates.

import assert from 'node:assert/strict';
import { createECDH, randomBytes } from 'node:crypto';
import { devices } from 'playwright-core';
import { inspect } from './support/inspect.js';
import { PHONE, Phone } from './support/phone.js';
import { eventually, origin, owner } from './support/server.js';
import { story } from './support/story.js';

const BUDGET = 150 << 10;
const IPHONE = { ...PHONE, userAgent: devices['iPhone 15'].userAgent };

story('installing', async (step, browser) => {
  const phone = await Phone.open(browser);
  const { page, context, network } = phone;
  let code;

  await step('an iPhone is led to the Home Screen, with a code to take there', async () => {
    const safari = await Phone.open(browser, IPHONE);
    await safari.page.goto((await owner('POST', 'pairings')).url);
    await inspect(safari, 'pair-link');
    await safari.tap('Pair', 'Get a code');
    code = await safari.page.locator('.copyable code').innerText();
    await inspect(safari, 'home-screen');
    await safari.close();
  });

  await step('a typed code pairs, and a wrong one says so', async () => {
    await phone.go('');
    await phone.fill({ Code: 'AAAA-AAAA', 'Name of this device': 'Installed' });
    await phone.tap('Pair');
    await page.getByRole('alert').waitFor();
    await inspect(phone, 'pair-code');
    await phone.fill({ Code: code.toLowerCase() });
    await phone.tap('Pair');
    await phone.sees('Know when it needs you');
    await inspect(phone, 'welcome-notifications');
  });

  await step('notifications are turned on, and a model is set', async () => {
    // Subscribing for real would need the browser maker's push service.
    const keys = {
      p256dh: createECDH('prime256v1').generateKeys('base64url'),
      auth: randomBytes(16).toString('base64url'),
    };
    await page.evaluate((keys) => {
      const endpoint = 'https://push.example.com/phone';
      PushManager.prototype.subscribe = async () => ({ endpoint, toJSON: () => ({ endpoint, keys }) });
    }, keys);
    await context.grantPermissions(['notifications']);
    await phone.tap('Turn on notifications');
    await phone.sees('Set a model');
    await inspect(phone, 'welcome-model');
    await page.getByText('Another server or model').click();
    await phone.fill({ Key: 'sk-made-up', Address: 'http://127.0.0.1:9' });
    await phone.tap('Save');
    await phone.sees('Nothing here yet');
    await inspect(phone, 'empty');
    assert((await owner('GET', 'devices')).find(({ name }) => name === 'Installed').push);
    assert.deepEqual(
      (await owner('GET', 'models')).map(({ api, url }) => [api, url]),
      [['anthropic', 'http://127.0.0.1:9/']],
    );
  });

  await step('a push is shown, and a tap on it opens its conversation', async () => {
    const { id } = await owner('POST', 'conversations', { name: 'Tidy the docs' });
    const tools = await context.newCDPSession(page);
    const registered = new Promise((resolve) =>
      tools.on('ServiceWorker.workerRegistrationUpdated', ({ registrations: [one] }) => one && resolve(one)),
    );
    await tools.send('ServiceWorker.enable');
    const data = JSON.stringify({ title: 'Tidy the docs', body: 'Done', url: `/#/c/${id}`, tag: id });
    await tools.send('ServiceWorker.deliverPushMessage', {
      origin,
      registrationId: (await registered).registrationId,
      data,
    });

    const [worker] = context.serviceWorkers();
    const shown = () => worker.evaluate(async () => (await self.registration.getNotifications())[0]?.body);
    assert.equal(await eventually('it is shown', shown), 'Done');
    await worker.evaluate(async () => {
      const [notification] = await self.registration.getNotifications();
      self.dispatchEvent(new self.NotificationEvent('notificationclick', { notification }));
    });
    await phone.sees('Say what to do');
  });

  await step('it opens without the network, parts that load on demand too', async () => {
    network.isSilent = true;
    await phone.go('');
    await page.reload();
    await phone.sees('Tidy the docs');
    await page.evaluate(() => dispatchEvent(new Event('offline')));
    await phone.sees('Offline');
    await inspect(phone, 'offline');
    await phone.tap('Settings');
    await phone.sees('API keys');
    network.isSilent = false;
  });

  await step('a new version waits for a tap, and keeps what was typed', async () => {
    await page.reload();
    await phone.tap('Back', 'New task');
    await phone.fill({ Task: 'half a thought' });
    await phone.tap('Back');
    network.rewrites['/sw.js'] = (script) => script.replace(/"version":"\w+"/, '"version":"next"');
    await page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));
    await Promise.all([page.waitForEvent('load'), phone.tap(/^A new version/)]);
    await phone.tap('New task');
    assert.equal(await page.getByLabel('Task', { exact: true }).inputValue(), 'half a thought');
    await eventually(
      'the old files are gone',
      async () => (await page.evaluate(() => caches.keys())).join() === 'next',
    );
  });

  await step('the first screen is within its budget', async (t) => {
    const cold = await Phone.open(browser, {
      ...PHONE,
      serviceWorkers: 'block',
      storageState: { cookies: await context.cookies(), origins: [] },
    });
    await cold.go('');
    await cold.sees('Tidy the docs');
    const bytes = cold.network.seen.reduce((sum, { bytes }) => sum + bytes, 0);
    t.diagnostic(`the first screen took ${(bytes / 1024).toFixed(1)} KiB`);
    assert(bytes > 10_000 && bytes < BUDGET, `${bytes} bytes`);
    await cold.close();
  });

  await phone.close();
});
