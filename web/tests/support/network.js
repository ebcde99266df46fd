// The phone's network: a proxy that carries all of the browser's requests, and that can fail.
// It passes on only what is for loopback, and notes the rest.

import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { text } from 'node:stream/consumers';

const isLoopback = ({ hostname }) => hostname === '127.0.0.1' || /(^|\.)localhost$/.test(hostname);

export class Network {
  /** Of each request: its `url`, and the `bytes` of its answer's body as they were sent. */
  seen = [];
  outside = [];
  /** While this is set, traffic is discarded, and no connection is closed. */
  isSilent = false;
  /** The next request whose address matches reaches the server, and its answer is lost. */
  losesAnswerTo;
  /** By path, a function that changes the text of the answer. */
  rewrites = {};

  #server = http.createServer((...exchange) => this.#forward(...exchange));
  #tunnels = new Set();

  async start() {
    this.#server.on('connect', (request, socket) => this.#tunnel(new URL(`http://${request.url}`), socket));
    await once(this.#server.listen(0, '127.0.0.1').unref(), 'listening');
    return `http://127.0.0.1:${this.#server.address().port}`;
  }

  stop() {
    for (const socket of this.#tunnels) socket.destroy();
    this.#server.close().closeAllConnections();
  }

  #forward(request, response) {
    const url = new URL(request.url);
    if (!isLoopback(url)) {
      this.outside.push(url.href);
      return response.writeHead(502).end();
    }
    if (this.isSilent) return;
    const record = { url, bytes: 0 };
    this.seen.push(record);
    const rewrite = this.rewrites[url.pathname];
    const headers = rewrite ? { host: url.host } : request.headers;
    const options = {
      host: '127.0.0.1',
      port: url.port,
      path: url.pathname + url.search,
      method: request.method,
      headers,
      agent: false,
    };
    const upstream = http.request(options, async (answer) => {
      if (this.losesAnswerTo?.test(url.href)) {
        this.losesAnswerTo = undefined;
        return response.writeHead(504).end();
      }
      if (rewrite)
        return response
          .setHeader('content-type', answer.headers['content-type'])
          .end(rewrite(await text(answer)));
      response.writeHead(answer.statusCode, answer.headers).flushHeaders();
      // A stream that has lost bytes never carries any more, as after a change of address.
      let isDead = false;
      answer.on('data', (chunk) => {
        record.bytes += chunk.length;
        if (!(isDead ||= this.isSilent)) response.write(chunk);
      });
      answer.on(
        'close',
        () => isDead || this.isSilent || (answer.complete ? response.end() : response.destroy()),
      );
    });
    upstream.on('error', () => response.destroy());
    response.on('close', () => upstream.destroy());
    request.pipe(upstream);
  }

  #tunnel(url, socket) {
    socket.on('error', () => socket.destroy());
    if (!isLoopback(url)) {
      this.outside.push(url.host);
      return socket.destroy();
    }
    this.#tunnels.add(socket);
    const upstream = net.connect(url.port, '127.0.0.1').on('error', () => socket.destroy());
    socket.on('close', () => upstream.destroy());
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(upstream).pipe(socket);
  }
}
