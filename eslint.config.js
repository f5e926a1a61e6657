import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-shadow": "error", "no-var": "error", "prefer-const": "error" } },
  {
    // SVG has no module scripts, so the build joins these files into one classic script.
    files: ["render/web/**/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
  },
  {
    ignores: ["render/web/**/*.js"],
    languageOptions: { globals: globals.node },
  },
];
