import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  build: { outDir: "../src/gpuyard/hub/static", emptyOutDir: true, chunkSizeWarningLimit: 1300 },
  server: { proxy: { "/api": { target: "http://127.0.0.1:8470", ws: true } } },
});
