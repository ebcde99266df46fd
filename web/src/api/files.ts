// A guest's files are read as bytes, up to a limit. None is ever given a type that a browser would run.

import { address, request } from './client';

/** SVG is left out: at a blob's address it would be a page, with this app's origin. */
const PICTURES: Partial<Record<string, string>> = {
  avif: 'image/avif',
  gif: 'image/gif',
  jpeg: 'image/jpeg',
  jpg: 'image/jpeg',
  png: 'image/png',
  webp: 'image/webp',
};

export const baseName = (path: string) => path.slice(path.lastIndexOf('/') + 1);
export const extension = (path: string) => baseName(path).split('.').pop()?.toLowerCase() ?? '';
export const pictureType = (path: string) =>
  Object.hasOwn(PICTURES, extension(path)) ? PICTURES[extension(path)] : undefined;

export const fileAddress = (computer: string, path: string) =>
  address('/computers/{computer}/file', { computer, query: { path } });

export function resolve(folder: string | null | undefined, path: string) {
  return !folder || /^[/~]/.test(path) ? path : `${folder.replace(/\/$/, '')}/${path.replace(/^\.\//, '')}`;
}

/** The start of a file that may have no end. */
export async function readStart(url: string, limit: number, signal: AbortSignal) {
  const reader = (await request(url, { signal })).body?.getReader();
  const chunks: BlobPart[] = [];
  for (let size = 0; reader && size <= limit;) {
    const { value } = await reader.read();
    if (!value) return { bytes: new Blob(chunks), isWhole: true };
    chunks.push(value);
    size += value.length;
  }
  await reader?.cancel();
  return { bytes: new Blob(chunks).slice(0, limit), isWhole: false };
}
