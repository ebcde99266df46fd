// From connecting mail to an errand that sends one, and on to the people who share the server.

import assert from 'node:assert/strict';
import { inspect } from './support/inspect.js';
import { importNotes } from './support/notes.js';
import { Phone } from './support/phone.js';
import { owner } from './support/server.js';
import { story } from './support/story.js';

const { MAIL_PASSWORD, TRACKER } = process.env;

story('the assistant', async (step, browser) => {
  importNotes();
  const phone = await Phone.paired(browser);
  const { page } = phone;
  const card = page.getByRole('region', { name: 'Approval' });
  const answer = (name) => card.getByRole('button', { name, exact: true }).click();

  await step('mail is connected, and a wrong password loses nothing that was typed', async () => {
    await phone.tap('Settings', 'Connections', 'Connect', /^Gmail/);
    await phone.sees('2-Step Verification');
    await inspect(phone, 'connect');
    await phone.tap('Back', /^Any mail/);
    await page.getByLabel(/^IMAP server/).fill('mail.example.com');
    await phone.fill({
      'Mail address': 'owner@example.com',
      Password: 'wrong',
      'SMTP server': 'plain://mail.example.com',
    });
    await phone.tap('Connect');
    await phone.sees('login was refused');
    await phone.fill({ Password: MAIL_PASSWORD });
    await phone.tap('Connect');
    await phone.sees(/Connected$/);
  });

  await step('a service is signed in to, and its word about reading is taken', async () => {
    await phone.go('settings/connect/mcp');
    await page.locator('[name=field-url]').fill('https://tracker.test/mcp');
    await phone.fill({ Name: 'tracker' });
    await phone.tap('Connect');
    const signIn = await phone.control('Sign in at tracker.test').getAttribute('href');
    await page.goto(signIn.replace('https://tracker.test', TRACKER));
    await phone.sees('2 actions');
    await phone.tap(/^Reading/, /^Does not ask/);
    await phone.control('Reading Does not ask').waitFor();
    assert.equal(await page.locator('.row-end', { hasText: 'Asks' }).count(), 1);
    await inspect(phone, 'connection');
    await phone.tap('Disconnect');
    await phone.submit('Disconnect');
    await phone.stopsSeeing('tracker.test');
  });

  await step('an errand goes to a task agent, whose mail waits for approval', async () => {
    await phone.go('');
    await phone.tap(/^Assistant/);
    await phone.say('Tell my colleague when I land in Lisbon.');
    await card.getByText('Shall we meet there at three?').waitFor();
    await phone.sees('I am writing to them now');
    assert.deepEqual(await card.locator('dt').allInnerTexts(), ['From', 'To', 'Subject', 'Body']);
    await inspect(phone, 'consent');
    await phone.tap('your trip');
    await phone.sees('Booking reference');
    await phone.tap('Back');
    await page.locator('.errand').click();
    await page.getByRole('heading', { name: 'tell-colleague', exact: true }).waitFor();
    await answer('Always');
    await phone.submit('Always allow');
    await phone.sees('The mail has gone.');
    await phone.tap('Back');
    await phone.sees('Your colleague knows.');
    await phone.sees('Always allowed: Send mail');
    // A report is not shown as the user's own words.
    assert.equal(await page.locator('.bubble').count(), 1);
  });

  await step(
    'a mail to someone else asks again, and a change of preferences is shown, both whole',
    async () => {
      await phone.say('Send the notes.');
      await card.getByText('Notes<U+202E>').waitFor();
      await phone.sees('Scroll for the rest');
      await card.locator('.ask-body').evaluate((body) => body.scrollTo(0, body.scrollHeight));
      await phone.stopsSeeing('Scroll for the rest');
      await card.getByText('<b>The secret</b>').waitFor();
      await answer('No');
      await phone.sees('I was refused.');
      await page.locator('.answers pre', { hasText: 'ask-nobody' }).waitFor();
      await inspect(phone, 'preference');
    },
  );

  await step('what it did is observed, and permissions and schedules are taken back', async () => {
    await phone.go('memory/observations');
    await phone.fill({ 'Search observations': 'refused' });
    await phone.tap('Messages', /I was refused/, 'Close');
    await inspect(phone, 'observations');
    await phone.go('settings/permissions');
    await phone.sees('mail send · colleague@example.com');
    await phone.tap('Withdraw mail send');
    await phone.submit('Withdraw');
    await owner('POST', 'schedules', { text: 'Check in for the flight', cron: '0 9 1 1 *' });
    await phone.go('settings/schedules');
    await phone.tap('Delete this schedule');
    await phone.submit('Delete');
    assert.deepEqual([await owner('GET', 'permissions'), await owner('GET', 'schedules')], [[], []]);
  });

  await step('a coding agent’s computer is granted tools', async () => {
    const { id } = await owner('POST', 'computers', { name: 'work' });
    await phone.go(`computers/${id}`);
    await phone.tap('Tools and memory');
    await page.getByRole('checkbox', { name: /^web/ }).check();
    await phone.submit('Save');
    assert.deepEqual(await owner('GET', `computers/${id}/tools`), ['web']);
  });

  const friend = await Phone.open(browser, { timezoneId: 'Europe/Lisbon' });
  await step('an invited user gets a roost of their own, and is heard', async () => {
    await phone.go('settings/invitations');
    await phone.tap('Invite someone', 'Make the link');
    const link = await page.locator('.copyable code').innerText();
    await friend.page.goto(`/${new URL(link).hash}`);
    await friend.fill({ 'Your name': 'Friend' });
    await friend.tap('Join', 'Not now', 'Memory', 'Workstreams');
    await friend.control('active').waitFor();
    await friend.go('settings');
    await friend.tap('You');
    await friend.sees('Europe/Lisbon');
    await friend.tap('Back', 'Feedback', 'Write');
    await friend.submit('Send', { 'For the server’s owner': 'May I have more computers?' });

    await phone.go('settings/people');
    await phone.tap(/^Friend/, 'Limits');
    await phone.fill({ Computers: '12' });
    await inspect(phone, 'limits');
    await phone.submit('Save');
    await phone.sees('0 of 12');
    await phone.go('settings/feedback');
    await phone.tap(/^May I have/);
    await phone.submit('Reply', { 'Your reply': 'You have twelve now.' });
    await friend.page.reload();
    await friend.tap(/^May I have/);
    await friend.sees('You have twelve now.');
  });

  await step('the owner sees the load, the cost and the node', async () => {
    await phone.go('settings');
    await phone.tap('Load, cost and nodes', '1 hour');
    await phone.sees(/[1-9]\d* running · \d+ asleep/);
    await page.locator('.plot .bars[d^=M]').waitFor();
    await inspect(phone, 'server');
    await page.getByRole('slider', { name: 'Memory over time' }).press('ArrowLeft');
    await phone.sees(/iB · Today/);
    await phone.tap(/running .* Ready$/);
    await phone.sees('It takes computers.');
    assert.equal(await phone.control('Drain').count(), 0);
    await phone.tap('Close');
  });

  await step('an admin sets limits, until the owner deletes them', async () => {
    await phone.go('settings/people');
    await phone.tap(/^Friend/, 'Role Member', /^Admin/);
    await phone.control('Role Admin').waitFor();
    await friend.go('settings');
    await friend.page.reload();
    await friend.tap('Users', 'Limits of newcomers');
    await friend.submit('Save', { Images: '3' });
    assert.equal((await owner('GET', 'terms')).quota.images, 3);
    await phone.tap('Delete');
    await phone.submit('Delete', { 'Type their name': 'Friend' });
    await friend.sees('Pair this device');
    await friend.close();
  });

  await phone.close();
});
