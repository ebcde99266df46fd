// An agent's browser, watched and taken over, and the profile that it leaves.

import assert from 'node:assert/strict';
import { inspect } from './support/inspect.js';
import { Phone } from './support/phone.js';
import { eventually, owner } from './support/server.js';
import { openShop, PLACES, SHOP } from './support/shop.js';
import { story } from './support/story.js';

/** One command, so that no step overtakes another that is slow. */
const ERRAND = [
  `tools cloud_browser_scheduler acquire ${SHOP}`,
  `tools cloud_browser navigate ${SHOP} --timeout 300`,
  'tools cloud_browser_scheduler hand_over "Please prove that you are a person."',
  `tools cloud_browser navigate ${SHOP}/checkout --timeout 300`,
  'tools cloud_browser click $(tools cloud_browser snapshot | grep "Pay now" | grep -Eo "[a-z]+[0-9]+")',
  'tools cloud_browser_scheduler release',
].join(' && ');

story('a leased browser', async (step, browser) => {
  const told = await openShop();
  const phone = await Phone.paired(browser);
  const { page } = phone;
  const input = await phone.context.newCDPSession(page);
  const card = page.getByRole('region', { name: 'Approval' });
  const canvas = page.locator('.stage[data-live=true] canvas');
  const hears = (name, value) => eventually(`the shop hears ${name}: ${value}`, () => told[name] === value);
  const shows = (colour) =>
    eventually(`the page is ${colour}`, async () => {
      const corner = await canvas.evaluate((it) => it.getContext('2d').getImageData(4, 4, 1, 1).data);
      return colour.every((part, at) => Math.abs(part - corner[at]) < 8);
    });
  async function touch(type, x, y) {
    const box = await canvas.boundingBox();
    const touchPoints = x === undefined ? [] : [{ x: box.x + x, y: box.y + y }];
    await input.send('Input.dispatchTouchEvent', { type, touchPoints });
  }
  async function tapOn(name) {
    const { x, y } = await canvas.boundingBox();
    await page.touchscreen.tap(x + 170, y + PLACES[name]);
  }
  const fits = () => page.locator('.stage[data-live=true] canvas[width="390"]').waitFor();

  await step('a task is granted its site, and its page is watched', async () => {
    await phone.tap(/^Assistant/);
    await phone.say(`run tools agent_message spawn teapot 'run ${ERRAND}'`);
    await card.getByText(SHOP, { exact: true }).waitFor();
    await card.getByRole('button', { name: 'Allow', exact: true }).click();
    await phone.tap(/^A browser at .*Needs you/);
    await phone.sees('Please prove that you are a person.');
    await shows([250, 240, 200]);
    await phone.control(SHOP).waitFor();
    await inspect(phone, 'watch');
  });

  await step('taken over, it fits the phone, and takes taps and a keyboard that corrects', async () => {
    await phone.tap('Take over');
    await hears('width', '390');
    await fits();
    await tapOn('name');
    await phone.tap('Keyboard');
    await input.send('Input.imeSetComposition', { text: 'Grse', selectionStart: 4, selectionEnd: 4 });
    await page.keyboard.insertText('Grüße');
    await page.keyboard.insertText(' 🙂!!');
    await page.keyboard.press('Backspace');
    await phone.tap('Enter');
    await hears('name', 'Grüße 🙂!');
    await inspect(phone, 'take-over');
    await phone.tap('Keyboard');
  });

  await step('a list, a dialog and a pop-up are in no picture, and work all the same', async () => {
    await tapOn('size');
    await phone.tap('Choose from the list', 'Large');
    await hears('size', 'Large');
    await tapOn('dialog');
    await phone.fill({ 'Your answer': '42' });
    await phone.tap('OK');
    await hears('answer', '42');
    await phone.stopsSeeing('six times seven');
    await tapOn('popup');
    await shows([200, 220, 250]);
    await phone.tap('Tabs');
    await phone.front.locator('.row[aria-pressed=false]').click();
    await shows([250, 240, 200]);
  });

  await step(
    'it stays the user’s through a reload, where a held finger drags and a swipe scrolls',
    async () => {
      const pressed = page
        .waitForEvent('websocket')
        .then((socket) => socket.waitForEvent('framesent', ({ payload }) => payload.includes('"down"')));
      await page.reload();
      await fits();
      await touch('touchStart', 28, PLACES.slider);
      await pressed;
      await touch('touchMove', 360, PLACES.slider);
      await touch('touchEnd');
      await hears('slider', '100');
      // Pictures of an animation may be left out, but never its last.
      await shows([130, 240, 200]);
      // Not awaited one by one, or a slow machine would make a hold of it.
      await Promise.all([touch('touchStart', 350, 400), touch('touchMove', 350, 100), touch('touchEnd')]);
      await eventually('the page has scrolled', () => Number(told.scrolled) > 200);
    },
  );

  await step('handed back, the agent goes on, and asks before it pays', async () => {
    await phone.tap('Hand back');
    await card.getByText('$24.00').first().waitFor();
    assert.equal(told.order, undefined);
    await inspect(phone, 'pay');
    await card.getByRole('button', { name: 'Pay', exact: true }).click();
    await hears('order', '');
    await phone.sees('This browser is closed');
    await phone.tap('Done');
    await phone.stopsSeeing('A browser at');
  });

  await step('the profile has kept the site, until it is forgotten', async () => {
    await phone.tap('Browsers', /^default/, `Forget ${SHOP}`);
    await phone.submit('Forget');
    await phone.stopsSeeing(SHOP);
  });

  await step('a new profile has its own settings, and is signed in by hand', async () => {
    await phone.tap('Back', 'New profile');
    await phone.submit('Create', { Name: 'work', Language: 'pt-PT' });
    await phone.tap('Sign in by hand');
    await phone.submit('Open', { Site: SHOP });
    await shows([250, 240, 200]);
    await phone.tap('Save and close', 'Done');
    await phone.control(`Forget ${SHOP}`).waitFor();
    await inspect(phone, 'profile');
    const { settings } = (await owner('GET', 'browser/profiles')).find(({ name }) => name === 'work');
    assert.equal(settings.locale, 'pt-PT');
  });

  await step('the owner writes guidance', async () => {
    await phone.tap('Back', /^Guidance/, 'New note');
    await phone.submit('Save', {
      Site: `https://www.${SHOP}/`,
      'What agents should know': 'Use the search.',
    });
    await phone.control(`${SHOP} Use the search.`).waitFor();
  });

  await phone.close();
});
