# Copy into .gitlab-ci.yml, or include it from there.
gitgate:
  image: python:3.12 # or any with git 2.39, Python 3.11 and what the policy's verifiers need
  variables:
    GITGATE_SOURCE: git+URL@REF # where pip finds gitgate
    GITGATE_CACHE_DIR: $CI_PROJECT_DIR/.gitgate-cache
  cache:
    key: gitgate-$CI_COMMIT_REF_SLUG # It is trusted like code, so no branch reads another's.
    paths: [.gitgate-cache]
    when: always
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH # GitLab compares reports with the target's.
  script:
    - mkdir -p "$GITGATE_CACHE_DIR" && echo '*' > "$GITGATE_CACHE_DIR/.gitignore"
    - python3 -I -m venv /tmp/gitgate
    - /tmp/gitgate/bin/pip install --quiet "$GITGATE_SOURCE"
    - /tmp/gitgate/bin/gitgate sync --pull
    - /tmp/gitgate/bin/gitgate check --verify
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json
