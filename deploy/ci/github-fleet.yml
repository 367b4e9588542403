# Has a fleet audit each pull request's change. See docs/ci.md for the variables and the secret.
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
      # Only the upload of SARIF reads this checkout.
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          persist-credentials: false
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
          AUDITFLEET_SERVER: ${{ vars.AUDITFLEET_SERVER }}
          AUDITFLEET_TOKEN: ${{ secrets.AUDITFLEET_TOKEN }}
          NUMBER: ${{ github.event.pull_request.number }}
          BASE: ${{ github.event.pull_request.base.ref }}
        run: |
          coordinator audit "$GITHUB_REPOSITORY" --server="$AUDITFLEET_SERVER" \
            --ref="refs/pull/$NUMBER/head" --diff="refs/heads/$BASE" --fail-on=high --out="$RUNNER_TEMP/audit"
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
