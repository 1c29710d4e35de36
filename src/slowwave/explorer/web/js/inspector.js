// The specialists' view of one step: the race of scores, the input, potentials and the rule's cases.

import { gauge, picture } from "explorer/cells.js";
import { chart } from "explorer/chart.js";
import { NAMES, brief, count, find, findAll, html, plural } from "explorer/dom.js";

export function mountInspector(store) {
  const race = chart(find("#race"), "step");
  const membranes = NAMES.map((name) => {
    const spikes = html("span", { class: "spikes" });
    return { spikes, ...gauge(name, spikes) };
  });
  const note = html("p", { class: "aside" }, "The dotted line is the threshold. ★ marks a spike at this step.");
  find("#membranes").append(...membranes.map(({ node }) => node), note);

  store.watch(["run"], ({ run: { frames } }) => {
    const scores = frames.map(({ outputs }) => outputs.map(({ score }) => score[0]));
    race.show({
      xs: frames.map(({ step }) => step),
      series: [
        { name: "Output A", kind: "accent", values: scores.map(([a]) => a) },
        { name: "The higher of C and D", kind: "faint", values: scores.map(([, , c, d]) => Math.max(c, d)) },
      ],
    });
  });

  store.watch(["frame"], ({ run, frame }) => {
    race.moveCursor(frame.step);
    find("#noise").replaceChildren(picture(run, frame.on, `${plural(frame.on.length, "cell")} on`));
    membranes.forEach(({ show, spikes }, output) => {
      const [level, fires] = [frame.charged[output], frame.fired.includes(output)];
      show(level / run.threshold, brief(level), fires);
      spikes.textContent = `${fires ? "★ " : ""}${plural(frame.spikes[output], "spike")}`;
    });
    findAll("#cases tbody tr").forEach(({ cells }, index) => {
      cells[1].textContent = count(frame.cases[index]);
      cells[2].textContent = count(frame.cases_so_far[index]);
    });
  });
}
