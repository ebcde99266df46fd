// Checks a screen in both themes. With ROOST_SCREENSHOTS=FOLDER, it also leaves pictures there.

import axe from 'axe-core';

/** Runs in the page. Links within a sentence are exempt, as in WCAG, and so is the terminal's hidden field. */
function smallTargets() {
  const targets = document.querySelectorAll('a, button, summary, input, textarea:not(.xterm *)');
  return [...targets]
    .map((target) => target.closest('label') ?? target)
    .filter((target) => {
      const { width, height } = target.getBoundingClientRect();
      return target.checkVisibility() && Math.min(width, height) < 43.9;
    })
    .map((target) => `too small: ${target.outerHTML.slice(0, 120)}`);
}

/** Runs in the page. */
function overflowing() {
  return [...document.querySelectorAll('.scroller, .sheet-body, .screen')]
    .filter((box) => box.scrollWidth > box.clientWidth)
    .map((box) => `wider than the screen: ${box.className}`);
}

/** Runs in the page. Colours are all that differ between the themes. */
async function violations(isColoursOnly) {
  // That canvas is a desktop's pointer, which noVNC draws over the page.
  const page = { exclude: ['body > canvas'] };
  const { violations } = await window.axe.run(page, isColoursOnly ? { runOnly: ['color-contrast'] } : {});
  return violations.flatMap(({ id, nodes }) =>
    nodes.map(({ html, failureSummary }) => `${id}: ${html.slice(0, 120)} ${failureSummary}`),
  );
}

export async function inspect({ page, faults }, name) {
  const unsettled = page
    .locator('.loading, .button[aria-busy=true], .ask :disabled')
    .filter({ visible: true });
  await unsettled.first().waitFor({ state: 'detached' });
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source);
  const found = [];
  for (const colorScheme of ['dark', 'light']) {
    await page.emulateMedia({ colorScheme, reducedMotion: 'reduce' });
    const folder = process.env.ROOST_SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${name}-${colorScheme}.png` });
    found.push(...(await page.evaluate(violations, colorScheme === 'dark')));
  }
  found.push(...(await page.evaluate(smallTargets)), ...(await page.evaluate(overflowing)));
  faults.push(...found.map((fault) => `${name}: ${fault}`));
}
