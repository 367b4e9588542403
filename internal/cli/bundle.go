package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

func (a *app) bundleCommand() *cobra.Command {
	var lockfile string
	upload := &cobra.Command{
		Use: "upload TARGET --lockfile FILE BUNDLE.tar.gz", Short: "Upload the installed dependencies of a lockfile", Args: cobra.ExactArgs(2),
		RunE: a.connected(node.Browse, func(ctx context.Context, s *session, args []string) error {
			return a.uploadBundle(ctx, s, args[0], lockfile, args[1])
		}),
	}
	upload.Flags().StringVar(&lockfile, "lockfile", "", "the lockfile, byte for byte as it is committed")
	_ = upload.MarkFlagRequired("lockfile") // it exists
	cmd := &cobra.Command{Use: "bundle", Short: "Give the sandbox a repository's dependencies"}
	cmd.AddCommand(upload)
	return cmd
}

func (a *app) uploadBundle(ctx context.Context, s *session, target, lockfile, path string) error {
	locked, err := os.ReadFile(lockfile)
	if err != nil {
		return fault.Invalid.New("--lockfile: %v", err)
	}
	bundle, err := os.Open(path)
	if err != nil {
		return fault.Invalid.Wrap(err)
	}
	defer bundle.Close()
	if info, err := bundle.Stat(); err == nil && (info.IsDir() || info.Size() > fleet.MaxBundleUpload) {
		return fault.Invalid.New("a bundle is a tar.gz file of at most %d GiB", fleet.MaxBundleUpload>>30)
	}
	ref := fleet.BundleRef{ID: a.repository(target), Lockfile: snapshot.HashBytes(locked)}
	if err := api.UploadBundle(ctx, s.Client, ref, bundle); err != nil {
		return err
	}
	return show(a, ref, func() {
		a.print("Uploaded. Audits of %s use it wherever a file has the content of %s.", target, lockfile)
	})
}
