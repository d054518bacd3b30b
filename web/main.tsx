import "./ui/theme.css";
import "./ui/layout.css";
import "./ui/controls.css";
import "./ui/data.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { App } from "./app.js";
import { cache } from "./server/cache.js";
import { applyTheme } from "./shell/theme.js";

applyTheme();
createRoot(document.getElementById("app") as HTMLElement).render(
  <QueryClientProvider client={cache}>
    <App />
  </QueryClientProvider>,
);
