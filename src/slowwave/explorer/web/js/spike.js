// Section 3: what single spikes of output C do to its connections from the cells of picture A.

import { picture } from "explorer/cells.js";
import { count, equation, find, html, signed } from "explorer/dom.js";

const MOVES = {
  "1": { mark: "▲", kind: "positive", words: "strengthened" },
  "0": { mark: "•", kind: "faint", words: "barely moved" },
  "-1": { mark: "▼", kind: "negative", words: "weakened" },
};

function group(kind, title, { on, weights, moves, before, change, after }) {
  const lamps = on.map((isOn, cell) => {
    const move = MOVES[moves[cell]];
    const label = `${isOn ? "On" : "Off"}, weight ${signed(weights[cell], 4)}, ${move.words}`;
    return html("div", { class: `lamp ${kind} ${isOn ? "on" : ""}`, role: "img", title: label, "aria-label": label },
      html("small", {}, isOn ? "on" : "off"), html("i"), html("span", { class: `signed ${move.kind}` }, move.mark));
  });
  const terms = [[before, "vote before"], [change, "this spike"], [after, "vote after"]];
  return html("div", { id: `spike-${kind}` },
    html("h3", {}, `${title} → C`), html("div", { class: "lamps" }, lamps), html("div", { class: "sum" }, equation(terms, 4)));
}

function legend() {
  const keys = Object.values(MOVES).map(({ mark, kind, words }) => [html("span", { class: `signed ${kind}` }, mark), ` ${words}\u2003`]);
  return html("p", { class: "aside" }, keys.flat(), "After the first few spikes, the button skips ahead.");
}

export function mountSpike(store) {
  let place = 0;

  function draw({ run }) {
    place = Math.max(0, Math.min(place, run.spikes.length - 1));
    find("#spike-back").ariaDisabled = place === 0;
    find("#spike-on").ariaDisabled = place >= run.spikes.length - 1;
    const spike = run.spikes[place];
    if (!spike) {
      find("#spike-title").textContent = "With these settings, output C never spikes.";
      return find("#spike-body").replaceChildren();
    }
    find("#spike-title").replaceChildren(
      html("strong", {}, `Spike ${count(spike.number)}`),
      ` of C's ${count(run.spikes.at(-1).number)}, at step ${count(spike.step)} of the night`);
    find("#spike-body").replaceChildren(
      html("div", {}, html("h3", {}, "The flicker"), html("div", {}, picture(run, spike.on, `${spike.on.length} cells on`))),
      group("shared", "Shared cells", spike.shared),
      group("own", "A's own cells", spike.own),
      legend());
  }

  for (const [button, move] of [["#spike-back", -1], ["#spike-on", 1]]) {
    find(button).addEventListener("click", () => {
      place += move;
      draw(store.state);
    });
  }
  store.watch(["run"], draw);
}
