// What joining any runner takes: leaving out the settled test files, and recording the others.
"use strict";
const { writeFileSync } = require("fs");
const { Log, isSettled, isUnwanted, newFile, ours } = require("./gitgate_log.cjs");

const { hrtime } = process;
const { stringify } = JSON;
const leftOut = new Set();

const has = (...flags) => process.argv.some((word) => flags.includes(word.split(/[=.]/)[0]));
const report = (kind, content) => writeFileSync(`${newFile(kind)}.json`, stringify(content));

// For a run that is judged as a whole, as by a coverage threshold. It holds for child processes too.
function runAll(why) {
  process.env.GITGATE_RUNS_ALL = why;
}

const isOwed = (name) => Boolean(process.env.GITGATE_RUNS_ALL) || !isSettled(ours(name));

function keepsFile(name) {
  if (isUnwanted(ours(name))) return false;
  if (isOwed(name)) return true;
  if (!leftOut.size) process.on("exit", () => report("left", [...leftOut]));
  leftOut.add(ours(name));
  return false;
}

function watch(log, role = {}) {
  require("./gitgate_files.cjs").watchFiles(log, role);
  require("./gitgate_programs.cjs").watchPrograms(log, role);
  require("module").syncBuiltinESMExports();
}

// What this log holds outside any test file counts for all of them.
function runnersLog(role) {
  const log = new Log();
  log.write({ is_runner: true });
  watch(log, role);
  process.on("exit", () => {
    if (process.env.GITGATE_RUNS_ALL) log.note("unseen", "", process.env.GITGATE_RUNS_ALL);
    log.endSpan();
  });
  return log;
}

// Records one test file after another. With `keeps`, each may find the modules of the
// earlier ones loaded, and so rests on all that they did.
class Spans {
  constructor({ keeps, isMain, isForAll }) {
    this.keeps = keeps;
    this.log = runnersLog({ isForAll, isOwn: () => isMain && !this.began });
    this.counts = new (require("./gitgate_calls.cjs").Counts)(this.log);
    this.counts.start();
    if (!keeps) process.prependListener("exit", () => this.counts.noteLoads());
    this.earlier = new Set();
  }

  // `realm` is the test file's global object.
  begin(realm) {
    if (!this.keeps) {
      this.counts.noteLoads();
      this.log.endSpan();
      this.counts.start();
    }
    if (realm !== this.realm) this.counts.watchQuotes(realm);
    this.realm = realm;
    this.began = hrtime.bigint();
  }

  end(file) {
    const { keeps, log } = this;
    this.counts.note(keeps);
    require("./gitgate_programs.cjs").noteBuiltins(log);
    const data = Object.keys(require.cache).filter((name) => /\.(json|node)$/.test(name));
    for (const one of data.map(ours)) if (one) log.note("read", one);
    if (keeps) log.uses = this.earlier = new Set([...this.earlier, ...log.uses]);
    log.endSpan({ test: ours(file), seconds: Number(hrtime.bigint() - this.began) / 1e9 });
    this.began = undefined;
  }
}

module.exports = { Spans, has, isOwed, keepsFile, report, runAll, runnersLog, watch };
