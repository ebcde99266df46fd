// In Chromium, a preview's page tries to act as the user and to read another preview.
// It takes the web app's folder and a pairing link.
import assert from "node:assert/strict";
import { createRequire } from "node:module";

const [web, link] = process.argv.slice(2);
const { chromium } = createRequire(`${web}/`)("playwright-core");
const [app, code] = link.split("/#/pair/");
const names = "MAP *.test 127.0.0.1, MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
const browser = await chromium.launch({
  executablePath: "/usr/bin/chromium",
  args: [`--host-resolver-rules=${names}`, "--no-proxy-server", "--ignore-certificate-errors"],
});
const context = await browser.newContext();
context.setDefaultTimeout(120_000);

const home = await context.newPage();
await home.goto(app);
const api = (path, body) =>
  home.evaluate(
    async ([path, body]) => (await fetch(`/v1/${path}`, body && { method: "POST", body: JSON.stringify(body) })).json(),
    [path, body],
  );
const device = await api("pair", { code, name: "Chromium" });
const [credential] = await context.cookies();

async function open(port) {
  const { url } = await api("computers/a/previews", { port });
  const [tab] = await Promise.all([context.waitForEvent("page"), home.evaluate((url) => void window.open(url), url)]);
  await tab.waitForFunction((port) => document.title === `${port}`, port);
  return tab;
}
const [evil, other] = [await open(3000), await open(3001)];
const victim = new URL(other.url()).origin;

// The other preview works, and leaves a session and a cached script behind.
const own = await other.evaluate(async () => {
  await fetch("/?set-cookie=session=private;HttpOnly;Domain=" + location.hostname);
  const pages = await Promise.all([...Array(100).keys()].map(async (n) => (await fetch(`/${n}`)).ok));
  const socket = new WebSocket(location.origin.replace("http", "ws"));
  const greeting = await new Promise((heard) => (socket.onmessage = (event) => heard(event.data)));
  await fetch("/secret.js");
  return [pages.every(Boolean), greeting, (await (await fetch("/headers")).json()).cookie];
});
assert.deepEqual(own, [true, "hello", "session=private"]);

const got = await evil.evaluate(
  async ([app, victim, name]) => {
    const read = (url) => fetch(url, { credentials: "include" }).then((answer) => answer.text(), () => null);
    const socket = (url) =>
      new Promise((done) => Object.assign(new WebSocket(url.replace("http", "ws")), { onopen: () => done(true), onerror: () => done(false) }));
    const load = (tag, src) =>
      new Promise((done) => document.head.append(Object.assign(document.createElement(tag), { src, onload: done, onerror: done })));
    await fetch(`${app}/v1/keys`, { method: "POST", mode: "no-cors", credentials: "include", body: '{"label":"stolen"}' }).catch(() => {});
    await load("script", `${victim}/secret.js`);
    for (const attributes of ["Path=/", "Path=/v1", `Path=/; Domain=${new URL(app).hostname}`]) {
      const planted = `${name}=planted; ${attributes}${isSecureContext ? "; Secure" : ""}`;
      await fetch(`/?set-cookie=${encodeURIComponent(`${planted}; HttpOnly`)}&clear-site-data="cookies"`);
      if (location.protocol === "https:") document.cookie = planted;
    }
    return {
      opener: window.opener,
      seenByScript: document.cookie,
      seenByGuest: (await (await fetch("/headers")).json()).cookie ?? "",
      api: await read(`${app}/v1/devices`),
      terminal: await socket(`${app}/v1/computers/a/exec`),
      page: await read(`${victim}/?x-reader=${location.origin}`),
      socket: await socket(victim),
      script: window.leak ?? null,
    };
  },
  [app, victim, credential.name],
);
const nothing = { opener: null, seenByScript: "", seenByGuest: "", api: null, terminal: false, page: null, socket: false, script: null };
assert.deepEqual(got, nothing);
assert.deepEqual([await api("keys"), (await api("me")).device], [[], device.id]);

// Signing out of a preview works, though the removal does not say HttpOnly.
const afterwards = await other.evaluate(async () => {
  await fetch("/?set-cookie=session=;Max-Age=0");
  return (await (await fetch("/headers")).json()).cookie;
});
assert.equal(afterwards, undefined);

// With the user's cookie out of the way, as a full jar can bring about, a script still cannot put in its own.
await context.clearCookies({ name: credential.name });
await evil.evaluate(({ name, value }) => (document.cookie = `${name}=${value}; Path=/; Secure`), credential);
assert.equal((await api("me")).kind, "unauthorized");

await browser.close();
