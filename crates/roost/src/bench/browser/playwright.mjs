// Playwright's side of the benchmarks. For each line of input it prints one round's microseconds and bytes.
import assert from 'node:assert';
import { spawn } from 'node:child_process';
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';

const [task, address] = process.argv.slice(2);
const executablePath = '/usr/lib/chromium/chromium';
const micros = (since) => Math.round((performance.now() - since) * 1000);

async function lease() {
  const { chromium } = createRequire(import.meta.url)('playwright-core');
  const visit = async (path, storageState) => {
    const browser = await chromium.launch({ executablePath, args: ['--disable-gpu'], timeout: 0 });
    const page = await (await browser.newContext({ storageState })).newPage();
    await page.goto(address + path);
    return { browser, page };
  };
  const first = await visit('/login');
  const state = await first.page.context().storageState();
  await first.browser.close();
  return async () => {
    const started = performance.now();
    const { browser, page } = await visit('/account', state);
    const text = await page.innerText('body');
    const took = micros(started);
    await browser.close();
    assert.match(text, /Signed in and stored/);
    return [took, text.length];
  };
}

async function action() {
  // By default it would also rest for 500 ms after each click, and then take another snapshot.
  const quickest = ['--timeout-settle=0', '--snapshot-mode=none'];
  const program = new URL('node_modules/@playwright/mcp/cli.js', import.meta.url).pathname;
  const options = [
    '--headless',
    '--isolated',
    '--no-sandbox',
    '--executable-path',
    executablePath,
    ...quickest,
  ];
  const server = spawn(process.execPath, [program, ...options], { stdio: ['pipe', 'pipe', 'inherit'] });
  const answers = createInterface(server.stdout)[Symbol.asyncIterator]();
  let id = 0;
  const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const ask = async (method, params) => {
    send({ id: ++id, method, params });
    for (;;) {
      const answer = JSON.parse((await answers.next()).value);
      assert(!answer.error && !answer.result?.isError, JSON.stringify(answer));
      if (answer.id === id && answer.result) return answer.result;
    }
  };
  const call = async (name, given) => (await ask('tools/call', { name, arguments: given })).content[0].text;
  await ask('initialize', {
    protocolVersion: '2025-06-18',
    capabilities: {},
    clientInfo: { name: 'bench', version: '1' },
  });
  send({ method: 'notifications/initialized' });
  await call('browser_navigate', { url: address });
  return async () => {
    const started = performance.now();
    const seen = await call('browser_snapshot', {});
    await call('browser_click', { target: seen.match(/button "Add".*\[ref=(\w+)\]/)[1] });
    const took = micros(started);
    const count = (snapshot) => Number(snapshot.match(/\b[78]\d{3}"/)[0].slice(0, -1));
    assert.equal(count(await call('browser_snapshot', {})), count(seen) + 1);
    return [took, Buffer.byteLength(seen)];
  };
}

const round = await { lease, action }[task]();
const lines = createInterface(process.stdin)[Symbol.asyncIterator]();
while (!(await lines.next()).done) console.log((await round()).join(' '));
process.exit();
