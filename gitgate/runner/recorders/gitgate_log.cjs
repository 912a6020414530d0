// What gitgate has told the recorders, and the log in which one process or thread answers.
// `gitgate.runner.logs` describes the log.
"use strict";
const { appendFileSync, closeSync, openSync, readdirSync, readFileSync, realpathSync, statSync } =
  require("fs");
const path = require("path");
const { fileURLToPath } = require("url");

const settings = JSON.parse(readFileSync(path.join(__dirname, "settings.json"), "utf8"));
const root = settings.root + path.sep;
const { stringify } = JSON;
const IS_NO_INPUT = /(^|\/)(node_modules|\.git|\.turbo|\.nx|coverage)(\/|$)|\.timestamp-.*js$/;
const known = new Map();
let tracked;

function isTracked(file) {
  if (!tracked) {
    tracked = new Set(["."]);
    for (let name of settings.files) {
      for (; !tracked.has(name); name = path.dirname(name)) tracked.add(name);
    }
  }
  return tracked.has(file);
}

// A file's path from the repository's root, or "" if it is not the repository's.
function ours(name) {
  if (Buffer.isBuffer(name) || name?.href) name = String(name.href ?? name);
  if (typeof name !== "string" || name.startsWith("node:")) return "";
  const whole = path.resolve(name.startsWith("file://") ? fileURLToPath(name) : name);
  if (!known.has(whole)) {
    let real = whole;
    try {
      if (whole.startsWith(root)) real = realpathSync.native(whole); // A workspace is a link.
    } catch {}
    const file = (real + path.sep).startsWith(root) ? real.slice(root.length) || "." : "";
    const isInput = !(IS_NO_INPUT.test(file) || settings.copies.includes(file));
    known.set(whole, file && (isInput || isTracked(file)) ? file : "");
  }
  return known.get(whole);
}

// Of a file that a build has made, or of the names in such a folder; "" if there is none.
function digest(file) {
  let descriptor; // Given a name, `readFileSync` would call the `open` that the recorder watches.
  try {
    const whole = root + file;
    const content = statSync(whole).isDirectory()
      ? readdirSync(whole).sort().join("\n")
      : readFileSync((descriptor = openSync(whole)));
    return require("crypto").createHash("sha256").update(content).digest("hex").slice(0, 16);
  } catch {
    return "";
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

const versions = new Map();
// Whether gitgate named a test file as settled, and what it used was built the same.
function isSettled(file) {
  const isSame = ([made, version, users]) => {
    if (!users.includes(file)) return true;
    if (!versions.has(made)) versions.set(made, digest(made));
    return versions.get(made) === version;
  };
  return settledFiles().has(file) && settings.made.every(isSame);
}

let settled;
const settledFiles = () => (settled ??= new Set(settings.settled));
const isUnwanted = (file) => settings.only?.every((test) => test.split("::")[0] !== file) ?? false;
const isCode = (file) => /\.[cm]?[jt]sx?$/.test(file);
const newFile = (kind) =>
  path.join(__dirname, `${kind}-${process.pid}-${Math.random().toString(16).slice(2)}`);

class Log {
  constructor({ isUrgent = false } = {}) {
    this.file = newFile("log");
    this.parent = process.env.GITGATE_TRACE_TO ?? "";
    this.isUrgent = isUrgent; // A child may be killed at any time.
    this.numbers = new Map();
    this.fresh = [];
    this.uses = new Set();
    this.written = new Set();
    this.isBusy = false;
    process.env.GITGATE_TRACE_TO = path.basename(this.file);
    const folder = path.relative(root, process.cwd()) || ".";
    this.write({ language: "javascript", folder, parent: this.parent, began: this.parentsSize() });
  }

  note(kind, file, detail = "") {
    const key = `${kind}\0${file}\0${detail}`;
    if (!this.numbers.has(key)) {
      this.numbers.set(key, this.numbers.size);
      this.fresh.push([kind, file, detail, 0]);
    }
    const number = this.numbers.get(key);
    if (this.uses.has(number)) return;
    this.uses.add(number);
    if (this.isUrgent) this.write({ uses: [number] });
    const isContent = ["read", "listed", "source", "module", "kept"].includes(kind);
    if (isContent && !isTracked(file) && !this.written.has(file)) {
      const version = this.quietly(() => digest(file));
      if (version) this.note("made", file, version);
    }
  }

  quietly(action) {
    const wasBusy = this.isBusy;
    this.isBusy = true;
    try {
      return action();
    } finally {
      this.isBusy = wasBusy;
    }
  }

  endSpan(fields = {}) {
    this.write({ uses: [...this.uses], ...fields });
    this.uses = new Set();
  }

  end() {
    this.endSpan();
    this.write({ ended: this.parentsSize() });
  }

  write(fields) {
    const line = `${stringify({ new: this.fresh.splice(0), ...fields })}\n`;
    try {
      this.quietly(() => appendFileSync(this.file, line));
    } catch {} // The run is over.
  }

  parentsSize() {
    try {
      return this.parent ? statSync(path.join(__dirname, this.parent)).size : 0;
    } catch {
      return 0;
    }
  }
}

module.exports = { Log, isCode, isSettled, isTracked, isUnwanted, newFile, ours, settings };
