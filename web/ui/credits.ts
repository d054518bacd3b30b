/** The less there is, the more of its digits matter. */
export function credits(millicredits: number): string {
  const amount = millicredits / 1000;
  const size = Math.abs(amount);
  return amount.toLocaleString("en", { maximumFractionDigits: size < 1 ? 3 : size < 1000 ? 1 : 0 });
}
