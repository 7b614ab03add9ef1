// The rules for scripts/lint-scripts.sh. The phone page runs in a browser, and all else in Node.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { files: ["internal/**"], languageOptions: { globals: { ...globals.browser, ...globals.serviceworker } } },
  { ignores: ["internal/**"], languageOptions: { globals: globals.node } },
];
