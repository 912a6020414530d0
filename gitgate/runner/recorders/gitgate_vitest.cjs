// Joins vitest, and its workers. If its insides are not as expected, it runs whole and unrecorded.
"use strict";
const fs = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");
const { precede } = require("./gitgate_hooks.cjs");
const { isCode, ours, settings } = require("./gitgate_log.cjs");
const { Spans, isOwed, keepsFile, report, runAll, runnersLog } = require("./gitgate_runs.cjs");

const isRecorded = ({ pool }) => ["threads", "forks", "vmThreads", "vmForks"].includes(pool);

// Whether a test file may meet what earlier ones have left in their worker.
function isShared({ pool, project: { config } }) {
  const { isolate = config.isolate, singleThread, singleFork } = config.poolOptions?.[pool] ?? {};
  return pool.startsWith("vm") || isolate === false || singleThread || singleFork;
}

// A file may be in several projects, and runs in all or in none.
function narrowed(specs) {
  const shared = specs.filter(isShared);
  const needed = specs.filter((spec) => !isRecorded(spec));
  if (shared.some((spec) => isOwed(spec.moduleId))) needed.push(...shared);
  const files = new Set(needed.map((spec) => spec.moduleId));
  return specs.filter((spec) => files.has(spec.moduleId) || keepsFile(spec.moduleId));
}

function outcomesOf(task, name) {
  const state = task.result?.state;
  const inner = (task.tasks ?? []).flatMap((one) => outcomesOf(one, `${name}::${one.name}`));
  if (task.tasks && (state !== "fail" || inner.some(([, how]) => how === "failed"))) return inner;
  return [...inner, [name, { pass: "passed", fail: "failed" }[state] ?? "skipped"]];
}

// A bundler in native code has read these.
function noteSettings(vitest, log) {
  for (const { vite } of [vitest, ...vitest.projects]) {
    const files = [vite.config.configFile, ...vite.config.configFileDependencies];
    for (const file of files.map(ours)) if (file) log.note("kept", file);
  }
}

// Coverage looks for files that no test loaded. A new one starts the runner in any case.
let isMeasuring = false;
function followCoverage(provider) {
  const { generateCoverage } = provider;
  provider.generateCoverage = (...words) => {
    isMeasuring = true;
    return Promise.resolve(generateCoverage.apply(provider, words)).finally(() => (isMeasuring = false));
  };
}

let isEachSeen = false;
function joinRuns({ prototype }, log) {
  const { runFiles } = prototype;
  prototype.runFiles = async function (specs, ...rest) {
    if (!this.vite) return runFiles.call(this, specs, ...rest); // before version 3
    const { coverage, shard } = this.config;
    if (coverage.enabled && coverage.thresholds) runAll("it checks a coverage threshold");
    if (shard) runAll("it picks a shard");
    if (log) noteSettings(this, log);
    if (this.coverageProvider) followCoverage(this.coverageProvider);
    isEachSeen = specs.every(isRecorded);
    const kept = narrowed(specs);
    if (kept.length < specs.length) this.config.passWithNoTests = true;
    try {
      return await runFiles.call(this, kept, ...rest);
    } finally {
      const named = (file) => outcomesOf(file, path.relative(settings.root, file.filepath));
      report("outcomes", this.state.getFiles().flatMap(named));
    }
  };
}

async function findVitest() {
  await null; // Yarn has yet to mount its archives.
  const chunks = path.join(fs.realpathSync(process.argv[1]), "../dist/chunks");
  const name = fs.readdirSync(chunks).find((one) => one.startsWith("cli-api."));
  const exported = Object.values(await import(pathToFileURL(path.join(chunks, name))));
  return exported.find((one) => one?.prototype?.runFiles);
}

// What vite reads other than as a module, such as a style sheet's imports, serves any test file.
function isForAll(file, site) {
  const isVite = site.getFileName().includes("/node_modules/vite/");
  return isVite && !isCode(file) && site.getFunctionName() !== "loadAndTransform";
}

function join() {
  const role = { isOwn: () => true, isForAll, isSearching: () => isMeasuring };
  const log = settings.trace ? runnersLog(role) : undefined;
  if (log) require("./gitgate_calls.cjs").watchLoads(log, "kept"); // plug-ins and global set-up
  process.on("exit", () => log?.write({ may_have_more: !isEachSeen }));
  findVitest()
    .then((Vitest) => joinRuns(Vitest, log))
    .catch(() => {});
}

// A worker's state names each file as it begins, and has no current task once that has ended.
function joinWorker() {
  const spans = new Spans({ keeps: true });
  const followed = new WeakSet();
  const follow = (state, realm) => {
    let { filepath, current } = state;
    const setFile = (value) => {
      filepath = value;
      spans.begin(realm === globalThis ? realm : require("vm").runInContext("this", realm));
    };
    const setTask = (value) => {
      if (current && !value) spans.end(filepath);
      current = value;
    };
    const shown = { enumerable: true, configurable: true };
    Object.defineProperties(state, {
      filepath: { ...shown, get: () => filepath, set: setFile },
      current: { ...shown, get: () => current, set: setTask },
    });
    followed.add(state);
  };
  precede(Object, "defineProperty", (realm, name, description) => {
    const state = name === "__vitest_worker__" && description.value;
    if (state && !followed.has(state)) follow(state, realm);
  });
}

module.exports = { join, joinWorker };
