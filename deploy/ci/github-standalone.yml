# Audits each pull request's change on the runner. See docs/ci.md for the variables and the secret.
name: Audit
on: pull_request
permissions:
  actions: read
  contents: read
  security-events: write
concurrency:
  group: audit-${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  audit:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - name: Prepare the runner for the sandbox
        run: |
          sudo apt-get update
          sudo apt-get install --yes bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install auditfleet
        env:
          ARCHIVE_URL: ${{ vars.AUDITFLEET_ARCHIVE_URL }}
          ARCHIVE_SHA256: ${{ vars.AUDITFLEET_ARCHIVE_SHA256 }}
        run: |
          mkdir "$RUNNER_TEMP/auditfleet"
          cd "$RUNNER_TEMP/auditfleet"
          curl --fail --silent --show-error --location --output release.tar.gz "$ARCHIVE_URL"
          echo "$ARCHIVE_SHA256  release.tar.gz" | sha256sum --check
          tar --extract --gzip --strip-components=1 --file release.tar.gz
          pwd >>"$GITHUB_PATH"
      - name: Audit the change
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          HEAD: ${{ github.event.pull_request.head.sha }}
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          coordinator audit . --model=anthropic/claude-sonnet-5-6 --max-cost=10 \
            --ref="$HEAD" --diff="$BASE" --fail-on=high --out="$RUNNER_TEMP/audit"
      - name: Summarise
        id: summary
        if: ${{ !cancelled() }}
        run: |
          cat "$RUNNER_TEMP/audit/SUMMARY.md" >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() && steps.summary.outcome == 'success' }}
        uses: actions/upload-artifact@v4
        with:
          name: audit
          path: |
            ${{ runner.temp }}/audit/findings.sarif
            ${{ runner.temp }}/audit/SUMMARY.md
      - if: ${{ !cancelled() && steps.summary.outcome == 'success' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ runner.temp }}/audit/findings.sarif
          category: auditfleet
          ref: refs/pull/${{ github.event.pull_request.number }}/head
          sha: ${{ github.event.pull_request.head.sha }}
