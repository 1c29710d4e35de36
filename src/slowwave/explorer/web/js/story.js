// Section 1: the four pictures, their scores, and the button that moves the story on.

import { gauge, picture } from "explorer/cells.js";
import { bind, controls, onPress } from "explorer/controls.js";
import { NAMES, animate, brief, count, find, html, largest, list, plural } from "explorer/dom.js";

const ACTIONS = ["Teach it C and D", "Put it to sleep", "Start again"];
const MORNING = 2;
const SECONDS_ASLEEP = 4;

const isRight = (state, shown) => state.answers[shown] === shown;
const scoresIn = ({ outputs }) => outputs.flatMap(({ score }) => score);
const named = (pictures) => list(pictures.map((shown) => NAMES[shown]));

export function verdict(state, shown) {
  const [mark, kind] = isRight(state, shown) ? ["✓", "positive"] : ["✗", "negative"];
  return html("p", { class: `verdict ${kind}` }, `${mark} Says ${NAMES[state.answers[shown]]}`);
}

function caption({ stages: [first, second, morning] }, stage) {
  const known = [0, 1].filter((shown) => isRight(first, shown));
  const lost = known.filter((shown) => !isRight(second, shown));
  const wrong = (state) => [0, 1, 2, 3].filter((shown) => !isRight(state, shown));
  const back = wrong(second).filter((shown) => isRight(morning, shown));
  if (stage === 0) {
    const lesson = known.length === 2 ? "It has learned A and B." : "It was taught A and B, but has not mastered both.";
    return `${lesson} It has never seen C or D.`;
  }
  if (stage === 1) {
    const missed = wrong(second).filter((shown) => shown > 1);
    const lesson = missed.length ? `It has not mastered ${named(missed)}` : "It has learned C and D";
    return `${lesson}, and ${lost.length ? `it has forgotten ${named(lost)}` : "it has forgotten nothing"}.`;
  }
  if (!wrong(second).length && !wrong(morning).length) return "There was nothing to bring back. All four are still right.";
  const deed = back.every((shown) => lost.includes(shown)) ? `brought back ${named(back)}` : `put ${named(back)} right`;
  const gain = back.length ? `Sleep ${deed}, with no picture and no label.` : "Sleep brought nothing back.";
  return `${gain} ${wrong(morning).length ? `It gets ${named(wrong(morning))} wrong.` : "All four are right."}`;
}

export function mountStory(store) {
  const theatre = find("#theatre");
  const cards = NAMES.map((name) => {
    const [art, answer, gauges] = [html("div", { class: "art" }), html("div"), NAMES.map((output) => gauge(output))];
    const scores = html("div", { class: "scores" }, gauges.map(({ node }) => node));
    find("#cards").append(html("div", { class: "card" }, html("h3", {}, `Picture ${name}`), art, scores, answer));
    return { art, answer, gauges };
  });
  let wake = () => {};

  function show(state, taught) {
    // The day sets the bars' scale, unless the night outgrows it.
    const limit = largest([...store.state.run.stages.slice(0, MORNING), state].flatMap(scoresIn));
    cards.forEach(({ answer, gauges }, shown) => {
      state.outputs.forEach(({ score }, output) =>
        gauges[output].show(score[shown] / limit, brief(score[shown]), state.answers[shown] === output));
      const unseen = html("p", { class: "verdict faint" }, "Not taught");
      answer.replaceChildren(shown < taught ? verdict(state, shown) : unseen);
    });
  }

  function sleep({ frames }) {
    theatre.classList.add("asleep");
    find("#caption").textContent = "Asleep. It sees only random flickers, shaped like the average picture.";
    find("#next").textContent = "Skip to morning";
    wake = animate(SECONDS_ASLEEP, (share) => {
      // Most happens early in the night, so that part gets more of the time.
      const frame = frames[Math.round(share ** 2 * (frames.length - 1))];
      show(frame, 4);
      find("#clock span").textContent = `Step ${count(frame.step)}`;
      find("#clock progress").value = frame.step / frames.at(-1).step;
      if (share === 1) draw(store.state);
    });
  }

  function draw({ run, stage }) {
    wake();
    theatre.classList.remove("asleep");
    show(run.stages[stage], stage ? 4 : 2);
    find("#caption").textContent = caption(run, stage);
    find("#next").textContent = ACTIONS[stage];
  }

  store.watch(["run"], ({ run }) => {
    find("#shared-count").textContent = plural(run.shared.length, "cell");
    find("#own-count").textContent = run.pictures[0].length - run.shared.length;
    cards.forEach(({ art }, shown) =>
      art.replaceChildren(picture(run, run.pictures[shown], `The cells of picture ${NAMES[shown]}`)));
  });
  store.watch(["run", "stage"], draw);

  // The night plays only when the reader reaches morning from this section's own controls.
  bind(store, "stage", { name: "act" });
  controls("act")[MORNING].addEventListener("change", () => sleep(store.state.run));
  onPress(find("#next"), () => {
    if (theatre.classList.contains("asleep")) return draw(store.state);
    store.set({ stage: (store.state.stage + 1) % ACTIONS.length });
    if (store.state.stage === MORNING) sleep(store.state.run);
  });
}
