// Chromium as a phone, driven by what its user sees.

import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { Network } from './network.js';
import { origin, owner, PATIENCE_MS } from './server.js';

const FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  // This replaces Playwright's own list.
  '--disable-features=AimEnabled,AutofillServerCommunication,HttpsUpgrades,LensOverlay,MediaRouter,' +
    'NetworkTimeServiceQuerying,OptimizationHints,PaintHolding,Translate',
  // Whatever slips past the proxy finds no address.
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];

export const PHONE = {
  viewport: { width: 390, height: 844 },
  deviceScaleFactor: 2,
  isMobile: true,
  hasTouch: true,
};
export const DESKTOP = { viewport: { width: 1280, height: 800 } };

export function launch() {
  const places = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium'));
  const executablePath = process.env.CHROMIUM ?? places.find(existsSync);
  assert(executablePath, 'chromium is not on PATH: install it, or name it in CHROMIUM');
  return chromium.launch({ executablePath, args: FLAGS });
}

export class Phone {
  network = new Network();
  /** Checked at the close: uncaught errors, a script's dialogs, what the page's policy blocked, and flaws. */
  faults = [];

  static async open(browser, device = PHONE) {
    const phone = new Phone();
    const proxy = { server: await phone.network.start(), bypass: '<-loopback>' };
    phone.context = await browser.newContext({ ...device, proxy, baseURL: origin, locale: 'en-US' });
    phone.context.setDefaultTimeout(PATIENCE_MS);
    phone.page = await phone.context.newPage();
    phone.page.on('pageerror', (error) => phone.faults.push(error.stack));
    phone.page.on('dialog', (dialog) => phone.faults.push(dialog.message()) && dialog.dismiss());
    phone.page.on(
      'console',
      (line) => line.text().includes('Content Security Policy') && phone.faults.push(line.text()),
    );
    return phone;
  }

  static async paired(browser, device) {
    const phone = await Phone.open(browser, device);
    await phone.page.goto((await owner('POST', 'pairings')).url);
    await phone.tap('Pair');
    await phone.page.waitForURL(/welcome/);
    await phone.go('');
    return phone;
  }

  async close() {
    await this.context.close();
    this.network.stop();
    assert.deepEqual({ faults: this.faults, outside: this.network.outside }, { faults: [], outside: [] });
  }

  go(route) {
    return this.page.goto(`/#/${route}`);
  }

  /** The sheet if one is open, and else the page. */
  get front() {
    return this.page.locator('body:not(:has(dialog[open])), dialog[open]');
  }

  /** A string is the whole name. */
  control(name) {
    const named = (role) => this.front.getByRole(role, { name, exact: true });
    return named('button').or(named('link')).last();
  }

  async tap(...names) {
    for (const name of names) await this.control(name).click();
  }

  async fill(fields) {
    for (const [label, text] of Object.entries(fields)) {
      await this.front.getByLabel(label, { exact: true }).filter({ visible: true }).fill(text);
    }
  }

  /** Fills in the open sheet, and waits until it has done its work. */
  async submit(action, fields = {}) {
    await this.page.getByRole('dialog').getByRole('button', { name: action, exact: true }).waitFor();
    await this.fill(fields);
    await this.tap(action);
    await this.page.getByRole('dialog').waitFor({ state: 'detached' });
  }

  async say(...lines) {
    await this.fill({ Message: lines.join('\n') });
    await this.tap('Send');
  }

  sees(text) {
    return this.page.getByText(text).filter({ visible: true }).first().waitFor();
  }

  stopsSeeing(text) {
    return this.page.getByText(text).filter({ visible: true }).first().waitFor({ state: 'detached' });
  }
}
