// Settings live in the page's address, so that a view can be bookmarked or sent.

export const inAddress = (key) => new URLSearchParams(location.search).get(key);

/** Write these keys to the address. A value of null takes its key out. */
export function remember(values) {
  const address = new URL(location);
  for (const [key, value] of Object.entries(values)) {
    if (value === null) address.searchParams.delete(key);
    else address.searchParams.set(key, value);
  }
  history.replaceState(null, "", address);
}
