// A site for a leased browser. Its controls are at known places, and it reports what is done to them.

import { once } from 'node:events';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { owner } from './server.js';

export const SHOP = 'teapots.example';
export const PLACES = { name: 100, size: 160, slider: 220, dialog: 280, popup: 340 };
const at = (name) =>
  `style="position: absolute; left: 20px; top: ${PLACES[name] - 20}px; width: 300px; height: 40px; margin: 0"`;

const PAGES = {
  '/': `<body style="height: 3000px; background: rgb(250 240 200)"><h1>Are you a person?</h1>
    <input ${at('name')} placeholder=Name onkeydown="event.key === 'Enter' && tell('name', value)">
    <select ${at('size')} onchange="tell('size', value)"><option>Small<option>Large</select>
    <input ${at('slider')} type=range value=0 onchange="tell('slider', value), fade(0)">
    <button ${at('dialog')} onclick="tell('answer', prompt('What is six times seven?'))">Question</button>
    <button ${at('popup')} onclick="window.open('/terms')">Terms</button>
    <script>
      const tell = (name, value) => fetch('/told/' + name, { method: 'POST', body: value });
      function fade(step) {
        document.body.style.background = 'rgb(' + (250 - step * 10) + ' 240 200)';
        if (step < 12) requestAnimationFrame(() => fade(step + 1));
      }
      onresize = () => tell('width', innerWidth);
      onscrollend = () => tell('scrolled', scrollY);
    </script>`,
  '/terms': '<title>Terms</title><body style="background: rgb(200 220 250)">',
  '/checkout':
    '<form method=post action=/told/order style="zoom: 4"><p>One teapot</p><p>Total: $24.00</p><button>Pay now</button></form>',
};

/** Serves it, and returns the last thing that it was told under each name. */
export async function openShop() {
  const told = {};
  const server = http.createServer(async (request, response) => {
    const [, name] = request.url.split('/told/');
    if (name) told[name] = await text(request);
    response.writeHead(200, {
      'content-type': 'text/html; charset=utf-8',
      'set-cookie': 'visitor=1; Max-Age=86400',
    });
    response.end(`<!doctype html>${PAGES[request.url] ?? 'Thank you'}`);
  });
  server.on('connection', (socket) => socket.unref());
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  await owner('PUT', `routes/${SHOP}`, { url: `http://127.0.0.1:${server.address().port}` });
  // A browser reaches whatever is not denied, and Chromium has errands of its own.
  await owner('POST', 'network/deny', { host: '*' });
  await owner('POST', 'network/allow', { host: SHOP });
  return told;
}
