// Section 3: what single spikes of output C do to its connections from the cells of picture A.

import { picture } from "explorer/cells.js";
import { count, equation, find, html, plural, signed } from "explorer/dom.js";

const MOVES = {
  "1": { mark: "▲", kind: "positive", words: "strengthened" },
  "0": { mark: "•", kind: "faint", words: "barely moved" },
  "-1": { mark: "▼", kind: "negative", words: "weakened" },
};

function group(kind, title, { on, weights, moves, before, after }) {
  const lamps = on.map((isOn, cell) => {
    const move = MOVES[moves[cell]];
    const label = `${isOn ? "On" : "Off"}, weight ${signed(weights[cell], 4)}, ${move.words}`;
    return html("div", { class: `lamp ${kind} ${isOn ? "on" : ""}`, role: "img", title: label, "aria-label": label },
      html("small", {}, isOn ? "on" : "off"), html("i"), html("span", { class: `signed ${move.kind}` }, move.mark));
  });
  const sum = equation(before, after, ["vote before", "this spike", "vote after"], 4);
  return html("div", { id: `spike-${kind}` },
    html("h3", {}, `${title} → C`),
    html("div", { class: "lamps" }, lamps.length ? lamps : html("p", { class: "aside" }, "There are none.")),
    html("div", { class: "sum" }, sum));
}

function legend() {
  const keys = [MOVES[1], MOVES[0], MOVES[-1]].map(({ mark, kind, words }) => [html("span", { class: `signed ${kind}` }, mark), `\u00a0${words}\u2003`]);
  return html("p", { class: "aside" }, keys.flat(), "After the first few spikes, the button skips ahead.");
}

/** A night brings only some of its spikes. The one to show is the last of them up to the number asked for. */
const placeOf = ({ run, spike }) => run.spikes.findLastIndex(({ number }) => number <= spike);

export function mountSpike(store) {
  function draw({ run }) {
    const place = placeOf(store.state);
    find("#spike-back").ariaDisabled = place <= 0;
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
      html("div", { id: "flicker" }, html("h3", {}, "The flicker"), html("div", {}, picture(run, spike.on, `${plural(spike.on.length, "cell")} on`))),
      group("shared", "Shared cells", spike.shared),
      group("own", "A's own cells", spike.own),
      legend());
  }

  for (const [button, move] of [["#spike-back", -1], ["#spike-on", 1]]) {
    find(button).addEventListener("click", () => {
      const next = store.state.run.spikes[placeOf(store.state) + move];
      if (next) store.set({ spike: next.number });
    });
  }
  store.watch(["run", "spike"], draw);
}
