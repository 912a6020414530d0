// Loaded into every Node.js process of a run. Joins node:test, jest and vitest, and their children.
"use strict";
const fs = require("fs");
const path = require("path");
const { Log, isSettled, isUnwanted, newFile, ours, settings } = require("./gitgate_log.cjs");

const { readdirSync, readFileSync, writeFileSync } = fs;
const { hrtime } = process;
const { stringify } = JSON;
const files = () => require("./gitgate_files.cjs");
const calls = () => require("./gitgate_calls.cjs");
const has = (...flags) => process.argv.some((word) => flags.includes(word.split(/[=.]/)[0]));
const report = (kind, content) => writeFileSync(`${newFile(kind)}.json`, stringify(content));
const leftOut = new Set();

function addArguments(...words) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...words);
}

function keepsFile(name) {
  const file = ours(name);
  if (isSettled(file)) leftOut.add(file);
  return !leftOut.has(file) && !isUnwanted(file);
}

// Records one test file after another. `keeps`: their modules stay loaded between them.
function spans({ keeps, role }) {
  if (!settings.trace) return { begin() {}, end() {} };
  const log = new Log();
  const counts = new (calls().Counts)(log);
  let began;
  log.write({ is_runner: true });
  files().watch(log, { ...role, isOwn: () => role?.isMain && !began });
  process.on("exit", () => log.endSpan());
  return {
    log,
    begin() {
      if (!keeps) log.endSpan();
      counts.start();
      began = hrtime.bigint();
    },
    end(file) {
      counts.note(keeps);
      const seconds = Number(hrtime.bigint() - began) / 1e9;
      log.endSpan({ test: ours(file), seconds }, keeps);
      began = undefined;
    },
  };
}

// A test file's process sends its events to the runner through this serializer.
function joinNodeTest() {
  const name = process.argv[1];
  if (!keepsFile(name)) {
    report("left", [...leftOut]);
    process.exit(0);
  }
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
    const unread = Object.keys(require.cache).filter((one) => /\.(json|node)$/.test(one));
    for (const one of unread.map(ours)) if (one) span.log?.note("read", one);
    span.end(name);
    // A file that declares no test is one itself, and so is one that fails outside its tests.
    const isOwn = code ? outcomes.every(([, outcome]) => outcome !== "failed") : !outcomes.length;
    report("outcomes", [...outcomes, ...(isOwn ? [[file, code ? "failed" : "passed"]] : [])]);
  });
  const span = spans({ keeps: true });
  span.begin();
}

// Jest makes a runtime for each test file, in a worker or in its own process.
function joinJestRuntime(isMain) {
  const span = spans({ keeps: false, role: { isMain, keepsModules: (isNative) => isNative } });
  if (!settings.trace) return;
  const Module = require("module");
  const { _load } = Module;
  const joined = new WeakSet();
  Module._load = function (request, ...rest) {
    const loaded = _load.call(this, request, ...rest);
    if (/(^|\/)ts-jest(\/|$)/.test(request)) span.log.note("types", "");
    const prototype = /(^|\/)jest-runtime(\/|$)/.test(request) && loaded.default?.prototype;
    if (prototype?.teardown && !joined.has(prototype)) {
      joined.add(prototype);
      files().precede(prototype, "requireInternalModule", function () {
        if (!joined.has(this)) joined.add(this), span.begin();
      });
      files().precede(prototype, "teardown", function () {
        if (joined.delete(this) && this._testPath) span.end(this._testPath);
      });
    }
    return loaded;
  };
}

function joinJest() {
  if (!has("--json", "--outputFile")) addArguments("--json", `--outputFile=${newFile("jest")}.json`);
  if ((settings.settled.length || settings.only) && !has("--filter")) {
    addArguments(`--filter=${path.join(__dirname, "gitgate_filter.cjs")}`, "--passWithNoTests");
  }
  joinJestRuntime(true);
}

// Reporters on the command line replace those in the configuration, so those are left alone.
function setsReporters() {
  return readdirSync(".")
    .filter((name) => /^vite(st)?\.config\./.test(name))
    .some((name) => /reporters|outputFile/.test(readFileSync(name, "utf8")));
}

// Every version of vitest finds its test files by listing folders, so the settled are not listed.
function hideSettledFiles() {
  const { readdir } = fs;
  fs.readdir = Object.assign(function (folder, ...rest) {
    if (!/(fdir|glob|fs\.scandir)/.test(files().callers(8)[0])) return readdir(folder, ...rest);
    const done = rest.pop();
    const isListed = ({ name }) => {
      const file = path.join(String(folder), name ?? "");
      return !(isSettled(ours(file)) || /\.(test|spec)\.\w+$/.test(file)) || keepsFile(file);
    };
    return readdir(folder, ...rest, (error, entries) => done(error, entries?.filter(isListed)));
  }, readdir);
  require("module").syncBuiltinESMExports();
}

function joinVitest() {
  if (has("list", "bench")) return;
  if (has("--outputFile", "--config", "-c") || setsReporters()) {
    process.env.GITGATE_IN_TEST = "vitest, unreported";
  } else {
    if (!has("--reporter")) addArguments("--reporter=default");
    addArguments("--reporter=json", `--outputFile.json=${newFile("jest")}.json`);
  }
  // What it reads before its first worker starts is for its settings and its global set-up.
  let isStarting = true;
  const started = () => (isStarting &&= !/tinypool|vitest\/dist/.test(files().callers(12)[0]));
  const { log } = spans({ role: { isMain: true, keepsModules: () => isStarting, started } });
  // Then only its workers report, and a browser's tests would go unnoticed.
  if (process.env.GITGATE_IN_TEST !== "vitest") log?.write({ may_have_more: true });
  if (settings.settled.length || settings.only) {
    if (!has("--passWithNoTests")) addArguments("--passWithNoTests");
    hideSettledFiles();
  }
}

function outcomesOf(task, name) {
  const state = task.result?.state;
  const inner = (task.tasks ?? []).flatMap((one) => outcomesOf(one, `${name}::${one.name}`));
  if (task.tasks && (state !== "fail" || inner.some(([, how]) => how === "failed"))) return inner;
  return [...inner, [name, { pass: "passed", fail: "failed" }[state] ?? "skipped"]];
}

// A worker's state names each file as it begins, and has no current task once that has ended.
function joinVitestWorker(reports) {
  const span = spans({ keeps: true });
  const follow = (state) => {
    let { filepath, current } = state;
    let file;
    const setFile = (value) => ((filepath = value), span.begin());
    const setTask = (value) => {
      file = (current = value)?.file ?? value ?? file;
      if (value || !file) return;
      span.end(file.filepath);
      if (reports) report("outcomes", outcomesOf(file, ours(file.filepath)));
      file = undefined;
    };
    const shown = { enumerable: true, configurable: true };
    Object.defineProperties(state, {
      filepath: { ...shown, get: () => filepath, set: setFile },
      current: { ...shown, get: () => current, set: setTask },
    });
  };
  files().precede(Object, "defineProperty", (_, name, description) => {
    if (name === "__vitest_worker__" && description.value) follow(description.value);
  });
}

function followChild() {
  const log = new Log({ isUrgent: true });
  files().watch(log);
  calls().watchLoads(log);
  process.on("exit", () => log.end());
}

function join() {
  const { isMainThread } = require("worker_threads");
  const within = process.env.GITGATE_IN_TEST;
  const program = path.basename(process.argv[1] ?? "").replace(/\.m?js$/, "");
  const isWorker = !isMainThread || Boolean(process.send);
  if (within) {
    process.env.GITGATE_IN_TEST = "1"; // A runner that a test starts is not the verifier.
    if (within.startsWith("vitest") && isWorker) joinVitestWorker(within !== "vitest");
    else if (within === "jest" && isWorker && process.env.JEST_WORKER_ID) joinJestRuntime(false);
    else if (settings.trace) followChild();
  } else if (isMainThread && process.env.NODE_TEST_CONTEXT === "child-v8") {
    process.env.GITGATE_IN_TEST = "1";
    joinNodeTest();
  } else if (process.execArgv.includes("--test")) {
    report("outcomes", []);
  } else if (isMainThread && (program === "jest" || program === "vitest")) {
    process.env.GITGATE_IN_TEST = program;
    process.on("exit", () => report("left", [...leftOut]));
    (program === "jest" ? joinJest : joinVitest)();
  } else if (settings.trace && process.env.GITGATE_TRACE_TO) {
    followChild(); // of a Python runner that is still starting
  }
}

module.exports = { keepsFile };
join();
