import "@fontsource-variable/inter/wght.css";
import "./ui/base.css";
import "./ui/components.css";
import "./screens/screens.css";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { App } from "./App";
import { queries } from "./api";

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "system";
createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <QueryClientProvider client={queries}>
      <App />
    </QueryClientProvider>
  </StrictMode>,
);
