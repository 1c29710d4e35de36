// Section 2: a score, taken apart into the votes of the shared cells and of the picture's own.

import { kindOf } from "explorer/cells.js";
import { bind } from "explorer/controls.js";
import { NAMES, brief, equation, find, largest, svg, tone } from "explorer/dom.js";

const SOURCES = { shared: 78, own: 222 };
const [LEFT, RIGHT, PITCH, THICKEST] = [98, 228, 9, 17];
const heightOf = (output) => 42 + 72 * output;

function source(run, shown, kind, label) {
  const top = SOURCES[kind] - 5 * PITCH;
  const cells = Array.from({ length: 100 }, (_, cell) => {
    const isLit = run.pictures[shown].includes(cell) && kindOf(run, cell) === kind;
    const [x, y] = [4 + (cell % 10) * PITCH, top + Math.floor(cell / 10) * PITCH];
    return svg("rect", { x, y, width: PITCH - 1.5, height: PITCH - 1.5, rx: 1.5, class: isLit ? kind : "" });
  });
  return [...cells, svg("text", { x: 4, y: top - 8 }, label)];
}

function vote(kind, output, value, limit, isChosen) {
  const [from, to, middle] = [SOURCES[kind], heightOf(output) + (kind === "own" ? 8 : -8), (LEFT + RIGHT) / 2];
  return svg("path", {
    d: `M${LEFT} ${from} C${middle} ${from} ${middle} ${to} ${RIGHT + 4} ${to}`,
    class: `${tone(value)} ${isChosen ? "chosen" : ""}`,
    "stroke-width": 0.7 + (THICKEST * Math.abs(value)) / limit,
  });
}

function draw({ run, stage, picture, output }) {
  const { outputs, answers } = run.stages[stage];
  const name = NAMES[picture];
  const limit = largest(run.stages.flatMap((state) => state.outputs.flatMap((row) => [row.shared, row.own[picture]])));
  const lines = outputs.flatMap((row, index) => [
    vote("shared", index, row.shared, limit, index === output),
    vote("own", index, row.own[picture], limit, index === output),
  ]);
  lines.push(...lines.splice(2 * output, 2)); // The chosen output's lines go on top.
  const nodes = outputs.flatMap((row, index) => {
    const [y, wins] = [heightOf(index), answers[picture] === index];
    return [
      svg("circle", { cx: RIGHT + 16, cy: y, r: 19, class: index === output ? "chosen" : "" }),
      svg("text", { x: RIGHT + 16, y: y + 4.5, "text-anchor": "middle", class: "top" }, NAMES[index]),
      svg("text", { x: RIGHT + 42, y: y + (wins ? -2 : 4.5), class: wins ? "top" : "" }, brief(row.score[picture], 3)),
      svg("text", { x: RIGHT + 42, y: y + 14, class: "soft" }, wins ? "highest" : ""),
    ];
  });
  const label = `Votes for picture ${name}. Output ${NAMES[answers[picture]]} has the highest score.`;
  find("#vote-figure").replaceChildren(
    svg("svg", { viewBox: "0 8 325 278", role: "img", "aria-label": label },
      lines, source(run, picture, "shared", "Shared cells"), source(run, picture, "own", `${name}'s own cells`), nodes));

  const { shared, score } = outputs[output];
  const captions = ["shared cells", `${name}'s own cells`, `score of ${NAMES[output]}`];
  find("#vote-sum").replaceChildren(...equation(shared, score[picture], captions, 3));
}

export function mountVotes(store) {
  const keys = ["stage", "picture", "output"];
  for (const key of keys) bind(store, key);
  store.watch(["run", ...keys], draw);
}
