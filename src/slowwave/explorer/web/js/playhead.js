// Play, pause, step and scrub. The nearest keyframe shows at once, and the exact step when it arrives.

import { count, find } from "explorer/dom.js";
import { askStates, isLive } from "explorer/engine.js";

const MILLISECONDS = { fast: 60, slow: 200 };

export function mountPlayhead(store) {
  const [scrubber, play, speed] = ["#scrubber", "#play", "#speed"].map(find);
  let [wanted, windows, isFetching, timer] = [0, new Map(), false, null];
  const gap = () => store.state.run.frames[1].step;
  const last = () => store.state.run.frames.at(-1).step;
  const isAtHand = (step) => isLive || step <= store.state.run.window || step % gap() === 0;

  // One request at a time, so that a fast drag never builds a queue.
  async function fetchWindow(number) {
    if (isFetching) return;
    isFetching = true;
    const into = windows;
    try {
      into.set(number, (await askStates("steps", { ...store.state.query, window: number })).frames);
    } catch (error) {
      pause();
      throw error;
    } finally {
      isFetching = false;
    }
    goTo(wanted);
  }

  function goTo(step) {
    const { frames, window: length } = store.state.run;
    wanted = Math.max(0, Math.min(last(), step));
    let frame = frames[Math.round(wanted / gap())];
    if (!isAtHand(wanted)) wanted = frame.step;
    scrubber.value = wanted;
    if (frame.step !== wanted) {
      const number = Math.floor((wanted - 1) / length);
      if (windows.has(number)) frame = windows.get(number)[(wanted - 1) % length];
      else fetchWindow(number);
    }
    find("#step-label").textContent = `Step ${count(frame.step)}`;
    store.set({ frame });
  }

  /** Move one step, or one keyframe where this copy holds no steps between them. */
  const nudge = (move) => goTo(wanted + (isAtHand(wanted + move) ? move : move * gap()));

  function pause() {
    clearTimeout(timer);
    timer = null;
    play.textContent = "Play";
  }

  function advance() {
    timer = setTimeout(advance, MILLISECONDS[speed.value]);
    if (speed.value === "slow") nudge(1);
    else goTo((Math.floor(wanted / gap()) + 1) * gap());
    if (wanted === last()) pause();
  }

  play.addEventListener("click", () => {
    if (timer) return pause();
    if (wanted === last()) wanted = 0;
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
    const move = scrubber.valueAsNumber - wanted;
    if (Math.abs(move) === 1) nudge(move);
    else goTo(scrubber.valueAsNumber);
  });
  store.watch(["run"], () => {
    windows = new Map();
    scrubber.max = last();
    goTo(wanted);
  });
}
