// The settings, and the night that the engine runs for them.

import { bind, bindFold } from "explorer/controls.js";
import { find } from "explorer/dom.js";
import { askStates } from "explorer/engine.js";
import { SETTINGS, defaults, phrase, queryOf } from "explorer/keys.js";
import { loader } from "explorer/status.js";

export function mountSettings(store) {
  const load = loader("night", store.set);
  bindFold(store, "specialists");
  for (const key of SETTINGS) bind(store, key);
  store.watch(SETTINGS, (state) => {
    const [query, changes] = [queryOf(state), phrase(state, SETTINGS)];
    find("#changed").hidden = !changes;
    find("#changed strong").textContent = changes;
    find("#reset").ariaDisabled = !changes;
    load(async () => ({ query, run: await askStates("night", query) }));
  });
  for (const button of ["#changed button", "#reset"]) {
    find(button).addEventListener("click", () => store.set(defaults(SETTINGS)));
  }
}
