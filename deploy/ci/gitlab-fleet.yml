# Has a fleet audit each merge request's change. See docs/ci.md for the variables.
audit:
  image:
    name: $AUDITFLEET_IMAGE
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  timeout: 2h
  variables:
    GIT_STRATEGY: none
  script:
    - rm -rf "$CI_PROJECT_DIR.audit"
    - >-
      coordinator audit "$CI_MERGE_REQUEST_PROJECT_PATH" --server="$AUDITFLEET_SERVER"
      --ref="refs/merge-requests/$CI_MERGE_REQUEST_IID/head" --diff="refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME"
      --fail-on=high --out="$CI_PROJECT_DIR.audit"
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
