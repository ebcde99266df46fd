// A plugin for OpenCode. Its protocol side calls its own server over loopback, and keeps the
// connection. After a sleep the server finds that idle and closes it just as it is used again,
// which loses a prompt or an approval. So those connections are not kept.
const plain = globalThis.fetch;

/**
 * @param {Request | URL | string} request
 * @param {RequestInit} [options]
 * @returns {Promise<Response>}
 */
function fetchAfresh(request, options) {
  const url = typeof request === "object" && "url" in request ? request.url : String(request);
  // `timeout` is Bun's. The prompt's request stays open for as long as an approval does.
  const afresh = { ...options, keepalive: false, timeout: false };
  return plain(request, url.startsWith("http://127.0.0.1:") ? afresh : options);
}

globalThis.fetch = Object.assign(fetchAfresh, plain);

/** @returns {Promise<object>} Its hooks, of which it needs none. */
export const Roost = async () => ({});
