// Loaded into every Node.js process of a run. Has node:test, jest and vitest report their tests.
"use strict";
const fs = require("fs");
const path = require("path");

const { root } = JSON.parse(fs.readFileSync(path.join(__dirname, "settings.json"), "utf8"));
const reportFile = (kind) =>
  path.join(__dirname, `${kind}-${process.pid}-${Math.random().toString(16).slice(2)}.json`);
const has = (...flags) => process.argv.some((word) => flags.includes(word.split(/[=.]/)[0]));

function addArguments(...words) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

// A test file's process sends its events to the runner through this serializer.
function watchNodeTest() {
  const { prototype } = require("v8").DefaultSerializer;
  const { writeValue } = prototype;
  const file = path.relative(root, process.argv[1]);
  const outcomes = [];
  prototype.writeValue = function (event) {
    const { type, data } = Object(event);
    if ((type === "test:pass" || type === "test:fail") && data.details?.type !== "suite") {
      const outcome = type === "test:pass" ? "passed" : "failed";
      outcomes.push([`${file}::${data.name}`, data.skip || data.todo ? "skipped" : outcome]);
    }
    return writeValue.call(this, event);
  };
  process.on("exit", (code) => {
    // A file that declares no test is one itself.
    const own = [[file, code ? "failed" : "passed"]];
    fs.writeFileSync(reportFile("outcomes"), JSON.stringify(outcomes.length ? outcomes : own));
  });
}

// Reporters on the command line replace those in the configuration, so those are left alone.
function setsReporters() {
  return fs
    .readdirSync(".")
    .filter((name) => /^vite(st)?\.config\./.test(name))
    .some((name) => /reporters|outputFile/.test(fs.readFileSync(name, "utf8")));
}

function join() {
  const program = path.basename(process.argv[1] ?? "").replace(/\.m?js$/, "");
  if (process.env.NODE_TEST_CONTEXT === "child-v8") {
    watchNodeTest();
  } else if (process.execArgv.includes("--test")) {
    fs.writeFileSync(reportFile("started"), "");
    return false;
  } else if (program === "jest") {
    if (!has("--json", "--outputFile")) addArguments("--json", `--outputFile=${reportFile("jest")}`);
  } else if (program === "vitest") {
    if (has("--outputFile", "--config", "-c", "list", "bench") || setsReporters()) return true;
    if (!has("--reporter")) addArguments("--reporter=default");
    addArguments("--reporter=json", `--outputFile.json=${reportFile("jest")}`);
  } else {
    return false;
  }
  return true;
}

// A runner that a test starts is not the verifier.
const isInTest = "GITGATE_IN_TEST" in process.env || "GITGATE_TRACE_TO" in process.env;
if (!isInTest && require("worker_threads").isMainThread && join()) {
  process.env.GITGATE_IN_TEST = "1";
}
