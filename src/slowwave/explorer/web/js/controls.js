// Controls that show a key of the view and change it. No answer of the engine ever writes to one.

import { find, findAll } from "explorer/dom.js";
import { format, parse } from "explorer/keys.js";
import { refuse } from "explorer/status.js";

const DOUBLE_TAP_MILLISECONDS = 350;
const touchScreen = matchMedia("(pointer: coarse)");

export const controls = (name) => findAll(`[name="${name}"]`);

/** Tie the radio buttons, tick box, list or field called `name` to `key`. A change also sets `also`. */
export function bind(store, key, { name = key, also = {} } = {}) {
  for (const control of controls(name)) {
    function show(state) {
      if (control.type === "radio") control.checked = control.value === format(key, state[key]);
      else if (control.type === "checkbox") control.checked = state[key];
      else control.value = format(key, state[key]);
    }

    store.watch([key], show);
    control.addEventListener("change", () => {
      const text = control.type === "checkbox" ? String(control.checked) : control.value;
      const { value, fault } = parse(key, text);
      refuse(fault ? [`${control.labels[0].textContent.trim()} stays at ${store.state[key]}: the new value ${fault}`] : []);
      if (fault) show(store.state);
      else store.set({ [key]: value, ...also });
    });
  }
}

/** Tie the folding panel whose id is `key` to that key. */
export function bindFold(store, key) {
  const fold = find(`#${key}`);
  store.watch([key], (state) => (fold.open = state[key]));
  fold.addEventListener("toggle", () => store.set({ [key]: fold.open }));
}

/** For a button whose meaning changes when pressed: a double click or a held key is one press. */
export function onPress(button, act) {
  let last = -Infinity;
  button.addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && event.preventDefault());
  button.addEventListener("click", ({ detail: clicks, timeStamp }) => {
    // Not every touch screen counts its taps.
    const isDoubleTap = clicks && touchScreen.matches && timeStamp - last < DOUBLE_TAP_MILLISECONDS;
    if (clicks > 1 || isDoubleTap) return;
    last = timeStamp;
    act();
  });
}
