// A desktop's screen, seen and driven by touch.

import assert from 'node:assert/strict';
import { inspect } from './support/inspect.js';
import { Phone } from './support/phone.js';
import { eventually, origin, owner, sh } from './support/server.js';
import { story } from './support/story.js';

story("a desktop's screen", async (step, browser) => {
  const phone = await Phone.paired(browser);
  const { page } = phone;
  const canvas = page.locator('.desktop-frame canvas');
  const says = (script, text) =>
    eventually(`${script} says ${text}`, async () => (await sh('desk', `${script} || true`)).includes(text));
  const shows = (colour) =>
    eventually(`the middle is ${colour}`, async () => {
      const middle = await canvas.evaluate((it) => it.getContext('2d').getImageData(350, 450, 1, 1).data);
      return colour.every((part, at) => Math.abs(part - middle[at]) < 8);
    });
  const BACKGROUND = [28, 74, 64];

  await step('it is shown as wide as the phone', async () => {
    await phone.tap('Computers', 'New computer');
    await page.getByRole('radio', { name: /^desktop/ }).check();
    await inspect(phone, 'new-computer');
    await phone.submit('Create', { Name: 'desk' });
    await phone.tap('Screen');
    await shows(BACKGROUND);
    assert.equal(Math.round((await canvas.boundingBox()).width), 390);
  });

  await step("a tap opens a terminal, and the phone's keyboard types in it", async () => {
    const { x, y, width } = await canvas.boundingBox();
    await page.touchscreen.tap(x + (158 * width) / 1024, y + (16 * width) / 1024);
    await says('xdotool getactivewindow getwindowname', 'user@');
    await phone.tap('Keyboard');
    await page.keyboard.insertText('never run');
    await phone.tap('Ctrl');
    await page.keyboard.insertText('u');
    // As a keyboard does that corrects a word.
    const input = await phone.context.newCDPSession(page);
    await input.send('Input.imeSetComposition', { text: 'ehco', selectionStart: 4, selectionEnd: 4 });
    await page.keyboard.insertText('echo');
    await page.keyboard.insertText(' "Grüße, $((6 * 7)) €" | tee typedd');
    await page.keyboard.press('Backspace');
    await page.keyboard.press('Enter');
    await says('cat typed', 'Grüße, 42 €');
    await sh('desk', 'xdotool mousemove 900 650');
    await inspect(phone, 'screen');
    await phone.tap('Keyboard');
  });

  await step('zoomed, a tap lands on the very pixel', async () => {
    await phone.tap('Zoom');
    const { x, y } = await canvas.boundingBox();
    await page.touchscreen.tap(x + 300, y + 400);
    await says('xdotool getmouselocation', 'x:300 y:400');
    await inspect(phone, 'screen-zoomed');
    await phone.tap('Zoom');
  });

  await step('a real keyboard works too, and a lost connection is made again', async () => {
    await owner('POST', 'computers/desk/sleep');
    await phone.sees('The connection was lost');
    await phone.tap('Connect again');
    await page.locator('.desktop-frame canvas:focus').waitFor();
    await page.keyboard.type('exit\n');
    await shows(BACKGROUND);
  });

  await step('strangers and revoked devices do not see it', async () => {
    assert.equal((await fetch(`${origin}/v1/computers/desk/screen`)).status, 401);
    const closed = page.waitForEvent('websocket').then((socket) => socket.waitForEvent('close'));
    await phone.tap('Back', 'Preview', 'Screen');
    await shows(BACKGROUND);
    for (const { id } of await owner('GET', 'devices')) await owner('DELETE', `devices/${id}`);
    await closed;
  });

  await phone.close();
  await owner('DELETE', 'computers/desk');
});
