/** A round number at or above `most`, whose half is round too. */
export function topFor(most: number) {
  const unit = 10 ** Math.floor(Math.log10(most));
  return unit * ([1, 1.2, 1.6, 2, 3, 4, 5, 6, 8].find((times) => times * unit >= most) ?? 10);
}
