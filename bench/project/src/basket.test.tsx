import { fireEvent, render, screen } from "@testing-library/react";
import { expect, test } from "vitest";
import { Basket } from "./basket";

test("a click adds an item", () => {
  render(<Basket />);
  fireEvent.click(screen.getByRole("button"));
  expect(screen.getByRole("button").textContent).toBe("1 in the basket");
});
