format: 1
rules:
  - id: actions-script-injection
    domain: configuration
    level: error
    cwe: CWE-78
    message: Text that an outsider chooses, such as a title or branch name, is pasted into a script before it runs.
    remedy: Put the expression in an environment variable, and quote that variable in the script.
    match:
      - in: [actions]
        at: '**.steps.run'
        has: &untrusted '\$\{\{\s*(?:toJSON\(|[\w.]+\s*\|\|\s*)?github\.(?:head_ref|event\.(?:(?:issue|pull_request|discussion)\.(?:title|body)|(?:comment|review|review_comment)\.body|pull_request\.head\.(?:ref|label)|(?:workflow_run\.)?head_commit\.(?:message|author\.\w+)|workflow_run\.(?:head_branch|display_title)))\b'
      - {in: [actions], at: '**.steps.with.script', has: *untrusted}
    examples:
      - file: .github/workflows/a.yml
        hit:
          - "jobs:\n  a:\n    steps:\n      - run: echo \"${{ github.event.issue.title }}\""
          - "jobs:\n  a:\n    steps:\n      - with:\n          script: log('${{ github.head_ref }}')"
        miss:
          - "jobs:\n  a:\n    steps:\n      - run: echo \"$TITLE\" ${{ github.event.issue.number }}\n        env:\n          TITLE: ${{ github.event.issue.title }}"

  - id: actions-untrusted-checkout
    domain: permissions
    level: error
    cwe: CWE-829
    message: A workflow that holds secrets and write access checks out the code of an outsider's pull request.
    remedy: Build pull requests on the pull_request trigger, and pass only their results to the privileged workflow.
    match:
      - in: [actions]
        when: [{at: 'on.pull_request_target|workflow_run'}]
        at: jobs.*.steps
        with: &checkout
          - {at: with.ref, has: 'pull_request\.(?:head\.|merge_commit_sha)|github\.head_ref|workflow_run\.head_|refs/pull/'}
          - {at: uses, is: 'actions/checkout@.*'}
      - {in: [actions], when: [{at: 'on', is: 'pull_request_target|workflow_run'}], at: jobs.*.steps, with: *checkout}
    examples:
      - file: .github/workflows/a.yml
        hit:
          - "on: [pull_request_target]\njobs: {a: {steps: [{uses: actions/checkout@v4, with: {ref: '${{ github.event.pull_request.head.sha }}'}}]}}"
          - "on:\n  pull_request_target:\njobs: {a: {steps: [{uses: actions/checkout@v4, with: {ref: '${{ github.head_ref }}'}}]}}"
        miss:
          - "on: pull_request\njobs: {a: {steps: [{uses: actions/checkout@v4, with: {ref: '${{ github.head_ref }}'}}]}}"
          - "on: pull_request_target\njobs: {a: {steps: [{uses: actions/checkout@v4}]}}"

  - id: actions-write-all
    domain: permissions
    level: warning
    cwe: CWE-250
    message: The workflow's token may write to everything in the repository.
    remedy: List the permissions that each job needs.
    match:
      - {in: [actions], at: '**.permissions', is: write-all}
    examples:
      - file: .github/workflows/a.yml
        hit: ["permissions: write-all"]
        miss: ["permissions: {contents: write}"]

  - id: actions-all-secrets
    domain: permissions
    level: warning
    cwe: CWE-272
    message: Every secret is handed to a step, or to a workflow in another repository.
    remedy: Pass the secrets that are needed by name.
    match:
      - {in: [actions], at: jobs.*, with: [{at: secrets, is: inherit}, {at: uses, not: '^\./'}]}
      - {in: [actions], at: 'jobs|env.**', has: '(?i)toJSON\(\s*secrets\s*\)'}
    examples:
      - file: .github/workflows/a.yml
        hit: ["jobs: {a: {uses: other/repo/.github/workflows/b.yml@v1, secrets: inherit}}", "env: {ALL: '${{ toJSON(secrets) }}'}"]
        miss: ["jobs: {a: {uses: ./.github/workflows/b.yml, secrets: inherit}}"]

  - id: actions-moving-branch
    domain: configuration
    level: note
    cwe: CWE-829
    message: A third party's action is taken from a branch, so whatever is pushed there runs here.
    remedy: Pin the action to a commit hash.
    match:
      - {in: [actions], at: '**.steps.uses', is: '.+@(main|master|develop|dev|latest|head)', not: '^(?:actions|github)/'}
    examples:
      - file: .github/workflows/a.yml
        hit: ["jobs: {a: {steps: [{uses: someone/deploy@master}]}}"]
        miss: ["jobs: {a: {steps: [{uses: someone/deploy@v2}, {uses: actions/checkout@main}]}}"]
