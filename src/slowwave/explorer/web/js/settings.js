// The settings form: it asks the engine for a night, and keeps the address in step.

import { inAddress, remember } from "explorer/address.js";
import { find, findAll } from "explorer/dom.js";
import { askStates, latestOnly } from "explorer/engine.js";

const isTick = (input) => input.type === "checkbox";
const valueOf = (input) => String(isTick(input) ? input.checked : input.value);
const defaultOf = (input) => String(isTick(input) ? input.defaultChecked : input.defaultValue);

export function mountSettings(store) {
  const inputs = findAll("#settings input");
  const notice = find("#changed");

  /** The overlap, and whatever else differs from its default. */
  const queryFrom = (read) =>
    Object.fromEntries(
      inputs
        .map((input) => [input.name, read(input) ?? defaultOf(input), defaultOf(input)])
        .filter(([key, value, standard]) => key === "overlap" || value !== standard));

  function showQuery(query) {
    const changed = {};
    for (const input of inputs) {
      const value = query[input.name] ?? defaultOf(input);
      if (isTick(input)) input.checked = /^(true|t|1|on|yes|y)$/i.test(value);
      else input.value = value;
      changed[input.name] = value === defaultOf(input) ? null : value;
    }
    remember(changed);
    const phrases = Object.entries(changed).filter(([, value]) => value !== null);
    notice.hidden = !phrases.length;
    notice.firstElementChild.textContent = `Changed settings: ${phrases.map((pair) => pair.join(" = ")).join(", ")}.`;
  }

  const fetchNight = latestOnly(
    (query) => askStates("night", query),
    (run, query) => {
      showQuery(query);
      store.set({ run, query });
    });

  // After a refusal the form goes back to the night that is on show, or to the standard one.
  async function load(query) {
    try {
      await fetchNight(query);
    } catch (refusal) {
      if (store.state.run) showQuery(store.state.query);
      else await fetchNight(queryFrom(defaultOf));
      throw refusal;
    }
  }

  find("#settings").addEventListener("change", () => load(queryFrom(valueOf)));
  find("#changed button").addEventListener("click", () => load(queryFrom(defaultOf)));
  load(queryFrom((input) => inAddress(input.name)));
}
