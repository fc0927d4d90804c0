import js from "@eslint/js";
import globals from "globals";

const PARSE_MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];
const message = "Customers' text must stay text: build elements with dom.js.";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error" } },
  {
    files: ["crates/service/page/*.js"],
    languageOptions: { globals: globals.browser },
    rules: { "no-restricted-properties": ["error", ...PARSE_MARKUP.map((property) => ({ property, message }))] },
  },
  { files: ["crates/cli/tests/**/*.js"], languageOptions: { globals: globals.node } },
];
