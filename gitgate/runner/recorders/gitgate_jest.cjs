// Joins jest. As a module, it is the `filter` that leaves out the settled test files.
"use strict";
const Module = require("module");
const { callers, precede } = require("./gitgate_hooks.cjs");
const { isCode, newFile, settings } = require("./gitgate_log.cjs");
const { Spans, has, keepsFile, runAll } = require("./gitgate_runs.cjs");

// Has `change` see, and perhaps replace, what is loaded of a package.
function onLoad(name, change) {
  const { _load } = Module;
  const isNamed = new RegExp(`(^|/)${name}(/(build|dist)/index\\.js)?$`);
  Module._load = function (request, ...rest) {
    const loaded = _load.call(this, request, ...rest);
    return (isNamed.test(request) && change(loaded)) || loaded;
  };
}

// What Node.js itself loads is outside the test's realm, and a transformer may keep what it reads.
function isForAll(file, site) {
  if (site.getFileName().startsWith("node:")) return true;
  if (isCode(file) || site.getFileName().includes("/@jest/")) return false;
  return callers(200).some((caller) => caller.includes("/@jest/transform/"));
}

// Returns a function that tells whether ts-jest checks types across files.
function followTypeChecks() {
  const joined = new WeakSet();
  let checks = false;
  onLoad("ts-jest", ({ TsJestTransformer: { prototype } = {} }) => {
    if (!prototype || joined.has(prototype)) return;
    joined.add(prototype);
    precede(prototype, "getCacheKey", function (text, file, options) {
      if (this._configsFor?.(options).isolatedModules) return;
      checks = true;
      this.process(text, file, options); // Its cache overlooks types that are several imports away.
    });
  });
  return () => checks;
}

// Jest makes a runtime for each test file, in a worker or in its own process.
function joinRuntime(isMain) {
  const spans = new Spans({ keeps: false, isMain, isForAll });
  const joined = new WeakSet();
  const checksTypes = followTypeChecks();
  onLoad("jest-runtime", ({ default: Runtime }) => {
    const prototype = Runtime?.prototype;
    if (!prototype?.teardown || joined.has(prototype)) return;
    joined.add(prototype);
    function begin() {
      if (joined.has(this)) return;
      joined.add(this);
      const realm = this._environment.global;
      // What a test starts is no worker.
      process.env.GITGATE_IN_TEST = realm.process.env.GITGATE_IN_TEST = "1";
      spans.begin(realm);
    }
    precede(prototype, "requireInternalModule", begin);
    precede(prototype, "unstable_shouldLoadAsEsm", begin); // of a set-up file, which may come first
    precede(prototype, "teardown", function () {
      if (!joined.delete(this)) return;
      if (checksTypes()) spans.log.note("types", "");
      spans.end(this._testPath);
    });
  });
  return spans.log;
}

function narrowed({ globalConfig: own, configs }) {
  const limits = Object.values(own.coverageThreshold ?? {}).flatMap(Object.values);
  if (own.collectCoverage && limits.some(Boolean)) runAll("it checks a coverage threshold");
  if (own.shard || own.filter) runAll("it picks its own tests");
  if (configs.some(({ runner }) => !/\bjest-runner\//.test(runner))) runAll("it has its own runner");
  const mayLeaveOut = settings.only || settings.settled.length;
  if (own.filter || !mayLeaveOut) return own;
  return Object.freeze({ ...own, filter: __filename, passWithNoTests: true });
}

function join() {
  const report = ["--json", `--outputFile=${newFile("jest")}.json`];
  const isReported = !has("--json", "--outputFile");
  if (isReported) process.argv.splice(2, 0, ...report);
  onLoad("jest-config", (loaded) => {
    const readConfigs = async (...words) => {
      const read = await loaded.readConfigs(...words);
      return { ...read, globalConfig: narrowed(read) };
    };
    return Object.create(loaded, { readConfigs: { value: readConfigs, enumerable: true } });
  });
  if (settings.trace) joinRuntime(true).write({ may_have_more: !isReported });
}

function filter(files) {
  const kept = files.filter(keepsFile);
  return { filtered: [...kept, ...kept.map((test) => ({ test }))] }; // Jest 30, and those before
}

module.exports = Object.assign(filter, { join, joinRuntime });
