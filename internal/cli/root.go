// Package cli is the coordinator's command line. Its commands are clients of the API, whether that
// is a fleet's or that of a coordinator which they start in this process.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/version"
)

// app is the process's surroundings, and the flags that every command has.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	getenv         func(string) string

	server, dataDir, configFile string
	json                        bool
	logLevel                    slog.LevelVar
}

// exit is an error that only sets the exit code, with an optional last word.
type exit struct {
	code int
	why  string
}

func (e exit) Error() string { return e.why }

// Main runs a command line and returns its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, getenv: os.Getenv}
	root, began := a.root()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return contract.ExitOK
	}
	code := contract.ExitIncomplete
	var chosen exit
	switch {
	case errors.As(err, &chosen):
		code = chosen.code
	case !*began || fault.KindOf(err) != "":
		code = contract.ExitUsage
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	}
	for line := range strings.Lines(err.Error()) {
		a.say("coordinator: %s", strings.TrimSuffix(line, "\n"))
	}
	return code
}

// root returns the command tree, and a flag that is set once the arguments have been accepted.
func (a *app) root() (*cobra.Command, *bool) {
	began := new(bool)
	root := &cobra.Command{
		Use: "coordinator", Short: "Audit your own repositories for real vulnerabilities", Version: version.String(),
		SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			err := errors.Join(a.flagsFromEnvironment(cmd), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
			*began = err == nil
			return err
		},
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.server, "server", "", "a fleet's `URL`, with the token in AUDITFLEET_TOKEN (default: an embedded coordinator)")
	flags.StringVar(&a.dataDir, "data-dir", "", "the embedded coordinator's `folder` (default: auditfleet in the user's data folder)")
	flags.StringVar(&a.configFile, "config", "", "the configuration `file`")
	flags.BoolVar(&a.json, "json", false, "write results as JSON")
	a.logLevel.Set(slog.LevelWarn)
	flags.TextVar(&a.logLevel, "log-level", &a.logLevel, "debug, info, warn or error")
	root.AddCommand(slices.Concat(a.auditCommands(), a.findingCommands(), a.serveCommands(), a.sweepCommands(), a.accessCommands(),
		a.operatorCommands(), a.assistCommands(), a.graphCommands(), a.checkCommands(), a.evalCommands())...)
	return root, began
}

func (a *app) auditCommands() []*cobra.Command {
	return []*cobra.Command{a.auditCommand(), a.validateCommand(), a.runsCommand(), a.statusCommand(), {
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { a.print("coordinator %s", version.String()) },
	}}
}

// fromEnvironment are the flags that an AUDITFLEET_ variable can set.
var fromEnvironment = []string{"server", "data-dir", "config", "log-level", "model", "base-url", "profile", "budget", "max-cost", "fail-on", "listen"}

func (a *app) flagsFromEnvironment(cmd *cobra.Command) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		name := "AUDITFLEET_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := a.getenv(name); value != "" && !flag.Changed && slices.Contains(fromEnvironment, flag.Name) {
			if bad := cmd.Flags().Set(flag.Name, value); bad != nil {
				err = fmt.Errorf("%s: %w", name, bad)
			}
		}
	})
	return err
}

func (a *app) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(a.stderr, &slog.HandlerOptions{Level: &a.logLevel}))
}

// print writes one line of a result, and say one of progress. Neither lets control characters through.
func (a *app) print(format string, args ...any) { writeLine(a.stdout, format, args...) }

func (a *app) say(format string, args ...any) { writeLine(a.stderr, format, args...) }

func writeLine(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, contract.Plain(fmt.Sprintf(format, args...))) // a closed pipe ends the process
}

// show writes a result as JSON if that was asked for, and otherwise calls text.
func show[T any](a *app, value T, text func()) error {
	if !a.json {
		text()
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// table writes aligned rows, the first being the headings.
func (a *app) table(rows [][]string) {
	w := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = contract.Plain(cell)
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush()
}
