/** State that the sections share. A watcher runs when one of its keys changes, once all are set. */
export function createStore() {
  const [state, watchers] = [{}, []];
  return {
    state,
    watch: (keys, act) => watchers.push({ keys, act }),
    set(changes) {
      const changed = Object.keys(changes).filter((key) => changes[key] !== state[key]);
      Object.assign(state, changes);
      for (const { keys, act } of watchers) {
        if (keys.some((key) => changed.includes(key)) && keys.every((key) => key in state)) act(state, changed);
      }
    },
  };
}
