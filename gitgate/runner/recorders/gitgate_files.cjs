// Notes the files that a Node.js process reads, lists or looks for, and the programs that it starts.
"use strict";
const fs = require("fs");
const path = require("path");
const { ours } = require("./gitgate_log.cjs");

const READS = "readFile createReadStream open openAsBlob copyFile cp";
const KINDS = {
  read: READS,
  listed: "readdir opendir",
  sought: "exists access stat lstat",
  written: "writeFile appendFile createWriteStream mkdir",
};
// These read source in order to run or to quote it. What they then do not run counts as data.
const LOADS = /node_modules\/(@?jest|@?vite|tsx\/|ts-node\/|.*source-map|@swc|tinyglobby|fdir)/;
const INDEXES = /node_modules\/jest-(haste-map|resolve)/;
const PASSES_ON = /^node:(?!internal\/modules)|graceful-fs|gitgate_\w+\.cjs$/;
// Their answers do not depend on the tree's files, or they only compile what they are handed.
const READS_NOTHING = /^(uname|which|true|false|sleep|hostname|esbuild|git (rev-parse|--version))( |$)/;

function callers(limit) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: limit });
  const sites = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const files = Array.isArray(sites) ? sites.map((site) => site.getFileName()) : [];
  return files.filter((file) => file && !PASSES_ON.test(file));
}

// Runs `before` ahead of each call, which keeps its name and its properties.
function precede(owner, name, before) {
  if (typeof owner[name] !== "function") return;
  const preceded = (original) =>
    new Proxy(original, {
      apply: (target, self, words) => (before.apply(self, words), Reflect.apply(target, self, words)),
      construct: (target, words, made) => (before(...words), Reflect.construct(target, words, made)),
    });
  owner[name] = preceded(owner[name]);
}

// `role.keepsModules`: what Node.js itself loads there, it loads once for all test files.
function watchFiles(log, role) {
  const note = (kind, name, options) => {
    const file = ours(name);
    if (!file) return;
    if (kind === "written") return log.written.add(file);
    const [caller = ""] = callers(16);
    const isNative = caller.startsWith("node:");
    if (!isNative && !LOADS.test(caller)) {
      const isMeasured = kind === "sought" && options === "stat" && ours(caller);
      log.note(isMeasured ? "read" : kind, file, options?.recursive ? "deep" : "");
    } else if (kind === "read" && !INDEXES.test(caller)) {
      log.note(role.keepsModules(isNative) ? "kept" : "source", file);
    } else if (file.endsWith(".snap")) {
      log.note("sought", file);
    }
  };
  const guarded = (...words) => {
    if (log.isBusy) return;
    try {
      log.isBusy = true;
      note(...words);
    } catch (error) {
      log.note("unseen", "", `its recorder met ${error.name}`);
    } finally {
      log.isBusy = false;
    }
  };
  for (const [kind, names] of Object.entries(KINDS)) {
    for (const name of names.split(" ")) {
      const before = (file, options) => {
        const isWrite = name === "open" && /^[wa]/.test(options);
        const isDeep = name === "cp" && options;
        guarded(isWrite ? "written" : kind, file, name === "stat" ? name : options);
        if (isDeep) guarded("listed", file, { recursive: true });
      };
      precede(fs, name, before);
      precede(fs, `${name}Sync`, before);
      precede(fs.promises, name, before);
    }
  }
  const blind = (why) => () => log.note("unseen", "", why);
  for (const [owner, name] of [[fs, "glob"], [fs, "globSync"], [fs.promises, "glob"]]) {
    precede(owner, name, blind("it searches for files with fs.glob"));
  }
}

// `role.isOwn`: what a runner starts by itself is no test's child.
function watchChildren(log, role) {
  const isRunners = () => role.isOwn() && !callers(50).some(ours);
  const starts = (file, words, env) => {
    const name = path.basename(String(file));
    if (isRunners()) return role.started();
    if (READS_NOTHING.test([name, ...words].join(" "))) return;
    const joins = /^node(js)?$/.test(name) ? "NODE_OPTIONS" : /^python[\d.]*$/.test(name) && "PYTHONPATH";
    const skipsSite = joins === "PYTHONPATH" && words.slice(0, 3).some((w) => /^-\w*[ISE]/.test(w));
    const isFollowed = env[joins]?.includes(__dirname) && env.GITGATE_TRACE_TO && !skipsSite;
    if (!isFollowed || role.isOwn()) log.note("unseen", "", `it starts ${name}`);
  };
  const children = require("child_process");
  precede(children.ChildProcess.prototype, "spawn", ({ file, args = [], envPairs = [] }) => {
    const env = Object.fromEntries(envPairs.map((pair) => pair.split(/=(.*)/s)));
    starts(file, args.slice(1), env);
  });
  for (const name of ["spawnSync", "execFileSync", "execSync"]) {
    precede(children, name, (file, ...rest) => {
      const options = rest.find((one) => one && !Array.isArray(one)) ?? {};
      const isShell = name === "execSync" || options.shell;
      const isPlain = isShell && !/[^\w ./:=@-]/.test(file);
      const [program, ...words] = isPlain ? file.split(" ") : [isShell ? "sh" : file];
      starts(program, [...words, ...(rest.find(Array.isArray) ?? [])], options.env ?? process.env);
    });
  }
  precede(require("worker_threads"), "Worker", (_, options) =>
    starts("node", [], typeof options?.env === "object" ? options.env : process.env),
  );
}

function watch(log, role = {}) {
  role = { keepsModules: () => false, isOwn: () => false, started() {}, ...role };
  watchFiles(log, role);
  watchChildren(log, role);
  require("module").syncBuiltinESMExports();
}

module.exports = { callers, precede, watch };
