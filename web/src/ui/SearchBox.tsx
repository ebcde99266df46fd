/** A shorter list needs none. */
export const SEARCH_FROM = 8;

export const SearchBox = (props: { label: string; text: string; onText: (text: string) => void }) => (
  <input
    type="search"
    aria-label={props.label}
    placeholder={props.label}
    value={props.text}
    autocapitalize="off"
    onInput={(event) => props.onText(event.currentTarget.value)}
  />
);
