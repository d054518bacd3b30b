import { createRoot } from "react-dom/client";
import { Basket } from "./basket";

createRoot(document.getElementById("root") as HTMLElement).render(<Basket />);
