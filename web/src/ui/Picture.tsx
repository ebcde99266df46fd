import { useEffect, useState } from 'preact/hooks';
import { pictureType, readStart } from '../api/files';
import { useInView } from './load';

const MAX_BYTES = 25 << 20;

/** A picture from the server. It is fetched only once it is in view, as that may wake its computer. */
export function Picture({ url, name, alt = name }: { url: string; name: string; alt?: string }) {
  const [ref, isInView] = useInView<HTMLSpanElement>();
  const [source, setSource] = useState<string | null>();
  const isWanted = isInView || source !== undefined;

  useEffect(() => {
    if (!isWanted) return;
    const leaving = new AbortController();
    let made: string | null = null;
    readStart(url, MAX_BYTES, leaving.signal).then(
      ({ bytes, isWhole }) => {
        if (isWhole)
          made = URL.createObjectURL(new Blob([bytes], { type: pictureType(name) ?? 'image/png' }));
        setSource(made);
      },
      () => leaving.signal.aborted || setSource(null),
    );
    return () => {
      leaving.abort();
      if (made) URL.revokeObjectURL(made);
    };
  }, [url, name, isWanted]);

  return (
    <span ref={ref} class="picture">
      {source ? (
        <img src={source} alt={alt} onError={() => setSource(null)} />
      ) : (
        <small>{source === null ? `${alt} cannot be shown` : alt}</small>
      )}
    </span>
  );
}
