// The address holds the whole view, so that reload, Back and a bookmark all bring it back.

import { KEYS, changesIn, defaults, parse } from "explorer/keys.js";
import { refuse } from "explorer/status.js";

// Moves in a row along one of these are one stop for Back.
const TRACKS = ["step", "spike"];
// Browsers block a page that rewrites its address many times a second.
const MILLISECONDS_BETWEEN_WRITES = 400;
const PANEL = "#specialists";

function addressOf(view) {
  const address = new URL(location);
  address.search = new URLSearchParams(changesIn(view, KEYS));
  if (address.hash === PANEL && !view.specialists) address.hash = "";
  return address.href;
}

function readAddress() {
  const [view, refusals] = [defaults(KEYS), []];
  for (const [key, text] of new URLSearchParams(location.search)) {
    const { value, fault } = parse(key, text);
    if (fault) refusals.push(`“${key}=${text}” was left out of the address: it ${fault}`);
    else view[key] = value;
  }
  view.specialists ||= location.hash === PANEL;
  return { view, refusals };
}

export function mountAddress(store) {
  let [track, timer] = [null, null];

  function write(method) {
    clearTimeout(timer);
    timer = null;
    history[method](null, "", addressOf(store.state));
  }

  function restore() {
    const { view, refusals } = readAddress();
    history.replaceState(null, "", addressOf(view));
    track = null;
    store.set(view);
    refuse(refusals);
  }

  store.watch(KEYS, (state, changed) => {
    if (addressOf(state) === location.href) return;
    if (changed.every((key) => key === track)) {
      timer ??= setTimeout(write, MILLISECONDS_BETWEEN_WRITES, "replaceState");
    } else {
      track = TRACKS.find((key) => changed.includes(key));
      write("pushState");
    }
  });
  addEventListener("popstate", restore);
  restore();
}
