import js from "@eslint/js";
import { defineConfig, includeIgnoreFile } from "eslint/config";
import globals from "globals";
import { fileURLToPath } from "node:url";
import tseslint from "typescript-eslint";

export default defineConfig(
  includeIgnoreFile(fileURLToPath(new URL(".gitignore", import.meta.url))),
  js.configs.recommended,
  { files: ["**/*.{ts,mts,cts}"], extends: [tseslint.configs.recommended] },
  {
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-var": "error",
      "prefer-const": "error",
      // Playwright requires a fixture's first parameter to be an object pattern.
      "no-empty-pattern": ["error", { allowObjectPatternsAsParameters: true }],
    },
  },
  {
    files: ["**/*.{js,mjs,cjs}"],
    rules: { "no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }] },
  },
  {
    files: ["**/*.{ts,mts,cts}"],
    rules: { "@typescript-eslint/no-unused-vars": ["error", { argsIgnorePattern: "^_" }] },
  },

  { ignores: ["sse_chaos/**"], languageOptions: { globals: globals.node } },
  { files: ["sse_chaos/search/subjects/hooks/*.cjs"], languageOptions: { globals: globals.node } },
  // Tests and benchmarks also hold functions that run in a page.
  {
    files: ["sse_chaos/**", "tests/**", "examples/**", "benchmarks/**"],
    languageOptions: { globals: globals.browser },
  },
  { files: ["clients/js/{bin,src}/**/*.js", "clients/js/*.js"], languageOptions: { sourceType: "commonjs" } },
  {
    files: ["**/cypress/**"],
    languageOptions: {
      globals: { ...globals.mocha, ...globals.chai, cy: "readonly", Cypress: "readonly" },
    },
  },
  { files: ["examples/webdriverio/**"], languageOptions: { globals: globals.mocha } },
  { files: ["examples/unit/jest.*"], languageOptions: { globals: globals.jest } },
);
