"""Stand-ins for GitHub and GitLab, which run the shipped templates by the vendors' rules.

GitHub: a job restores caches of its own ref, its pull request's base and the default branch, and
saves to its own ref alone. Any job with `actions: read` can list all artifacts, each with the
commit that it ran for, and running a workflow again removes the earlier attempt's. A fork's token
only reads.

GitLab: an artifact is found by its ref's latest pipeline that passed, and a job's token may read it
only on a paid tier.
"""

import io
import json
import os
import re
import shutil
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

import yaml
from conftest import Clone

ROOT = Path(__file__).parent.parent
OWN, FORK = 1, 2  # ids of repositories


def zipped(file):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.write(file, file.name)
    return data.getvalue()


class Forge:
    """A team's remote, with an API on loopback."""

    def __init__(self, team):
        self.team, self.remote, self._numbers, self.log = team, team.remote, count(1), ""
        forge = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                url = urlsplit(self.path)
                query = {key: values[0] for key, values in parse_qs(url.query).items()}
                code, said, headers = forge.answer(url.path, query, self.headers, body)
                self.send_response(code)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(said if isinstance(said, bytes) else json.dumps(said).encode())

            do_GET = do_POST = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def tip(self, ref="main"):
        return self.remote.git("rev-parse", ref)

    def merged(self, head, onto, message, squashes=False):
        tree = self.remote.git("merge-tree", "--write-tree", onto, head)
        parents = ["-p", onto] if squashes else ["-p", onto, "-p", head]
        return self.remote.git("commit-tree", *parents, "-m", message, tree)

    def machine(self):
        """A new one for each job, at the same path as the last."""
        shutil.rmtree(folder := self.team.folder / "machine", ignore_errors=True)
        (folder / "work").mkdir(parents=True)
        (folder / "temp").mkdir()
        return Clone(folder / "work"), {"CI": "true", "no_proxy": "127.0.0.1"} | {
            "XDG_CACHE_HOME": str(folder / "cache")
        }

    def check_out(self, machine, commit, depth, may_push):
        machine.git("init", "--quiet")
        machine.git("remote", "add", "origin", self.remote.path.as_uri())
        if not may_push:
            machine.git("config", "remote.origin.receivepack", "false")
        machine.git("fetch", "--quiet", f"--depth={depth}", "origin", commit)
        machine.git("checkout", "--quiet", "--detach", commit)

    def shell(self, machine, script, env):
        done = machine.run("bash", "-eo", "pipefail", "-c", script, env=env)
        self.log += done.stdout + done.stderr
        assert "fault in gitgate" not in done.stderr, done.stderr
        return done.returncode == 0


def evaluate(expression, context):
    def look_up(path):
        value = context
        for key in path.split("."):
            value = value.get(key, "") if isinstance(value, dict) else ""
        return value

    def translated(match):
        operators = {"&&": " and ", "||": " or ", "!": " not ", "!=": "!="}
        operators |= {"always()": "True", "cancelled()": "False"}
        return match[0] if match[0][0] == "'" else operators.get(match[0]) or f"at({match[0]!r})"

    tokens = r"'[^']*'|\w+\(\)|[a-z][\w.-]*|&&|\|\||!=?"
    return eval(re.sub(tokens, translated, expression).strip(), {"at": look_up})


def filled(text, context):
    text = str(text).lower() if isinstance(text, bool) else str(text)
    return re.sub(r"\$\{\{(.*?)\}\}", lambda match: str(evaluate(match[1], context)), text)


def is_due(part, context, has_failed):
    condition = str(part.get("if", "")).removeprefix("${{").removesuffix("}}")
    if has_failed and "()" not in condition:
        return False
    return not condition or evaluate(condition, context)


class GitHub(Forge):
    def __init__(self, team, gate="gitgate.yml"):
        super().__init__(team)
        self.gate, self.pulls, self.caches, self.artifacts = gate, {}, [], []
        self.statuses, self.writes, self.refusals, self._attempts = {}, 0, [], {}

    def propose(self, number, clone, base="main", repository=OWN):
        branch = clone.git("branch", "--show-current")
        own = [f"+HEAD:refs/heads/{branch}"] if repository == OWN else []
        clone.git("push", "--quiet", "origin", f"+HEAD:refs/pull/{number}/head", *own)
        head = {"ref": branch, "sha": clone.git("rev-parse", "HEAD"), "repo": {"id": repository}}
        base = {"ref": base, "repo": {"id": OWN}}
        self.pulls[number] = {"number": number, "head": head, "base": base}

    def on_pull_request(self, number, again=False):
        pull, ref = self.pulls[number], f"refs/pull/{number}/merge"
        if not again:
            merge = self.merged(pull["head"]["sha"], pull["base"]["ref"], "Trial")
            self.remote.git("update-ref", ref, merge)
        return self.run(self.gate, "pull_request", {"pull_request": pull}, ref, again)

    def enqueue(self, number, onto="main", squashes=True):
        """Returns the group's commit, and whether its check passed."""
        parent, pull = self.tip(onto), self.pulls[number]
        head = self.merged(pull["head"]["sha"], parent, f"Work (#{number})", squashes)
        ref = f"refs/heads/gh-readonly-queue/main/pr-{number}-{parent}"
        self.remote.git("update-ref", ref, head)
        group = {"head_sha": head, "head_ref": ref, "base_sha": parent}
        payload = {"merge_group": group | {"base_ref": "refs/heads/main"}}
        return head, self.run(self.gate, "merge_group", payload, ref)

    def on_push(self, before="0" * 40):
        payload = {"ref": "refs/heads/main", "before": before, "after": self.tip()}
        return self.run(self.gate, "push", payload, "refs/heads/main")

    def marks(self, event="schedule"):
        assert self.run("gitgate-stale.yml", event, {}, "refs/heads/main"), self.log
        heads = {number: pull["head"]["sha"] for number, pull in self.pulls.items()}
        return {number for number, head in heads.items() if self.statuses.get(head) == "pending"}

    def run(self, name, event, payload, ref, again=False):
        """Whether all of a workflow's jobs passed."""
        workflow = yaml.safe_load((ROOT / "hooks/github" / name).read_text())
        assert event in workflow[True]  # YAML's word for `on`
        run, attempt = self._attempts[ref] if again else (next(self._numbers), 0)
        self._attempts[ref], self.log, needs = (run, attempt + 1), "", {}
        self.artifacts = [one for one in self.artifacts if one["workflow_run"]["id"] != run]
        about = {"workflow": workflow["name"], "event_name": event, "event": payload, "ref": ref}
        about |= {"sha": self.tip(ref), "run_id": run, "run_attempt": attempt + 1}
        for key, job in workflow["jobs"].items():
            needed = [job["needs"]] if isinstance(job.get("needs"), str) else job.get("needs", [])
            context = {"github": about | {"job": key, "token": "t"}, "needs": needs}
            if not is_due(job, context, any(needs[n]["result"] != "success" for n in needed)):
                needs[key] = {"result": "skipped"}
                continue
            self._permissions = job.get("permissions", workflow["permissions"])
            shards, passed = job.get("strategy", {}).get("matrix", {}).get("shard", [None]), []
            for index, shard in enumerate(shards):
                context |= {"strategy": {"job-index": index, "job-total": len(shards)}}
                passed.append(
                    self._job(job, context | {"matrix": {"shard": shard}, "steps": (steps := {})})
                )
            outputs = {k: filled(v, {"steps": steps}) for k, v in job.get("outputs", {}).items()}
            needs[key] = {"result": "success" if all(passed) else "failure", "outputs": outputs}
        return all(job["result"] != "failure" for job in needs.values())

    def _job(self, job, context):
        self._machine, self._env = self.machine()
        temp, about = self._machine.path.with_name("temp"), context["github"]
        (temp / "event.json").write_text(json.dumps(about["event"]))
        # With this there, the action installs nothing.
        (temp / "gitgate/bin").mkdir(parents=True)
        (temp / "gitgate/bin/gitgate").touch()
        keys = ("event_name", "ref", "sha", "run_id", "run_attempt", "job")
        pull = about["event"].get("pull_request")
        self._env |= {f"GITHUB_{key.upper()}": str(about[key]) for key in keys} | {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.url,
            "GITHUB_GRAPHQL_URL": f"{self.url}/graphql",
            "GITHUB_REPOSITORY": "o/r",
            "GITHUB_BASE_REF": pull["base"]["ref"] if pull else "",
            "GITHUB_EVENT_PATH": str(temp / "event.json"),
            "GITGATE_CACHE_DIR": str(temp / "gitgate/cache"),
            "RUNNER_TEMP": str(temp),
        }
        self._at_end = []
        passed = self._steps(job["steps"], context | {"runner": {"temp": temp, "os": "Linux"}})
        for given in self._at_end if passed else ():
            self._save_cache(about, given)
        return passed

    def _steps(self, steps, context):
        has_failed = False
        for step in (step for step in steps if is_due(step, context, has_failed)):
            given = {key: filled(value, context) for key, value in step.get("with", {}).items()}
            files = [self._machine.path.with_name("temp") / name for name in ("output", "env")]
            for file in files:
                file.write_text("")
            if "run" in step:
                env = {name: filled(value, context) for name, value in step.get("env", {}).items()}
                env |= {"GITHUB_OUTPUT": str(files[0]), "GITHUB_ENV": str(files[1])}
                passed = self.shell(self._machine, step["run"], self._env | env)
            else:
                passed = self._use(step["uses"].partition("@")[0], given, context) is not False
            outputs, env = (dict(re.findall(r"(?m)^(\w+)=(.*)", f.read_text())) for f in files)
            outcome = "success" if passed else "failure"
            context["steps"][step.get("id")] = {"outputs": outputs, "outcome": outcome}
            self._env |= env
            has_failed |= not (passed or step.get("continue-on-error"))
        return not has_failed

    def _use(self, action, given, context):
        about = context["github"]
        pull = about["event"].get("pull_request")
        if action == "OWNER/gitgate":
            own = yaml.safe_load((ROOT / "action.yml").read_text())
            assert given.keys() <= own["inputs"].keys()
            inputs = {name: filled(one["default"], context) for name, one in own["inputs"].items()}
            return self._steps(
                own["runs"]["steps"], context | {"inputs": inputs | given, "steps": {}}
            )
        if action == "actions/checkout":
            is_fork = pull and pull["head"]["repo"]["id"] == FORK
            may_push = self._permissions.get("contents") == "write" and not is_fork
            self.check_out(self._machine, about["sha"], 1, may_push)
        elif action in ("actions/cache", "actions/cache/restore"):
            self._at_end += [given] if action == "actions/cache" else []
            bases = [pull["base"]["ref"], "main"] if pull else ["main"]
            found = (
                folder
                for scope in (about["ref"], *(f"refs/heads/{base}" for base in bases))
                for start in (given["key"], *given["restore-keys"].split())
                for ref, key, path, folder in reversed(self.caches)
                if (ref, path) == (scope, given["path"]) and key.startswith(start)
            )
            if folder := next(found, None):
                shutil.copytree(folder, given["path"], dirs_exist_ok=True)
        elif action == "actions/cache/save":
            self._save_cache(about, given)
        elif action == "actions/upload-artifact":
            head = pull["head"]
            run = {"head_repository_id": head["repo"]["id"], "head_branch": head["ref"]}
            run |= {"id": about["run_id"], "head_sha": head["sha"]}
            said = {"id": next(self._numbers), "name": given["name"], "expired": False}
            self.artifacts.append(said | {"workflow_run": run, "zip": zipped(Path(given["path"]))})
        else:
            assert action == "actions/setup-python"
        return True

    def _save_cache(self, about, given):
        assert "," not in given["key"]
        place = about["ref"], given["key"], given["path"]
        if os.path.exists(given["path"]) and all(one[:3] != place for one in self.caches):
            folder = self.team.folder / f"cache-{next(self._numbers)}"
            self.caches.append((*place, shutil.copytree(given["path"], folder)))

    def answer(self, path, query, headers, body):
        if stored := re.fullmatch(r"/storage/(\d+)", path):
            if "Authorization" in headers:
                return 400, {}, {}
            return 200, next(a["zip"] for a in self.artifacts if a["id"] == int(stored[1])), {}
        kind, _, rest = path.removeprefix("/repos/o/r").removeprefix("/").partition("/")
        needed = {"actions": "actions", "statuses": "statuses"}.get(kind, "pull-requests")
        if headers["Authorization"] != "Bearer t" or needed not in self._permissions:
            return 403, {}, {}
        if kind == "statuses":
            if self.refusals:
                return 403, {"message": "rate limit"}, self.refusals.pop()
            self.statuses[rest], self.writes = json.loads(body)["state"], self.writes + 1
            return 201, {}, {}
        if kind == "pulls":
            return 200, self.pulls[int(rest)], {}
        if kind == "graphql":
            return 200, self._open_pulls(int(json.loads(body)["variables"].get("after", 0))), {}
        if rest.endswith("/zip"):
            return 302, b"", {"Location": f"{self.url}/storage/{rest.split('/')[1]}"}
        named = (one | {"zip": None} for one in self.artifacts if one["name"] == query["name"])
        return 200, {"artifacts": list(named)}, {}

    def _open_pulls(self, start, size=2):
        def node(pull):
            head = pull["head"]
            state = self.statuses.get(head["sha"])
            status = state and {"context": {"state": state.upper()}}
            return {
                "number": pull["number"],
                "baseRefName": pull["base"]["ref"],
                "headRefName": head["ref"],
                "headRefOid": head["sha"],
                "isCrossRepository": head["repo"]["id"] != OWN,
                "headRepository": {"databaseId": head["repo"]["id"]},
                "commits": {"nodes": [{"commit": {"status": status}}]},
            }

        pulls, end = list(self.pulls.values()), start + size
        page = {"hasNextPage": end < len(pulls), "endCursor": str(end)}
        said = {"pageInfo": page, "nodes": list(map(node, pulls[start:end]))}
        return {"data": {"repository": {"pullRequests": said}}}


class GitLab(Forge):
    def __init__(self, team, is_paid=True, is_public=False):
        super().__init__(team)
        self.is_paid, self.is_public, self.artifacts, self.variables = is_paid, is_public, {}, {}
        self.job = yaml.safe_load((ROOT / "hooks/gitlab/gitgate.yml").read_text())["gitgate"]

    def on_push(self, branch="main", before="0" * 40):
        said = {"CI_COMMIT_BRANCH": branch, "CI_COMMIT_BEFORE_SHA": before}
        return self._run(branch, self.tip(branch), said)

    def on_merge_request(self, number, branch, is_train=False, source=OWN):
        """Returns the pipeline's commit, and whether it passed."""
        commit = head = self.tip(branch)
        self.remote.git("update-ref", ref := f"refs/merge-requests/{number}/head", head)
        said = {"IID": number, "PROJECT_ID": OWN, "SOURCE_PROJECT_ID": source}
        said |= {"SOURCE_BRANCH_NAME": branch, "TARGET_BRANCH_NAME": "main"}
        said |= {"EVENT_TYPE": "merge_train" if is_train else "detached"}
        if is_train:
            commit, ref = self.merged(head, self.tip(), "Train"), ref.replace("/head", "/train")
            self.remote.git("update-ref", ref, commit)
            said |= {"SOURCE_BRANCH_SHA": head, "TARGET_BRANCH_SHA": self.tip()}
        return commit, self._run(ref, commit, {f"CI_MERGE_REQUEST_{k}": v for k, v in said.items()})

    def _run(self, ref, commit, said):
        (machine, env), self.log = self.machine(), ""
        self.check_out(machine, commit, 20, may_push=False)
        said |= {"CI_PROJECT_ID": OWN, "CI_JOB_ID": next(self._numbers), "CI_COMMIT_SHA": commit}
        said |= {"GITLAB_CI": "true", "CI_API_V4_URL": self.url, "CI_PROJECT_DIR": machine.path}
        said |= {"CI_JOB_NAME": "gitgate", "CI_JOB_TOKEN": "t", "CI_DEFAULT_BRANCH": "main"}
        env |= {name: str(value) for name, value in (said | self.variables).items()}
        lines = [f'export {name}="{value}"' for name, value in self.job["variables"].items()]
        lines += (line for line in self.job["script"] if "venv" not in line and "/pip" not in line)
        script = "\n".join(lines).replace("/tmp/gitgate/bin", str(Path(sys.executable).parent))
        if passed := self.shell(machine, script, env):
            self.artifacts[ref] = zipped(machine.path / self.job["artifacts"]["paths"][0])
        return passed

    def answer(self, path, query, headers, body):
        ref = unquote(re.fullmatch(rf"/projects/{OWN}/jobs/artifacts/([^/]+)/download", path)[1])
        may_read = self.is_public or headers["PRIVATE-TOKEN"] == "secret"
        may_read = self.is_paid if headers["JOB-TOKEN"] == "t" else may_read
        if may_read and query["job"] == "gitgate" and ref in self.artifacts:
            return 200, self.artifacts[ref], {}
        return 404, {}, {}
