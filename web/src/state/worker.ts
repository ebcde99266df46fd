// The page's side of the service worker: updates, and taps on notifications.

import { signal } from '@preact/signals';

/** A new version that is ready. Drafts and the outbox outlast the reload that it needs. */
export const update = signal<ServiceWorker | null>(null);

export const applyUpdate = () => update.value?.postMessage('take over');

export async function startWorker() {
  if (!('serviceWorker' in navigator)) return;
  const workers = navigator.serviceWorker;
  workers.onmessage = ({ data }: MessageEvent<{ show: string }>) => (location.hash = data.show);
  // In every tab, since the old version's files are gone.
  workers.oncontrollerchange = () => {
    if (update.value) location.reload();
  };

  const registration = await workers.register('/sw.js');
  const check = () => {
    if (workers.controller && registration.waiting) update.value = registration.waiting;
  };
  const watch = () => registration.installing?.addEventListener('statechange', check);
  registration.onupdatefound = watch;
  watch();
  check();
  // An installed app may go weeks without a reload.
  document.addEventListener('visibilitychange', () => {
    if (!document.hidden) registration.update().catch(console.warn);
  });
}

/** Takes away the notifications that lead to what is now on show. */
export async function dismissNotifications(hash: string) {
  if (!('serviceWorker' in navigator && 'Notification' in window)) return;
  const registration = await navigator.serviceWorker.getRegistration();
  for (const shown of (await registration?.getNotifications()) ?? []) {
    if (String(shown.data).endsWith(hash)) shown.close();
  }
}
