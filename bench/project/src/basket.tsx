import { useState } from "react";

export function Basket() {
  const [items, setItems] = useState(0);
  return (
    <button type="button" onClick={() => setItems(items + 1)}>
      {items} in the basket
    </button>
  );
}
