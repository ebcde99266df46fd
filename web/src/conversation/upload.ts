import { api } from '../api/client';

/** Models scale a larger picture down anyway, and refuse one of many megabytes. */
const MAX_SIDE = 2048;
const SMALL_BYTES = 1 << 20;

/** A camera's photo, made quick to send over a phone's connection. Other files go as they are. */
async function shrunk(file: File): Promise<Blob> {
  if (file.type !== 'image/jpeg' || file.size < SMALL_BYTES) return file;
  const photo = await createImageBitmap(file);
  const scale = Math.min(1, MAX_SIDE / Math.max(photo.width, photo.height));
  const canvas = new OffscreenCanvas(Math.ceil(photo.width * scale), Math.ceil(photo.height * scale));
  canvas.getContext('2d')?.drawImage(photo, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: file.type, quality: 0.88 });
}

export async function upload(conversation: string, file: File) {
  const body = await shrunk(file).catch(() => file);
  return api.put('/conversations/{conversation}/attachments', {
    conversation,
    query: { name: file.name },
    body,
  });
}
