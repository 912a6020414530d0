// Notes the programs and the native code that a Node.js process starts, if no recorder can follow.
"use strict";
const children = require("child_process");
const path = require("path");
const threads = require("worker_threads");
const { callers, precede } = require("./gitgate_hooks.cjs");

// Their answers do not depend on the tree's files.
const READS_NOTHING = /^(uname|which|ldd|getconf|true|false|sleep|hostname|git (rev-parse|--version))( |$)/;
// These compile what they are handed, where a bundler would go on to read what that imports.
const COMPILES = /node_modules\/(tsx|esbuild-(jest|register)|jest-esbuild)\//;
const IS_ESBUILD = /node_modules\/esbuild\//;
const IS_RUNNER = /node_modules\/(vite|vitest|tinypool|jest-(worker|haste-map)|fb-watchman)\/(?!.*node_modules)/;
const PASSIVE_ADDON =
  /(bcrypt|argon2|fsevents|bufferutil|utf-8-validate|@rollup\/|@swc\/|@unrs\/|@oxc-(parser|transform)\/|@next\/swc|msgpackr)/;

// `role.isOwn`: no test is running, and a child would be taken for a worker.
function watchPrograms(log, role) {
  const blind = (why) => log.note("unseen", "", why);
  const starts = (file, words, env) => {
    let name = path.basename(String(file));
    if (name === "sh" && words[0] === "-c" && !/[^\w ./:=@"-]/.test(words[1])) {
      const [program, ...rest] = words[1].replaceAll('"', "").split(" ");
      return starts(program, rest, env);
    }
    const stack = callers(24);
    const caller = stack.find((one) => !IS_ESBUILD.test(one)) ?? "";
    if (caller.includes("/tinypool/") && name === "sh") return; // It counts the cores.
    if (role.isOwn?.() && (!caller || IS_RUNNER.test(caller))) return;
    if (IS_ESBUILD.test(stack[0])) {
      // Its thread for synchronous calls was judged when that was started.
      if (COMPILES.test(caller) || IS_ESBUILD.test(process.argv[1])) return;
      name = "esbuild";
    }
    if (READS_NOTHING.test([name, ...words].join(" "))) return;
    const joins = /^node(js)?$/.test(name) ? "NODE_OPTIONS" : /^python[\d.]*$/.test(name) && "PYTHONPATH";
    const skipsSite = joins === "PYTHONPATH" && words.slice(0, 3).some((w) => /^-\w*[ISE]/.test(w));
    const runsScript = joins === "NODE_OPTIONS" && words.some((word) => /^--run(=|$)/.test(word));
    const isFollowed = env[joins]?.includes(__dirname) && env.GITGATE_TRACE_TO && !skipsSite;
    if (!isFollowed || runsScript || role.isOwn?.()) blind(`it starts ${name}`);
  };
  precede(children.ChildProcess.prototype, "spawn", ({ file, args = [], envPairs = [] }) => {
    const env = Object.fromEntries(envPairs.map((pair) => pair.split(/=(.*)/s)));
    starts(file, args.slice(1), env);
  });
  for (const name of ["spawnSync", "execFileSync", "execSync"]) {
    precede(children, name, (file, ...rest) => {
      const { shell, env = process.env } = rest.find((one) => one && !Array.isArray(one)) ?? {};
      const words = rest.find(Array.isArray) ?? [];
      if (name === "execSync" || shell) starts("sh", ["-c", [file, ...words].join(" ")], env);
      else starts(file, words, env);
    });
  }
  precede(threads, "Worker", (_, options) => {
    // A thread with options of its own loads the recorder only if it is given variables too.
    const isBare = options?.execArgv && typeof options.env !== "object";
    starts("node", [], isBare ? {} : typeof options?.env === "object" ? options.env : process.env);
  });
  const loads = (file) => {
    const isAddon = typeof file === "string" && path.isAbsolute(file) && file.endsWith(".node");
    if (isAddon && !PASSIVE_ADDON.test(file) && !role.isOwn?.()) blind(`it loads ${path.basename(file)}`);
  };
  precede(process, "dlopen", (_, file) => loads(file));
  precede(require("module"), "_load", loads); // Jest asks again for each test file.
}

// These open files without `fs`.
function noteBuiltins(log) {
  for (const name of ["sqlite", "wasi"]) {
    const isLoaded = process.moduleLoadList.includes(`NativeModule ${name}`);
    if (isLoaded) log.note("unseen", "", `it uses node:${name}`);
  }
}

module.exports = { noteBuiltins, watchPrograms };
