package activities

import (
	"path"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/forge"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Confine keeps a part of a monorepo inside its path, and any repository out of the parts within it.
func (d *Deps) Confine(request *audit.Request, repo forge.Assigned) error {
	request.Exclude = task.Union(request.Exclude, repo.Settings.Exclude)
	if repo.Path == "" {
		return nil
	}
	if slices.Equal(request.Scope, d.Config().SettingsFor(repo.ParentName).Scope) {
		request.Scope = repo.Settings.Scope
		return nil
	}
	for _, pattern := range request.Scope {
		if !strings.HasPrefix(path.Clean(strings.ReplaceAll(pattern, `\`, "/"))+"/", repo.Path+"/") {
			return fault.Invalid.New("%s is the folder %s of its repository, and the scope %q is outside it: begin the scope with %[2]s/", repo.Name, repo.Path, pattern)
		}
	}
	return nil
}
