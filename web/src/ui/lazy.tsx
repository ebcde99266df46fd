import type { FunctionComponent } from 'preact';
import { Loaded, useLoad } from './load';

/** A component whose code is fetched when it is first shown. */
export function lazy<P extends object>(load: () => Promise<FunctionComponent<P>>) {
  let Known: FunctionComponent<P> | undefined;
  return function Lazy(props: P) {
    const loading = useLoad(async () => (Known ??= await load()));
    return Known ? <Known {...props} /> : <Loaded of={loading}>{() => null}</Loaded>;
  };
}
