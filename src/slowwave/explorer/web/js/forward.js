// Forward-Forward: train with a rule and a waking period, and play the epochs back beside the run before.

import { chart } from "explorer/chart.js";
import { bind } from "explorer/controls.js";
import { animate, find } from "explorer/dom.js";
import { ask } from "explorer/engine.js";
import { loader } from "explorer/status.js";

const SECONDS = 2;

/** A run is named as in the address: `caffeine-16`. */
async function train(run) {
  const [rule, awake] = run.split("-");
  return { name: `${rule}, awake ${awake}`, ...(await ask("forward-forward", { rule, awake })) };
}

const ending = ({ name, accuracy }) => `${accuracy.at(-1).toFixed(1)}% (${name})`;

export function mountForward(store) {
  const [goodness, accuracy] = ["#goodness", "#accuracy"].map((box) => chart(find(box), "epoch"));
  let stop = () => {};

  const load = loader("forward", ([run, ...earlier]) => {
    stop();
    find("#goodness-title").textContent = `Mean goodness: ${run.name}`;
    const xs = run.accuracy.map((_, epoch) => epoch + 1);
    const rivals = earlier.map(({ name, accuracy: values }) => ({ name, kind: "faint", values }));
    stop = animate(SECONDS, (share) => {
      const soFar = (values) => values.slice(0, Math.max(1, Math.round(share * xs.length)));
      const labels = [
        { name: "Right label", kind: "positive", values: soFar(run.right) },
        { name: "Wrong label", kind: "negative", values: soFar(run.wrong) },
      ];
      goodness.show({ xs, series: labels, range: [...run.right, ...run.wrong] });
      accuracy.show({ xs, series: [{ name: run.name, kind: "accent", values: soFar(run.accuracy) }, ...rivals], range: [100] });
    });
    find("#forward-caption").textContent = `It ends at ${[run, ...earlier].map(ending).join(", against ")}. Guessing gets 10%.`;
  });

  function show({ trained, against }) {
    const runs = [...new Set([trained, against ?? trained])];
    load(trained && (() => Promise.all(runs.map(train))));
  }

  bind(store, "rule");
  bind(store, "awake");
  store.watch(["trained", "against"], show);
  find("#forward-form").addEventListener("submit", (event) => {
    event.preventDefault();
    const { rule, awake, trained } = store.state;
    const chosen = `${rule}-${awake}`;
    if (chosen === trained) show(store.state);
    else store.set({ trained: chosen, against: trained });
  });
}
