// Opens the app offline, and shows notifications. It never stores or answers for the API.
//
// A version serves only its own files, those loaded on demand too, so a page that is open during an
// upgrade stays whole. The next version waits until the page asks for it, or is closed.

declare const self: ServiceWorkerGlobalScope;
/** Written by vite.config.js. */
declare const BUILD: { version: string; files: string[] };

interface Push {
  title: string;
  body: string;
  url: string;
  tag: string;
}

self.addEventListener('install', (event) => {
  event.waitUntil(caches.open(BUILD.version).then((cache) => cache.addAll(BUILD.files)));
});

self.addEventListener('message', (event) => {
  if (event.data === 'take over') void self.skipWaiting();
});

self.addEventListener('activate', (event) => {
  event.waitUntil(takeOver());
});

self.addEventListener('fetch', (event) => {
  const { origin, pathname } = new URL(event.request.url);
  if (event.request.method !== 'GET' || origin !== location.origin || !BUILD.files.includes(pathname)) return;
  const kept = caches.match(pathname, { cacheName: BUILD.version, ignoreVary: true });
  event.respondWith(kept.then((response) => response ?? fetch(event.request)));
});

// Safari ends the subscription of an app that takes a push without showing it.
self.addEventListener('push', (event) => {
  const { title, body, url, tag } = event.data?.json() as Push;
  const icons = { icon: '/icons/icon-192.png', badge: '/icons/badge.png' };
  // Without `renotify`, a conversation's second notification would replace its first in silence.
  const options = { body, tag, renotify: tag !== '', data: url, ...icons };
  event.waitUntil(self.registration.showNotification(title, options));
});

self.addEventListener('notificationclick', (event) => {
  event.notification.close();
  event.waitUntil(show(new URL(event.notification.data as string, location.origin).hash));
});

async function takeOver() {
  const old = (await caches.keys()).filter((name) => name !== BUILD.version);
  await Promise.all(old.map((name) => caches.delete(name)));
  await self.clients.claim();
}

async function show(hash: string) {
  const [open] = await self.clients.matchAll({ type: 'window' });
  open?.postMessage({ show: hash });
  await (open ? open.focus() : self.clients.openWindow(`/${hash}`));
}

export {};
