// For jest's `--filter`: leaves out the settled test files.
"use strict";
const { keepsFile } = require("./gitgate_node.cjs");

module.exports = (files) => {
  const kept = files.filter(keepsFile);
  return { filtered: [...kept, ...kept.map((test) => ({ test }))] }; // Jest 30, and those before
};
