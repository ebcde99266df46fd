// Voice notes and calls. The microphone plays tones, which the test's speech service hears as their pitch.

import assert from 'node:assert/strict';
import { inspect } from './support/inspect.js';
import { Phone } from './support/phone.js';
import { owner } from './support/server.js';
import { story } from './support/story.js';

/** Runs in the page. `sound` ends once its tone has gone into the microphone. */
function microphone() {
  const context = new AudioContext();
  let input;
  navigator.mediaDevices.getUserMedia = async () => {
    if (window.isDenied) throw new DOMException('denied', 'NotAllowedError');
    await context.resume();
    input = context.createMediaStreamDestination();
    return input.stream;
  };
  window.isListening = () => input.stream.active;
  window.sound = (frequency) => {
    const tone = new OscillatorNode(context, { frequency });
    tone.connect(new GainNode(context, { gain: 0.3 })).connect(input);
    tone.start();
    tone.stop(context.currentTime + 1);
    return new Promise((end) => (tone.onended = () => end()));
  };
}

story('speaking to the assistant', async (step, browser) => {
  const phone = await Phone.paired(browser);
  const { page } = phone;
  await page.addInitScript(microphone);
  await page.reload();
  const sound = (frequency) => page.evaluate((frequency) => window.sound(frequency), frequency);
  const isListening = () => page.evaluate(() => window.isListening());
  const { id } = await owner('POST', 'conversations', { name: 'assistant', agent: 'assistant' });

  await step('a refused microphone is explained', async () => {
    await phone.go(`c/${id}`);
    await page.evaluate(() => (window.isDenied = true));
    await phone.tap('Record a voice note');
    await phone.sees('may not use the microphone');
    await page.evaluate(() => (window.isDenied = false));
  });

  await step('a voice note outlasts a lost answer, and becomes a message', async () => {
    await phone.tap('Record a voice note');
    await phone.sees(/Recording 0:/);
    await sound(400);
    await inspect(phone, 'voice-note');
    phone.network.losesAnswerTo = /transcriptions/;
    await phone.tap('Done');
    await phone.sees('answered 504');
    assert.equal(await isListening(), false);
    await phone.submit('Done');
    await phone.sees('Noted.');
    await page.getByRole('alert').last().waitFor({ state: 'detached' });
  });

  await step("a call gets the assistant's answer, and ends with its screen", async () => {
    await phone.go(`c/${id}/call`);
    await phone.tap('Start the call');
    await phone.sees(/^Listening$/);
    await phone.tap('Mute');
    await sound(800);
    await phone.tap('Unmute');
    await sound(600);
    await phone.sees('Let me check. It leaves at nine.');
    assert.deepEqual(await page.locator('[data-users=true]').allTextContents(), ['A tone of 600 hertz']);
    await phone.sees(/^Listening$/);
    assert.equal(await page.getByRole('alert').count(), 0);
    await inspect(phone, 'call');
    await phone.tap('Hang up');
    await phone.sees('Told.');
    assert.equal(await isListening(), false);
  });

  await step('the owner tries a voice, and turns speech off', async () => {
    await phone.go('settings/speech');
    await phone.tap('Play bright');
    await page.waitForFunction(() => document.querySelector('audio')?.duration === 1);
    await inspect(phone, 'speech');
    await phone.tap('Turn off');
    await phone.submit('Turn off');
    await phone.sees('Speech is off');
    await phone.close();
  });
});
