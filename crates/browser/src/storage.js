// Reads and writes the storage of the origin that the hidden tab is on. No script of the site's runs there.

const done = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = request.onblocked = () => reject(request.error);
  });
const base64 = (...range) => new Uint8Array(...range).toBase64();
const bytes = (text) => Uint8Array.fromBase64(text).buffer;

/** What JSON has no form for becomes a list that starts with its type. So does every real list. */
async function encode(value, outer = []) {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'number') return Number.isFinite(value) ? value : ['Number', String(value)];
  if (typeof value !== 'object') return [typeof value, String(value)];
  if (outer.includes(value)) throw new Error('a value contains itself');
  const inner = (other) => encode(other, [...outer, value]);
  const type = Object.prototype.toString.call(value).slice(8, -1);
  if (ArrayBuffer.isView(value))
    return ['View', type, base64(value.buffer, value.byteOffset, value.byteLength)];
  switch (type) {
    case 'Array':
      return [type, await Promise.all(Array.from(value, inner))];
    case 'Map':
    case 'Set':
      return [type, await inner([...value])];
    case 'Object':
      return [type, await inner(Object.entries(value))];
    case 'Date':
      return [type, String(value.getTime())];
    case 'RegExp':
      return [type, value.source, value.flags];
    case 'ArrayBuffer':
      return [type, base64(value)];
    case 'Blob':
    case 'File':
      return [type, base64(await value.arrayBuffer()), value.type, value.name, value.lastModified];
    case 'CryptoKey':
      return [type, await crypto.subtle.exportKey('jwk', value), await inner(value.algorithm), value.usages];
  }
  throw new Error(`a ${type} cannot be saved`);
}

const DECODERS = {
  undefined: () => undefined,
  bigint: BigInt,
  Number,
  View: (type, text) => new globalThis[type](bytes(text)),
  Array: (items) => Promise.all(items.map(decode)),
  Map: async (entries) => new Map(await decode(entries)),
  Set: async (items) => new Set(await decode(items)),
  Object: async (entries) => Object.fromEntries(await decode(entries)),
  Date: (time) => new Date(Number(time)),
  RegExp,
  ArrayBuffer: bytes,
  Blob: (text, type) => new Blob([bytes(text)], { type }),
  File: (text, type, name, lastModified) => new File([bytes(text)], name, { type, lastModified }),
  CryptoKey: async (key, algorithm, usages) =>
    crypto.subtle.importKey('jwk', key, await decode(algorithm), true, usages),
};
const decode = (value) => (Array.isArray(value) ? DECODERS[value[0]](...value.slice(1)) : value);

async function readStore(store) {
  const { name, keyPath, autoIncrement } = store;
  const indexes = [...store.indexNames].map((index) => {
    const { name, keyPath, unique, multiEntry } = store.index(index);
    return { name, keyPath, unique, multiEntry };
  });
  const [keys, values] = await Promise.all([done(store.getAllKeys()), done(store.getAll())]);
  // A key that the site made unexportable cannot be saved, and must not cost the other records.
  const records = await Promise.allSettled(keys.map((key, index) => encode([key, values[index]])));
  return {
    name,
    keyPath,
    autoIncrement,
    indexes,
    records: records.map(({ value }) => value).filter(Boolean),
  };
}

async function readDatabase({ name }) {
  const database = await done(indexedDB.open(name));
  const names = [...database.objectStoreNames];
  const transaction = names.length ? database.transaction(names) : null;
  const reading = Promise.all(names.map((store) => readStore(transaction.objectStore(store))));
  database.close();
  return JSON.stringify({ name, version: database.version, stores: await reading });
}

async function writeDatabase({ name, version, stores }) {
  const records = await Promise.all(stores.map((store) => Promise.all(store.records.map(decode))));
  await done(indexedDB.deleteDatabase(name));
  const opening = indexedDB.open(name, version);
  opening.onupgradeneeded = () =>
    stores.forEach(({ name, keyPath, autoIncrement, indexes }, place) => {
      const store = opening.result.createObjectStore(name, { keyPath, autoIncrement });
      indexes.forEach((index) => store.createIndex(index.name, index.keyPath, index));
      records[place].forEach(([key, value]) => store.put(value, keyPath === null ? key : undefined));
    });
  (await done(opening)).close();
}

globalThis.stored = {
  /** Logins are small and caches are large, so the largest databases are the ones left out. */
  async read(room) {
    const items = Array.from({ length: localStorage.length }, (_, index) => localStorage.key(index));
    const local = JSON.stringify(items.sort().map((key) => [key, localStorage.getItem(key)]));
    const databases = await Promise.all((await indexedDB.databases()).map(readDatabase));
    room -= new Blob([local]).size + 100;
    const kept = databases
      .sort((a, b) => a.length - b.length)
      .filter((text) => (room -= new Blob([text]).size + 1) >= 0);
    return new Blob(items.length || kept.length ? [`{"local":${local},"databases":[${kept}]}`] : []);
  },

  async write(text) {
    const { local, databases } = JSON.parse(text);
    local.forEach(([key, value]) => localStorage.setItem(key, value));
    await Promise.all(databases.map(writeDatabase));
  },
};
