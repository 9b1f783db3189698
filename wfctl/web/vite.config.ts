import { defineConfig } from "vite";

export default defineConfig({
  base: "./",
  build: {
    // The content security policy allows no data: addresses.
    assetsInlineLimit: 0,
    chunkSizeWarningLimit: 700,
    cssTarget: ["chrome123", "firefox120", "safari17.5"],
    license: { fileName: "licences.txt" },
    rolldownOptions: { onLog: (level, log, print) => log.code !== "MODULE_LEVEL_DIRECTIVE" && print(level, log) },
  },
});
