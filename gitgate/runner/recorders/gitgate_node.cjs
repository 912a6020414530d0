// Loaded into every Node.js process of a run. Joins node:test, jest and vitest, and their children.
"use strict";
const fs = require("fs");
const path = require("path");
const { Log, settings } = require("./gitgate_log.cjs");
const { Spans, has, keepsFile, report, runAll, runnersLog, watch } = require("./gitgate_runs.cjs");

// A test file's process sends its events to the runner through this serializer.
function joinNodeTest() {
  const name = process.argv[1];
  if (!keepsFile(name)) process.exit(0);
  const { prototype } = require("v8").DefaultSerializer;
  const { writeValue } = prototype;
  const file = path.relative(settings.root, name);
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
    spans?.end(name);
    // A file that declares no test is one itself, and so is one that fails outside its tests.
    const isOwn = code ? outcomes.every(([, outcome]) => outcome !== "failed") : !outcomes.length;
    report("outcomes", [...outcomes, ...(isOwn ? [[file, code ? "failed" : "passed"]] : [])]);
  });
  const spans = settings.trace ? new Spans({ keeps: true }) : undefined;
  spans?.begin(globalThis);
}

function joinNodeRunner() {
  const options = `${process.execArgv.join(" ")} ${process.env.NODE_OPTIONS}`;
  if (/test-isolation[= ]none/.test(options)) {
    process.env.GITGATE_IN_TEST = "1"; // The tests run right here, where nothing reports them.
    return;
  }
  if (/--test-coverage-(lines|branches|functions)/.test(options)) runAll("it checks a coverage threshold");
  // This process has no inspector to tell what it loads.
  if (/--test-(global-setup|reporter[= ]\S*\.)/.test(options)) runAll("node --test loads a module");
  report("outcomes", []);
  if (settings.trace) runnersLog({ isOwn: () => true });
}

function followChild() {
  const log = new Log({ isUrgent: true });
  watch(log);
  try {
    require("./gitgate_calls.cjs").watchLoads(log);
  } catch {
    log.note("unseen", "", "it starts a Node.js that has no inspector");
  }
  process.on("exit", () => {
    require("./gitgate_programs.cjs").noteBuiltins(log);
    log.end();
  });
}

// For c8 and nyc, which start the runner.
function checksCoverage() {
  const names = fs.readdirSync(".").filter((name) => /^(\.?(c8|nyc).*(rc|\.\w+)|package\.json)$/.test(name));
  const texts = names.map((name) => (fs.statSync(name).isFile() ? fs.readFileSync(name, "utf8") : ""));
  return has("--100") || /check-?coverage|"100"/i.test([...process.argv, ...texts].join(" "));
}

function join() {
  const { isMainThread } = require("worker_threads");
  const within = process.env.GITGATE_IN_TEST;
  const program = isMainThread && path.basename(process.argv[1] ?? "").replace(/\.m?js$/, "");
  const isWorker = !isMainThread || Boolean(process.send);
  if (within) {
    process.env.GITGATE_IN_TEST = "1"; // A runner that a test starts is not the verifier.
    if (!settings.trace) return;
    if (within === "vitest" && isWorker) require("./gitgate_vitest.cjs").joinWorker();
    else if (within === "jest" && isWorker) require("./gitgate_jest.cjs").joinRuntime(false);
    else followChild();
  } else if (isMainThread && process.env.NODE_TEST_CONTEXT === "child-v8") {
    process.env.GITGATE_IN_TEST = "1";
    joinNodeTest();
  } else if (process.execArgv.includes("--test")) {
    if (isMainThread) joinNodeRunner();
  } else if (program === "jest" || program === "vitest") {
    process.env.GITGATE_IN_TEST = program;
    require(`./gitgate_${program}.cjs`).join();
  } else if (program === "c8" || program === "nyc") {
    if (checksCoverage()) runAll("it checks a coverage threshold");
  } else if (settings.trace && process.env.GITGATE_TRACE_TO) {
    followChild(); // of a Python runner that is still starting
  }
}

join();
