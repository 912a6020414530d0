# Copy into .gitlab-ci.yml, or include it from there.
#
# The job has no `rules`, so it joins the pipelines that your project has already. Rules for merge
# requests would start a pipeline of its own, and only that one would block a merge.
# If your other jobs have such rules, and no `workflow:rules` cover this one, give it the same.
# `gitgate doctor` tells you.
gitgate:
  image: python:3.12 # or any with git 2.39, Python 3.11 and what the policy's verifiers need
  variables:
    GITGATE_SOURCE: git+URL@REF # where pip finds gitgate
    GITGATE_CACHE_DIR: $CI_PROJECT_DIR/.gitgate-cache
  cache:
    # It is trusted like code, so no branch reads another's.
    key: gitgate-$CI_MERGE_REQUEST_IID-$CI_COMMIT_REF_SLUG
    paths: [.gitgate-cache]
    when: always
  script:
    - if [ -n "$CI_COMMIT_TAG" ]; then exit 0; fi
    - mkdir -p "$GITGATE_CACHE_DIR" && echo '*' > "$GITGATE_CACHE_DIR/.gitignore"
    - python3 -I -m venv /tmp/gitgate
    - /tmp/gitgate/bin/pip install --quiet "$GITGATE_SOURCE"
    - /tmp/gitgate/bin/gitgate sync --pull
    - /tmp/gitgate/bin/gitgate ci restore
    - /tmp/gitgate/bin/gitgate check --verify
    - /tmp/gitgate/bin/gitgate ci save gitgate-runs
    # For laptops. It needs the project's setting that lets a job's token push.
    - if [ "$CI_COMMIT_BRANCH" = "$CI_DEFAULT_BRANCH" ]; then /tmp/gitgate/bin/gitgate sync || true; fi
  artifacts:
    when: always
    paths: [gitgate-runs]
    expire_in: 14 days
    reports:
      codequality: gl-code-quality-report.json
