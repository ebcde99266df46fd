// A plugin for OpenCode. Its protocol side calls its own server over loopback, and keeps the
// connection. After a sleep the server finds that idle and closes it just as it is used again,
// which loses a prompt or an approval. So those connections are not kept.
const plain = globalThis.fetch;
globalThis.fetch = Object.assign((request, options) => {
  const isOwn = String(request.url ?? request).startsWith("http://127.0.0.1:");
  return plain(request, isOwn ? { ...options, keepalive: false, timeout: false } : options);
}, plain);

export const Roost = async () => ({});
