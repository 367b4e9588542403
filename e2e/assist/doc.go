// Package assist tests questions, fixes and the MCP server through the real binaries.
package assist
