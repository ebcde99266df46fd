import { test } from 'node:test';
import { launch } from './phone.js';

/**
 * A test whose steps build on each other, so the first to fail ends it.
 * `tell` gets `step`, and the browser.
 */
export function story(name, tell) {
  test(name, async (t) => {
    const browser = await launch();
    t.after(() => browser.close());
    async function step(what, action) {
      let failure;
      await t.test(what, (t) => action(t).catch((error) => Promise.reject((failure = error))));
      if (!failure) return;
      for (const page of browser.contexts().flatMap((context) => context.pages())) {
        t.diagnostic(`${page.url()} showed:\n${await page.locator('body').ariaSnapshot()}`);
      }
      throw new Error(`cannot go on after: ${what}`);
    }
    await tell(step, browser);
  });
}
