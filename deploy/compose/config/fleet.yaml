# docs/configuration.md lists every key. A saved change takes effect without a restart.
format: 1
# models:
#   default: {model: anthropic/claude-sonnet-5-6}
# sources:
#   - github: {org: acme, token_env: GITHUB_TOKEN}
sweeps:
  weekly: {schedule: "0 2 * * 6"}
