// Notes the files that a Node.js process reads, lists or looks for.
"use strict";
const fs = require("fs");
const { frames, precede } = require("./gitgate_hooks.cjs");
const { isTracked, ours } = require("./gitgate_log.cjs");

const KINDS = {
  read: "readFile createReadStream open openAsBlob copyFile cp rename link",
  listed: "readdir opendir",
  sought: "exists access stat lstat realpath readlink",
  written: "writeFile createWriteStream mkdir",
};
// These read source in order to run or to quote it. What they then do not run counts as data.
const LOADS =
  /node_modules\/(@jest\/|jest-(circus|config|haste-map|jasmine2|message-util|resolve|runner|runtime|snapshot|util)\/|@vitest\/|vite(st|-node)?\/|tsx\/|ts-node\/|[^/]*source-map[^/]*\/|istanbul-|@swc)(?!.*node_modules)/;
const INDEXES = /node_modules\/jest-(haste-map|resolve)/;
const SEARCHES = /node_modules\/(fdir|tinyglobby)\//;

// `role.isOwn`: no test is running. `role.isForAll`: a file is read once for all test files.
// `role.isSearching`: what the runner finds now changes no result.
function watchFiles(log, role) {
  const note = (kind, name, how) => {
    const file = ours(name);
    if (!file || (kind !== "read" && role.isSearching?.())) return;
    if (kind === "written") return log.written.add(file);
    const stack = frames(20);
    const isOwn = role.isOwn?.();
    const site = stack.find((one) => !(isOwn && SEARCHES.test(one.getFileName())));
    if (isOwn && !site) return; // Node.js looks for tests, or a search goes on.
    const caller = site?.getFileName() ?? "";
    const isNative = caller.startsWith("node:");
    if (site && kind === "read" && role.isForAll?.(file, site)) {
      log.note("kept", file);
    } else if (!isNative && !LOADS.test(caller)) {
      const isDeep = kind === "listed" && (how?.recursive || site !== stack[0]);
      const isMeasured = how === "stat" && ours(caller); // for its size, perhaps
      log.note(isMeasured ? "read" : kind, file, isDeep ? "deep" : "");
      if (isMeasured) log.note("sought", file);
    } else if (isNative || !INDEXES.test(caller)) {
      if (kind === "read") log.note("source", file);
      else if (kind === "sought" && !isTracked(file)) log.note(kind, file);
    }
  };
  const guarded = (...words) => {
    if (log.isBusy) return;
    try {
      log.quietly(() => note(...words));
    } catch (error) {
      log.note("unseen", "", `its recorder met ${error.name}`);
    }
  };
  for (const [kind, names] of Object.entries(KINDS)) {
    for (const name of names.split(" ")) {
      const before = (file, options) => {
        const isWrite = name === "open" && typeof options === "string" && options.startsWith("w");
        guarded(isWrite ? "written" : kind, file, name.endsWith("stat") ? "stat" : options);
        if (name === "cp" || name === "rename") guarded("listed", file, { recursive: true });
      };
      precede(fs, name, before);
      precede(fs, `${name}Sync`, before);
      precede(fs.promises, name, before);
    }
  }
  // What is read through a link from outside the repository has a path that is not ours.
  for (const [owner, name] of [[fs, "symlink"], [fs, "symlinkSync"], [fs.promises, "symlink"]]) {
    precede(owner, name, (target) => {
      guarded("read", target);
      guarded("listed", target, { recursive: true });
    });
  }
  for (const [owner, name] of [[fs, "glob"], [fs, "globSync"], [fs.promises, "glob"]]) {
    precede(owner, name, () => log.note("unseen", "", "it searches for files with fs.glob"));
  }
  precede(process, "loadEnvFile", (file = ".env") => guarded("read", file));
  process.execArgv.forEach((word, place, words) => {
    const [flag, file = words[place + 1]] = word.split("=");
    if (flag.startsWith("--env-file")) guarded("read", file);
  });
}

module.exports = { watchFiles };
