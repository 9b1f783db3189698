/** A function that gives whole numbers below its argument, the same ones for the same seed. */
export function seeded(seed: number) {
  let state = seed;
  return (below: number) => {
    state = (state * 48271) % 2147483647;
    return state % below;
  };
}
