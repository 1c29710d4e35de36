// Section 4: the reader guesses, then sees this seed's night beside the table of many.

import { picture } from "explorer/cells.js";
import { NAMES, chosen, find, findAll, html } from "explorer/dom.js";
import { askStates, latestOnly } from "explorer/engine.js";
import { verdict } from "explorer/story.js";

const rightIn = ({ answers }) => answers.filter((answer, shown) => answer === shown).length;

function reveal(run, { overlap, seed = 0 }, guess) {
  const [, evening, morning] = run.stages;
  const right = rightIn(morning);
  const cards = NAMES.map((name, shown) =>
    html("div", { class: "card" },
      html("h3", {}, name), picture(run, run.pictures[shown], `Picture ${name}`), verdict(morning, shown)));
  find("#reveal").hidden = false;
  find("#guess-result").replaceChildren(
    html("p", { class: "headline" }, `${right} of 4. ${right === guess ? "You were right." : `You guessed ${guess}.`}`),
    html("p", {}, `With ${overlap} shared cells and seed ${seed}, it had ${rightIn(evening)} right before sleep. After sleep:`),
    html("div", { class: "answers" }, cards));
  for (const row of findAll("#overlaps tbody tr")) row.ariaCurrent = row.dataset.overlap === overlap;
}

export function mountPredict(store) {
  const form = find("#guess-form");
  const look = latestOnly((query) => askStates("night", query), reveal);
  form.addEventListener("change", () => {
    find("#reveal").hidden = true;
    find("#guess-form button").disabled = chosen("guess") === undefined;
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const { seed } = store.state.query;
    look({ overlap: chosen("guess-overlap"), ...(seed && { seed }) }, Number(chosen("guess")));
  });
}
