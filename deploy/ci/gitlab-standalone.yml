# Audits each merge request's change on the runner. See docs/ci.md for the variables.
audit:
  image:
    name: $AUDITFLEET_IMAGE
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  timeout: 2h
  variables:
    GIT_DEPTH: "0"
  script:
    - rm -rf "$CI_PROJECT_DIR.audit"
    # Most container runners allow no sandbox, so nothing is confirmed. With one, use --fail-on=high.
    - >-
      coordinator audit . --model=anthropic/claude-sonnet-5-6 --max-cost=10
      --ref="$CI_COMMIT_SHA" --diff="$CI_MERGE_REQUEST_DIFF_BASE_SHA"
      --fail-on=lead --out="$CI_PROJECT_DIR.audit"
  after_script:
    # The change may have put files or links of its own there.
    - rm -rf audit-results && mkdir audit-results
    - cp "$CI_PROJECT_DIR.audit/findings.sarif" "$CI_PROJECT_DIR.audit/SUMMARY.md" audit-results/
    - rm -rf "$CI_PROJECT_DIR.audit"
  artifacts:
    when: always
    access: developer
    expose_as: Audit
    paths: [audit-results/]
