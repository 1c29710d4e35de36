// Play, pause, step and scrub. The nearest keyframe shows at once, and the exact step when it arrives.

import { bind, onPress } from "explorer/controls.js";
import { count, find } from "explorer/dom.js";
import { askStates, isLive } from "explorer/engine.js";
import { loader } from "explorer/status.js";

const MILLISECONDS = { fast: 60, slow: 200 };

export function mountPlayhead(store) {
  const [scrubber, play] = ["#scrubber", "#play"].map(find);
  let [held, inFlight, timer] = [null, null, null];
  const gap = () => store.state.run.frames[1].step;
  const last = () => store.state.run.frames.at(-1).step;
  const isAtHand = (step) => isLive || step <= store.state.run.window || step % gap() === 0;
  const nearestAtHand = (step) => (isAtHand(step) ? step : Math.round(step / gap()) * gap());
  const now = () => nearestAtHand(store.state.step);
  const goTo = (step) => store.set({ step: nearestAtHand(Math.max(0, Math.min(last(), step))) });

  const load = loader("steps", (answer) => {
    held = answer;
    show(store.state);
  });

  // One request at a time, so that a fast drag never builds a queue.
  async function fetchWindow({ run, query }, number, isWanted) {
    await Promise.allSettled([inFlight]);
    if (!isWanted()) return;
    inFlight = askStates("steps", { ...query, window: number });
    inFlight.catch(pause);
    return { run, number, frames: (await inFlight).frames };
  }

  function show(state) {
    const [{ run }, step] = [state, now()];
    const number = Math.floor((step - 1) / run.window);
    const isHeld = held?.run === run && held.number === number;
    const frame = isHeld ? held.frames[(step - 1) % run.window] : run.frames[Math.round(step / gap())];
    load(frame.step === step ? null : (isWanted) => fetchWindow(state, number, isWanted));
    scrubber.value = step;
    find("#step-label").textContent = `Step ${count(frame.step)}`;
    store.set({ frame });
  }

  /** Move one step, or one keyframe where this copy holds no steps between them. */
  const nudge = (move) => goTo(now() + (isAtHand(now() + move) ? move : move * gap()));

  function pause() {
    clearTimeout(timer);
    timer = null;
    play.textContent = "Play";
  }

  function advance() {
    timer = setTimeout(advance, MILLISECONDS[store.state.speed]);
    if (store.state.speed === "slow") nudge(1);
    else goTo((Math.floor(now() / gap()) + 1) * gap());
    if (now() === last()) pause();
  }

  onPress(play, () => {
    if (timer) return pause();
    if (now() === last()) goTo(0);
    play.textContent = "Pause";
    advance();
  });
  for (const [button, move] of [["#step-back", -1], ["#step-on", 1]]) {
    find(button).addEventListener("click", () => {
      pause();
      nudge(move);
    });
  }
  scrubber.addEventListener("input", () => {
    pause();
    const move = scrubber.valueAsNumber - now();
    if (Math.abs(move) === 1) nudge(move);
    else goTo(scrubber.valueAsNumber);
    scrubber.value = now();
  });
  addEventListener("popstate", pause);
  bind(store, "speed");
  store.watch(["specialists"], pause);
  store.watch(["run", "step"], show);
}
