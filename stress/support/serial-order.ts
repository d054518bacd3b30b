const mostSteps = 50_000;

/**
 * Looks for an order of `history` that `step` allows, in which what ended before another began comes first (Wing and
 * Gong's search for a linearization). An entry is `{start, end, event}`, and `step(state, event)` gives the states that
 * may follow. An event that `onlyLooks` changes no state, and one that `isOptional` may be left out.
 * `isOutOfReach(state, event, others)` may cut an attempt short, where no order of `others()` can lead to the event.
 *
 * The verdict is "serial", "undecided" if the search is too long, or "not serial", with where the longest attempt came
 * to a stop.
 */
export function judge(history, initial, step, isOutOfReach = () => false) {
  const entries = history
    .toSorted((one, other) => one.end - other.end)
    .map((entry, index) => ({ ...entry, bit: 1n << BigInt(index), text: JSON.stringify(entry.event) }));
  const required = entries.reduce((bits, { bit, event }) => (event.isOptional ? bits : bits | bit), 0n);
  const tried = new Map();
  const stack = [{ done: 0n, placed: 0, state: initial }];
  let [steps, furthest] = [0, { placed: -1 }];
  while (stack.length > 0) {
    const { done, placed, state } = stack.pop();
    if (placed === entries.length) return { verdict: "serial", steps };
    const left = entries.filter(({ bit }) => !(done & bit));
    // An attempt is no better than one that came to the same place with more optional events to spare.
    const place = `${(done & required).toString(32)} ${left[0].bit.toString(32)} ${JSON.stringify(state)}`;
    const earlier = tried.get(place) ?? [];
    if (earlier.some((bits) => (bits & done) === bits)) continue;
    tried.set(place, [...earlier, done]);
    if (++steps > mostSteps) return { verdict: "undecided", ...furthest };

    const begun = left.filter(({ start }) => start <= left[0].end);
    // Of equal events, the one that ends first can always go first.
    const choices = begun.filter(({ text }, index) => begun.findIndex((each) => each.text === text) === index);
    if (placed > furthest.placed) furthest = { placed, state, noneCanFollow: choices.map(({ event }) => event) };
    const mayPrecede = (end) => left.filter(({ start }) => start <= end).map(({ event }) => event);
    const lost = left.find(({ event, end }) => !event.isOptional && isOutOfReach(state, event, () => mayPrecede(end)));
    if (lost && furthest.placed === placed) furthest = { placed, state, outOfReach: lost.event };
    if (lost) continue;
    // What changes no state loses nothing by going as soon as it fits.
    const look = choices.find(({ event }) => event.onlyLooks && step(state, event).length > 0);
    const push = ({ bit }, next) => stack.push({ done: done | bit, placed: placed + 1, state: next });
    const tryEach = (some) => {
      for (const entry of some.toReversed()) for (const next of step(state, entry.event)) push(entry, next);
    };
    if (look) push(look, state);
    else {
      // Tried last to first. An optional event is left out only once its time is up.
      tryEach(choices.filter(({ event }) => event.isOptional));
      tryEach(choices.filter(({ event }) => !event.isOptional));
      if (left[0].event.isOptional) push(left[0], state);
    }
  }
  return { verdict: "not serial", ...furthest };
}
