// Forward-Forward: train with a rule and an awake period, and play the epochs back.

import { inAddress, remember } from "explorer/address.js";
import { chart } from "explorer/chart.js";
import { animate, choose, chosen, find, radios } from "explorer/dom.js";
import { ask, latestOnly } from "explorer/engine.js";

const SECONDS = 2;

export function mountForward() {
  const [goodness, accuracy] = ["#goodness", "#accuracy"].map((box) => chart(find(box), "epoch"));
  const caption = find("#forward-caption");
  const caveat = caption.textContent;
  let [stop, previous] = [() => {}, []];

  function play(run, query) {
    stop();
    remember(query);
    find("#forward-charts").hidden = false;
    const name = `${query.rule}, awake ${query.awake}`;
    const earlier = previous.filter((series) => series.name !== name);
    previous = [{ name, kind: "faint", values: run.accuracy }];
    const xs = run.accuracy.map((_, epoch) => epoch + 1);
    stop = animate(SECONDS, (share) => {
      const soFar = (values) => values.slice(0, Math.max(1, Math.round(share * xs.length)));
      const labels = [
        { name: "Right label", kind: "positive", values: soFar(run.right) },
        { name: "Wrong label", kind: "negative", values: soFar(run.wrong) },
      ];
      goodness.show({ xs, series: labels, range: [...run.right, ...run.wrong] });
      accuracy.show({ xs, series: [{ name, kind: "positive", values: soFar(run.accuracy) }, ...earlier], range: [100] });
      if (share === 1) caption.textContent = `It ends at ${run.accuracy.at(-1).toFixed(1)}% (${name}). ${caveat}`;
    });
  }

  const train = latestOnly((query) => ask("forward-forward", query), play);
  for (const key of ["rule", "awake"]) {
    if (radios(key).some(({ value, disabled }) => value === inAddress(key) && !disabled)) choose(key, inAddress(key));
  }
  find("#forward-form").addEventListener("submit", (event) => {
    event.preventDefault();
    caption.textContent = "Training…";
    train({ rule: chosen("rule"), awake: chosen("awake") });
  });
}
