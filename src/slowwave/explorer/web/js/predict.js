// Section 4: the reader guesses, then sees the night for the page's settings, and for many other seeds.

import { meter, picture } from "explorer/cells.js";
import { bind, bindFold } from "explorer/controls.js";
import { NAMES, find, html } from "explorer/dom.js";
import { ask, askStates } from "explorer/engine.js";
import { SETTINGS, phrase, queryOf, valuesOf } from "explorer/keys.js";
import { loader } from "explorer/status.js";
import { verdict } from "explorer/story.js";

const rightIn = ({ answers }) => answers.filter((answer, shown) => answer === shown).length;
const bar = (share, figure) => html("td", {}, meter(share), html("span", { class: "figure" }, figure));

function askSeeds(view, overlap) {
  const { seed, ...query } = queryOf({ ...view, overlap });
  return ask("seeds", query);
}

function reveal([{ shared, seed, guess }, run, { tally }]) {
  const [, evening, morning] = run.stages;
  const right = rightIn(morning);
  const remark = guess === null ? "" : right === guess ? " You were right." : ` You guessed ${guess}.`;
  const cards = NAMES.map((name, shown) =>
    html("div", { class: "card" },
      html("h3", {}, name), picture(run, run.pictures[shown], `Picture ${name}`), verdict(morning, shown)));
  find("#guess-result").replaceChildren(
    html("p", { class: "headline" }, `${right} of 4.${remark}`),
    html("p", {}, `With ${shared} shared cells and seed ${seed}, it had ${rightIn(evening)} right before sleep. After sleep:`),
    html("div", { class: "answers" }, cards));
  const seeds = tally.reduce((sum, times) => sum + times);
  const rows = tally.map((times, score) =>
    html("tr", { "aria-current": score === right }, html("th", { scope: "row" }, `${score} of 4`), bar(times / seeds, times)));
  find("#tally tbody").replaceChildren(...rows.reverse());
}

function tabulate(results) {
  const rows = results.map(({ overlap, before, after, published }) =>
    html("tr", {},
      html("th", { scope: "row" }, overlap),
      html("td", {}, before.toFixed(0)),
      bar(after / 100, after.toFixed(0)),
      html("td", {}, published?.toFixed(0) ?? "–")));
  find("#overlaps tbody").replaceChildren(...rows);
}

export function mountPredict(store) {
  const [loadAnswer, loadTable] = [loader("guess", reveal), loader("overlaps", tabulate)];
  // The section chooses its own overlap, and follows every other setting.
  const followed = SETTINGS.filter((key) => key !== "overlap");

  function show(state) {
    const view = { ...state, overlap: state.shared };
    loadAnswer(view.answer && (() => Promise.all([view, askStates("night", queryOf(view)), askSeeds(view, view.shared)])));
  }

  for (const key of ["shared", "guess"]) bind(store, key, { also: { answer: false } });
  bindFold(store, "table");
  store.watch(["guess"], ({ guess }) => (find("#guess-form button").disabled = guess === null));
  store.watch(["shared", "guess", "answer", ...followed], show);
  store.watch(["table", ...followed], ({ ...view }) => {
    const askRow = async (overlap) => ({ overlap, ...(await askSeeds(view, overlap)) });
    loadTable(view.table && (() => Promise.all(valuesOf("shared").map(askRow))));
  });
  store.watch(followed, (state) => {
    const changes = phrase(state, followed);
    find("#guess-settings").textContent = changes && `These nights use your settings: ${changes}.`;
  });
  find("#guess-form").addEventListener("submit", (event) => {
    event.preventDefault();
    if (store.state.answer) show(store.state);
    else store.set({ answer: true });
  });
}
