package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/embedded/backup"
	"github.com/auditfleet/auditfleet/internal/embedded/datadir"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

// standardStream names standard input or output in place of a backup's file.
const standardStream = "-"

func (a *app) operatorCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use: "backup FILE", Short: "Save the data folder as of one instant, even while it is in use", Args: cobra.ExactArgs(1),
		Long:    "Save the data folder as of one instant, even while it is in use. FILE must be new; - is standard output.\nIt holds every team's source and findings, and is not encrypted.",
		PreRunE: func(*cobra.Command, []string) error { return a.checkDataExists() }, RunE: a.connected(node.Browse, a.backup),
	}, {
		Use: "restore FILE", Short: "Unpack a backup into a new data folder", Args: cobra.ExactArgs(1),
		Long: "Unpack a backup into a new data folder; - is standard input. `serve` then continues its open runs and sweeps.\nModel calls made after the backup was taken are paid for again.",
		RunE: func(cmd *cobra.Command, args []string) error {
			return fault.Invalid.Wrap(a.restore(cmd.Context(), args[0]))
		},
	}, {
		Use: "reindex", Short: "Rebuild the run index and its findings from the object store", Args: cobra.NoArgs,
		Long: "Enter the ended runs that the object store has and the database lacks, with their findings.\nTriage, tokens and the record of spend cannot be rebuilt. The exit code is 3 if a run is skipped.",
		RunE: a.connected(node.Browse, a.reindex),
	}}
}

// checkDataExists keeps a mistyped folder from giving a backup of nothing.
func (a *app) checkDataExists() error {
	path, err := a.dataPath()
	if err != nil || a.server != "" {
		return err
	}
	if _, err := os.Stat(filepath.Join(path, node.CatalogFile)); err != nil {
		return fault.Invalid.New("%s holds no catalog: name the coordinator's folder with --data-dir, or for a cluster see docs/operations.md", path)
	}
	return nil
}

func (a *app) backup(ctx context.Context, s *session, args []string) error {
	name := args[0]
	if name == standardStream {
		_, err := fetchBackup(ctx, s, a.stdout)
		return err
	}
	if _, err := os.Lstat(name); err == nil {
		return fault.Invalid.New("%s exists: name a new file", name)
	}
	draft, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".partial-")
	if err != nil {
		return fault.Invalid.Wrap(err)
	}
	defer os.Remove(draft.Name())
	manifest, err := fetchBackup(ctx, s, draft)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), name); err != nil {
		return err
	}
	return show(a, manifest, func() { a.print("%s holds the fleet as of %s.", name, manifest.Taken.Format(time.RFC3339)) })
}

// fetchBackup checks a backup on its way to w.
func fetchBackup(ctx context.Context, s *session, w io.Writer) (backup.Manifest, error) {
	body, err := s.Do(ctx, http.MethodPost, api.BackupPath, "", nil)
	if err != nil {
		return backup.Manifest{}, err
	}
	defer body.Close()
	manifest, err := backup.Check(io.TeeReader(body, w))
	if err != nil {
		err = fmt.Errorf("no backup was made; check the room on both disks, and the coordinator's log: %w", err)
	}
	return manifest, err
}

func (a *app) restore(ctx context.Context, name string) error {
	if a.server != "" {
		return errors.New("a backup is restored on the coordinator's own machine, without --server")
	}
	source := a.stdin
	if name != standardStream {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	path, err := a.dataPath()
	if err != nil {
		return err
	}
	dir, err := datadir.Lock(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	manifest, err := node.Restore(ctx, dir, source)
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", name, err)
	}
	return show(a, manifest, func() {
		a.print("%s holds the fleet as of %s. `coordinator serve` continues its work.", path, manifest.Taken.Format(time.RFC3339))
	})
}

func (a *app) reindex(ctx context.Context, s *session, _ []string) error {
	done, err := api.Reindex.Call(ctx, s.Client, fleet.None{})
	if err != nil {
		return err
	}
	err = show(a, done, func() {
		a.print("Restored %s; the index had %d already.", contract.Plural(done.Restored, "run"), done.Known)
		if done.Abandoned > 0 {
			a.print("Ended %s as incomplete, for want of a plan.", contract.Plural(done.Abandoned, "open run"))
		}
		for _, skipped := range done.Skipped {
			a.print("Skipped: %s", skipped)
		}
	})
	if err == nil && len(done.Skipped) > 0 {
		return exit{code: contract.ExitIncomplete}
	}
	return err
}
